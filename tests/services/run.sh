#!/bin/bash
# Usage: run.sh [--install] [s3] [slurm] [spark]
#
# Runs the tests that need a real service, for the services named or for all three, after installing
# what is missing. System packages come from apt, which needs root, as does Slurm. MinIO and PySpark
# go under DUPMILL_TOOLS (default: target/tools). A service that cannot start is a failure.
# With --install, it stops after installing.
set -euo pipefail

tools=${DUPMILL_TOOLS:+$(realpath --canonicalize-missing "$DUPMILL_TOOLS")}
cd "$(dirname "$0")/../.."
tools=${tools:-$PWD/target/tools}
PATH=$tools/minio/bin:$PATH:/usr/sbin

fail() {
  echo "run.sh: $1" >&2
  exit 1
}

have() {
  local program
  for program in "$@"; do command -v "$program" >/dev/null || return 1; done
}

apt_install() {
  if ((EUID != 0)) || ! have apt-get; then
    fail "install these Debian packages, or their equivalents, as root: $*"
  fi
  apt-get update --quiet
  DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends "$@"
}

install_s3() {
  have curl || apt_install curl
  have minio && return
  have micromamba || fail "MinIO is installed with micromamba: put micromamba, or minio, on PATH"
  micromamba create --quiet --yes --prefix "$tools/minio" \
    --override-channels --channel conda-forge minio-server
}

install_slurm() {
  have munged slurmctld slurmd sbatch || apt_install munge slurmctld slurmd slurm-client
}

install_spark() {
  have java || apt_install default-jre-headless
  if [ ! -x "$tools/venv/bin/spark-submit" ]; then
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
    python3 -m venv "$tools/venv"
    "$tools/venv/bin/pip" install --quiet 'pyspark>=4,<5'
  fi
  # These read the Parquet that dupmill makes of Spark's, and Spark reads what it makes of theirs.
  "$tools/venv/bin/pip" install --quiet duckdb pandas polars pyarrow pytest
  "$tools/venv/bin/pip" install --quiet --upgrade --target "$tools/old-polars" polars==1.30.0
  PATH=$tools/venv/bin:$PATH
}

only_install=false
if [ "${1-}" = --install ]; then
  only_install=true
  shift
fi
(($# > 0)) || set -- s3 slurm spark
for service in "$@"; do
  case $service in
    s3) install_s3 ;;
    slurm) install_slurm ;;
    spark) install_spark ;;
    *) fail "unknown service '$service': choose from s3, slurm and spark" ;;
  esac
done

if $only_install; then exit; fi

# Built first, so that no service idles through the build.
tests=$(cargo test --locked --test main -- --ignored --list)
failed=()
for service in "$@"; do
  grep --quiet "^services::$service::" <<<"$tests" || fail "no test is named services::$service::*"
  # Many of the S3 tests mostly wait.
  if [ "$service" = s3 ]; then threads=6; else threads=$(nproc); fi
  "tests/services/$service.sh" cargo test --locked --test main -- --ignored "services::$service::" \
    --test-threads "$threads" || failed+=("$service")
done
((${#failed[@]} == 0)) || fail "failed: ${failed[*]}"

#!/bin/bash
# Usage: spark.sh COMMAND...
#
# Runs COMMAND where each `spark-submit` starts its own cluster on loopback: two executors of one
# core. Needs Java 17 or later, and on PATH the bin folder of a virtual environment with PySpark.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=service.sh
source "$(dirname "$0")/service.sh"
require java spark-submit

PYSPARK_PYTHON=$(dirname "$(command -v spark-submit)")/python
SPARK_HOME=$("$PYSPARK_PYTHON" -c \
  'import importlib.util; print(*importlib.util.find_spec("pyspark").submodule_search_locations)')
export PYSPARK_PYTHON SPARK_HOME SPARK_SCALA_VERSION=2.13
export SPARK_CONF_DIR=$scratch SPARK_LOCAL_DIRS=$scratch
export SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=localhost AWS_EC2_METADATA_DISABLED=true

cat >"$scratch/spark-defaults.conf" <<CONF
spark.master local-cluster[2,1,1024]
spark.task.maxFailures 4
spark.log.level WARN

# Loopback only, and no web servers.
spark.driver.host 127.0.0.1
spark.driver.bindAddress 127.0.0.1
spark.ui.enabled false
spark.master.rest.enabled false
CONF

# Clusters that start in the same second would name their applications alike, and so share a folder.
cat >"$scratch/spark-env.sh" <<'ENV'
export SPARK_SUBMIT_OPTS="${SPARK_SUBMIT_OPTS-} -Dspark.deploy.appIdPattern=app-%s-%04d-$$"
ENV

if ! spark-submit --version >"$scratch/version.out" 2>&1; then
  tail "$scratch/version.out" >&2
  fail "Spark did not start"
fi
"$@"

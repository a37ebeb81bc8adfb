#!/bin/bash
# Usage: s3.sh COMMAND...
#
# Runs COMMAND beside a throwaway MinIO on loopback, which has one empty bucket, "test". The AWS_*
# variables lead there and nowhere else. Needs `minio` and `curl` on PATH; S3_TEST_PORT moves it.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=service.sh
source "$(dirname "$0")/service.sh"
require minio curl

address=127.0.0.1:${S3_TEST_PORT:-19000}
for name in $(compgen -e AWS_); do unset "$name"; done
export AWS_ENDPOINT_URL=http://$address AWS_ALLOW_HTTP=true AWS_REGION=us-east-1
export AWS_ACCESS_KEY_ID=testkey AWS_SECRET_ACCESS_KEY=testsecret123
export NO_PROXY=127.0.0.1 no_proxy=127.0.0.1

healthy() { curl --silent --fail --max-time 2 "$AWS_ENDPOINT_URL/minio/health/cluster"; }

if healthy; then fail "another server has $address; set S3_TEST_PORT"; fi
mkdir -p "$scratch/data/test"
# With these settings and no others, MinIO neither looks for updates nor reports home.
start minio env -i HOME="$scratch" MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off MINIO_BROWSER=off \
  MINIO_API_DELETE_CLEANUP_INTERVAL=5s \
  MINIO_ROOT_USER="$AWS_ACCESS_KEY_ID" MINIO_ROOT_PASSWORD="$AWS_SECRET_ACCESS_KEY" \
  "$(command -v minio)" server --quiet --address "$address" --certs-dir "$scratch/certs" \
  "$scratch/data"
await MinIO healthy
"$@"

#!/usr/bin/env bash
# Starts a fleet on this machine, runs one job on it, and stops it.
#
#   examples/fleet.sh 3 dups big.txt
#
# On several machines the steps are the same: share a secret, start the workers, list them.
set -euo pipefail

if [[ $# -lt 2 || ! $1 =~ ^[1-9][0-9]*$ ]]; then
    echo "usage: $0 WORKERS dups|uniq|count [OPTIONS] [INPUT]..." >&2
    exit 2
fi
count=$1 job=$2
shift 2

folder=$(mktemp -d)
workers=()
trap 'kill ${workers[@]+"${workers[@]}"} 2>/dev/null || true; wait; rm -r "$folder"' EXIT

dupmill secret "$folder/key"

for ((index = 0; index < count; index++)); do
    # A worker prints one line once it is ready, and port 0 picks a free port.
    mkfifo "$folder/ready$index"
    dupmill worker -q --listen 127.0.0.1:0 --secret-file "$folder/key" \
        --memory "${WORKER_MEMORY:-512M}" >"$folder/ready$index" &
    workers+=($!)
    read -r line <"$folder/ready$index" || exit 2
    echo "${line#listening on }" >>"$folder/workers"
done

dupmill "$job" --connect "@$folder/workers" --secret-file "$folder/key" "$@"

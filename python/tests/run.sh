#!/bin/bash
# Usage: run.sh [PYTEST_ARGUMENT]...
#
# Tests the module with the command that `cargo test` has built, laid out as `pip install --target` would.
# The pytest on PATH needs the packages in requirements.txt. To test a wheel, install it and run `pytest python/tests` instead.
set -euo pipefail
cd "$(dirname "$0")/../.."
installed=$(mktemp --directory)
trap 'rm -rf "$installed"' EXIT
mkdir "$installed/bin"
ln -s "$(realpath "${DUPMILL_RELEASE_BINARY:-${CARGO_TARGET_DIR:-target}/debug/dupmill}")" "$installed/bin/dupmill"
cp -r python/dupmill "$installed/"
PYTHONPATH=$installed pytest --quiet -p no:cacheprovider python/tests "$@"

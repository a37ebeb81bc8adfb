#!/usr/bin/env bash
# Prints the lines of its inputs that no earlier night has had, for cron to mail. In the crontab,
# with a PATH that has dupmill:
#
#   PATH=/usr/local/bin:/usr/bin:/bin
#   15 2 * * * flock "$HOME/.nightly.lock" "$HOME/bin/nightly.sh" "$HOME/seen" /var/log/app/
#
# SEEN_DIR gets one file a night, of the lines that were new then. A second run in one night
# prints that night's lines again, with any that have come since. If an input cannot be read,
# SEEN_DIR stays as it was. Set NIGHT to redo an earlier night.
set -euo pipefail

if (($# < 2)); then
  echo "usage: $0 SEEN_DIR INPUT..." >&2
  exit 2
fi
seen=$1
shift
tonight=$seen/${NIGHT:-$(date +%F)}.gz
mkdir -p -- "$seen"

# Tonight's file is about to be replaced, and the inputs may have been rotated since it was written.
if [[ -e $tonight ]]; then
  set -- "$tonight" "$@"
fi

# An output inside a list's folder is not read as part of the list.
dupmill uniq --exclude "$seen" --output "$tonight" -- "$@"
dupmill uniq -- "$tonight"

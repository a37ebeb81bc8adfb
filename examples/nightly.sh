#!/usr/bin/env bash
# Prints the lines of its inputs that no earlier night has had, for cron to mail. In the crontab,
# with a PATH that has dupmill:
#
#   PATH=/usr/local/bin:/usr/bin:/bin
#   15 2 * * * FORGET_AFTER=30d "$HOME/bin/nightly.sh" "$HOME/seen.store" /var/log/app/
#
# STORE learns a line only once it has been delivered, so a night that fails loses nothing: its
# lines come again the next time that they are read. A second run at the same time is refused.
#
# FORGET_AFTER  a line that has not been met for so long is new again; unset, it never is.
#               STORE records it, and refuses a shorter one until `dupmill seen set` allows that
# NIGHT         the date of the run, to fill in an earlier night
#
# To keep the lines in a file, append them with >>. With >, a second run would empty the file.
set -euo pipefail

if (($# < 2)); then
  echo "usage: $0 STORE INPUT..." >&2
  exit 2
fi

# Without --lines, a file named app.json or app.csv among the logs would be read in that format.
exec dupmill uniq --lines --seen="$1" ${FORGET_AFTER:+"--forget-after=$FORGET_AFTER"} ${NIGHT:+"--as-of=$NIGHT"} -- "${@:2}"

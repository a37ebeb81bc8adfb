# shellcheck shell=bash
# What the start scripts share: a scratch folder and daemons, none of which outlives the script.

scratch=$(mktemp -d)
daemons=()
# The tests refuse to run without this, since they might meet a real service.
DUPMILL_TEST_SERVICE=$(basename "$0" .sh)
export DUPMILL_TEST_SERVICE

# fail MESSAGE
fail() {
  echo "$(basename "$0"): $1" >&2
  exit 1
}

# require PROGRAM...
require() {
  local program
  for program in "$@"; do
    command -v "$program" >/dev/null || fail "$program is not on PATH; run.sh installs it"
  done
}

# start NAME COMMAND...: runs a daemon, which must stay in the foreground, until the script ends.
start() {
  "${@:2}" >"$scratch/$1.out" 2>&1 &
  daemons+=("$!")
}

# await NAME CHECK...: waits until CHECK succeeds. Fails if a daemon dies or a minute passes.
await() {
  local deadline=$((SECONDS + 60))
  until "${@:2}"; do
    if ((SECONDS > deadline)) || ! daemons_are_alive; then
      tail "$scratch"/*.out >&2
      fail "$1 did not start"
    fi
    sleep 0.1
  done
}

daemons_are_alive() {
  local daemon
  for daemon in "${daemons[@]}"; do kill -0 "$daemon" 2>/dev/null || return 1; done
}

# A script redefines this to do something while its daemons still run.
before_stop() { :; }

stop() {
  local status=$? index
  set +e
  before_stop
  for ((index = ${#daemons[@]} - 1; index >= 0; index--)); do
    kill "${daemons[index]}" 2>/dev/null
    wait "${daemons[index]}"
  done
  rm -rf "$scratch"
  exit "$status"
}

trap stop EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

#!/bin/bash
# Usage: build.sh [x86_64] [aarch64]
#
# Builds a static Linux binary, and a wheel that holds it, into target/dist. With no argument, it
# does so for each of the two that this machine has the tools for. It publishes nothing.
#
# It needs maturin. Another architecture than the machine's needs Rust's library for it, as from
# `rustup target add aarch64-unknown-linux-gnu`, and a C compiler, as in Debian's gcc-aarch64-linux-gnu.
set -euo pipefail
cd "$(dirname "$0")/.."
dist=${CARGO_TARGET_DIR:-target}/dist

can_build() {
  command -v "$1-linux-gnu-gcc" >/dev/null || [ "$1" = "$(uname -m)" ] || return 1
  [ -d "$("${RUSTC:-rustc}" --print target-libdir --target "$1-unknown-linux-gnu")" ]
}

build() {
  local target=$1-unknown-linux-gnu settings variable
  variable=CARGO_TARGET_$(tr a-z- A-Z_ <<<"$target")
  # glibc, and not musl, since the memory cap and the speed rest on its allocator.
  settings=("RUSTFLAGS=${RUSTFLAGS-} -C target-feature=+crt-static")
  [ "$1" = "$(uname -m)" ] || settings+=("${variable}_LINKER=$1-linux-gnu-gcc")
  env "${settings[@]}" maturin build --release --target "$target" --out "$dist" --compatibility manylinux2014
  cp "$dist/../$target/release/dupmill" "$dist/dupmill-$1-linux"
}

if (($# == 0)); then
  for architecture in x86_64 aarch64; do
    if can_build "$architecture"; then
      set -- "$@" "$architecture"
    else
      echo "build.sh: leaving out $architecture, for want of its tools; see the top of this script" >&2
    fi
  done
fi
for architecture in "$@"; do
  if ! can_build "$architecture"; then
    echo "build.sh: cannot build for $architecture; see the top of this script" >&2
    exit 1
  fi
  build "$architecture"
done
ls -l "$dist"

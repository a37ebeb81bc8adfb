"""Contenders and measurements for `--seen` and `--stream`."""

import json
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from contenders import dupmill
from race import Contender
from rig import BENCHES, THREADS, Command, Rig, output_of

SET_PEERS = {"sqlite": "SQLite", "rocksdb": "RocksDB"}


def night(rig: Rig, known_keys: int, lines: int) -> Path:
    """URLs, of which half are new and half are among the first `known_keys`."""
    return rig.workload(f"night-after-{round(known_keys * rig.scale)}", lines)


@contextmanager
def fresh_copy(store: Path, is_cached: bool) -> Iterator[Command]:
    """The option for a copy of `store` that is in the page cache, or is not."""
    # No file of a store is ever changed, so links will do.
    copy = store.with_name("copy.store")
    output_of("cp", "--archive", "--link", store, copy)
    for file in copy.iterdir():
        how = ["bs=1M"] if is_cached else ["iflag=nocache", "count=0"]
        output_of("dd", f"if={file}", "of=/dev/null", "status=none", *how)
    yield ["--seen", copy]
    shutil.rmtree(copy)


def against_store(rig: Rig, history: Path, tonight: Path) -> list[Contender]:
    """Each run starts from a store that holds `history`: in the page cache, and not."""
    store = rig.scratch / f"{history.stem}.store"
    load = ["-o", "/dev/null", "-S", "128M", "-T", str(rig.scratch)]
    output_of(rig.dupmill, "uniq", history, "--seen", store, *load)
    job = dupmill(rig, "uniq", tonight, cap_mib=128)
    return [
        replace(
            job, name=name, job="new", setting=partial(fresh_copy, store, is_cached)
        )
        for name, is_cached in (
            (f"--seen, after {history.stem}", True),
            ("the same, from the disk", False),
        )
    ]


def against_list(rig: Rig, history: Path, tonight: Path) -> Contender:
    job = dupmill(rig, "uniq", tonight, cap_mib=128)
    command = [*job.command, "--exclude", history]
    return replace(job, name=f"--exclude {history.stem}", command=command, job="new")


def every_night(
    name: str, command: Command, nights: Sequence[Path], peer: str | None = None
) -> Contender:
    """Runs `command` once for each night, with the name of that after it."""
    script = 'for night in "${@:2:$1}"; do "${@:2+$1}" "$night" || exit; done'
    loop: Command = ["bash", "-c", script, name, str(len(nights)), *nights, *command]
    return Contender(name, loop, nights, "new", ordered=True, peer=peer)


def ours_every_night(rig: Rig, flags: str, nights: Sequence[Path]) -> Contender:
    options = f"uniq --seen set {flags}".split()
    command: Command = [rig.dupmill, *options, f"-j{THREADS}"]
    return every_night(" ".join(["dupmill", *options]), command, nights)


def peer_every_night(rig: Rig, peer: str, nights: Sequence[Path]) -> Contender:
    program = rig.scratch / "set_peers"
    source = BENCHES / "set_peers.c"
    output_of("cc", "-O2", source, "-lsqlite3", "-lrocksdb", "-o", program)
    contender = every_night(SET_PEERS[peer], [program, peer, "set"], nights, peer)
    return replace(contender, max_runs=1)


def a_year(rig: Rig) -> list[list[str]]:
    """Nights of 100,000 lines that forget after 30 days, summed up by 60 nights."""
    store, tonight = rig.scratch / "year.store", rig.scratch / "tonight"
    lines, seconds, megabytes, rows = round(100_000 * rig.scale), [], [], []
    for number in range(365):
        with tonight.open("wb") as file:
            name = f"night-after-{number * lines // 2}"
            generate: Command = [rig.generator, "generate", name, str(lines)]
            subprocess.run(generate, stdout=file, check=True)
        day = str(date(2025, 1, 1) + timedelta(number))
        options = ["--forget-after=30d", "-S128M", "-o/dev/null"]
        started = time.perf_counter()
        output_of(
            rig.dupmill, "uniq", tonight, "--seen", store, "--as-of", day, *options
        )
        seconds.append(time.perf_counter() - started)
        megabytes.append(sum(file.stat().st_size for file in store.iterdir()) / 1e6)
        if (number + 1) % 60 == 5 and number > 60:
            times = (statistics.mean(seconds[-60:]), max(seconds[-60:]))
            rows.append(
                [f"{number - 58} to {number + 1}", *(f"{t:.3f}" for t in times)]
                + [f"{max(megabytes[-60:]):.0f}", f"{store_info(rig, store)['keys']:,}"]
            )
    return rows


def bytes_for_each_digest(rig: Rig, nights: Sequence[Path]) -> list[list[str]]:
    """What a store takes after each of the `nights` that leaves it one run."""
    store, rows = rig.scratch / "digests.store", []
    for number, path in enumerate(nights, 1):
        output_of(rig.dupmill, "uniq", path, "--digest", "--seen", store, "-o/dev/null")
        info = store_info(rig, store)
        if info["files"] == 1:
            size = sum(file.stat().st_size for file in store.iterdir())
            rows.append(
                [str(number), f"{info['keys']:,}", f"{size / info['keys']:.2f}"]
            )
    return rows


def store_info(rig: Rig, store: Path) -> dict[str, int]:
    return dict(json.loads(output_of(rig.dupmill, "seen", "info", store, "--json")))


def piped(contender: Contender) -> Contender:
    """The same, with its one input on a pipe in place of its name."""
    (path,) = contender.inputs
    command = [word for word in contender.command if word != path]
    return replace(
        contender, command=["bash", "-c", '"$@" < <(cat "$0")', path, *command]
    )


def mawk(path: Path) -> Contender:
    command = ["mawk", "!seen[$0]++"]
    return Contender(
        "mawk", command, [path], "new", ordered=True, peer="mawk", max_runs=1
    )


def delays(rig: Rig, *flags: str | Path) -> list[str]:
    """The median and the longest time from a new line on a quiet pipe to its echo."""
    command: Command = [rig.dupmill, "uniq", "--stream", *flags]
    pipe, milliseconds = subprocess.PIPE, []
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as stream:
        assert stream.stdin and stream.stdout
        for number in range(600):
            started = time.perf_counter()
            stream.stdin.write(b"line %d\n" % number)
            stream.stdout.readline()
            milliseconds.append(1000 * (time.perf_counter() - started))
            time.sleep(0.02)
        stream.communicate()
    return [f"{pick(milliseconds):.1f}" for pick in (statistics.median, max)]

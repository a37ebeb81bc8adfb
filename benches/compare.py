#!/usr/bin/env python3
"""Races dupmill against its peers, checks that they agree, and prints Markdown.

Needs Linux, Rust, Python 3.11 and GNU time; zstd for the matrix and shapes; Java 17 for
Spark; a C compiler, libsqlite3-dev and librocksdb-dev for million_nights; mawk for stream;
MinIO and curl on PATH for s3 and clusters, and for the latter Slurm, root and
65 GB of disk. Inputs are generated once and kept: delete them after changing workloads.rs.
Exits with 1 if a run fails, gives another answer or passes its memory cap.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import chart
import tables
from bench import Bench
from contenders import PEERS
from rig import (
    BENCHES,
    REPOSITORY,
    WORKLOADS,
    BenchmarkError,
    Rig,
    cargo_executable,
    pin_to_cores,
)
from suites import SUITES


def parse_arguments() -> argparse.Namespace:
    listing = "".join(f"\n  {name:16}{suite.__doc__}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"suites:{listing}\n  all             every one of them",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", default=["peers"], help="default: peers")
    add("--workload", nargs="+", choices=WORKLOADS, help="run only on these")
    add("--only", nargs="*", choices=PEERS, help="leave out the other peers")
    add("--runs", type=int, default=5, help="of each contender, at most (default: 5)")
    add("--scale", type=float, default=1.0, help="multiplies line counts (default: 1)")
    add("--binary", type=absolute, help="a dupmill to use instead of building one")
    add("--dir", type=absolute, help="for inputs and outputs (default: target/bench)")
    add("--venv", type=absolute, help="where the peers go (default: DIR/venv)")
    add(
        "--chart",
        type=absolute,
        metavar="SVG",
        help="draw jobs against their fastest peers",
    )
    parser.set_defaults(
        workload=WORKLOADS, only=PEERS, dir=REPOSITORY / "target" / "bench"
    )
    options = parser.parse_args()

    if unknown := set(options.suites) - {*SUITES, "all"}:
        parser.error(f"no suite {unknown.pop()}: choose from {', '.join(SUITES)}, all")
    if "all" in options.suites:
        options.suites = list(SUITES)
    if options.runs < 1 or options.scale <= 0:
        parser.error("--runs and --scale must be positive")
    return options


def absolute(path: str) -> Path:
    return Path(path).absolute()


def build(options: argparse.Namespace, scratch: Path) -> Rig:
    release = ["build", "--release", "--bin", "dupmill"]
    dupmill = options.binary or cargo_executable("dupmill", *release)
    floor = None
    has_floor = {"peers", "short_records", "documents"} & {*options.suites}
    wants_floor = has_floor and "floor" in options.only
    if wants_floor and (BENCHES / "floor.rs").exists():
        floor = cargo_executable("floor", "bench", "--no-run", "--bench", "floor")
    venv = options.venv or options.dir / "venv"
    return Rig(dupmill, floor, venv, options.dir, scratch, options.scale)


def compare(options: argparse.Namespace) -> None:
    options.dir.mkdir(parents=True, exist_ok=True)
    if options.chart:
        options.chart.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=options.dir) as scratch:
        rig = build(options, Path(scratch))
        pin_to_cores()
        bench = Bench(rig, options.runs, options.workload, options.only)
        for name in options.suites:
            print(f"## {name}: {SUITES[name].__doc__}\n", flush=True)
            SUITES[name](bench)
            if options.chart and bench.matches:  # Now, in case a later suite fails.
                options.chart.write_text(chart.draw(bench.matches, tables.hardware()))
    print(tables.matches_table(bench.matches))
    print(tables.conditions(rig, options.runs, bench.results))
    if options.chart and not bench.matches:
        raise BenchmarkError(
            "no chart was drawn: run a suite such as shapes, with its peers"
        )
    if over := [result.contender.name for result in bench.results if result.over_cap]:
        raise BenchmarkError(f"over the memory cap: {'; '.join(over)}")


if __name__ == "__main__":
    try:
        compare(parse_arguments())
    except (BenchmarkError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"compare.py: {error}")
    except KeyboardInterrupt:
        sys.exit(130)

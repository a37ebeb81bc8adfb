#!/usr/bin/env python3
"""Rehearses the job of docs/sizing.md on tiny data, and prints its costs as Markdown.

The job is a staged `uniq` in a local job directory, with equally many map, reduce and
write tasks. Each task is a process. The answer must be the same as GNU sort's.

Requests are counted by strace. Each system call on a path in the input, the job
directory or the output counts as the request that S3 would need for it:

  GET     opening a file to read, which dupmill does once for each range
  HEAD    asking for a file's size or time; a local job asks more often than one in S3
  PUT     giving a file its name, which for a part stands for completing its upload
  LIST    opening a folder to list it; S3 needs one request for each 1,000 names
  DELETE  removing a file; S3 removes up to 1,000 with one request

Planning and publishing run twice, so that they are timed without strace.
Needs Linux, Python 3.11, strace, GNU time and GNU coreutils.
Exits with 1 if the answer is wrong.
"""

import argparse
import json
import math
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from rig import THREADS, BenchmarkError, Command, cargo_executable, log

STAGES = ("map", "reduce", "write")
REPEATED_SHARE = 0.05
TASK_OPTIONS = ("-S", "256M", "-j", "1")

_FILE = r'"ROOT/(?:in|job|out)/(?!work-\w+")[^"]+"'
SYSTEM_CALLS = {
    "GET": rf"openat\(AT_FDCWD, {_FILE}, O_RDONLY",
    "HEAD": rf"statx\(AT_FDCWD, {_FILE}",
    "PUT": rf"(?:linkat|rename\w*)\(.*{_FILE}|{_FILE}, \S*O_CREAT",
    "LIST": r'"ROOT/(?:in|job|out)[^"]*", \S*O_DIRECTORY',
    "DELETE": rf'unlink\({_FILE}|unlinkat\(\d+, "[^"]+", 0',
}
"""The pattern of each kind of request in strace's output."""
SHUFFLE_READS = "of the GETs, in shuffle files"


@dataclass(frozen=True)
class Rehearsal:
    """A job whose input, job directory and output are in the folder `root`."""

    dupmill: Path
    root: Path
    tasks: int

    @property
    def input(self) -> Path:
        return self.root / "in" / "lines.txt"

    def write_input(self, lines: int) -> None:
        """Writes lines of equal length, of which some repeat a random earlier line."""
        self.input.parent.mkdir()
        generator = random.Random(1)
        with self.input.open("w") as file:
            for line in range(lines):
                is_repeat = generator.random() < REPEATED_SHARE
                key = generator.randrange(line + 1) if is_repeat else line
                file.write(f"{key * 0x9E3779B97F4A7C1 % 16**15:015x}\n")

    def plan_command(self) -> Command:
        split_bytes = math.ceil(self.input.stat().st_size / self.tasks)
        return [
            *(self.dupmill, "uniq", self.input.parent, "--engine", "external"),
            *("--job-dir", self.root / "job", "--output-dir", self.root / "out"),
            *("--split-size", f"{split_bytes / 1024}K", *TASK_OPTIONS),
        ]

    def task_command(self, stage: str, index: int) -> Command:
        job = self.root / "job"
        return [self.dupmill, "job", "task", job, stage, str(index), *TASK_OPTIONS]

    def set_tasks(self) -> None:
        """Raises the number of reduce and write tasks, which follows the input's size."""
        file = self.root / "job" / "plan.json"
        envelope = json.loads(file.read_text())
        plan = envelope["body"]
        if (len(plan["map_starts"]), plan["plan"]) != (self.tasks, "drop_positions"):
            raise BenchmarkError("the plan has another shape than that of 100 TB")
        for stage in plan["stages"]:
            if stage["name"] in STAGES:
                stage["tasks"] = self.tasks
        envelope["checksum"] = zlib.crc32(json.dumps(plan).encode())
        file.write_text(json.dumps(envelope))

    def count_requests(self, command: Command) -> Counter[str]:
        """Runs the command under strace."""
        with tempfile.NamedTemporaryFile("r", dir=self.root) as file:
            strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=%file"]
            subprocess.run([*strace, "-o", file.name, *command], check=True)
            trace = file.read().replace(str(self.root), "ROOT")
        found = {kind: re.findall(call, trace) for kind, call in SYSTEM_CALLS.items()}
        found[SHUFFLE_READS] = [call for call in found["GET"] if '.run"' in call]
        return Counter({kind: len(calls) for kind, calls in found.items()})

    def run_stage(self, stage: str) -> Counter[str]:
        """Runs the first task alone, so that only one task gathers the manifest."""
        log(f"running {self.tasks} {stage} tasks")
        first, *others = (self.task_command(stage, task) for task in range(self.tasks))
        requests = self.count_requests(first)
        with ThreadPoolExecutor(THREADS) as pool:
            return sum(pool.map(self.count_requests, others), requests)

    def measure(self, command: Command) -> list[str]:
        """Times the command, and then puts the job directory and the output back."""
        saved, figures = self.root / "saved", self.root / "figures"
        folders = [self.root / "job", self.root / "out"]
        for folder in filter(Path.exists, folders):
            shutil.copytree(folder, saved / folder.name, copy_function=os.link)
        timed: Command = ["time", "-f", "%e %U %S %M", "-o", figures, *command]
        subprocess.run(timed, check=True)
        for folder in filter(Path.exists, folders):
            shutil.rmtree(folder)
        for folder in saved.glob("*"):
            folder.rename(self.root / folder.name)
        seconds, user, system, peak_kib = map(float, figures.read_text().split())
        return [f"{seconds:.2f}", f"{user + system:.2f}", f"{peak_kib / 1024:.0f}"]

    def check_answer(self) -> None:
        """The parts must hold the first of each set of equal lines, in input order."""
        script = (
            "set -o pipefail; export LC_ALL=C; "
            "cat -n in/* | sort -s -u -k2 | sort -n | cut -f2 | cmp - <(cat out/part-*)"
        )
        parts = len(list(self.root.glob("out/part-*")))
        comparison = subprocess.run(["bash", "-c", script], cwd=self.root, check=False)
        if comparison.returncode != 0 or parts != self.tasks:
            raise BenchmarkError(f"WRONG ANSWER, in {parts} parts")


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in (header, ["---", *["--:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(row)} |")
    print()


def rehearse(job: Rehearsal, lines: int) -> None:
    job.write_input(lines)
    costs = [["plan", *job.measure(job.plan_command())]]
    requests = {"plan": job.count_requests(job.plan_command())}
    job.set_tasks()
    requests |= {stage: job.run_stage(stage) for stage in STAGES}
    costs.append(["publish", *job.measure(job.task_command("publish", 0))])
    requests["publish"] = job.count_requests(job.task_command("publish", 0))
    job.check_answer()

    requests["all"] = sum(requests.values(), Counter[str]())
    kinds = [*SYSTEM_CALLS, SHUFFLE_READS]
    print(f"{job.tasks:,} tasks a stage, {lines:,} lines: the same answer as sort.\n")
    print_table(
        ["Stage", *kinds],
        [[stage, *(f"{n[kind]:,}" for kind in kinds)] for stage, n in requests.items()],
    )
    print_table(["Step", "Seconds", "Processor seconds", "Peak MiB"], costs)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--tasks", type=int, default=1000, help="of each stage (default: 1000)")
    add("--lines", type=int, default=3_200_000, help="in all (default: 3200000)")
    add("--binary", type=Path, help="a dupmill to use instead of building one")
    add("--dir", type=Path, help="for the job's files (default: the temp folder)")
    options = parser.parse_args()
    dupmill = options.binary or cargo_executable("dupmill", "build", "--release")
    with tempfile.TemporaryDirectory(dir=options.dir) as root:
        job = Rehearsal(dupmill.resolve(), Path(root).resolve(), options.tasks)
        try:
            rehearse(job, options.lines)
        except (BenchmarkError, subprocess.CalledProcessError) as error:
            sys.exit(f"rehearsal.py: {error}")


if __name__ == "__main__":
    main()

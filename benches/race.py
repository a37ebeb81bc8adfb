"""The one way to describe a contender, and the one way to time and check them."""

import json
import math
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from rig import THREADS, BenchmarkError, Command, Rig, log, output_of

# Every run starts in an empty directory, where it may write these.
OUTPUT = "output"
"""The answer, as a file or a folder of parts, when it is not on standard output."""
GZIP_OUTPUT = f"{OUTPUT}.gz"
"""The same, compressed. It is unpacked once the run has been timed."""
PARQUET_OUTPUT = f"{OUTPUT}.parquet"
"""The same as Parquet. DuckDB turns it into JSON Lines once the run has been timed."""
REPORT = "report.json"
"""What dupmill's --report wrote."""


SLOW_RATIO = 1.5
"""A peer that takes so much longer than another is not the fastest."""


class Answer(NamedTuple):
    """A digest of what a run printed."""

    lines: int
    contents: str
    sequence: str


@dataclass(frozen=True)
class Contender:
    """A command to time, and what may be expected of it."""

    name: str
    command: Command
    inputs: Sequence[Path]
    job: str | None
    """Those with the same job and inputs must print the same lines. None: no answer."""
    ordered: bool = False
    """Whether its order must also match that of the other ordered ones."""
    caseless: bool = False
    """Whether its lines are compared without regard to ASCII case."""
    peer: str | None = None
    """Its name for --only; None for dupmill."""
    package: str | None = None
    """The Python package it needs."""
    startup: Command | None = None
    """The same on a one-line input; its time is taken off."""
    cap_mib: int | None = None
    max_runs: int | None = None
    setting: Callable[[], AbstractContextManager[Command]] = lambda: nullcontext([])
    """Entered, untimed, around each run; gives further arguments for the command."""
    read_answer: Callable[[Path], Answer] | None = None
    """Digests an output that is not compared line by line. It sees only the first run."""

    @property
    def is_rival(self) -> bool:
        """Whether it is another tool that does the job."""
        return self.peer not in (None, "floor")


class Run(NamedTuple):
    """What one execution cost and gave."""

    seconds: float
    processor_seconds: float
    peak_kib: int
    answer: Answer
    report: dict[str, Any]


@dataclass
class Result:
    """All the runs of a contender in one race."""

    contender: Contender
    runs: list[Run] = field(default_factory=list)
    startup_seconds: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        """The median less start-up; NaN if the job vanishes in start-up's noise."""
        gross = statistics.median(run.seconds for run in self.runs)
        net = gross - statistics.median(self.startup_seconds or [0.0])
        return net if net > 0 else math.nan

    @property
    def processor_seconds(self) -> float:
        return statistics.median(run.processor_seconds for run in self.runs)

    @property
    def net_processor_seconds(self) -> float:
        """Less start-up, which keeps one core busy."""
        return self.processor_seconds - statistics.median(self.startup_seconds or [0.0])

    @property
    def busy_cores(self) -> float:
        return statistics.median(r.processor_seconds / r.seconds for r in self.runs)

    @property
    def serial_share(self) -> float:
        """The share of the processor time in which the other core was idle."""
        return max(0, THREADS / self.busy_cores - 1) / (THREADS - 1)

    @property
    def peak_mib(self) -> float:
        return max(run.peak_kib for run in self.runs) / 1024

    @property
    def over_cap(self) -> bool:
        return self.peak_mib > (self.contender.cap_mib or math.inf)


class Match(NamedTuple):
    """dupmill and its fastest peer at one job."""

    title: str
    ours: Result
    peer: Result
    results: Sequence[Result]
    """Of all contenders."""

    @property
    def ratio(self) -> float:
        """How many times as fast dupmill is."""
        return self.peer.seconds / self.ours.seconds


def race(
    rig: Rig, contenders: Sequence[Contender], runs: int, drops_slow: bool = False
) -> list[Result]:
    """Runs the contenders in turn, so that a drifting machine slows them alike.

    With `drops_slow`, a peer that is far behind another is run only once.
    """
    _warm_up(rig, contenders)
    results = [Result(contender) for contender in contenders]
    for lap in range(runs):
        for result in results:
            contender = result.contender
            if lap >= (contender.max_runs or runs):
                continue
            if drops_slow and lap > 0 and _is_slow_peer(result, results):
                continue
            if contender.startup:
                result.startup_seconds.append(_time_startup(rig, contender))
            if contender.read_answer and result.runs:
                contender = _answering(contender, result.runs[0].answer)
            result.runs.append(_run(rig, contender))
            log(f"  {result.runs[-1].seconds:8.3f} s  {contender.name}")
            _check_last_answer(result, results)
    return results


def _is_slow_peer(result: Result, results: Sequence[Result]) -> bool:
    peers = [other.seconds for other in results if other.contender.is_rival]
    return result.contender.is_rival and result.seconds > SLOW_RATIO * min(peers)


def _answering(contender: Contender, answer: Answer) -> Contender:
    """The same, but its output is not read."""
    return replace(contender, read_answer=lambda _: answer)


def _warm_up(rig: Rig, contenders: Sequence[Contender]) -> None:
    """Brings the inputs and the peers' own files into the page cache."""
    for contender in contenders:
        is_new = contender.package not in rig.started
        if contender.package:
            rig.install(contender.package)
            rig.started.add(contender.package)
        if contender.startup and is_new:
            _time_startup(rig, contender)
    inputs = {path for contender in contenders for path in contender.inputs}
    subprocess.run(["cat", *inputs], stdout=subprocess.DEVNULL, check=True)


def _time_startup(rig: Rig, contender: Contender) -> float:
    assert contender.startup
    bare = replace(
        contender, command=contender.startup, setting=lambda: nullcontext([])
    )
    return _run(rig, _answering(bare, Answer(0, "", ""))).seconds


def _run(rig: Rig, contender: Contender) -> Run:
    # Deleting the directory at once drops its dirty pages before the next run is timed.
    with tempfile.TemporaryDirectory(dir=rig.scratch) as name:
        directory = Path(name)
        stdout, stderr, usage = (directory / n for n in ("stdout", "stderr", "usage"))
        path = f"{rig.python.parent}{os.pathsep}{os.environ['PATH']}"
        # A child's peak starts at its parent's size, so wait4 here would count Python.
        meter: Command = ["/usr/bin/time", "--format=%M", "--output", usage]
        with (
            stdout.open("wb") as stdout_file,
            stderr.open("wb") as stderr_file,
            contender.setting() as arguments,
        ):
            started, earlier_seconds = time.perf_counter(), _children_seconds()
            status = subprocess.call(
                [*meter, *contender.command, *arguments],
                cwd=directory,
                env=os.environ | {"PATH": path, "TMPDIR": name},
                stdin=subprocess.DEVNULL,
                stdout=stdout_file,
                stderr=stderr_file,
            )
            seconds = time.perf_counter() - started
            processor_seconds = _children_seconds() - earlier_seconds
        if status != 0:
            message = stderr.read_text(errors="replace")[-4000:].rstrip()
            raise BenchmarkError(f"{contender.name} exited with {status}:\n{message}")
        report = directory / REPORT
        return Run(
            seconds,
            processor_seconds,
            int(usage.read_text()),
            _answer(rig, contender, directory),
            json.loads(report.read_text()) if report.exists() else {},
        )


def _children_seconds() -> float:
    """The processor time of all children that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _answer(rig: Rig, contender: Contender, directory: Path) -> Answer:
    if contender.read_answer:
        outputs = [directory / name for name in (PARQUET_OUTPUT, OUTPUT, "stdout")]
        return contender.read_answer(next(filter(Path.exists, outputs)))
    if (directory / GZIP_OUTPUT).exists():
        subprocess.run(["gunzip", directory / GZIP_OUTPUT], check=True)
    if (directory / PARQUET_OUTPUT).exists():
        query = f"COPY (FROM '{PARQUET_OUTPUT}') TO '{OUTPUT}' (FORMAT json)"
        program = "import sys, duckdb; duckdb.sql(sys.argv[1])"
        subprocess.check_output([rig.python, "-c", program, query], cwd=directory)
    output = directory / OUTPUT
    return _digest(
        rig, output if output.exists() else directory / "stdout", contender.caseless
    )


def _digest(rig: Rig, output: Path, caseless: bool) -> Answer:
    files = sorted(output.glob("part-*")) if output.is_dir() else [output]
    command = "caseless-digest" if caseless else "digest"
    lines, contents, sequence = output_of(rig.generator, command, *files).split()
    return Answer(int(lines), contents, sequence)


def _check_last_answer(result: Result, results: Sequence[Result]) -> None:
    ours, answer = result.contender, result.runs[-1].answer
    if ours.job is None:
        return
    for other in results:
        theirs = other.contender
        if not other.runs or (theirs.job, theirs.inputs) != (ours.job, ours.inputs):
            continue
        expected = other.runs[0].answer
        if (answer.lines, answer.contents) != (expected.lines, expected.contents):
            difference = f"different lines ({answer.lines:,} and {expected.lines:,})"
        elif ours.ordered and theirs.ordered and answer != expected:
            difference = "the same lines in different orders"
        else:
            continue
        raise BenchmarkError(
            f"WRONG ANSWER on {ours.inputs[0]}: "
            f"{ours.name} and {theirs.name} printed {difference}"
        )

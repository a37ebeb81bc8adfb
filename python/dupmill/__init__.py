"""Find, count and drop repeated records, exactly and in bounded memory.

Each function runs the `dupmill` command in a process of its own. It takes a list of
inputs, and the command's long options as keywords:

    report = dupmill.uniq(["corpus"], jsonl=True, key="text", output="clean.zst")
    print(report.printed, "of", report.lines)
"""

from collections.abc import Generator
from typing import Literal, Unpack

from ._job import Error, JobWarning, ListReport, Report, Worker, run, stream
from ._options import (
    AnyOptions,
    CountOptions,
    DupsOptions,
    FilterOptions,
    Inputs,
    MarkOptions,
    StripOptions,
    UniqOptions,
)

Error.__module__ = JobWarning.__module__ = __name__

__all__ = [
    "Error",
    "JobWarning",
    "ListReport",
    "Report",
    "Worker",
    "count",
    "dups",
    "filter",
    "mark",
    "records",
    "strip",
    "uniq",
]


def dups(inputs: Inputs, **options: Unpack[DupsOptions]) -> Report:
    """Writes one record of each key that repeats."""
    return run("dups", inputs, options)


def uniq(inputs: Inputs, **options: Unpack[UniqOptions]) -> Report:
    """Writes one record of each key."""
    return run("uniq", inputs, options)


def count(inputs: Inputs, **options: Unpack[CountOptions]) -> Report:
    """Writes each key after its count and a TAB, the most frequent first."""
    return run("count", inputs, options)


def filter(inputs: Inputs, **options: Unpack[FilterOptions]) -> Report:
    """Writes every record whose key passes the lists and the limits on its count."""
    return run("filter", inputs, options)


def strip(inputs: Inputs, **options: Unpack[StripOptions]) -> Report:
    """Writes every record, without the passages of its text that came before."""
    return run("strip", inputs, options)


def mark(inputs: Inputs, **options: Unpack[MarkOptions]) -> Report:
    """Writes every record with `dup_group`, `dup_count` and `dup_kept`, and drops none."""
    return run("mark", inputs, options)


def records(
    job: Literal["dups", "uniq", "count", "filter", "strip", "mark"],
    inputs: Inputs,
    **options: Unpack[AnyOptions],
) -> Generator[bytes, None, Report]:
    """Yields the lines of a job's output as they come, without their line ends.

    The job starts with the first `next`, and is ended if the generator is closed early.
    """
    return stream(job, inputs, options)

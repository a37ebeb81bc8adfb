"""Find, count and drop repeated records, exactly and in bounded memory.

Each job takes a data frame and returns a frame, or takes files and returns a report:

    clean = dupmill.uniq(frame, key="text", similar=0.8)
    report = dupmill.uniq(["corpus"], key="text", output="clean.jsonl.zst")

A frame is a pandas or Polars `DataFrame`, a pyarrow `Table`, or a Hugging Face `Dataset`.
The keywords are the long options of the `dupmill` command, which `dupmill uniq --help`
explains, with `_` for `-`. `progress=True` shows a bar.

A job that fails raises `Error`. Its warnings have the category `JobWarning`.
"""

from collections.abc import Generator, Mapping
from typing import Literal, TypeVar, Unpack, overload

from ._frames import prepare_lists, run_on_frame
from ._job import Error, JobWarning, run, stream
from ._libraries import as_table
from ._options import (
    AnyOptions,
    CountOptions,
    DupsOptions,
    FilterOptions,
    Frame,
    Inputs,
    MarkOptions,
    StripOptions,
    UniqOptions,
    with_keywords,
)
from ._report import HtmlReport, ListReport, Report, Worker

Error.__module__ = JobWarning.__module__ = __name__

__all__ = [
    "Error",
    "HtmlReport",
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

_Frame = TypeVar("_Frame", bound=Frame)


@overload
def dups(inputs: _Frame, **options: Unpack[DupsOptions]) -> _Frame: ...
@overload
def dups(inputs: Inputs, **options: Unpack[DupsOptions]) -> Report: ...
@with_keywords(DupsOptions)
def dups(inputs: Inputs | Frame, **options: Unpack[DupsOptions]) -> Report | Frame:
    """Finds the keys that repeat, and gives one record of each.

    `key` names the columns to compare; the default is the whole record. `all=True` gives
    every copy, `count=True` adds each key's count, and `similar=0.8` also matches near
    duplicates.

    Given a frame, it returns those rows as a frame. Given files, it writes the records
    to `output`, or else to standard output, and returns a `Report`.

        copies = dupmill.dups(frame, key="email", ignore_case=True, all=True)
    """
    return _run("dups", inputs, options)


@overload
def uniq(inputs: _Frame, **options: Unpack[UniqOptions]) -> _Frame: ...
@overload
def uniq(inputs: Inputs, **options: Unpack[UniqOptions]) -> Report: ...
@with_keywords(UniqOptions)
def uniq(inputs: Inputs | Frame, **options: Unpack[UniqOptions]) -> Report | Frame:
    """Drops repeats, and so gives one record of each key.

    `key` names the columns to compare; the default is the whole record. `keep` chooses
    the record that stays, as in "last" or "max:updated_at". `similar=0.8` also drops near
    duplicates. A record whose key is null or empty stays, with a warning.

    Given a frame, it returns those rows as a frame. Given files, it writes the records
    to `output`, or else to standard output, and returns a `Report`.

        latest = dupmill.uniq(frame, key="id", keep="max:updated_at")
    """
    return _run("uniq", inputs, options)


@overload
def count(inputs: _Frame, **options: Unpack[CountOptions]) -> _Frame: ...
@overload
def count(inputs: Inputs, **options: Unpack[CountOptions]) -> Report: ...
@with_keywords(CountOptions)
def count(inputs: Inputs | Frame, **options: Unpack[CountOptions]) -> Report | Frame:
    """Counts how often each key occurs, and gives the most frequent first.

    `key` names the columns to count, and `top` limits the number of keys.
    `passage="line"` counts the lines within a text.

    Given a frame, it returns a frame of the key's columns and `count`. Given files, it
    writes lines of count, TAB and key to `output`, or else to standard output, and
    returns a `Report`.

        busiest = dupmill.count(frame, key="host", top=10)
    """
    return _run("count", inputs, options)


@overload
def filter(inputs: _Frame, **options: Unpack[FilterOptions]) -> _Frame: ...
@overload
def filter(inputs: Inputs, **options: Unpack[FilterOptions]) -> Report: ...
@with_keywords(FilterOptions)
def filter(inputs: Inputs | Frame, **options: Unpack[FilterOptions]) -> Report | Frame:
    """Gives every record whose key passes the lists and the limits on its count.

    `exclude` and `intersect` take lists of keys, as files or frames. `contains=0.5` also
    matches a text that holds half of an item of the list. Repeats stay.

    Given a frame, it returns those rows as a frame. Given files, it writes the records
    to `output`, or else to standard output, and returns a `Report`.

        allowed = dupmill.filter(frame, key="email", exclude=opted_out)
    """
    return _run("filter", inputs, options)


@overload
def strip(inputs: _Frame, **options: Unpack[StripOptions]) -> _Frame: ...
@overload
def strip(inputs: Inputs, **options: Unpack[StripOptions]) -> Report: ...
@with_keywords(StripOptions)
def strip(inputs: Inputs | Frame, **options: Unpack[StripOptions]) -> Report | Frame:
    """Gives every record, and cuts out the passages of its text that occurred earlier.

    `key` names the text. `passage` is a number of words, "line" or "paragraph". A record
    that has no text left is dropped.

    Given a frame, it returns those rows as a frame. Given files, it writes the records
    to `output`, or else to standard output, and returns a `Report`.

        bodies = dupmill.strip(frame, key="text", passage="line", min_count=100)
    """
    return _run("strip", inputs, options)


@overload
def mark(inputs: _Frame, **options: Unpack[MarkOptions]) -> _Frame: ...
@overload
def mark(inputs: Inputs, **options: Unpack[MarkOptions]) -> Report: ...
@with_keywords(MarkOptions)
def mark(inputs: Inputs | Frame, **options: Unpack[MarkOptions]) -> Report | Frame:
    """Gives every record with its group of duplicates, and drops nothing.

    It takes the options of `uniq`, and adds three columns: `dup_group` is the number,
    from 1, of the record that `uniq` keeps for this one; `dup_count` is the size of the
    group; and `dup_kept` says whether `uniq` keeps this record.

    Given a frame, it returns those rows as a frame. Given files, it writes the records
    to `output`, or else to standard output, and returns a `Report`.

        labelled = dupmill.mark(frame, key="text", similar=0.8)
    """
    return _run("mark", inputs, options)


@with_keywords(AnyOptions)
def records(
    job: Literal["dups", "uniq", "count", "filter", "strip", "mark"],
    inputs: Inputs,
    **options: Unpack[AnyOptions],
) -> Generator[bytes, None, Report]:
    """Yields the lines of a job's output as they come, without their line ends.

    The job starts with the first `next`, and is ended if the generator is closed early.
    """
    with prepare_lists(job, options) as command:
        return (yield from stream(command, inputs))


def _run(job: str, inputs: object, options: Mapping[str, object]) -> Report | Frame:
    try:
        if table := as_table(inputs):
            return run_on_frame(job, table, options)
        with prepare_lists(job, options) as command:
            return run(command, inputs)
    except Error as error:
        if any(type(it).__name__ == "Series" for it in (inputs, *options.values())):
            error.add_note("A series lists files. To give its values, call to_frame().")
        raise

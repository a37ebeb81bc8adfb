"""Runs a job on a data frame.

Only the columns that the job looks at go to a temp Parquet file, with the rows' numbers.
The job's output says which rows stay, and those are taken from the caller's frame.
"""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from ._fields import choose_fields, fields_of, needed_columns, quoted
from ._job import Command, run, warn
from ._libraries import ROW, Table, as_table
from ._options import Frame, each, text

_MARKS = ("dup_group", "dup_count", "dup_kept")
_IN_PLACE = (None, "input", "any")
_RESULT_IS_RETURNED = "save the frame that is returned"
_ONLY_FOR_FILES = {
    "output": _RESULT_IS_RETURNED,
    "output_dir": _RESULT_IS_RETURNED,
    "mirror": _RESULT_IS_RETURNED,
    "compress": _RESULT_IS_RETURNED,
    "removed": "use mark, and take the rows whose dup_kept is false",
    "locate": "number the rows in a column of your own",
    "check": "see whether the frame that is returned is empty",
    **dict.fromkeys(
        ["files_from", "glob", "stream", "job_dir"], "write the frame to a file first"
    ),
}


def run_on_frame(job: str, table: Table, options: Mapping[str, object]) -> Frame:
    """The job's result, as a frame of the same library."""
    for keyword, advice in _ONLY_FOR_FILES.items():
        if options.get(keyword):
            raise ValueError(f"{keyword} does not work on a data frame; {advice}")
    # Two habits from pandas.
    if options.get("keep") is False:
        raise ValueError('keep cannot be False; to drop every copy, give keep="none"')
    if "subset" in options:
        raise TypeError("there is no keyword subset; name the columns with key=")
    with _temp_folder(options) as folder, prepare_lists(job, options) as command:
        frame_job = _FrameJob(table, command, folder)
        result = frame_job.counts() if job == "count" else frame_job.rows()
    return cast(Frame, result.frame)


@contextmanager
def prepare_lists(job: str, options: Mapping[str, object]) -> Iterator[Command]:
    """The command, with a temp file in place of each list that is a frame."""
    command = Command(job, dict(options))
    lists = {
        keyword: list(each(options[keyword]))
        for keyword in ("exclude", "intersect")
        if options.get(keyword) is not None and options[keyword] is not False
    }
    command.options.update(lists)
    tables = [
        (keyword, index, table)
        for keyword, items in lists.items()
        for index, table in enumerate(map(as_table, items))
        if table
    ]
    if not tables:
        yield command
        return
    with _temp_folder(options) as folder:
        for keyword, index, table in tables:
            path = folder / f"{keyword}-{index + 1}.parquet"
            key = fields_of(table, options.get("list_key"))
            if key:
                command.options["list_key"] = ",".join(quoted(table, it) for it in key)
            key = key or fields_of(table, options.get("key"))
            within = fields_of(table, options.get("within"))
            table.write(path, needed_columns(table, key, within), numbered=False)
            lists[keyword][index] = path
            command.frame_names[str(path)] = f"frame {index + 1} of {keyword}"
        yield command


class _FrameJob:
    def __init__(self, table: Table, command: Command, folder: Path) -> None:
        self.table, self.command, self.folder = table, command, folder
        # How many rows had no key.
        self.missing = 0
        self.fields = choose_fields(table, command.options)

    def rows(self) -> Table:
        """The rows that the job prints, with the columns that it adds or changes."""
        job, options = self.command.job, self.command.options
        added = _MARKS if job == "mark" else ["count"] if options.get("count") else []
        _refuse_taken(added, self.table.names)
        if options.get("top") is not None or options.get("order") not in _IN_PLACE:
            return self._ordered_rows(self.table, bool(added))
        options.pop("order", None)
        output = self._run("output.parquet")
        result = self.table
        if job != "mark":
            result = result.take(result.read_column(output, ROW))
        changed = needed_columns(self.table, self.fields.key) if job == "strip" else []
        for name in [*changed, *added]:
            result = result.with_column(name, result.read_column(output, name))
        return result

    def counts(self) -> Table:
        """Each key, and then its count."""
        fields, options = [*self.fields.within, *self.fields.key], self.command.options
        _refuse_taken(["count"], fields)
        if options.get("passage") or not set(fields) <= set(self.table.names):
            return self._counts_of_values(fields)
        # Each key's first row has the key with the frame's own types.
        self.command.job = "uniq"
        options.update(count=True, order=options.get("order") or "count")
        # uniq would print the rows without a key, which count leaves out with a warning.
        warns = options.get("missing") in (None, "keep")
        if warns:
            options["missing"] = "skip"
        keys = self.table.select(list(dict.fromkeys(fields)))
        counted = self._ordered_rows(keys, with_counts=True)
        if warns and self.missing and not options.get("quiet"):
            warn(
                f"{self.missing} of the frame's rows had a null or empty key, and were "
                'not counted; to count them, give missing="empty"'
            )
        return counted.select(counted.names)

    def _counts_of_values(self, fields: Sequence[str]) -> Table:
        columns: dict[str, list[object]] = {name: [] for name in [*fields, "count"]}
        with self._run("output.jsonl").open("rb") as lines:
            for line in map(json.loads, lines):
                key = line["key"] if len(fields) > 1 else [line["key"]]
                for column, value in zip(columns.values(), [*key, line["count"]]):
                    column.append(value)
        return self.table.of_lists(columns)

    def _ordered_rows(self, table: Table, with_counts: bool) -> Table:
        """Parquet is written only in the input's order, so any other comes as JSON."""
        rows, counts = [], []
        with self._run("output.jsonl").open("rb") as lines:
            for line in map(json.loads, lines):
                rows.append(line[ROW])
                counts.append(line.get("count"))
        result = table.take(table.integers(rows))
        if with_counts:
            return result.with_column("count", table.integers(counts))
        return result

    def _run(self, output_name: str) -> Path:
        source, output = self.folder / "frame.parquet", self.folder / output_name
        self.table.write(source, self.fields.columns, numbered=True)
        self.command.options["output"] = output
        self.command.frame_names[str(source)] = "the frame"
        self.missing = run(self.command, [source]).missing
        source.unlink()
        return output


@contextmanager
def _temp_folder(options: Mapping[str, object]) -> Iterator[Path]:
    parent = options.get("temp_dir")
    parent = None if parent is None else text(parent)
    with tempfile.TemporaryDirectory(prefix="dupmill-", dir=parent) as folder:
        yield Path(folder)


def _refuse_taken(added: Sequence[str], names: Sequence[str]) -> None:
    for name in added:
        if name in names:
            raise ValueError(
                f"cannot add the column {name!r}: the frame has one already; rename it"
            )

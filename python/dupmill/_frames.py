"""Runs a job on a data frame.

Only the columns that the job looks at go to a temp Parquet file, with the rows' numbers.
The job's output says which rows stay, and those are taken from the caller's frame.
"""

import json
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast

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
            key = _fields(table, options.get("list_key"))
            if key:
                command.options["list_key"] = ",".join(_quoted(table, it) for it in key)
            key = key or _fields(table, options.get("key"))
            within = _fields(table, options.get("within"))
            table.write(path, _columns(table, key, within), numbered=False)
            lists[keyword][index] = path
            command.frame_names[str(path)] = f"frame {index + 1} of {keyword}"
        yield command


class _FrameJob:
    def __init__(self, table: Table, command: Command, folder: Path) -> None:
        self.table, self.command, self.folder = table, command, folder
        # How many rows had no key.
        self.missing = 0
        options = command.options
        self.key, self.within, ignore = (
            _fields(table, options.get(keyword))
            for keyword in ("key", "within", "ignore")
        )
        keep_fields = []
        rules = options["keep"] = [text(it) for it in each(options.get("keep") or [])]
        for index, rule in enumerate(rules):
            kind, _, field = rule.partition(":")
            if field:
                keep_fields.append(field)
                rules[index] = f"{kind}:{_quoted(table, field)}"
        options["keep"] = rules or None
        for field in [*self.key, *self.within, *ignore, *keep_fields]:
            if not _columns_of(field, table.names):
                raise KeyError(f"the frame has no column {field!r}, only {table.names}")
        self.columns = _columns(table, self.key, [*self.within, *keep_fields])
        # The fields of the key, even if no option names them.
        self.key_fields = self.key or [it for it in self.columns if it not in ignore]
        # A list's columns are ignored only if the frame has them too.
        if not (self.key or keep_fields or {"exclude", "intersect"} & options.keys()):
            self.columns, options["ignore"] = self.key_fields, None
            ignore = [field for field in ignore if field not in table.names]
        # The rows' numbers must not make all rows differ.
        ignore += [] if self.key else [ROW]
        named = {"key": self.key, "within": self.within, "ignore": ignore}
        for keyword, fields in named.items():
            if fields:
                options[keyword] = [_quoted(table, field) for field in fields]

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
        changed = _columns(self.table, self.key) if job == "strip" else []
        for name in [*changed, *added]:
            result = result.with_column(name, result.read_column(output, name))
        return result

    def counts(self) -> Table:
        """Each key, and then its count."""
        fields, options = [*self.within, *self.key_fields], self.command.options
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
        self.table.write(source, self.columns, numbered=True)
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


def _fields(table: Table, given: object) -> list[str]:
    """The columns and paths that an option names. A column's name may have a comma."""
    names, fields = table.names, []
    # A label of pandas can be anything, even a tuple.
    for item in (
        [] if given is None else [given] if str(given) in names else each(given)
    ):
        typed = str(item) if str(item) in names else text(item)
        is_whole = typed in names or '"' in typed
        for field in [typed] if is_whole else map(str.strip, typed.split(",")):
            alike = [name for name in names if name.lower() == field.lower()]
            fields.append(alike[0] if len(alike) == 1 else field)
    return fields


def _quoted(table: Table, field: str) -> str:
    return '"' + field.replace('"', '""') + '"' if field in table.names else field


def _columns(table: Table, key: Sequence[str], others: Sequence[str] = ()) -> list[str]:
    """The columns that the fields may refer to. All, if the key names none of them."""
    names = table.names
    wanted = {name for field in [*key, *others] for name in _columns_of(field, names)}
    has_key = bool(key) and all(_columns_of(field, names) for field in key)
    columns = [name for name in names if name in wanted or not has_key]
    if not columns:
        raise ValueError("cannot compare the frame's rows: it has no columns")
    for name in columns:
        if names.count(name) > 1 or name == ROW:
            raise ValueError(f"the column name {name!r} is in use twice; rename it")
    return columns


def _columns_of(field: str, names: Sequence[str]) -> list[str]:
    """The column that `field` names, or else those that it may name in the command's syntax."""
    if field in names:
        return [field]
    pattern = r'(?:^\.?|[,"])\s*{}\s*(?:$|[.\[:,"])'
    return [
        name
        for name in names
        if re.search(pattern.format(re.escape(name.strip())), field, re.IGNORECASE)
    ]


def _refuse_taken(added: Sequence[str], names: Sequence[str]) -> None:
    for name in added:
        if name in names:
            raise ValueError(
                f"cannot add the column {name!r}: the frame has one already; rename it"
            )

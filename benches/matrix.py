"""Each job on each format, with short records and with documents, against all three peers.

The peers may print any record of a key, in any order, which is their fastest way. dupmill
runs with its defaults, and so keeps the first record and the order. So the answers are
compared by their keys.
"""

import json
import re
import shlex
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bench import Bench
from contenders import clickhouse_query, duckdb_query, dupmill, floor, literal
from race import OUTPUT, PARQUET_OUTPUT, Answer, Contender
from rig import THREADS, Command, Rig, output_of

JOBS = ("dups", "uniq", "count", "filter")
FORMATS = {
    "lines": ".txt",
    "gzip": ".txt.gz",
    "CSV": ".csv",
    "JSONL": ".jsonl",
    "zstd": ".jsonl.zst",
    "Parquet": ".parquet",
}
CAP_MIB = 128
TOP = 100
"""Documents are counted to find the most repeated ones."""
ZSTD_FILES = 8

_AS_LINES = "columns = {line: 'VARCHAR'}, delim = '\x01', quote = '', escape = '', header = false, auto_detect = false"


@dataclass(frozen=True)
class Records:
    """A workload, and the fields that its jobs go by."""

    workload: str
    lines: int
    columns: tuple[str, ...] = ("line",)
    key: str = "line"
    counted: str = "line"
    listed: int = 100_000
    """How many of its keys `filter` leaves out."""


URLS = Records("urls", 4_000_000)
PEOPLE = Records(
    "people",
    2_500_000,
    ("id", "email", "name", "day", "amount", "city"),
    "email",
    "city",
)
DOC_LINES = Records("docs", 125_000, listed=1000)
DOCS = replace(DOC_LINES, columns=("id", "text"), key="text", counted="text")
REAL_TEXT = Records("text", 0)


@dataclass(frozen=True)
class Cell:
    """One job on one format."""

    job: str
    form: str
    records: Records

    @property
    def title(self) -> str:
        return f"{self.records.workload}, {self.form}: {self.job}"

    @property
    def is_lines(self) -> bool:
        return self.form in ("lines", "gzip")

    @property
    def key(self) -> str:
        return self.records.counted if self.job == "count" else self.records.key

    @property
    def top(self) -> int | None:
        return TOP if self.job == "count" and self.records.workload == "docs" else None

    @property
    def output(self) -> str:
        is_parquet = self.form == "Parquet" and self.job != "count"
        return PARQUET_OUTPUT if is_parquet else OUTPUT


def run(bench: Bench, lines: Records, table: Records | None) -> None:
    """Races every job on the `lines`, and on the `table` in each of its formats."""
    for form in FORMATS if table else ["lines"]:
        records = lines if form in ("lines", "gzip") or not table else table
        for job in JOBS if bench.chosen(records.workload) else ():
            cell = Cell(job, form, records)
            bench.match(cell.title, *_contenders(bench.rig, cell), drops_slow=True)


def _contenders(rig: Rig, cell: Cell) -> list[Contender]:
    source = rig.workload(cell.records.workload, cell.records.lines)
    one_record = rig.sample(cell.records.workload.replace("text", "urls"), 1)
    real, tiny = (_files(rig, cell, path) for path in (source, one_record))
    ours = partial(dupmill, rig, _arguments(cell, real), *real.inputs)
    polars: Command = [rig.python, "-c"]
    contenders = [
        ours(),
        replace(ours(cap_mib=CAP_MIB), max_runs=1),
        clickhouse_query(
            rig, cell.job, real.inputs, _clickhouse(cell, real), _clickhouse(cell, tiny)
        ),
        duckdb_query(
            rig, cell.job, real.inputs, _duckdb(cell, real), _duckdb(cell, tiny)
        ),
        Contender(
            "Polars",
            [*polars, _polars(cell, real)],
            real.inputs,
            cell.job,
            peer="polars",
            package="polars",
            startup=[*polars, _polars(cell, tiny)],
        ),
    ]
    read = partial(_answer, rig, cell)
    contenders = [replace(c, ordered=False, read_answer=read) for c in contenders]
    if rig.floor and cell.form in ("gzip", "zstd"):
        contenders.append(floor(rig.floor, *real.inputs))
    return contenders


@dataclass(frozen=True)
class _Files:
    inputs: tuple[Path, ...]
    excluded: Path
    """The list for `filter`, in the format of the inputs, but not compressed."""


def _files(rig: Rig, cell: Cell, source: Path) -> _Files:
    rig.install("duckdb")
    stem, records = f"{source.stem}-matrix", cell.records
    if cell.is_lines:
        first = rig.keep(
            f"{stem}-list.txt", ["head", "-n", str(records.listed), source]
        )
        if cell.form == "gzip":
            source = rig.keep(f"{stem}.txt.gz", ["gzip", "-c", source])
        return _Files((source,), first)

    reader = "read_csv" if records is PEOPLE else "read_ndjson"
    rows = f"{reader}({literal(source)}, columns = {_types(records)})"
    kind = {"CSV": "csv", "Parquet": "parquet"}.get(cell.form, "json")
    ending = FORMATS[cell.form].removesuffix(".zst")

    def convert(name: str, query: str) -> Path:
        statement = f"SET enable_progress_bar = false; COPY ({query}) TO '/dev/stdout' (FORMAT {kind}, USE_TMP_FILE false)"
        program = "import sys, duckdb; duckdb.sql(sys.argv[1])"
        return rig.keep(name + ending, [rig.python, "-c", program, statement])

    whole = convert(stem, f"FROM {rows}")
    keys = f"SELECT {records.key} FROM {rows} LIMIT {records.listed}"
    excluded = convert(f"{stem}-list", keys)
    if cell.form != "zstd":
        return _Files((whole,), excluded)
    files = ZSTD_FILES if source.stat().st_size > 1 << 20 else 1
    return _Files(tuple(rig.compressed_parts(whole, files)), excluded)


def _types(records: Records, only: str | None = None) -> str:
    names = [only] if only else records.columns
    return "{" + ", ".join(f"{name}: 'VARCHAR'" for name in names) + "}"


def _arguments(cell: Cell, files: _Files) -> str:
    words = [cell.job, *([] if cell.is_lines else ["-k", cell.key])]
    words += ["--top", str(cell.top)] if cell.top else []
    words += ["--exclude", str(files.excluded)] if cell.job == "filter" else []
    words += ["-o", cell.output] if cell.output == PARQUET_OUTPUT else []
    return shlex.join(words)


def _select(cell: Cell, rows: str, excluded: str, any_value: str) -> str:
    """The query, in the SQL that both databases know."""
    key, columns = cell.key, cell.records.columns
    picked = ", ".join(c if c == key else f"{any_value}({c}) AS {c}" for c in columns)
    limit = f" LIMIT {cell.top}" if cell.top else ""
    return {
        "dups": f"SELECT {picked} FROM {rows} GROUP BY {key} HAVING count(*) > 1",
        "uniq": f"SELECT {picked} FROM {rows} GROUP BY {key}",
        "count": f"SELECT count(*) AS copies, {key} FROM {rows} GROUP BY {key} ORDER BY copies DESC, {key}{limit}",
        "filter": f"SELECT * FROM {rows} WHERE {key} NOT IN (SELECT {key} FROM {excluded})",
    }[cell.job]


def _clickhouse(cell: Cell, files: _Files) -> str:
    kinds = {"CSV": "CSVWithNames", "Parquet": "Parquet"}
    kind = "LineAsString" if cell.is_lines else kinds.get(cell.form, "JSONEachRow")

    def table(paths: tuple[Path, ...], columns: tuple[str, ...]) -> str:
        names = ",".join(path.name for path in paths)
        place = paths[0].with_name(f"{{{names}}}" if paths[1:] else names)
        types = ", ".join(f"{column} String" for column in columns)
        return f"file({literal(place)}, {kind}, '{types}')"

    rows = table(files.inputs, cell.records.columns)
    query = _select(cell, rows, table((files.excluded,), (cell.key,)), "any")
    if cell.job == "uniq":  # The faster way, if there are other columns.
        other = f"SELECT * FROM {rows} LIMIT 1 BY {cell.key}"
        query = query if cell.is_lines else other
    written = "TSVRaw" if cell.is_lines else "TSV" if cell.job == "count" else kind
    return f"{query} INTO OUTFILE '{cell.output}' TRUNCATE FORMAT {written}"


def _duckdb_table(cell: Cell, paths: tuple[Path, ...], only: str | None = None) -> str:
    names, types = f"[{', '.join(map(literal, paths))}]", _types(cell.records, only)
    if cell.is_lines:
        return (
            f"(SELECT coalesce(line, '') AS line FROM read_csv({names}, {_AS_LINES}))"
        )
    return {
        "CSV": f"read_csv({names}, header = true, columns = {types}, auto_detect = false)",
        "Parquet": f"read_parquet({names})",
    }.get(cell.form, f"read_ndjson({names}, columns = {types})")


def _duckdb(cell: Cell, files: _Files) -> str:
    rows = _duckdb_table(cell, files.inputs)
    excluded = _duckdb_table(cell, (files.excluded,), cell.key)
    written = {"CSV": "csv", "Parquet": "parquet"}.get(cell.form, "json")
    if cell.job == "count":
        written = "csv, delim '\t', header false" + ("" if cell.top else ", quote ''")
    elif cell.is_lines:
        written = "csv, delim '\x01', quote '', header false"
    query = _select(cell, rows, excluded, "any_value")
    return f"COPY ({query}) TO '{cell.output}' (FORMAT {written})"


def _polars(cell: Cell, files: _Files) -> str:
    def table(paths: tuple[Path, ...], columns: tuple[str, ...]) -> str:
        names = [str(path) for path in paths]
        schema = f"dict.fromkeys({columns!r}, polars.String)"
        if cell.is_lines:
            return f"polars.scan_lines({names!r}, name='line')"
        return {
            "CSV": f"polars.scan_csv({names!r}, infer_schema=False)",
            "Parquet": f"polars.scan_parquet({names!r})",
        }.get(cell.form, f"polars.scan_ndjson({names!r}, schema={schema})")

    key = repr(cell.key)
    counted = f"rows.group_by({key}).len().select('len', {key}).sort('len', {key}, descending=[True, False])"
    result = {
        "dups": f"rows.group_by({key}).agg(polars.all().first(), polars.len()).filter(polars.col('len') > 1).select({cell.records.columns!r})",
        "uniq": f"rows.unique({key})",
        "count": f"{counted}.head({cell.top})" if cell.top else counted,
        "filter": f"rows.join({table((files.excluded,), (cell.key,))}, on={key}, how='anti')",
    }[cell.job]
    quoting = "necessary" if cell.top else "never"
    as_text = f"csv({cell.output!r}, separator='\\t', include_header=False, quote_style={quoting!r})"
    sink = {
        "CSV": f"csv({cell.output!r})",
        "Parquet": f"parquet({cell.output!r}, compression='snappy')",
    }.get(cell.form, f"ndjson({cell.output!r})")
    return f"""
import os
os.environ["POLARS_MAX_THREADS"] = "{THREADS}"
import polars
rows = {table(files.inputs, cell.records.columns)}
{result}.sink_{as_text if cell.is_lines or cell.job == "count" else sink}"""


def _answer(rig: Rig, cell: Cell, output: Path) -> Answer:
    """A digest of the keys in `output`, and of their counts, however they are quoted."""
    if cell.top or (cell.job == "count" and not cell.is_lines):
        letters = re.sub(r'\\n|\\?"|[^ -~]|\\', "", output.read_text())
        return Answer(output.read_text().count("\t"), str(hash(letters)), "")
    if cell.is_lines:
        lines, contents, _ = output_of(rig.generator, "digest", output).split()
        return Answer(int(lines), contents, "")
    # DuckDB's parallel reader loses its place in some files whose cells have line breaks.
    table = _duckdb_table(cell, (output,))
    table = table.replace("auto_detect", "parallel = false, auto_detect")
    query = f"SELECT count(*), sum(hash({cell.key}))::VARCHAR FROM {table}"
    program = "import sys, json, duckdb; duckdb.sql('SET enable_progress_bar = false'); print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()[0]))"
    rows, contents = json.loads(output_of(rig.python, "-c", program, query))
    return Answer(rows, contents, "")

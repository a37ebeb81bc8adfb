"""Holds what dupmill makes of each Parquet file in a folder against pyarrow, and prints the file's name."""

import base64
import json
import subprocess
import sys
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq


def dupmill(*arguments):
    return subprocess.check_output(["dupmill", *map(str, arguments)])


def codecs(path):
    footer = pq.read_metadata(path)
    groups = map(footer.row_group, range(footer.num_row_groups))
    return {
        (column.path_in_schema, column.compression)
        for group in groups
        if group.num_rows
        for column in map(group.column, range(group.num_columns))
    }


def check_file(path, source, rows):
    old, new = pq.ParquetFile(source), pq.ParquetFile(path)
    assert new.schema.equals(old.schema), source
    assert new.schema_arrow.equals(old.schema_arrow, check_metadata=True), source
    assert new.metadata.metadata == old.metadata.metadata, source
    assert codecs(path) == (codecs(source) if rows else set()), source
    assert new.read().to_pylist() == rows, source


def is_same(printed, value):
    """Whether JSON has what pyarrow reads."""
    match value:
        case dict():
            return list(printed) == list(value) and is_same(
                [*printed.values()], [*value.values()]
            )
        case list() if isinstance(printed, dict):
            return is_same(printed, dict(value))
        case list():
            return len(printed) == len(value) and all(map(is_same, printed, value))
        case datetime() | date() | time():
            return type(value).fromisoformat(printed) == value
        case bytes():
            return base64.b64decode(printed) == value
        case float():
            return float(printed) == value
        case _:
            return printed == value


def split(rows, key):
    """The first row of each key, and the others."""
    firsts = {}
    for row in rows:
        firsts.setdefault(repr(key(row)), row)
    return list(firsts.values()), [
        row for row in rows if firsts[repr(key(row))] is not row
    ]


def nested_key(row):
    return (row["meta"] or {}).get("x"), row["words"]


for source in sorted(Path(sys.argv[1]).glob("*.parquet")):
    rows = pq.ParquetFile(source).read().to_pylist()
    kept, removed = split(rows, lambda row: row["id"])
    for mode in ("", "--job-dir job --split-size 20K --restart"):
        outputs = f"-o kept.parquet --removed removed.parquet {mode}"
        dupmill("uniq", "-k", "id", source, *outputs.split())
        check_file("kept.parquet", source, kept)
        check_file("removed.parquet", source, removed)

    lines = dupmill("uniq", source, source).splitlines()
    printed = [json.loads(line, parse_float=Decimal) for line in lines]
    assert is_same(printed, split(rows, lambda row: row)[0]), source

    dupmill(
        "uniq", "-k", "meta.x,words", source, "--missing", "skip", "-o", "kept.parquet"
    )
    keyed = [row for row in rows if nested_key(row) != (None, None)]
    check_file("kept.parquet", source, split(keyed, nested_key)[0])
    print(source)

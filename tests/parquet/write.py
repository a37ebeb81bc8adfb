"""Has pyarrow, DuckDB and Polars write one table in many ways, into a new folder."""

import random
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 3000
random.seed(1)


def column(kind, value):
    values = [None if random.random() < 0.1 else value() for _ in range(ROWS)]
    return pa.array(values, kind)


def some(value):
    """A list, which may be empty and may hold nulls."""
    return lambda: [random.choice([value(), value(), None]) for _ in range(small() % 4)]


def small():
    return random.randrange(100)


def word():
    return random.choice(["", "a", 'say "b"\n', "Köln\\", "\x01" + "x" * 300])


def moment():
    seconds = random.randrange(-(10**9), 10**9)
    return datetime(2000, 1, 1, tzinfo=UTC) + timedelta(0, seconds, small())


point = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])
table = pa.table(
    {
        "id": pa.array([random.randrange(ROWS) for _ in range(ROWS)], pa.int64()),
        "text": column(pa.string(), lambda: word() + str(random.random())),
        "label": column(pa.string(), word).dictionary_encode(),
        "flag": column(pa.bool_(), lambda: small() < 50),
        "tiny": column(pa.int8(), lambda: small() - 50),
        "huge": column(pa.uint64(), lambda: 2**64 - 1 - small()),
        "ratio": column(pa.float64(), lambda: random.random() * 10 ** (small() - 50)),
        "price": column(pa.decimal128(9, 2), lambda: Decimal(small() - 50) / 100),
        "debt": column(pa.decimal128(28, 4), lambda: Decimal(small() - 50) * 10**20),
        "day": column(pa.date32(), lambda: date(1900 + 2 * small(), 2, 28)),
        "clock": column(pa.time64("us"), lambda: time(small() % 24, 5, 6, small())),
        "seen": column(pa.timestamp("us", "UTC"), moment),
        "blob": column(pa.binary(), lambda: random.randbytes(small() % 5)),
        "words": column(pa.list_(pa.string()), some(word)),
        "grid": column(pa.list_(pa.list_(pa.int64())), some(some(small))),
        "meta": column(point, lambda: {"x": small() % 7, "tags": some(word)()}),
        "points": column(pa.list_(point), some(lambda: {"x": small(), "tags": []})),
        "pairs": column(
            pa.map_(pa.string(), pa.int64()),
            lambda: {f"k{small()}": small(), "z": None},
        ),
    },
    metadata={"origin": "a test"},
)

folder = Path(sys.argv[1])
folder.mkdir()
pages = {"row_group_size": 1100, "data_page_size": 2000, "write_batch_size": 50}
for codec in ("none", "snappy", "gzip", "brotli", "lz4", "zstd"):
    pq.write_table(
        table, folder / f"pyarrow-{codec}.parquet", compression=codec, **pages
    )
deltas = {
    "id": "DELTA_BINARY_PACKED",
    "text": "DELTA_BYTE_ARRAY",
    "ratio": "BYTE_STREAM_SPLIT",
}
for name, options in {
    "int96": {"use_deprecated_int96_timestamps": True, "store_schema": False},
    "mixed": {
        "compression": {"id": "zstd", "text": "gzip"},
        "write_page_checksum": True,
    },
    "v2": {
        "data_page_version": "2.0",
        "use_dictionary": False,
        "column_encoding": deltas,
    },
    "legacy": {"use_compliant_nested_type": False, "dictionary_pagesize_limit": 1000},
}.items():
    pq.write_table(table, folder / f"pyarrow-{name}.parquet", **pages, **options)
pq.write_table(table.slice(0, 0), folder / "pyarrow-empty.parquet")

for codec in ("uncompressed", "snappy", "gzip", "zstd", "brotli", "lz4"):
    target = f"'{folder}/duckdb-{codec}.parquet'"
    duckdb.sql(
        f'COPY (FROM "table") TO {target} (COMPRESSION {codec}, ROW_GROUP_SIZE 2048)'
    )
duckdb.sql(f"COPY (FROM \"table\" LIMIT 0) TO '{folder}/duckdb-empty.parquet'")

frame = polars.from_arrow(table.drop_columns("pairs"))
for codec in ("snappy", "zstd", "lz4", "gzip"):
    frame.write_parquet(
        folder / f"polars-{codec}.parquet", compression=codec, row_group_size=1100
    )
frame.clear().write_parquet(folder / "polars-empty.parquet")

"""For each tool, a table with every type that the tool can write to Parquet.

A column has two values and null. The first row has the first value in every column, and each other row
differs from the first in one column. Every row occurs twice on each of two days.
"""

import uuid
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

INSTANTS = [datetime(2026, 3, 1, 12, tzinfo=UTC), datetime(1969, 1, 2, tzinfo=UTC)]
TIMES = [instant.replace(tzinfo=None) for instant in INSTANTS]
DATES = [instant.date() for instant in INSTANTS]
CLOCKS = [time(12, 30), time(0, 0, 1)]
SPANS = [timedelta(seconds=5), timedelta(days=-1)]
PRICES = [Decimal("1.50"), Decimal("-0.01")]
TEXTS, BYTES, FLOATS, LISTS = (
    ["é\t", ""],
    [b"\0\xff", b"ab"],
    [0.5, -1e3],
    [[1, 2], [2, 1]],
)
BITS = (8, 16, 32, 64)


def choices(columns):
    """The index of each row's value, for each column: 0 or 1, or 2 for null."""
    variants = range(2 * len(columns) + 1)
    return {
        name: [{2 * at + 1: 1, 2 * at + 2: 2}.get(row, 0) for row in variants] * 4
        for at, name in enumerate(columns)
    }


def days(columns):
    return [day for day in (1, 2) for _ in range(2 * (2 * len(columns) + 1))]


def as_sql(columns, numbers):
    """A query for columns whose values are in SQL. `numbers` is how the tool counts from 0, as `id`."""
    variants = 2 * len(columns) + 1
    cells = [
        f"CASE id % {variants} WHEN {2 * at + 1} THEN {other} WHEN {2 * at + 2} THEN NULL ELSE {first} END AS {name}"
        for at, (name, (first, other)) in enumerate(columns.items())
    ]
    day = f"CAST(1 + floor(id / {2 * variants}) AS BIGINT) AS day"
    return f"SELECT {', '.join(cells)}, {day} FROM {numbers.format(4 * variants)}"


def casts(values, kinds):
    return {
        "as_" + "".join(filter(str.isalnum, kind.lower())): [
            f"CAST({value} AS {kind})" for value in values
        ]
        for kind in kinds.split(";")
    }


ARROW = {
    "bool": (pa.bool_(), [True, False]),
    **{f"int{n}": (f"int{n}", [1, -(2 ** (n - 1))]) for n in BITS},
    **{f"uint{n}": (f"uint{n}", [1, 2**n - 1]) for n in BITS},
    **{f"float{n}": (f"float{n}", FLOATS) for n in (16, 32, 64)},
    "decimal32": (pa.decimal32(5, 2), PRICES),
    "decimal64": (pa.decimal64(15, 2), PRICES),
    "decimal128": (pa.decimal128(30, 2), PRICES),
    "decimal256": (pa.decimal256(50, 2), PRICES),
    **{kind: (kind, TEXTS) for kind in ("string", "large_string", "string_view")},
    **{kind: (kind, BYTES) for kind in ("binary", "large_binary", "binary_view")},
    "fixed": (pa.binary(2), BYTES),
    **{kind: (kind, DATES) for kind in ("date32", "date64")},
    **{f"time_{u}": (pa.time32(u), CLOCKS) for u in ("s", "ms")},
    **{f"time_{u}": (pa.time64(u), CLOCKS) for u in ("us", "ns")},
    **{f"at_{u}": (pa.timestamp(u), TIMES) for u in ("s", "ms", "us", "ns")},
    "zoned": (pa.timestamp("us", "Asia/Tokyo"), INSTANTS),
    **{f"span_{u}": (pa.duration(u), SPANS) for u in ("s", "ms", "us", "ns")},
    "list": (pa.list_(pa.int64()), [[1, None], []]),
    "large_list": (pa.large_list(pa.int64()), LISTS),
    "list_view": (pa.list_view(pa.int64()), LISTS),
    "fixed_list": (pa.list_(pa.int64(), 2), LISTS),
    "struct": (pa.struct({"a": pa.list_(pa.string())}), [{"a": ["x"]}, {"a": None}]),
    "map": (pa.map_(pa.string(), pa.int8()), [[("a", 1)], [("a", 2)]]),
    "dictionary": (pa.dictionary(pa.int32(), pa.string()), TEXTS),
    "uuid": (pa.uuid(), [uuid.UUID(int=n).bytes for n in (1, 2**127)]),
    "json": (pa.json_(), ['{"a":1}', "[]"]),
    "nothing": (pa.null(), [None, None]),
}

PANDAS = {
    "bool": ("bool", [True, False, True]),
    "boolean": ("boolean", [True, False]),
    **{f"int{n}": (f"int{n}", [1, -2, 3]) for n in BITS},
    **{f"uint{n}": (f"uint{n}", [1, 2**n - 1, 3]) for n in BITS},
    **{f"masked_int{n}": (f"Int{n}", [1, -2]) for n in BITS},
    **{f"masked_uint{n}": (f"UInt{n}", [1, 2**n - 1]) for n in BITS},
    **{f"float{n}": (f"float{n}", FLOATS) for n in (16, 32, 64)},
    **{f"masked_float{n}": (f"Float{n}", FLOATS) for n in (32, 64)},
    **{kind: (kind, TEXTS) for kind in ("str", "string", "category")},
    "in_arrow": ("int32[pyarrow]", [1, 2]),
    "ordered": (pd.CategoricalDtype(["low", "mid", "high"], True), ["high", "low"]),
    **{f"at_{u}": (f"datetime64[{u}]", TIMES) for u in ("s", "ms", "us", "ns")},
    "zoned": ("datetime64[us, Asia/Tokyo]", INSTANTS),
    "span": ("timedelta64[ns]", SPANS),
    "period": ("period[M]", ["2026-03", "1969-01"]),
    "interval": ("interval[float64]", [pd.Interval(0.0, 1.0), pd.Interval(0.0, 2.0)]),
    "bytes": (object, BYTES),
    "date": (object, DATES),
    "time": (object, CLOCKS),
    "decimal": (object, PRICES),
    "list": (object, LISTS),
    "struct": (object, [{"a": "x"}, {"a": "y"}]),
}

POLARS = {
    "bool": (pl.Boolean, [True, False]),
    **{f"int{n}": (getattr(pl, f"Int{n}"), [1, -(2 ** (n - 1))]) for n in (*BITS, 128)},
    **{f"uint{n}": (getattr(pl, f"UInt{n}"), [1, 2**n - 1]) for n in (*BITS, 128)},
    **{f"float{n}": (getattr(pl, f"Float{n}"), FLOATS) for n in (16, 32, 64)},
    "decimal": (pl.Decimal(30, 2), PRICES),
    "string": (pl.String, TEXTS),
    "binary": (pl.Binary, BYTES),
    "category": (pl.Categorical, TEXTS),
    "enum": (pl.Enum(["low", "mid", "high"]), ["high", "low"]),
    "date": (pl.Date, DATES),
    "time": (pl.Time, CLOCKS),
    **{f"at_{u}": (pl.Datetime(u), TIMES) for u in ("ms", "us", "ns")},
    "zoned": (pl.Datetime("us", "Asia/Tokyo"), INSTANTS),
    **{f"span_{u}": (pl.Duration(u), SPANS) for u in ("ms", "us", "ns")},
    "list": (pl.List(pl.Int64), [[1, None], []]),
    "array": (pl.Array(pl.Int64, 2), LISTS),
    "struct": (pl.Struct({"a": pl.String}), [{"a": "x"}, {"a": None}]),
    "nothing": (pl.Null, [None, None]),
}

SQL_TIMES = ["'2026-03-01 12:00:00'", "'1969-01-02 00:00:01'"]
SQL = (
    casts(["true", "false"], "BOOLEAN")
    | casts([1, -2], "TINYINT;SMALLINT;INT;BIGINT")
    | casts([1.5, -0.25], "FLOAT;DOUBLE;DECIMAL(5,2);DECIMAL(15,2);DECIMAL(30,2)")
    | casts(["'ab'", "''"], "STRING;BINARY")
    | casts(SQL_TIMES, "DATE;TIMESTAMP")
)

DUCKDB = (
    SQL
    | casts([1, 200], "UTINYINT;USMALLINT;UINTEGER;UBIGINT;HUGEINT;UHUGEINT;BIGNUM")
    | casts(SQL_TIMES, "TIMESTAMP_S;TIMESTAMP_MS;TIMESTAMP_NS;TIMESTAMPTZ")
    | casts(["'12:30:00'", "'00:00:01'"], "TIME;TIME_NS;TIMETZ;INTERVAL")
    | casts(["'101'", "'1'"], "BIT;JSON;VARIANT;ENUM('1','101')")
    | casts([f"'{uuid.UUID(int=n)}'" for n in (1, 2**127)], "UUID")
    | casts(["'POINT (1 2)'", "'POINT (2 1)'"], "GEOMETRY")
    | casts(["[1, NULL]", "[2, 1]"], "INT[];BIGINT[2]")
    | {
        "as_struct": ["{a: ['x']}", "{a: NULL}"],
        "as_map": ["MAP {'a': 1}", "MAP {'a': 2}"],
        "as_union": [f"CAST({it} AS UNION(n INT, s TEXT))" for it in (1, "'a'")],
    }
)

SPARK = (
    SQL
    | casts(SQL_TIMES, "TIMESTAMP_NTZ")
    | casts(["'ab'", "'c'"], "CHAR(2);VARCHAR(2);STRING COLLATE UNICODE")
    | {
        "as_months": ["INTERVAL '1-2' YEAR TO MONTH", "INTERVAL '-0-1' YEAR TO MONTH"],
        "as_span": ["INTERVAL '1 2' DAY TO HOUR", "INTERVAL '0 1' DAY TO HOUR"],
        "as_list": ["array(1, NULL)", "array(2)"],
        "as_struct": ["named_struct('a', array('x'))", "named_struct('a', NULL)"],
        "as_map": ["map('a', 1)", "map('a', 2)"],
        "as_variant": ["parse_json('{\"a\":1}')", "parse_json('[1]')"],
    }
)


def write_with_pyarrow(columns, path, by, _spark):
    arrays = {
        name: pa.array([[*columns[name][1], None][at] for at in rows], columns[name][0])
        for name, rows in choices(columns).items()
    }
    table = pa.table(arrays | {"day": days(columns)})
    if not by:
        return pq.write_table(table, path / "0.parquet")
    # pyarrow's own partitioning cannot take views.
    for day, half in enumerate([table[: len(table) // 2], table[len(table) // 2 :]], 1):
        (path / f"day={day}").mkdir()
        pq.write_table(half.drop_columns(by), path / f"day={day}/0.parquet")


def write_with_pandas(columns, path, by, _spark):
    series = {
        name: pd.Series(
            [[*columns[name][1], None][at] for at in rows], dtype=columns[name][0]
        )
        for name, rows in choices(columns).items()
    }
    frame = pd.DataFrame(series | {"day": days(columns)})
    frame.to_parquet(path if by else path / "0.parquet", partition_cols=by)


def write_with_polars(columns, path, by, _spark):
    series = [
        pl.Series(name, [*columns[name][1], None], columns[name][0]).gather(rows)
        for name, rows in choices(columns).items()
    ]
    frame = pl.DataFrame([*series, pl.Series("day", days(columns))])
    frame.write_parquet(path if by else path / "0.parquet", partition_by=by)


def write_with_duckdb(columns, path, by, _spark):
    table = duckdb.sql(as_sql(columns, "range({}) AS numbers(id)"))
    table.write_parquet(str(path if by else path / "0.parquet"), partition_by=by)


def write_with_spark(columns, path, by, spark):
    table = spark.sql(as_sql(columns, "range(0, {}, 1, 2)"))
    table.write.parquet(path.as_uri(), mode="overwrite", partitionBy=by)


WRITERS = {
    "pyarrow": (write_with_pyarrow, ARROW),
    "pandas": (write_with_pandas, PANDAS),
    "polars": (write_with_polars, POLARS),
    "duckdb": (write_with_duckdb, DUCKDB),
    "spark": (write_with_spark, SPARK),
}

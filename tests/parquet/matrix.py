"""Each tool writes a table with every type that it has, and each reads dupmill's outputs as it reads that table, less the repeats."""

import json
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from command import OLD_POLARS, dupmill, refusal
from every_type import WRITERS
from pyspark.sql import SparkSession

# The columns that some other tool cannot read in the writer's own files.
EXOTIC = {
    "pyarrow": "float16 decimal32 decimal64 decimal256 time_s time_ms time_us time_ns at_ns list_view uuid json",
    "pandas": "float16 at_ns period interval time",
    "polars": "int128 uint128 float16 time at_ns",
    "duckdb": "as_timestampns as_time as_timens as_timetz as_interval as_variant as_uuid as_bigint2 as_map",
    "spark": "as_variant",
}
# The columns that the writer's own DISTINCT cannot compare.
INCOMPARABLE = {
    "pandas": "list,struct",
    "polars": "",
    "duckdb": "",
    "spark": "as_map,as_variant",
}
OUTPUTS = {
    "one.parquet": "-o one.parquet",
    "parts": "--output-dir parts --job-dir job --split-size 0.1K",
    "mirror": "--output-dir mirror --mirror --workers 2",
}


@pytest.fixture(scope="module")
def spark():
    settings = {
        "spark.sql.shuffle.partitions": 1,
        "spark.sql.codegen.wholeStage": False,
    }
    session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t").mkdir()


def files_of(path):
    return f"{path}/**/*.parquet" if path.is_dir() else str(path)


def read_with_pyarrow(path, _spark):
    table = pq.read_table(path)
    return zip(table.column_names, table.schema.types), table.to_pylist()


def read_with_pandas(path, _spark):
    frame = pd.read_parquet(path)
    return frame.dtypes.items(), frame.to_dict("records")


def read_with_polars(path, _spark):
    frame = pl.read_parquet(files_of(path), hive_partitioning=True)
    return frame.schema.items(), frame.to_dicts()


def read_with_old_polars(path, _spark):
    program = (
        "import json, sys, polars; assert polars.__version__ == '1.30.0';"
        "frame = polars.read_parquet(sys.argv[1], hive_partitioning=True);"
        "print(json.dumps([list(frame.schema.items()), frame.to_dicts()], default=repr))"
    )
    environment = os.environ | {"PYTHONPATH": str(OLD_POLARS)}
    command = [sys.executable, "-c", program, files_of(path)]
    return json.loads(subprocess.check_output(command, env=environment))


def read_with_duckdb(path, _spark):
    table = duckdb.read_parquet(files_of(path), hive_partitioning=True)
    return zip(table.columns, table.types), table.select(
        "COLUMNS(*)::VARCHAR"
    ).fetchall()


def read_with_spark(path, spark):
    table = spark.read.parquet(path.as_uri())
    texts = table.selectExpr(*(f"string({name})" for name in table.columns))
    return table.dtypes, texts.collect()


READERS = {
    "pyarrow": read_with_pyarrow,
    "pandas": read_with_pandas,
    "polars": read_with_polars,
    "old polars": read_with_old_polars,
    "duckdb": read_with_duckdb,
    "spark": read_with_spark,
}


def view(reader, name, spark):
    """The types and the sorted rows that the reader sees. Each reader has a type of its own for a partition."""
    types, rows = READERS[reader](Path(name).absolute(), spark)
    return [(column, repr(kind)) for column, kind in types if column != "day"], sorted(
        map(repr, rows)
    )


@pytest.mark.parametrize("partitions", [None, ["day"]], ids=["whole", "partitioned"])
@pytest.mark.parametrize("types", ["all", "portable"])
@pytest.mark.parametrize("writer", WRITERS)
def test_each_reader_sees_the_table_less_the_repeats(writer, types, partitions, spark):
    write, columns = WRITERS[writer]
    if types == "portable":
        columns = {
            name: it
            for name, it in columns.items()
            if name not in EXOTIC[writer].split()
        }
    write(columns, Path("t").absolute(), partitions, spark)
    for options in OUTPUTS.values():
        dupmill(f"uniq t {options}")
    for reader in READERS:
        try:
            kinds, rows = view(reader, "t", spark)
        except (Exception, pl.exceptions.PanicException):
            # Polars stores a partition's column too, which pyarrow and pandas cannot read.
            has_day_twice = (
                writer == "polars" and partitions and reader in ("pyarrow", "pandas")
            )
            if has_day_twice or (types == "all" and reader != writer):
                continue
            raise
        assert len(rows) >= 2 * len(set(rows)) > 2 * len(columns)
        for output in OUTPUTS:
            assert view(reader, output, spark) == (kinds, sorted(set(rows))), (
                reader,
                output,
            )


@pytest.mark.parametrize("writer", INCOMPARABLE)
def test_the_rows_are_those_of_the_writers_own_distinct(writer, spark):
    write, columns = WRITERS[writer]
    table, output, ignored = (
        Path("t").absolute(),
        Path("one.parquet").absolute(),
        INCOMPARABLE[writer],
    )
    write(columns, table, ["day"], spark)
    dupmill("uniq t -o one.parquet" + (f" --ignore {ignored}" if ignored else ""))
    key = [name for name in [*columns, "day"] if name not in ignored.split(",")]

    def rows(path, distinct):
        if writer == "pandas":
            frame = pd.read_parquet(path, columns=key)
            return (frame.drop_duplicates() if distinct else frame).to_dict("records")
        if writer == "polars":
            frame = pl.read_parquet(files_of(path), hive_partitioning=True)
            return (frame.unique() if distinct else frame).rows()
        if writer == "duckdb":
            frame = duckdb.read_parquet(files_of(path), hive_partitioning=True)
            return (
                (frame.distinct() if distinct else frame)
                .select("COLUMNS(*)::VARCHAR")
                .fetchall()
            )
        frame = spark.read.parquet(path.as_uri()).select(key)
        return (
            (frame.distinct() if distinct else frame)
            .selectExpr(*(f"string({name})" for name in key))
            .collect()
        )

    expected = sorted(map(repr, rows(table, True)))
    assert len(expected) > 2 * len(key)
    assert sorted(map(repr, rows(output, False))) == expected


def test_an_interval_is_not_joined_with_a_plain_integer(spark):
    for name, value in (("months", "INTERVAL '1' MONTH"), ("number", "1")):
        spark.sql(f"SELECT {value} AS v").write.parquet(Path(name).absolute().as_uri())
    pd.DataFrame({"other": [1]}).to_parquet("other")
    assert "another kind of interval" in refusal("uniq months number -o one.parquet")
    assert "Spark's metadata" in refusal("uniq months other -o one.parquet")


def test_old_dates_keep_their_calendar_and_are_not_joined_with_another(spark):
    row = spark.sql(
        "SELECT DATE '1200-03-01' AS on, TIMESTAMP '1200-03-01 12:00:00' AS at"
    )
    for mode in ("LEGACY", "CORRECTED"):
        for kind in ("datetime", "int96"):
            spark.conf.set(f"spark.sql.parquet.{kind}RebaseModeInWrite", mode)
        row.union(row).write.parquet(Path(mode).absolute().as_uri())
        dupmill(f"uniq {mode} -o {mode}.parquet")
        assert (
            view("spark", f"{mode}.parquet", spark)[1]
            == view("spark", mode, spark)[1][:1]
        )
    assert "different calendars" in refusal("uniq LEGACY CORRECTED -o one.parquet")

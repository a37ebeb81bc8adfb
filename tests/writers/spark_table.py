"""Has Spark write a partitioned table, and checks that it reads dupmill's outputs as its own `distinct`."""

import subprocess
from pathlib import Path

from pyspark.sql import SparkSession

spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 1).getOrCreate()
here = Path.cwd().as_uri()
numbers = spark.range(0, 60, numPartitions=2).selectExpr("id % 4 AS id", "id % 3 AS n")
numbers.selectExpr(
    "id",
    "id / 3 AS share",
    "timestamp_micros(id * 987654321987) AS seen",
    "CAST(id / 7 AS decimal(20, 3)) AS price",
    "named_struct('tags', array(string(id))) AS meta",
    "date_add(DATE '2026-03-01', int(n)) AS day",
    "IF(n = 0, NULL, 'a/b: c') AS name",
).write.partitionBy("day", "name").parquet(f"{here}/table")

table = spark.read.parquet(f"{here}/table")
expected = sorted(map(repr, table.distinct().collect()))
assert len(expected) == 12
for name, options in (
    ("one.parquet", "-o one.parquet"),
    ("parts", "--output-dir parts --job-dir job --split-size 1K"),
    ("mirror", "--output-dir mirror --mirror"),
):
    subprocess.run(["dupmill", "uniq", "table", *options.split()], check=True)
    output = spark.read.parquet(f"{here}/{name}")
    assert output.dtypes == table.dtypes, name
    assert sorted(map(repr, output.collect())) == expected, name

"""Has Spark write one table as folders of CSV, JSON, Parquet and ORC, in the current folder."""

from pathlib import Path

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
rows = [(index % 2, index, f'say "{index % 3}", twice') for index in range(12)]
table = spark.createDataFrame(rows, "_day int, id int, text string").repartition(3)
here = Path.cwd().as_uri()

table.write.partitionBy("_day").csv(f"{here}/csv", header=True)
table.write.json(f"{here}/json", compression="gzip")
table.write.parquet(f"{here}/parquet")
table.write.orc(f"{here}/orc")

# Spark's times are INT96, and its older format has other levels for lists and decimals.
nested = spark.range(0, 500, numPartitions=1).selectExpr(
    "id % 300 AS id",
    "timestamp_micros(id * 987654321987) AS seen",
    "CAST(id / 7 AS decimal(20, 3)) AS price",
    "IF(id % 5 = 0, NULL, array_repeat(string(id % 3), int(id % 4))) AS words",
    "named_struct('x', id % 7, 'tags', array(named_struct('a', id))) AS meta",
    "map(string(id), id) AS pairs",
)
for codec, is_legacy in (
    ("snappy", False),
    ("zstd", True),
    ("gzip", False),
    ("lz4_raw", False),
):
    spark.conf.set("spark.sql.parquet.writeLegacyFormat", is_legacy)
    nested.write.parquet(f"{here}/nested", mode="append", compression=codec)
nested.limit(0).write.parquet(f"{here}/nested", mode="append")

# A stream keeps its own log beside its files.
stream = spark.readStream.schema(table.schema).json(f"{here}/json").writeStream
stream = stream.option("checkpointLocation", f"{here}/checkpoint").trigger(
    availableNow=True
)
stream.format("json").start(f"{here}/stream").awaitTermination()

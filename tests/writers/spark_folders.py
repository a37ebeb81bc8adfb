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

# A stream keeps its own log beside its files.
stream = spark.readStream.schema(table.schema).json(f"{here}/json").writeStream
stream = stream.option("checkpointLocation", f"{here}/checkpoint").trigger(
    availableNow=True
)
stream.format("json").start(f"{here}/stream").awaitTermination()

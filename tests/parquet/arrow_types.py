"""Writes folders of files that have one Parquet schema, but different Arrow schemas."""

from pathlib import Path

import polars
import pyarrow as pa
import pyarrow.parquet as pq

FOLDERS = {
    "durations": (1, [pa.duration("s"), pa.duration("ms")]),
    "dictionaries": (
        "a",
        [pa.dictionary(index, pa.string()) for index in (pa.int8(), pa.int16())],
    ),
    "lengths": ([1], [pa.list_(pa.int64(), 1), pa.list_(pa.int64())]),
    "alike": (
        "a",
        [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())],
    ),
}

for name, (value, kinds) in FOLDERS.items():
    Path(name).mkdir()
    for number, kind in enumerate(kinds):
        table = pa.table({"v": pa.array([value], kind)}, metadata={"n": str(number)})
        pq.write_table(table, f"{name}/{number}.parquet")

Path("enums").mkdir()
for labels in ("xy", "yz"):
    frame = polars.DataFrame({"v": ["y"]}, schema={"v": polars.Enum(list(labels))})
    frame.write_parquet(f"enums/{labels}.parquet")

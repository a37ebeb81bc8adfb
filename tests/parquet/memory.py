"""A job stays under its cap, or is refused with a cap that works at the first try."""

import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import dupmill, run

# The Rust tests set this for a debug build, which has more code than the cap counts.
EXTRA_CODE_MIB = int(os.environ.get("DUPMILL_EXTRA_CODE_MIB", "0"))


def write(columns, **options):
    table = pa.table(columns)
    pq.write_table(table, "t/0.parquet", row_group_size=len(table), **options)


def encoded(encoding, values):
    return lambda: write(
        {"v": values()}, use_dictionary=False, column_encoding=encoding
    )


def texts(count=80_000):
    return [f"{number % count:01000}" for number in range(80_000)]


def numbers():
    return np.arange(10_000_000) % 1000 + 1


def many_files():
    write({"v": [1, 2]})
    for folder in range(100):
        Path(f"t/day={folder}").mkdir()
        first = Path(f"t/day={folder}/0.parquet")
        first.write_bytes(Path("t/0.parquet").read_bytes())
        for number in range(1, 1000):
            os.link(first, f"t/day={folder}/{number}.parquet")


# Each takes more than the cap once it is decoded.
TABLES = {
    "plain": encoded("PLAIN", texts),
    "dictionary": lambda: write({"v": texts(500)}),
    "delta lengths": encoded("DELTA_LENGTH_BYTE_ARRAY", texts),
    "delta strings": encoded("DELTA_BYTE_ARRAY", texts),
    "shared prefixes": encoded(
        "DELTA_BYTE_ARRAY", lambda: [f"{'x' * 250_000}{n}" for n in range(1000)]
    ),
    "delta integers": encoded("DELTA_BINARY_PACKED", numbers),
    "byte streams": encoded("BYTE_STREAM_SPLIT", lambda: numbers() / 8),
    "runs": encoded("RLE", lambda: numbers() > 500),
    "one long list": lambda: write(
        {"k": range(20_001), "l": [[1]] * 20_000 + [[7] * 3_000_000]}
    ),
    "many columns": lambda: write(
        {f"c{n}": range(n, n + 2000) for n in range(1000)}, compression="zstd"
    ),
    "many files": many_files,
}


@pytest.mark.parametrize("table", TABLES)
def test_a_job_stays_under_its_cap_or_advises_one_that_works(
    table, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("t").mkdir()
    TABLES[table]()
    for output in (
        "-o out.parquet",
        "-o out.jsonl",
    ):
        job, mebibytes = f"uniq t --digest {output} --report report.json", 64
        ran = run(f"{job} -S 64M")
        if ran.returncode:
            size = ran.stderr.split("raise --memory to at least ")[1].strip()
            dupmill(f"{job} -S {size}")
            mebibytes = float(size[:-1]) * {"M": 1, "G": 1024}[size[-1]]
        peak_mib = (
            json.loads(Path("report.json").read_text())["peak_memory_bytes"] / 2**20
        )
        print(f"{table}, {output}: {peak_mib:.0f} of {mebibytes:.0f} MiB")
        assert peak_mib <= mebibytes + EXTRA_CODE_MIB

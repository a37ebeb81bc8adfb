"""How dupmill and each of its peers is asked to do a job."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from race import OUTPUT, Contender
from rig import REPOSITORY, THREADS, Command, Rig

PEERS = (
    "clickhouse",
    "duckdb",
    "polars",
    "sort",
    "spark",
    "floor",
    "datatrove",
    "rensa",
    "dolma",
    "pydivsufsort",
    "sqlite",
    "rocksdb",
    "mawk",
)

_HAVING = {"dups": "HAVING count(*) > 1", "uniq": ""}

_CLICKHOUSE_PROGRAM = "import sys, chdb; chdb.query(sys.argv[1])"

_DUCKDB_PROGRAM = f"""
import sys, duckdb
config = {{"threads": {THREADS}, "preserve_insertion_order": False}}
duckdb.connect(config=config).execute("SET enable_progress_bar = false; " + sys.argv[1])
"""

POLARS_PROGRAM = f"""
import os, sys
os.environ["POLARS_MAX_THREADS"] = "{THREADS}"
import polars
rows, output = polars.scan_csv(sys.argv[1], infer_schema=False), "{OUTPUT}"
"""

_SPARK_PROGRAM = f"""
import os, sys
from pyspark.sql import SparkSession
lines = SparkSession.builder.getOrCreate().read.text(sys.argv[1])
lines.dropDuplicates().write.text(os.path.abspath("{OUTPUT}"))
"""

_SPARK_CLUSTER = REPOSITORY / "tests" / "services" / "spark.sh"


def dupmill(
    rig: Rig,
    arguments: str,
    *inputs: Path,
    cap_mib: int | None = None,
    threads: int = THREADS,
) -> Contender:
    """`arguments` are a job and its options, as typed in a shell."""
    if cap_mib:
        arguments += f" -S {cap_mib}M"
    job, *options = shlex.split(arguments)
    return Contender(
        f"dupmill {arguments}",
        [rig.dupmill, job, *options, "-j", str(threads), *inputs],
        inputs,
        job,
        ordered="--order any" not in arguments,
        caseless="-i" in options,
        cap_mib=cap_mib,
    )


def clickhouse(rig: Rig, job: str, path: Path, key: str = "line") -> Contender:
    """`key` is an expression of `line`. Only `count` is ordered."""
    select, ending = {
        "dups": ("key", "HAVING count(*) > 1"),
        "uniq": ("key", ""),
        "count": ("count(*) AS copies, key", "ORDER BY copies DESC, key"),
    }[job]

    def query(path: Path) -> str:
        return f"""
            WITH {key} AS key SELECT {select} FROM file({literal(path)}, LineAsString)
            GROUP BY key {ending}
            INTO OUTFILE '{OUTPUT}' TRUNCATE FORMAT TSVRaw"""

    peer = clickhouse_query(
        rig, job, (path,), query(path), query(rig.sample("urls", 1))
    )
    return replace(peer, ordered=job == "count", caseless="lower(" in key)


def clickhouse_by_text(rig: Rig, *paths: Path) -> Contender:
    """One whole record of the docs workload for each `text`."""

    def query(paths: Sequence[Path]) -> str:
        names = ",".join(path.name for path in paths)
        files = paths[0].with_name(f"{{{names}}}" if paths[1:] else names)
        return f"""
            SELECT * FROM file({literal(files)}, JSONEachRow, 'id String, text String', 'zstd')
            LIMIT 1 BY text
            INTO OUTFILE '{OUTPUT}' TRUNCATE FORMAT JSONEachRow"""

    one_line = rig.compressed_parts(rig.sample("docs", 1), 1)
    return clickhouse_query(rig, "uniq", paths, query(paths), query(one_line))


def polars(rig: Rig, job: str, path: Path, column: str) -> Contender:
    """The first row for each value of `column`, or each value's count."""
    program = (
        POLARS_PROGRAM
        + {
            "uniq": f"rows.unique({column!r}, keep='first', maintain_order=True).sink_csv(output)",
            "count": f"""
counts = rows.group_by({column!r}).len().select("len", {column!r})
counts = counts.sort("len", {column!r}, descending=[True, False])
counts.sink_csv(output, separator="\\t", include_header=False)""",
        }[job]
    )
    return polars_program(rig, job, path, program)


def polars_program(rig: Rig, job: str, path: Path, program: str) -> Contender:
    return Contender(
        "Polars",
        [rig.python, "-c", program, path],
        (path,),
        job,
        ordered=True,
        peer="polars",
        package="polars",
        startup=[rig.python, "-c", program, rig.sample("people", 1)],
    )


def duckdb(rig: Rig, job: str, path: Path) -> Contender:
    """Reads and writes lines as CSV with no quoting and a separator that none holds."""

    def query(path: Path) -> str:
        return f"""
            COPY (
                SELECT line FROM read_csv(
                    {literal(path)}, columns = {{line: 'VARCHAR'}},
                    delim = '\x01', quote = '', escape = '',
                    header = false, auto_detect = false
                )
                GROUP BY line {_HAVING[job]}
            ) TO '{OUTPUT}' (FORMAT csv, delim '\x01', quote '', header false)"""

    return duckdb_query(rig, job, (path,), query(path), query(rig.sample("urls", 1)))


def gnu_sort(path: Path) -> Contender:
    script = f'LC_ALL=C sort -S 8G --parallel={THREADS} "$0" | LC_ALL=C uniq -d'
    command: Command = ["bash", "-o", "pipefail", "-c", script, path]
    return Contender("GNU sort", command, (path,), "dups", peer="sort", max_runs=1)


def floor(program: Path, *paths: Path) -> Contender:
    """What every contender must do: decode archives, or read, split and hash lines."""
    return Contender("floor", [program, *paths], paths, None, peer="floor")


def spark(rig: Rig, path: Path) -> Contender:
    program = rig.scratch / "drop_duplicates.py"
    program.write_text(_SPARK_PROGRAM)
    return _on_spark("Spark dropDuplicates", ["spark-submit", program], path)


def dupmill_on_spark(rig: Rig, path: Path) -> Contender:
    """Each task has what an executor has: one core and 1 GiB."""
    options = f"--order any --engine spark --job-dir job --output-dir {OUTPUT}"
    command: Command = [rig.dupmill, "uniq", *options.split(), "-j", "1", "-S", "1G"]
    return _on_spark("dupmill uniq --order any --engine spark", command, path)


def renamed(name: str, contender: Contender) -> Contender:
    return replace(contender, name=name)


def clickhouse_query(
    rig: Rig, job: str, inputs: Sequence[Path], query: str, startup_query: str
) -> Contender:
    host: Command = [rig.python, "-c", _CLICKHOUSE_PROGRAM]
    settings = f" SETTINGS max_threads = {THREADS}"
    return Contender(
        "ClickHouse",
        [*host, query + settings],
        inputs,
        job,
        peer="clickhouse",
        package="chdb",
        startup=[*host, startup_query + settings],
    )


def duckdb_query(
    rig: Rig, job: str, inputs: Sequence[Path], query: str, startup_query: str
) -> Contender:
    host: Command = [rig.python, "-c", _DUCKDB_PROGRAM]
    return Contender(
        "DuckDB",
        [*host, query],
        inputs,
        job,
        peer="duckdb",
        package="duckdb",
        startup=[*host, startup_query],
    )


def _on_spark(name: str, command: Command, path: Path) -> Contender:
    """The cluster's start-up is left in: it varies by more than a short job takes."""
    return Contender(
        name,
        [_SPARK_CLUSTER, *command, path],
        (path,),
        "uniq",
        peer="spark",
        package="pyspark",
        max_runs=1,
    )


def literal(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"

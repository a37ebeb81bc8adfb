"""How the peers are asked to keep the best row of each key, and to rewrite Parquet."""

from dataclasses import replace
from pathlib import Path

from contenders import POLARS_PROGRAM, duckdb_query, literal, polars_program
from race import OUTPUT, PARQUET_OUTPUT, Contender
from rig import Rig

KEEPS = ("last", "max:day", "max:amount")


def polars_keeping(rig: Rig, path: Path, keep: str) -> Contender:
    """The row of people that `--keep` would choose for each address, in input order."""
    best = "rows.unique('email', keep='last', maintain_order=True)"
    if keep != "last":
        value = f"polars.col({keep.removeprefix('max:')!r})"
        value += ".cast(polars.Float64)" if "amount" in keep else ""
        best = f"""(
            rows.filter({value} == {value}.max().over("email"))
            .unique("email", keep="first", maintain_order=True)
        )"""
    return polars_program(rig, "uniq", path, f"{POLARS_PROGRAM}{best}.sink_csv(output)")


def duckdb_keeping(rig: Rig, path: Path, keep: str) -> Contender:
    """The same rows, in any order. The ids of people rise, and so stand for the order of rows."""
    rank = {
        "last": "id::BIGINT",
        "max:day": f"(day::DATE - DATE '1970-01-01') * {2**32} - id::BIGINT",
        "max:amount": f"(amount::DECIMAL(9, 2) * 100)::BIGINT * {2**32} - id::BIGINT",
    }[keep]

    def query(path: Path) -> str:
        return f"""
            COPY (
                SELECT unnest(arg_max(person, {rank}))
                FROM read_csv({literal(path)}, all_varchar = true) AS person GROUP BY email
            ) TO '{OUTPUT}' (FORMAT csv)"""

    one_row = rig.sample("people", 1)
    return duckdb_query(rig, "uniq", (path,), query(path), query(one_row))


def polars_distinct(rig: Rig, path: Path) -> Contender:
    """The first row of the docs workload for each `text`, in order, from Parquet to Parquet."""
    program = f"""{POLARS_PROGRAM.replace("scan_csv(sys.argv[1], infer_schema=False)", "scan_parquet(sys.argv[1])")}
rows = rows.unique("text", keep="first", maintain_order=True)
rows.sink_parquet("{PARQUET_OUTPUT}", compression="snappy")"""
    one_row = rig.as_parquet(rig.sample("docs", 1), "pyarrow")
    peer = polars_program(rig, "uniq", path, program)
    return replace(peer, startup=[rig.python, "-c", program, one_row])


def duckdb_distinct_on(rig: Rig, path: Path) -> Contender:
    """One row of the docs workload for each `text`, in any order, from Parquet to Parquet."""

    def query(path: Path) -> str:
        return f"""
            COPY (SELECT DISTINCT ON (text) * FROM read_parquet({literal(path)}))
            TO '{PARQUET_OUTPUT}' (FORMAT parquet, COMPRESSION snappy)"""

    one_row = rig.as_parquet(rig.sample("docs", 1), "pyarrow")
    return duckdb_query(rig, "uniq", (path,), query(path), query(one_row))

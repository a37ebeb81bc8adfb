#!/usr/bin/env python3
"""Races `dupmill.uniq` on a data frame against the frame's own method, and prints Markdown.

Run it where the module, pandas, Polars and pyarrow are installed. Each time is a whole
call, from frame to frame. The answers are compared.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import dupmill
import numpy as np
import polars as pl
import tables

Method = Callable[[Any], Any]


def visits(rows: int, distinct_share: float) -> pl.DataFrame:
    """Rows of a URL of about 50 bytes, drawn at random, and two numbers."""
    chance = np.random.default_rng(1)
    page = pl.Series(chance.integers(0, int(rows * distinct_share), rows))
    frame = pl.DataFrame({"page": page, "seconds": chance.random(rows)})
    url = pl.format(
        "https://shop{}.example/item/{}", pl.col("page") % 1000, pl.col("page").hash()
    )
    return frame.with_columns(url=url)


def contests(frame: pl.DataFrame) -> Iterator[tuple[str, Any, Method]]:
    def drop_duplicates(frame: Any) -> Any:
        return frame.drop_duplicates("url")

    yield "pandas", frame.to_pandas(), drop_duplicates
    objects = frame.to_pandas().astype({"url": object})
    yield "pandas, `object` strings", objects, drop_duplicates
    yield (
        "Polars",
        frame,
        lambda it: it.unique("url", keep="first", maintain_order=True),
    )


def timed(method: Method, frame: Any, runs: int) -> tuple[float, Any]:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        result = method(frame)
        times.append(time.perf_counter() - started)
    return statistics.median(times), result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    options, rows = parser.parse_args(), []
    for distinct_share in (1, 0.1, 0.001):
        for title, frame, own in contests(visits(options.rows, distinct_share)):
            theirs, expected = timed(own, frame, options.runs)
            ours, result = timed(
                lambda it: dupmill.uniq(it, key="url"), frame, options.runs
            )
            assert result.equals(expected), title
            figures = (f"{figure:.2f}" for figure in (theirs, ours, theirs / ours))
            rows.append([title, f"{len(result):,}", *figures])
    titles = ["Frame", "Distinct", "Its own method", "dupmill", "Ratio"]
    print(tables.titled(f"Seconds for {options.rows:,} rows", titles, rows))


if __name__ == "__main__":
    main()

"""The questions that the benchmark answers. A race's first contender is its baseline."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import matrix
import near
import nights
import tables
from bench import Bench
from cleaning import (
    KEEPS,
    duckdb_distinct_on,
    duckdb_keeping,
    polars_distinct,
    polars_keeping,
)
from contenders import (
    clickhouse,
    duckdb,
    dupmill,
    dupmill_on_spark,
    floor,
    gnu_sort,
    renamed,
    spark,
)
from fleet import workers
from groups import marks, similar_history, similar_nights
from passages import containment, passages
from race import OUTPUT, PARQUET_OUTPUT, REPORT, Contender
from rig import WORKLOAD_LINES, BenchmarkError
from shapes import ANY_ORDER, UNFILTERED
from staged import (
    count_requests,
    held_share,
    outlast_troubles,
    run_on_clusters,
    split_size,
)
from store import store


def short_records(bench: Bench) -> None:
    """the matrix: four jobs on URLs and on people, in six formats"""
    matrix.run(bench, matrix.URLS, matrix.PEOPLE)


def documents(bench: Bench) -> None:
    """the matrix: four jobs on documents, in six formats"""
    matrix.run(bench, matrix.DOC_LINES, matrix.DOCS)


def real_text(bench: Bench) -> None:
    """the matrix: four jobs on the lines of real source files"""
    matrix.run(bench, matrix.REAL_TEXT, None)


def peers(bench: Bench) -> None:
    """dups against ClickHouse, DuckDB, GNU sort and the floor"""
    rig, results = bench.rig, {}
    for name in bench.chosen(*WORKLOAD_LINES):
        path = rig.workload(name)
        results[name] = bench.race(
            name,
            clickhouse(rig, "dups", path),
            dupmill(rig, ANY_ORDER, path),
            dupmill(rig, "dups", path),
            duckdb(rig, "dups", path),
            gnu_sort(path),
            *([floor(rig.floor, path)] if rig.floor else []),
        )
    print(tables.summary_table(results, f"dupmill {ANY_ORDER}"))


def shapes(bench: Bench) -> None:
    """sixteen shapes of job: against the fastest peer, on one thread, and under 64M"""
    rig = bench.rig
    for shape in bench.shapes():
        cap_mib = 64 * (3 if "--workers" in shape.arguments else 1)
        bench.match(
            shape.title,
            *([shape.peer(rig, *shape.inputs(rig))] if shape.peer else []),
            shape.ours(rig),
            renamed("the same on one thread", shape.ours(rig, threads=1)),
            replace(_reporting(shape.ours(rig, cap_mib=cap_mib)), max_runs=1),
        )


def copies(bench: Bench) -> None:
    """dups --all under a cap, where every line repeats"""
    if not bench.chosen("urls"):
        return
    rig = bench.rig
    inputs = {
        "urls, written twice": rig.twice(rig.workload("urls", 8_000_000)),
        "one line, repeated": rig.workload("constant", 50_000_000),
    }
    for title, path in inputs.items():
        bench.race(title, _reporting(dupmill(rig, "dups --all", path, cap_mib=32)))


def capped(bench: Bench) -> None:
    """speed, peak memory and answers under a memory cap"""
    rig = bench.rig
    for name in bench.chosen("words"):
        path = rig.workload(name)
        bench.race(
            f"{name}, against uncapped ClickHouse",
            clickhouse(rig, "dups", path),
            dupmill(rig, UNFILTERED, path, cap_mib=128),
        )
    for name in bench.chosen(*WORKLOAD_LINES):
        for job in ("dups", "uniq", "count"):
            pair = [
                dupmill(rig, job, rig.workload(name), cap_mib=c) for c in (None, 64)
            ]
            bench.race(f"{name}, {job}", *(replace(c, max_runs=1) for c in pair))


def options(bench: Bench) -> None:
    """what each resource option costs"""
    rig = bench.rig
    for name in bench.chosen(*WORKLOAD_LINES):
        path = rig.workload(name)
        flags = ("--prefilter off", "--prefilter on", "--hash sip")
        bench.race(
            name,
            dupmill(rig, "dups", path),
            *(dupmill(rig, f"dups {flag}", path) for flag in flags),
            dupmill(rig, "dups", path, cap_mib=64),
            renamed("dupmill dups -j 1", dupmill(rig, "dups", path, threads=1)),
        )


def keep(bench: Bench) -> None:
    """the best row of each key, against Polars and DuckDB"""
    rig = bench.rig
    for name in bench.chosen("people"):
        path = rig.workload(name)
        for which in KEEPS:
            job = f"uniq --csv -k email --keep {which}"
            bench.match(
                f"{name}: {job}",
                polars_keeping(rig, path, which),
                duckdb_keeping(rig, path, which),
                dupmill(rig, job, path),
                dupmill(rig, job, path, cap_mib=128),
            )


def parquet(bench: Bench) -> None:
    """documents in pyarrow's small pages and row groups, from Parquet to Parquet"""
    rig, job = bench.rig, f"uniq -k text -o {PARQUET_OUTPUT}"
    for name in bench.chosen("docs"):
        path = rig.as_parquet(rig.workload(name, 207_500), "pyarrow")
        bench.match(
            "docs in Parquet by pyarrow: uniq -k text, to Parquet",
            duckdb_distinct_on(rig, path),
            polars_distinct(rig, path),
            *(dupmill(rig, job, path, cap_mib=cap) for cap in (None, 128)),
        )


def similar(bench: Bench) -> None:
    """near duplicates in real documents, against datatrove and rensa, and judged"""
    rig, path = bench.rig, near.real_documents(bench.rig)
    names = [name for name in near.PEER_PACKAGES if name in bench.peers]
    entries = [(near.peer(rig, name, path), 0.8) for name in names]
    entries += [(near.ours(rig, path, limit), limit) for limit in (0.8, 0.5, 0.7, 0.9)]
    outputs = {rig.scratch / f"kept-{n}": limit for n, (_, limit) in enumerate(entries)}
    contenders = map(near.keeping_output, (entry[0] for entry in entries), outputs)
    results = bench.match("real documents: uniq --similar 0.8", *contenders)
    rows = [
        [result.contender.name, f"{result.net_processor_seconds:.2f}", *verdict]
        for result, verdict in zip(results, near.judge(rig, path, outputs))
    ]
    header = ["", "Processor seconds", *near.VERDICTS]
    print(tables.titled("Against all pairs", header, rows))


def crowds(bench: Bench) -> None:
    """near copies of one text, judged and then ten times as many; and two-word texts"""
    rig, rows = bench.rig, []
    for name, (lines, threshold, shingle) in near.CROWDS.items():
        paths, output = (
            [rig.workload(name, n) for n in (lines, 10 * lines)],
            rig.scratch / "kept",
        )
        small, large = (near.ours(rig, p, threshold, shingle=shingle) for p in paths)
        results = bench.race(name, near.keeping_output(small, output), large)
        verdict = near.judge(rig, paths[0], {output: threshold}, shingle)[0]
        rows.append([name, *verdict, tables.growth(*results)])
    print(tables.titled("Against all pairs", ["", *near.VERDICTS, "Growth"], rows))
    path = rig.workload("pairs", 2_000_000)
    job = _reporting(dupmill(rig, "uniq --similar 0.8", path, cap_mib=32))
    (result,) = bench.race("two-word texts", replace(job, max_runs=1))
    share = result.runs[0].report["spilled_bytes"] / path.stat().st_size
    print(f"They spill {share:.1f} times their size.\n")


def growth(bench: Bench) -> None:
    """the processor time of ten times the input, under 64M"""
    rig, rows = bench.rig, []
    jobs = {
        "dups --prefilter off": ("urls", 2_000_000),
        "uniq --csv -k email --keep max:amount": ("people", 2_000_000),
        "uniq --seen store": ("distinct", 2_000_000),
        "uniq --stream": ("distinct", 2_000_000),
        "uniq --jsonl -k text --similar 0.8": ("edits", 50_000),
    }
    for job, (name, lines) in jobs.items():
        paths = (rig.workload(name, n) for n in (lines, 10 * lines))
        small, large = bench.race(
            job, *(renamed(p.stem, dupmill(rig, job, p, cap_mib=64)) for p in paths)
        )
        rows.append([job, tables.growth(small, large)])
    print(tables.titled("Ten times the input", ["", "Growth"], rows))


def history(bench: Bench) -> None:
    """a night of 100,000 lines after 8 and 80 million keys, and a year of nights"""
    rig, contenders = bench.rig, []
    for keys in (80_000_000, 8_000_000):
        paths = rig.workload("distinct", keys), nights.night(rig, keys, 100_000)
        contenders += [
            nights.against_list(rig, *paths),
            *nights.against_store(rig, *paths),
        ]
    bench.race("one night", *contenders)
    header = ["Nights", "Mean seconds", "Most seconds", "Most MB", "Keys"]
    print(tables.titled("A year", header, nights.a_year(rig)))


def million_nights(bench: Bench) -> None:
    """twenty nights of a million lines, against SQLite and RocksDB as sets"""
    rig, lines = bench.rig, 1_000_000
    paths = [nights.night(rig, n and (n + 1) * lines // 2, lines) for n in range(20)]
    names = [name for name in nights.SET_PEERS if name in bench.peers]
    bench.match(
        "twenty nights of urls: uniq --seen",
        *(nights.ours_every_night(rig, f, paths) for f in ("", "-S 128M", "--digest")),
        *(nights.peer_every_night(rig, name, paths) for name in names),
    )
    header = ["Nights", "Keys", "Bytes for each"]
    rows = nights.bytes_for_each_digest(rig, paths)
    print(tables.titled("With --digest, once merged", header, rows))


def stream(bench: Bench) -> None:
    """--stream on a quiet pipe, against mawk, and on 80 million keys under 64M"""
    rig, job = bench.rig, "uniq --stream"
    rows = [
        [job, *nights.delays(rig)],
        ["with --seen", *nights.delays(rig, "--seen", rig.scratch / "quiet.store")],
    ]
    print(tables.titled("A quiet pipe", ["", "Median ms", "Most ms"], rows))
    urls, distinct = rig.workload("urls"), rig.workload("distinct", 80_000_000)
    ours = replace(dupmill(rig, job, urls), job="new")
    piped = map(nights.piped, (nights.mawk(urls), ours))
    bench.match(f"urls on a pipe: {job}", *piped)
    capped = nights.piped(dupmill(rig, job, distinct, cap_mib=64))
    bench.race(distinct.stem, replace(capped, max_runs=1))


def fleet(bench: Bench) -> None:
    """workers over TCP: bytes sent, shares, encryption and a lost worker"""
    if not bench.chosen("urls"):
        return
    rig, path = bench.rig, bench.rig.workload("urls")

    def connected(
        name: str,
        weights: Sequence[int],
        arguments: str = UNFILTERED,
        secret: bool = False,
        kill_after_seconds: float | None = None,
    ) -> Contender:
        setting = partial(workers, rig, weights, secret, kill_after_seconds)
        coordinator = _reporting(dupmill(rig, arguments, path))
        return replace(coordinator, name=name, setting=setting)

    bench.race(
        "urls, with and without the prefilter",
        clickhouse(rig, "dups", path),
        *(
            _reporting(dupmill(rig, f"{ANY_ORDER} --workers 2 --prefilter {use}", path))
            for use in ("off", "on")
        ),
    )
    in_order = "dups --prefilter off"
    bench.race(
        "urls, in input order",
        connected("1 worker", [1], in_order),
        connected("16 workers", [1] * 16, in_order),
    )
    three = [1, 1, 1]
    plain, _, encrypted = bench.race(
        "urls, weights and encryption",
        connected("3 workers", three),
        connected("3 workers, weights 1, 1, 2", [1, 1, 2]),
        connected("3 workers, secret", three, secret=True),
    )
    for usual, secret in ((plain, False), (encrypted, True)):
        name, halfway = f"{usual.contender.name}, one killed", usual.seconds / 2
        _, bereft = bench.race(
            f"urls, {name} halfway",
            usual.contender,
            connected(name, three, secret=secret, kill_after_seconds=halfway),
        )
        if not all(any(w["lost"] for w in r.report["workers"]) for r in bereft.runs):
            raise BenchmarkError("a job lost no worker: the kill came too late")


def staged(bench: Bench) -> None:
    """a staged job against one that spills, and the size of its directory"""
    rig, rows = bench.rig, []
    for name in bench.chosen("urls"):
        path = rig.workload(name)
        places = f"--job-dir job --output-dir {OUTPUT}"
        job = f"uniq {places} --split-size {split_size(path, 128)}"
        spilling, in_stages = bench.race(
            f"{name}, on this machine",
            dupmill(rig, "uniq --order any --prefilter off", path, cap_mib=128),
            dupmill(rig, job, path, cap_mib=128),
        )
        seconds = (in_stages.processor_seconds, spilling.processor_seconds)
        print(
            "Processor seconds: {:.2f} in stages, {:.2f} spilling.\n".format(*seconds)
        )
    for name, question in (("urls", "uniq"), ("docs", "uniq --digest")):
        if bench.chosen(name):
            share = held_share(rig, question, rig.workload(name))
            rows.append([f"{question}, {name}", f"{share:.3f}"])
    print(tables.titled("The job directory", ["", "Share of the input"], rows))


def on_spark(bench: Bench) -> None:
    """uniq of 80 million urls on two executors, against Spark's dropDuplicates"""
    if bench.chosen("urls") and "spark" in bench.peers:
        rig, path = bench.rig, bench.rig.workload("urls", 80_000_000)
        title = "80 million urls: uniq --order any --engine spark"
        bench.match(title, spark(rig, path), dupmill_on_spark(rig, path))


def s3(bench: Bench) -> None:
    """requests and round trips on MinIO, and jobs while requests fail"""
    with store(bench.rig) as bucket:
        header = ["", "Maps", "Reduces", "Requests", "Budget", "Round trips"]
        print(tables.titled("Small splits", header, count_requests(bucket)), flush=True)
        header = ["", "Seconds", "Requests"]
        print(tables.titled("In trouble", header, outlast_troubles(bucket)), flush=True)


def clusters(bench: Bench) -> None:
    """2 GB and 20 GB in MinIO, on Slurm and Spark, while tasks are killed"""
    bench.rig.install("pyspark")
    with store(bench.rig) as bucket:
        rows = [row for copies in (2, 20) for row in run_on_clusters(bucket, copies)]
    header = ["", "Killed", "Seconds", "Processor seconds", "Task seconds", "Requests"]
    print(tables.titled("For each GB", header, rows))


def scaling(bench: Bench) -> None:
    """more lines, more threads, a tiny input and awkward ones"""
    if not bench.chosen("urls"):
        return
    rig, urls = bench.rig, bench.rig.workload("urls")
    small, large = (rig.workload("urls", lines) for lines in (8_000_000, 80_000_000))
    spilling = "dups --prefilter off"
    bench.race(
        f"urls, {spilling} -S 64M",
        renamed(small.stem, dupmill(rig, spilling, small, cap_mib=64)),
        renamed(large.stem, dupmill(rig, spilling, large, cap_mib=64)),
    )
    bench.race(
        f"urls, {ANY_ORDER}",
        *(renamed(f"-j {n}", dupmill(rig, ANY_ORDER, urls, threads=n)) for n in (1, 2)),
    )
    bench.race("ten lines", dupmill(rig, "dups", rig.sample("urls", 10)))
    shapes = {
        "urls, shuffled": urls,
        "urls, sorted": rig.sorted_copy(urls),
        "one line, repeated": rig.workload("constant", 16_000_000),
        "a 1 KB common prefix": rig.workload("prefixed", 1_000_000),
    }
    for title, path in shapes.items():
        bench.race(title, clickhouse(rig, "dups", path), dupmill(rig, "dups", path))


def _reporting(contender: Contender) -> Contender:
    return replace(contender, command=[*contender.command, "--report", REPORT])


SUITES: dict[str, Callable[[Bench], None]] = {
    suite.__name__: suite
    for suite in (
        short_records,
        documents,
        real_text,
        peers,
        shapes,
        copies,
        capped,
        options,
        keep,
        parquet,
        similar,
        crowds,
        similar_nights,
        similar_history,
        marks,
        passages,
        containment,
        growth,
        history,
        million_nights,
        stream,
        fleet,
        staged,
        on_spark,
        s3,
        scaling,
        clusters,
    )
}

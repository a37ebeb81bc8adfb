"""The suites for `mark`, and for near duplicates against a seen store."""

import json
import random
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import near
import tables
from bench import Bench
from contenders import dupmill
from nights import fresh_copy, store_info
from race import Contender
from rig import Command, Rig, output_of

SIMILAR = "uniq --jsonl -k text --similar 0.8"
NIGHTS = 30


def marks(bench: Bench) -> None:
    """the processor time of mark, beside that of uniq"""
    rig, rows = bench.rig, []
    docs = rig.workload("docs", 125_000)
    for title, path, options in [
        ("near duplicates", rig.workload("edits", 50_000), SIMILAR[len("uniq") :]),
        ("docs, Parquet", rig.as_parquet(docs, "pyarrow"), "-k text -o output.parquet"),
        ("docs", docs, "--jsonl -k text"),
        ("people", rig.workload("people", 2_500_000), "--csv -k email"),
        ("urls", rig.workload("urls", 4_000_000), ""),
        ("words", rig.workload("words", 12_000_000), ""),
        ("logs", rig.workload("logs", 4_000_000), ""),
    ]:
        jobs = (dupmill(rig, f"{job} {options}", path) for job in ("uniq", "mark"))
        uniq, mark = bench.race(title, *(replace(job, job=None) for job in jobs))
        times = uniq.processor_seconds, mark.processor_seconds
        rows.append([title, *(f"{it:.2f}" for it in (*times, times[1] / times[0]))])
    print(tables.titled("Processor seconds", ["", "uniq", "mark", "Ratio"], rows))


def similar_nights(bench: Bench) -> None:
    """thirty nights of real documents through a seen store, judged; and datatrove's index"""
    rig, scratch = bench.rig, bench.rig.scratch
    lines = _with_edited_copies(near.real_documents(rig))
    size = -(-len(lines) // NIGHTS)
    everything = _write(scratch / "all.jsonl", lines)
    nightly, at_once, store = (scratch / it for it in ("nightly", "at-once", "store"))
    with nightly.open("wb") as printed:
        for start in range(0, len(lines), size):
            tonight = _write(scratch / "tonight.jsonl", lines[start : start + size])
            job: Command = [rig.dupmill, *SIMILAR.split(), tonight, "--seen", store]
            subprocess.run(job, stdout=printed, check=True)
    output_of(rig.dupmill, *SIMILAR.split(), everything, "-o", at_once)
    verdicts = near.judge(rig, everything, {nightly: 0.8, at_once: 0.8})
    one, other = (set(path.read_bytes().splitlines()) for path in (nightly, at_once))
    rows = [[name, *row] for name, row in zip(("nights", "one job"), verdicts)]
    print(tables.titled(f"{len(lines)} documents", ["", *near.VERDICTS], rows))
    print(f"{len(one ^ other)} decisions differ. {_size_of(rig, store)}\n")

    history = _write(scratch / "history.jsonl", lines[: 20 * size])
    tonight = _write(scratch / "tonight.jsonl", lines[20 * size :])
    contenders = [_against_store(rig, history, tonight)]
    if "datatrove" in bench.peers:
        contenders.append(_against_index(rig, history, tonight))
    results = bench.race("the last ten nights, after the first twenty", *contenders)
    rows = [[it.contender.name, f"{it.net_processor_seconds:.2f}"] for it in results]
    print(tables.titled("Less start-up", ["", "Processor seconds"], rows))


def similar_history(bench: Bench) -> None:
    """one night of documents against a store, and against one of ten times as many"""
    rig, chance = bench.rig, random.Random(1)
    history = rig.workload("edits", 500_000)
    with history.open() as file:
        first = [next(file) for _ in range(round(33_000 * rig.scale))]
    copies = [_edited(line, 0.01, chance) for line in first[::3]]
    with rig.workload("docs", 125_000).open() as file:
        new = [next(file) for _ in copies]
    tonight = _write(rig.scratch / "tonight.jsonl", copies + new)
    histories = (_write(rig.scratch / "first.jsonl", first), history)
    bench.race(
        f"a night of {2 * len(new)} documents",
        *(_against_store(rig, path, tonight) for path in histories),
        *(_against_store(rig, path, tonight, is_cached=False) for path in histories),
    )


def _with_edited_copies(path: Path) -> list[str]:
    """Each document and up to two copies, shuffled. An `id` is the line's number."""
    chance, lines = random.Random(1), []
    for line in path.read_text().splitlines():
        shares = chance.choices([0.002, 0.01, 0.02, 0.05], k=chance.randrange(3))
        lines += [line, *(_edited(line, share, chance) for share in shares)]
    chance.shuffle(lines)
    records = (json.loads(line) | {"id": str(n)} for n, line in enumerate(lines))
    return [json.dumps(record) + "\n" for record in records]


def _edited(line: str, share: float, chance: random.Random) -> str:
    """The record with about this `share` of its words replaced by others of them."""
    record = json.loads(line)
    words = record["text"].split(" ")
    edited = (chance.choice(words) if chance.random() < share else it for it in words)
    return json.dumps(record | {"text": " ".join(edited)}) + "\n"


def _write(path: Path, lines: Sequence[str]) -> Path:
    path.write_text("".join(lines))
    return path


def _size_of(rig: Rig, store: Path) -> str:
    info = store_info(rig, store)
    keys = output_of(rig.dupmill, "seen", "list", store).encode().split(b"\n")
    key_bytes = sum(len(line.split(b"\t", 1)[1]) for line in keys) / len(keys)
    each = f"{info['bytes'] / info['keys']:.0f} bytes each, for keys of {key_bytes:.0f}"
    return f"The store has {info['keys']} documents, at {each}."


def _against_store(
    rig: Rig, history: Path, tonight: Path, is_cached: bool = True
) -> Contender:
    store = rig.scratch / f"{history.stem}.store"
    if not store.exists():
        load: Command = [history, "--seen", store, "-o/dev/null", "-S256M"]
        output_of(rig.dupmill, *SIMILAR.split(), *load, "-T", rig.scratch)
    job = dupmill(rig, SIMILAR, tonight, cap_mib=256)
    name = (
        f"after {store_info(rig, store)['keys']:,}, {'cached' if is_cached else 'cold'}"
    )
    return replace(
        job, name=name, job=None, setting=lambda: fresh_copy(store, is_cached)
    )


def _against_index(rig: Rig, history: Path, tonight: Path) -> Contender:
    """Each run starts from an index of `history`, and adds to it."""
    peer, work = near.peer(rig, "datatrove", tonight), rig.scratch / "datatrove"
    python, program, _ = peer.command
    (work / "index").mkdir(parents=True)
    build: Command = [python, program, "--index", "index", history, "-o", "kept"]
    subprocess.run(build, cwd=work, check=True, capture_output=True)

    @contextmanager
    def fresh_index() -> Iterator[Command]:
        copy = shutil.copytree(work / "index", work / "copy")
        yield ["--index", copy, tonight, "-o", "output"]
        shutil.rmtree(copy)

    return replace(peer, command=[python, program], setting=fresh_index)

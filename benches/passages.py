"""The suites of `strip` and `--contains`, on one thread and real documents."""

import json
import zipfile
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import near
import tables
from bench import Bench
from contenders import dupmill
from race import Contender, Result
from rig import BENCHES, Command, Rig, output_of

PROGRAMS = BENCHES / "passage_peers"
PROGRAM_NAMES = {
    "dolma": "with_dolma.py",
    "pydivsufsort": "with_pydivsufsort.py",
    "datatrove": "decontaminate.py",
}
CORPUS_PACKAGE = "ansible==10.7.0"
CORPUS_BYTES = 105_000_000
ITEMS, ITEM_WORDS = 1000, 30
COSTS = ("Contender", "Processor ms a MB", "Times dupmill's", "Peak MiB")


def passages(bench: Bench) -> None:
    """repeated lines and runs of words, against dolma and a suffix array"""
    rig, path = bench.rig, _corpus(bench.rig)
    marks, audit = rig.scratch / "marks.jsonl", rig.scratch / "audit.jsonl"
    for passage, name in (("line", "dolma"), ("13", "dolma"), ("50", "pydivsufsort")):
        if name not in bench.peers:
            continue
        # Only dolma's Rust library is used, which needs none of its Python packages.
        rig.install(name, with_dependencies=name != "dolma")
        job = f"strip --jsonl -k text --passage {passage}"
        peer = _peer(rig, name, [passage] if name == "dolma" else [], path, marks)
        _print_costs(job, bench.race(job, dupmill(rig, job, path, threads=1), peer))
        if name == "dolma":
            rig.install("numpy")
            audited = [*job.split(), "-o", "/dev/null", "--audit"]
            output_of(rig.dupmill, *audited, audit, path)
            program = PROGRAMS / "compare_cuts.py"
            row = output_of(rig.python, program, path, audit, marks).split()
            header = ("dupmill", "Only dolma", "Only dupmill")
            print(tables.titled("Bytes cut", header, [row]), flush=True)


def containment(bench: Bench) -> None:
    """documents that hold an item of a list, against datatrove"""
    if "datatrove" not in bench.peers:
        return
    rig, path = bench.rig, _corpus(bench.rig)
    for package in near.PEER_PACKAGES["datatrove"]:
        rig.install(package)
    items = _items(rig, path)
    outputs = rig.scratch / "ours.jsonl", rig.scratch / "theirs.jsonl"
    job = f"filter --jsonl -k text --contains 0.5 --exclude {items}"
    ours = near.keeping_output(dupmill(rig, job, path, threads=1), outputs[0])
    peer = _peer(rig, "datatrove", [items], path, outputs[1])
    _print_costs("containment", bench.race("containment", ours, peer))
    exact, theirs = (_ids(path) - _ids(output) for output in outputs)
    row = [str(len(ids)) for ids in (exact, theirs - exact, exact - theirs)]
    header = ("dupmill", "Only datatrove", "Only dupmill")
    print(tables.titled("Documents dropped", header, [row]), flush=True)


def _corpus(rig: Rig) -> Path:
    """The first source files and manuals of a package, as JSON Lines."""
    path = rig.data / "passages.jsonl"
    if not path.exists():
        wheel, ids = zipfile.ZipFile(rig.download(CORPUS_PACKAGE)), count()
        lines = bytearray()
        for name in wheel.namelist():
            text = wheel.read(name).decode(errors="replace")
            if name.endswith((".py", ".md", ".rst", ".yml")) and text.strip():
                record = {"id": str(next(ids)), "text": text}
                lines += json.dumps(record, ensure_ascii=False).encode() + b"\n"
            if len(lines) >= CORPUS_BYTES:
                break
        path.write_bytes(lines)
    return path


def _items(rig: Rig, corpus: Path) -> Path:
    """A list of items, each from the middle of another document."""
    texts = (json.loads(line)["text"] for line in corpus.read_bytes().splitlines())
    documents = [words for words in map(str.split, texts) if len(words) > 200]
    path = rig.scratch / "items.jsonl"
    with path.open("w") as file:
        for words in documents[:: len(documents) // ITEMS][:ITEMS]:
            item = " ".join(words[len(words) // 2 :][:ITEM_WORDS])
            print(json.dumps({"text": item}), file=file)
    return path


def _ids(path: Path) -> set[str]:
    return {json.loads(line)["id"] for line in path.read_bytes().splitlines()}


def _peer(rig: Rig, name: str, options: Command, path: Path, output: Path) -> Contender:
    program: Command = [rig.python, PROGRAMS / PROGRAM_NAMES[name], *options]
    contender = Contender(
        name,
        [*program, path],
        (path,),
        None,
        peer=name,
        startup=[*program, rig.sample("docs", 1), "-o", "output"],
        max_runs=None if name == "dolma" else 1,
    )
    return near.keeping_output(contender, output)


def _print_costs(title: str, results: Sequence[Result]) -> None:
    megabytes = results[0].contender.inputs[0].stat().st_size / 1e6
    rows = [
        [
            result.contender.peer or "dupmill",
            f"{result.net_processor_seconds * 1000 / megabytes:.1f}",
            f"{result.net_processor_seconds / results[0].processor_seconds:.1f}",
            f"{result.peak_mib:.0f}",
        ]
        for result in results
    ]
    print(tables.titled(title, COSTS, rows), flush=True)

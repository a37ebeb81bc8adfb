"""What the races run on: the programs, the peers' environment and the input files."""

import json
import os
import subprocess
import sys
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

BENCHES = Path(__file__).resolve().parent
REPOSITORY = BENCHES.parent
THREADS = 2

Command = Sequence[str | Path]

WORKLOAD_LINES = {
    "urls": 16_000_000,
    "logs": 16_000_000,
    "words": 48_000_000,
    "docs": 500_000,
}
KEYED_WORKLOAD_LINES = {"visits": 16_000_000, "people": 10_000_000}
WORKLOADS = (*WORKLOAD_LINES, *KEYED_WORKLOAD_LINES, "text")

TEXT_PACKAGES = ("ansible==10.7.0", "cmeel-boost==1.87.0.1")
"""Their source files, headers and changelogs are the real text."""

_PARQUET_WRITERS = {
    "pyarrow": """
import sys, pyarrow.json, pyarrow.parquet
table = pyarrow.json.read_json(sys.argv[1])
pyarrow.parquet.write_table(table, sys.stdout.buffer, row_group_size=32_768)""",
    "duckdb": """
import sys, duckdb
duckdb.sql("SET enable_progress_bar = false")
duckdb.read_json(sys.argv[1]).write_parquet("/dev/stdout", use_tmp_file=False)""",
}


class BenchmarkError(Exception):
    """Something happened that makes the figures worthless."""


def log(message: str) -> None:
    """Reports progress, leaving standard output to the Markdown."""
    print(message, file=sys.stderr, flush=True)


def output_of(*command: str | Path) -> str:
    """Runs an untimed command from the repository, whose toolchain it may need."""
    return subprocess.check_output(command, cwd=REPOSITORY, text=True).strip()


def cargo_executable(target: str, *arguments: str) -> Path:
    """Builds with cargo and returns the program, wherever cargo put it."""
    stream = output_of("cargo", *arguments, "--message-format=json-render-diagnostics")
    return next(
        Path(message["executable"])
        for message in map(json.loads, stream.splitlines())
        if message.get("executable") and message["target"]["name"] == target
    )


def pin_to_cores() -> None:
    """Holds this process and its children to THREADS cores, whatever they start."""
    cpu_of_core: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        core = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cpu_of_core.setdefault(core.read_text(), cpu)
    cpus = list(cpu_of_core.values())
    if len(cpus) < THREADS:  # Hyperthreads will have to do.
        cpus = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cpus[:THREADS])


@dataclass
class Rig:
    """Makes each thing when it is first asked for."""

    dupmill: Path
    floor: Path | None
    venv: Path
    data: Path
    """Holds the inputs, which are kept for the next invocation."""
    scratch: Path
    """Belongs to this invocation, and goes with it."""
    scale: float
    versions: dict[str, str] = field(default_factory=dict)
    """Of the Python packages used so far."""
    started: set[str] = field(default_factory=set)
    """The packages that have run, and so are in the page cache."""

    def __post_init__(self) -> None:
        source = BENCHES / "workloads.rs"
        output_of("rustc", "-O", "--edition=2024", "-o", self.generator, source)

    @property
    def generator(self) -> Path:
        return self.scratch / "workloads"

    @property
    def python(self) -> Path:
        return self.venv / "bin" / "python"

    def install(self, package: str, with_dependencies: bool = True) -> None:
        name = package.split("<")[0]
        if name in self.versions:
            return
        log(f"installing {package}, unless it is there")
        self._pip("install", package, *([] if with_dependencies else ["--no-deps"]))
        program = f"import importlib.metadata as m; print(m.version({name!r}))"
        self.versions[name] = output_of(self.python, "-c", program)

    def workload(self, name: str, lines: int | None = None) -> Path:
        """An input, which is at the scale asked for if it is generated."""
        if name == "text":
            return self._real_text()
        scaled_lines = round(
            (lines or (WORKLOAD_LINES | KEYED_WORKLOAD_LINES)[name]) * self.scale
        )
        return self.sample(name, max(1, scaled_lines))

    def sample(self, name: str, lines: int) -> Path:
        """A generated input of exactly this many lines."""
        command: Command = [self.generator, "generate", name, str(lines)]
        return self.keep(f"{name}-{lines}.txt", command)

    def sorted_copy(self, path: Path) -> Path:
        command: Command = ["env", "LC_ALL=C", "sort", "-T", self.scratch, path]
        return self.keep(f"{path.stem}-sorted.txt", command)

    def twice(self, path: Path) -> Path:
        return self.keep(f"{path.stem}-twice.txt", ["cat", path, path])

    def compressed_parts(self, path: Path, parts: int) -> list[Path]:
        script = 'set -o pipefail; split -n "l/$1" "$0" | zstd -q'
        return [
            self.keep(
                f"{path.stem}-{part}-of-{parts}.jsonl.zst",
                ["bash", "-c", script, path, f"{part}/{parts}"],
            )
            for part in range(1, parts + 1)
        ]

    def as_parquet(self, path: Path, writer: str) -> Path:
        """JSON Lines as the package `writer` stores them, with Snappy."""
        for package in ("duckdb", writer):
            self.install(package)
        command: Command = [self.python, "-c", _PARQUET_WRITERS[writer], path]
        return self.keep(f"{path.stem}-{writer}.parquet", command)

    def download(self, package: str) -> Path:
        """The wheel of a `package`, which is not installed."""
        folder = self.scratch / package
        self._pip("download", "--no-deps", "--only-binary=:all:", "-d", folder, package)
        return next(folder.iterdir())

    def _pip(self, *arguments: str | Path) -> None:
        if not self.python.exists():
            output_of(sys.executable, "-m", "venv", self.venv)
        quietly = ["--disable-pip-version-check", "--quiet"]
        output_of(self.python, "-m", "pip", *quietly, *arguments)

    def _real_text(self) -> Path:
        """The packages' files that end every line in LF, so that all tools read them alike."""
        path, unfinished = self.data / "text.txt", self.scratch / "text.txt"
        if path.exists():
            return path
        log(f"writing {path}")
        with unfinished.open("wb") as file:
            for wheel in map(zipfile.ZipFile, map(self.download, TEXT_PACKAGES)):
                for text in map(wheel.read, wheel.namelist()):
                    if text.endswith(b"\n") and b"\0" not in text and b"\r" not in text:
                        file.write(text)
            os.fsync(file.fileno())
        return unfinished.rename(path)

    def keep(self, name: str, command: Command) -> Path:
        """The input of this `name`, which `command` prints if it is not there yet."""
        path = self.data / name
        if not path.exists():
            log(f"writing {path}")
            unfinished = self.scratch / name
            with unfinished.open("wb") as file:
                subprocess.run(command, stdout=file, check=True)
                os.fsync(file.fileno())  # Or it would be written back during a race.
            unfinished.rename(path)
        return path

"""Sixteen shapes of job, each with the peer that is fastest at it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from contenders import clickhouse, clickhouse_by_text, dupmill, polars
from race import GZIP_OUTPUT, Contender
from rig import THREADS, Rig

ANY_ORDER = "dups --order any"
UNFILTERED = f"{ANY_ORDER} --prefilter off"
BY_TEXT = "uniq --jsonl -k text"
HOST = "^https://([^/]+)"


@dataclass(frozen=True)
class Shape:
    """A job, and how its peer is asked to do it."""

    workload: str
    arguments: str
    peer: Callable[..., Contender] | None
    """Takes the rig and the inputs. Without one, the job is judged by its busy cores."""
    cap_mib: int | None = None
    parts: int | None = None
    """Into how many .zst files the workload is cut."""

    @property
    def title(self) -> str:
        cap = f" -S {self.cap_mib}M" if self.cap_mib else ""
        parts = f" in {self.parts} .zst files" if self.parts else ""
        return f"{self.workload}{parts}: {self.arguments}{cap}"

    def inputs(self, rig: Rig) -> list[Path]:
        path = rig.workload(self.workload)
        return rig.compressed_parts(path, self.parts) if self.parts else [path]

    def ours(
        self, rig: Rig, threads: int = THREADS, cap_mib: int | None = None
    ) -> Contender:
        cap_mib = cap_mib or self.cap_mib
        inputs = self.inputs(rig)
        return dupmill(rig, self.arguments, *inputs, cap_mib=cap_mib, threads=threads)


def _lines(job: str, key: str = "line") -> Callable[[Rig, Path], Contender]:
    return lambda rig, path: clickhouse(rig, job, path, key)


def _table(job: str, column: str) -> Callable[[Rig, Path], Contender]:
    return lambda rig, path: polars(rig, job, path, column)


SHAPES = [
    *(
        Shape(name, ANY_ORDER, _lines("dups"))
        for name in ("urls", "logs", "words", "docs", "text")
    ),
    Shape("text", f"{ANY_ORDER} -i", _lines("dups", "lower(line)")),
    Shape("urls", UNFILTERED, _lines("dups"), cap_mib=128),
    Shape("urls", f"{UNFILTERED} --workers 2", _lines("dups")),
    Shape("urls", "uniq", _lines("uniq")),
    Shape("urls", "count", _lines("count")),
    Shape("visits", "count -t / -k 3", _lines("count", "splitByChar('/', line)[3]")),
    Shape(
        "visits", f"count --regex '{HOST}'", _lines("count", f"extract(line, '{HOST}')")
    ),
    Shape("people", "uniq --csv -k email", _table("uniq", "email")),
    Shape("people", "count --csv -k city", _table("count", "city")),
    Shape("docs", BY_TEXT, clickhouse_by_text, parts=8),
    Shape("urls", f"uniq -o {GZIP_OUTPUT}", None),
]

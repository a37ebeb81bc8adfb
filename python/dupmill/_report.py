"""What a job reports."""

import html
import json
import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Worker:
    """One worker's part in a job."""

    address: str
    lines: int
    sent_bytes: int
    lost: bool


@dataclass(frozen=True)
class ListReport:
    """How many items one file of a list has, and how many of them some record contains."""

    file: str
    items: int
    found: int


@dataclass(frozen=True)
class Report:
    """What a job read, found and used. The fields are those of `--report`."""

    complete: bool
    lines: int
    bytes: int
    distinct: int
    repeated: int
    printed: int
    missing: int
    dropped: dict[str, int]
    changed: int
    bytes_cut: int
    lists: list[ListReport]
    keys_by_count: list[int]
    spilled_bytes: int
    peak_memory_bytes: int
    seconds: float
    workers: list[Worker]


def parse_report(text: str) -> Report:
    figures = json.loads(text)
    workers = [Worker(**worker) for worker in figures.pop("workers")]
    lists = [ListReport(**entry) for entry in figures.pop("lists")]
    return Report(**figures, lists=lists, workers=workers)


class HtmlReport:
    """The file that `report="NAME.html"` wrote. A notebook shows it inline."""

    def __init__(self, path: str | os.PathLike[str], height: int = 700) -> None:
        self.text, self.height = Path(path).read_text("utf-8"), height

    def _repr_html_(self) -> str:
        # A frame of its own keeps the report's style out of the notebook.
        return (
            f'<iframe sandbox srcdoc="{html.escape(self.text)}" title="dupmill report" '
            f'style="width: 100%; height: {self.height:d}px; border: 0"></iframe>'
        )

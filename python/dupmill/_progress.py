"""The bar of `progress=True`. Terminals and notebooks both redraw a line after a CR."""

import sys

_BAR_COLUMNS = 30


class Bar:
    """One line of standard error."""

    def __init__(self) -> None:
        self.columns = 0

    def draw(self, phase: str, done: int, total: int | None) -> None:
        """`total` is unknown only while a pipe is read, and `done` is then in bytes."""
        if total is None:
            self._show(f"{phase:9} {done / (1 << 20):,.0f} MiB")
            return
        share = min(done / total, 1) if total else 1
        filled = "=" * round(share * _BAR_COLUMNS)
        self._show(f"{phase:9} [{filled:{_BAR_COLUMNS}}] {share:4.0%}")

    def clear(self) -> None:
        if self.columns:
            self._show("")
            print(end="\r", file=sys.stderr, flush=True)

    def _show(self, line: str) -> None:
        print(f"\r{line:{self.columns or 1}}", end="", file=sys.stderr, flush=True)
        self.columns = len(line)

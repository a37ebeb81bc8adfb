"""The bar chart of the peers suite, as SVG."""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape

from race import Result
from rig import BenchmarkError

# An image cannot tell what page it is on, so these read on both white and near-black.
_TEXT, _DUPMILL, _PEER = "#747d88", "#2f7de1", "#9aa3ad"

_COLUMNS = 2
_PANEL_WIDTH, _NAME_WIDTH, _BAR_WIDTH = 440, 170, 200
_ROW_HEIGHT, _BAR_HEIGHT, _HEADING_HEIGHT = 22, 14, 64
_MARGIN = 12


def draw(races: Mapping[str, Sequence[Result]], caption: str) -> str:
    """A panel for each workload, each to its own linear scale."""
    panels = {
        workload: [result for result in results if result.contender.job]
        for workload, results in races.items()
    }
    panel_height = (max(map(len, panels.values())) + 2) * _ROW_HEIGHT
    width = _COLUMNS * _PANEL_WIDTH
    height = _HEADING_HEIGHT + math.ceil(len(panels) / _COLUMNS) * panel_height
    title = "Seconds to find the repeated lines (shorter is better)"
    elements = [
        f"<title>{title}</title>",
        _text(_MARGIN, 24, title, 'font-size="17" font-weight="600"'),
        _text(_MARGIN, 44, caption),
    ]
    for index, (workload, results) in enumerate(panels.items()):
        row, column = divmod(index, _COLUMNS)
        left, top = (
            _MARGIN + column * _PANEL_WIDTH,
            _HEADING_HEIGHT + row * panel_height,
        )
        elements += _panel(left, top + _ROW_HEIGHT, workload, results)
    body = "".join(f"  {element}\n" for element in elements)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" fill="{_TEXT}" font-size="13" '
        f'font-family="Helvetica, Arial, sans-serif">\n{body}</svg>\n'
    )


def _panel(x: int, y: int, workload: str, results: Sequence[Result]) -> Iterator[str]:
    if any(math.isnan(result.seconds) for result in results):
        raise BenchmarkError(f"{workload} is too small to time: raise --scale")
    size_gb = results[0].contender.inputs[0].stat().st_size / 1e9
    bar_x = x + _NAME_WIDTH
    yield _text(bar_x, y, f"{workload}, {size_gb:#.2g} GB", 'font-weight="600"')
    longest = max(result.seconds for result in results)
    for result in sorted(results, key=lambda result: result.seconds):
        y += _ROW_HEIGHT
        ours = result.contender.peer is None
        ink = f'fill="{_DUPMILL if ours else _TEXT}"'
        length = _BAR_WIDTH * result.seconds / longest
        yield _text(bar_x - 8, y, result.contender.name, f'{ink} text-anchor="end"')
        yield (
            f'<rect x="{bar_x}" y="{y - _BAR_HEIGHT + 2}" width="{length:.1f}" '
            f'height="{_BAR_HEIGHT}" rx="2" fill="{_DUPMILL if ours else _PEER}"/>'
        )
        yield _text(bar_x + length + 6, y, f"{result.seconds:.2f}", ink)


def _text(x: float, y: int, content: str, style: str = "") -> str:
    attributes = f'x="{x:.0f}" y="{y}" {style}'.strip()
    return f"<text {attributes}>{escape(content)}</text>"

"""The bar chart of how dupmill does at each job against its fastest peer, as SVG."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from race import Match

# An image cannot tell what page it is on, so these read on both white and near-black.
_TEXT, _FASTER, _SLOWER = "#747d88", "#2f7de1", "#d9822b"

_WIDTH, _TITLES_RIGHT, _SCALE_LEFT, _SCALE_RIGHT = 960, 440, 460, 830
_ROW_HEIGHT, _BAR_HEIGHT, _HEADING_HEIGHT, _MARGIN = 22, 14, 60, 12


def draw(matches: Sequence[Match], caption: str) -> str:
    """A bar for each match, on a logarithmic scale."""
    title = "How many times as fast dupmill is as the fastest peer for each job"
    bottom = _HEADING_HEIGHT + len(matches) * _ROW_HEIGHT
    elements = [
        f"<title>{title}</title>",
        _text(_MARGIN, 24, title, 'font-size="17" font-weight="600"'),
        _text(_MARGIN, 44, f"{caption}; logarithmic scale"),
    ]
    doublings = [0, 1, *(math.log2(match.ratio) for match in matches)]
    ticks = range(math.floor(min(doublings)), math.ceil(max(doublings)) + 1)
    for ratio in (2.0**tick for tick in ticks):
        x = _x_of(ratio, ticks)
        ink = f'stroke="{_TEXT}" opacity="{1 if ratio == 1 else 0.2}"'
        elements += [
            f'<path d="M{x:.0f} {_HEADING_HEIGHT}V{bottom}" {ink}/>',
            _text(x, bottom + 16, f"{ratio:g}×", 'text-anchor="middle"'),
        ]
    for row, match in enumerate(matches):
        elements += _bar(_HEADING_HEIGHT + row * _ROW_HEIGHT + 16, match, ticks)
    height = bottom + 28
    body = "".join(f"  {element}\n" for element in elements)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" role="img" fill="{_TEXT}" font-size="13" '
        f'font-family="Helvetica, Arial, sans-serif">\n{body}</svg>\n'
    )


def _bar(y: int, match: Match, ticks: range) -> Iterator[str]:
    left, right = sorted((_x_of(1, ticks), _x_of(match.ratio, ticks)))
    colour = _FASTER if match.ratio >= 1 else _SLOWER
    yield _text(_TITLES_RIGHT, y, match.title, 'text-anchor="end"')
    yield (
        f'<rect x="{left:.1f}" y="{y - _BAR_HEIGHT + 2}" width="{right - left:.1f}" '
        f'height="{_BAR_HEIGHT}" fill="{colour}"/>'
    )
    digits = 2 if match.ratio < 1 else 1
    yield _text(right + 6, y, f"{match.ratio:.{digits}f}× {match.peer.contender.name}")


def _x_of(ratio: float, ticks: range) -> float:
    """The scale has a tick at each of these powers of two."""
    share = (math.log2(ratio) - ticks[0]) / (len(ticks) - 1)
    return _SCALE_LEFT + share * (_SCALE_RIGHT - _SCALE_LEFT)


def _text(x: float, y: int, content: str, style: str = "") -> str:
    attributes = f'x="{x:.0f}" y="{y}" {style}'.strip()
    return f"<text {attributes}>{escape(content)}</text>"

"""Tables and plots as one HTML page that needs no scripts and no other files."""

import itertools
import math
import os
import platform
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Protocol

from coterie.stream.runtime.threads import thread_count

_STYLE = """
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem .6rem; border-bottom: 1px solid #8884; text-align: left; }
.number { text-align: right; }
td.number { white-space: nowrap; }
svg { width: 100%; max-width: 56rem; font-size: 13px; fill: currentColor; }
rect, circle { fill: #3b82c4; }
path { stroke: #8883; }
.lead { stroke: #3b82c4; }
line { stroke: currentColor; stroke-dasharray: 3; }
.panels { display: grid; gap: .75rem;
  grid-template-columns: repeat(auto-fill, minmax(var(--least, 16rem), 1fr)); }
.legend span { display: inline-block; margin-right: 1.5rem; }
.legend i { display: inline-block; width: 1.5rem; margin-right: .4rem; vertical-align: middle; }
"""
_LABEL_WIDTH, _BAR_WIDTH, _VALUE_WIDTH, _BAR_PITCH = 260, 520, 80, 24
_PLOT_LEFT, _PLOT_WIDTH, _PLOT_HEIGHT, _LINE_HEIGHT, _LETTER_WIDTH = 70, 660, 360, 15, 7


class Section(Protocol):
    """A part of a page. `html` escapes every text that it is given."""

    @property
    def title(self) -> str: ...

    def html(self) -> str: ...


@dataclass(frozen=True)
class Table:
    """The columns whose headers are in `numeric` are set to the right."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[str] = ()

    def html(self) -> str:
        body = "\n".join(self._row("td", row) for row in self.rows)
        head = self._row("th", self.headers)
        return f'<div class="wide"><table>\n{head}\n{body}\n</table></div>'

    def _row(self, tag: str, cells: Sequence[str]) -> str:
        kinds = ("number" if header in self.numeric else "text" for header in self.headers)
        marked = (
            f'<{tag} class="{kind}">{escape(cell)}</{tag}>'
            for kind, cell in zip(kinds, cells, strict=True)
        )
        return f"<tr>{''.join(marked)}</tr>"


@dataclass(frozen=True)
class Bars:
    """A bar for each label, and a dashed line at `reference`."""

    title: str
    values: dict[str, float]
    reference: float | None = None

    def html(self) -> str:
        scale = _BAR_WIDTH / (max([self.reference or 0, *self.values.values()]) or 1)
        width, height = _LABEL_WIDTH + _BAR_WIDTH + _VALUE_WIDTH, _BAR_PITCH * len(self.values)
        shapes = [
            f'<g transform="translate({_LABEL_WIDTH} {row * _BAR_PITCH})">'
            f'<text x="-8" y="16" text-anchor="end">{escape(label)}</text>'
            f'<rect y="4" height="16" width="{value * scale:.1f}"/>'
            f'<text x="{max(value, self.reference or 0) * scale + 6:.1f}" y="16">{value:.3g}</text>'
            "</g>"
            for row, (label, value) in enumerate(self.values.items())
        ]
        if self.reference is not None:
            position = _LABEL_WIDTH + self.reference * scale
            shapes.append(f'<line x1="{position:.1f}" x2="{position:.1f}" y2="{height}"/>')
        return f'<svg viewBox="0 0 {width} {height}">{"".join(shapes)}</svg>'


class _RatioAxis:
    """A logarithmic axis that covers some ratios and 1, with a margin."""

    def __init__(self, ratios: Sequence[float], start: float, end: float) -> None:
        low, high = math.log(min(1, *ratios)), math.log(max(1, *ratios))
        margin = max(0.08 * (high - low), 0.05)
        self._low, self._high, self._start, self._end = low - margin, high + margin, start, end

    def place(self, ratio: float) -> float:
        share = (math.log(ratio) - self._low) / (self._high - self._low)
        return round(self._start + share * (self._end - self._start), 1)

    def ticks(self) -> list[float]:
        """Round numbers, from the coarsest series that gives several."""
        decades = [10.0**power for power in range(-6, 7)]
        series = [decades, [step * decade for decade in decades for step in (1, 2, 5)]]
        series += [
            [step * count for count in range(1, 100)] for step in (1, 0.5, 0.2, 0.1, 0.05, 0.02)
        ]
        for rounds in series:
            ticks = [x for x in rounds if self._low <= math.log(x) <= self._high]
            if len(ticks) >= 4:
                break
        return ticks


@dataclass(frozen=True)
class Scatter:
    """A labelled point for each pair of ratios, on logarithmic axes with dashed lines at 1."""

    title: str
    across: str
    up: str
    points: dict[str, tuple[float, float]]

    def html(self) -> str:
        left, right, bottom = _PLOT_LEFT, _PLOT_LEFT + _PLOT_WIDTH, _PLOT_HEIGHT
        across = _RatioAxis([x for x, _ in self.points.values()], left, right)
        up = _RatioAxis([y for _, y in self.points.values()], bottom, _LINE_HEIGHT)
        shapes = [
            f'<path d="M{across.place(tick)} 0V{bottom}"/>'
            f'<text x="{across.place(tick)}" y="{bottom + 18}" text-anchor="middle">{tick:g}</text>'
            for tick in across.ticks()
        ]
        shapes += [
            f'<path d="M{left} {up.place(tick)}H{right}"/>'
            f'<text x="{left - 8}" y="{up.place(tick) + 4}" text-anchor="end">{tick:g}</text>'
            for tick in up.ticks()
        ]
        shapes += [
            f'<line x1="{across.place(1)}" x2="{across.place(1)}" y2="{bottom}"/>',
            f'<line x1="{left}" x2="{right}" y1="{up.place(1)}" y2="{up.place(1)}"/>',
            f'<g text-anchor="middle"><text x="{(left + right) / 2}" y="{bottom + 42}">'
            f'{escape(self.across)}</text><text transform="translate(16 {bottom / 2}) rotate(-90)">'
            f"{escape(self.up)}</text></g>",
            *_labelled(
                {name: (across.place(x), up.place(y)) for name, (x, y) in self.points.items()}
            ),
        ]
        return f'<svg viewBox="0 0 {right + 130} {bottom + 50}">{"".join(shapes)}</svg>'


def _labelled(points: dict[str, tuple[float, float]]) -> Iterator[str]:
    """Points, each with its label in the nearest free place to its right or left."""
    taken = [(x - 4, x + 4, y) for x, y in points.values()]
    for label, (x, y) in points.items():
        width = _LETTER_WIDTH * len(label)
        for rise, side in itertools.product(sorted(range(-120, 121, 3), key=abs), (1, -1)):
            near, level = x + 9 * side, y + rise
            start, end = sorted((near, near + width * side))
            beside = (at for low, high, at in taken if low < end and start < high)
            if start > _PLOT_LEFT and all(abs(level - at) >= _LINE_HEIGHT - 3 for at in beside):
                break
        taken.append((start, end, level))
        yield (
            f'<path class="lead" d="M{x} {y}L{near:.1f} {level:.1f}"/>'
            f'<circle cx="{x}" cy="{y}" r="4"/><text x="{near:.1f}" y="{level + 4:.1f}" '
            f'text-anchor="{"start" if side > 0 else "end"}">{escape(label)}</text>'
        )


def describe_machine() -> str:
    return (
        f"{platform.system()} on {platform.machine()} with {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, {thread_count()} threads."
    )


def render_report(title: str, introduction: str, sections: Sequence[Section]) -> str:
    body = "\n".join(f"<h2>{escape(part.title)}</h2>\n{part.html()}" for part in sections)
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width">\n'
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n"
        f"<h1>{escape(title)}</h1>\n<p>{escape(introduction)}</p>\n{body}\n</html>\n"
    )

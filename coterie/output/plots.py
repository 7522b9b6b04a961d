"""Report sections for figures that vary with a count, and for changes either side of zero."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import cycle

_COLORS = ("#3b82c4", "#e0802b", "#3a9d6b", "#b85fb0", "#c9484d", "#8c7a3c", "#2aa7b8", "#888")
_LEFT, _RIGHT, _TOP, _BOTTOM, _TICK_ROOM = 58, 270, 30, 190, 22
_LABEL_WIDTH, _BAR_WIDTH, _VALUE_WIDTH, _BAR_PITCH = 140, 170, 70, 26


@dataclass(frozen=True)
class Panel:
    """Lines through (count, value) points, and dashed levels that hold at any count."""

    title: str
    lines: Mapping[str, Sequence[tuple[float, float]]]
    levels: Mapping[str, float]


@dataclass(frozen=True)
class Panels:
    """Small plots with one legend. Counts are on a logarithmic axis; values start from zero."""

    title: str
    across: str
    panels: Sequence[Panel]

    def html(self) -> str:
        names = dict.fromkeys(name for x in self.panels for name in (*x.lines, *x.levels))
        colors = dict(zip(names, cycle(_COLORS)))
        levels = {name for panel in self.panels for name in panel.levels}
        legend = "".join(
            f'<span><i style="border-top: 3px {"dotted" if name in levels else "solid"} {color}">'
            f"</i>{escape(name)}</span>"
            for name, color in colors.items()
        )
        frame = f'<svg viewBox="0 0 {_RIGHT + 14} {_BOTTOM + 44}">'
        plots = "".join(f"{frame}{''.join(self._shapes(x, colors))}</svg>" for x in self.panels)
        return f'<p class="legend">{legend}</p><div class="panels">{plots}</div>'

    def _shapes(self, panel: Panel, colors: Mapping[str, str]) -> Iterator[str]:
        points = [point for line in panel.lines.values() for point in line]
        places = _places([count for count, _ in points])
        ticks = _ticks(max([*(value for _, value in points), *panel.levels.values()]))

        def height(value: float) -> float:
            return round(_BOTTOM - value / ticks[-1] * (_BOTTOM - _TOP), 1)

        yield f'<text x="{_LEFT}" y="16" font-weight="600">{escape(panel.title)}</text>'
        for tick in ticks:
            yield f'<path d="M{_LEFT} {height(tick)}H{_RIGHT}"/>'
            yield f'<text x="{_LEFT - 6}" y="{height(tick) + 4}" text-anchor="end">{tick:,g}</text>'
        yield from self._across(places)
        for name, level in panel.levels.items():
            style = f"stroke: {colors[name]}; stroke-width: 2; stroke-dasharray: 3"
            yield f'<path d="M{_LEFT} {height(level)}H{_RIGHT}" style="{style}"/>'
        for name, line in panel.lines.items():
            spots = [(places[count], height(value)) for count, value in sorted(line)]
            through = " ".join(f"{x},{y}" for x, y in spots)
            style = f"fill: none; stroke: {colors[name]}; stroke-width: 2"
            yield f'<polyline points="{through}" style="{style}"/>'
            for x, y in spots:
                yield f'<circle cx="{x}" cy="{y}" r="3.5" style="fill: {colors[name]}"/>'

    def _across(self, places: Mapping[float, float]) -> Iterator[str]:
        yield '<g text-anchor="middle">'
        last = -math.inf
        for count, place in places.items():
            if place - last >= _TICK_ROOM:
                yield f'<text x="{place}" y="{_BOTTOM + 18}">{count:g}</text>'
                last = place
        yield f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_BOTTOM + 36}">{escape(self.across)}</text>'
        yield "</g>"


@dataclass(frozen=True)
class Changes:
    """Groups of bars to either side of zero, on one scale. Values are shares, shown in percent."""

    title: str
    groups: Mapping[str, Mapping[str, float]]

    def html(self) -> str:
        values = [0, *(value for group in self.groups.values() for value in group.values())]
        scale = _BAR_WIDTH / (max(values) - min(values) or 1)
        zero = _LABEL_WIDTH - min(values) * scale
        plots = "".join(_bars(name, group, zero, scale) for name, group in self.groups.items())
        return f'<div class="panels" style="--least: 22rem">{plots}</div>'


def _bars(name: str, values: Mapping[str, float], zero: float, scale: float) -> str:
    width, height = _LABEL_WIDTH + _BAR_WIDTH + _VALUE_WIDTH, _BAR_PITCH * (len(values) + 1)
    bars = "".join(
        f'<g transform="translate(0 {row * _BAR_PITCH})">'
        f'<text x="{_LABEL_WIDTH - 8}" y="17" text-anchor="end">{escape(label)}</text>'
        f'<rect x="{zero + min(value, 0) * scale:.1f}" y="4" height="18" '
        f'width="{abs(value) * scale:.1f}" style="fill: {_COLORS[value < 0]}"/>'
        f'<text x="{zero + max(value, 0) * scale + 6:.1f}" y="17">{value:+.1%}</text></g>'
        for row, (label, value) in enumerate(values.items(), 1)
    )
    return (
        f'<svg viewBox="0 0 {width} {height}"><text y="16" font-weight="600">{escape(name)}</text>'
        f'{bars}<line x1="{zero:.1f}" x2="{zero:.1f}" y1="{_BAR_PITCH}" y2="{height}"/></svg>'
    )


def _places(counts: Sequence[float]) -> dict[float, float]:
    low, span = min(counts), math.log(max(counts) / min(counts))
    shares = {count: math.log(count / low) / span if span else 0.5 for count in sorted(counts)}
    return {count: round(_LEFT + 10 + x * (_RIGHT - _LEFT - 20), 1) for count, x in shares.items()}


def _ticks(highest: float) -> list[float]:
    """Up to six round numbers, from zero to the highest value or just past it."""
    highest = highest or 1
    decade = 10.0 ** math.floor(math.log10(highest / 5))
    step = next(decade * x for x in (1, 2, 5, 10, 20) if 5 * decade * x >= highest)
    return [step * count for count in range(math.ceil(highest / step) + 1)]

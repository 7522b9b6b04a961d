"""Plots for a report, as inline SVG. matplotlib is loaded only when one is drawn.

Each is drawn as wide as a phone's screen, and a wider page sets several side by side.
"""

import io
import math
import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import cycle
from typing import Any, Literal

LOWER_IS_BETTER, HIGHER_IS_BETTER = "Lower is better.", "Higher is better."

_Scale = Literal["linear", "ratio", "count"]  # the last two are logarithmic

_WIDTH, _LINES_HEIGHT, _LEGEND_ROW, _BARS_MARGIN, _BAR_ROW = 3.5, 2.7, 0.2, 0.55, 0.36  # inches
_BLUE, _GRAY = "#3b82c4", "#888888"
_COLORS = (_BLUE, "#e0802b", "#3a9d6b", "#b85fb0", "#c9484d", "#8c7a3c", "#2aa7b8")
_MARKERS = "os^DvPX<>p"
_STYLE = {
    "font.size": 9,
    "text.parse_math": False,
    "svg.fonttype": "none",  # text stays text, and takes the page's color
    "svg.hashsalt": "coterie",  # in place of a random one
    "axes.edgecolor": _GRAY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "grid.color": "#88888833",
}


@dataclass(frozen=True)
class Bars:
    """A bar under each label, blue for those in `ours`. Ratios start from 1, on a log axis."""

    caption: str
    x_label: str
    values: Mapping[str, float]
    ours: Collection[str]
    ratios: bool = False
    form: str = "{x:.3g}"

    def draw(self, axes: Any) -> None:
        axes.figure.set_figheight(_BARS_MARGIN + _BAR_ROW * len(self.values))
        start, text = int(self.ratios), {"transform": axes.get_yaxis_transform()}
        for row, (label, value) in enumerate(self.values.items()):
            axes.text(0, row + 0.45, label, **text)
            axes.text(1, row + 0.45, self.form.format(x=value), ha="right", **text)
            color = _BLUE if label in self.ours else _GRAY
            axes.barh(row + 0.77, value - start, 0.26, start, color=color)
            # The baseline is drawn a row at a time, so that it crosses no label.
            axes.plot([start, start], [row + 0.6, row + 0.94], color=_GRAY, linewidth=1)
        axes.use_sticky_edges = False
        axes.set(xlabel=self.x_label, yticks=[], ylim=(len(self.values) + 0.1, 0))
        axes.spines.left.set_visible(False)
        axes.tick_params(length=3)
        _set_scale(axes, "x", "ratio" if self.ratios else "linear", self.form)


@dataclass(frozen=True)
class Lines:
    """Series of (count, value) points, with filled markers for those in `ours`.

    `levels` are dashed lines that hold at any count. With `ratios`, both coordinates are ratios.
    A level of None is left out, but takes a color, so that colors agree between plots.
    """

    caption: str
    x_label: str
    y_label: str
    series: Mapping[str, Sequence[tuple[float, float]]]
    ours: Collection[str]
    levels: Mapping[str, float | None] = field(default_factory=dict)
    ratios: bool = False

    def draw(self, axes: Any) -> None:
        colors, legend = cycle(_COLORS), {}
        for (name, points), color, marker in zip(self.series.items(), colors, cycle(_MARKERS)):
            x, y = zip(*sorted(points), strict=True)
            style = {"zorder": 3} if name in self.ours else {"fillstyle": "none", "markersize": 9}
            (legend[name],) = axes.plot(x, y, marker + "-" * (len(x) > 1), color=color, **style)
        for (name, level), color in zip(self.levels.items(), colors, strict=False):
            if level is not None:
                legend[name] = axes.axhline(level, color=color, linestyle="--")
        if not self.ratios:
            axes.update_datalim([(1, 0)], updatex=False)
        axes.set(xlabel=self.x_label, ylabel=self.y_label, xmargin=0.08, ymargin=0.08)
        axes.grid()
        _set_scale(axes, "x", "ratio" if self.ratios else "count")
        _set_scale(axes, "y", "ratio" if self.ratios else "linear")
        axes.figure.set_figheight(_LINES_HEIGHT + _LEGEND_ROW * len(legend))
        axes.figure.legend(legend.values(), legend, loc="outside lower left", frameon=False)


@dataclass(frozen=True)
class Plots:
    """A section of a report. Each plot's caption says which way is better."""

    title: str
    plots: Sequence[Bars | Lines]

    def html(self) -> str:
        figures = "\n".join(
            f"<figure><figcaption>{escape(plot.caption)}</figcaption>{_svg(plot)}</figure>"
            for plot in self.plots
        )
        return f'<div class="plots">{figures}</div>'


def _svg(plot: Bars | Lines) -> str:
    from matplotlib import style
    from matplotlib.figure import Figure

    # "default" sets aside the user's matplotlibrc.
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has its own fonts
        figure, file = Figure((_WIDTH, _WIDTH), layout="constrained"), io.StringIO()
        plot.draw(figure.add_subplot())
        no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(file, format="svg", transparent=True, metadata=no_metadata)
    svg = file.getvalue()
    # Every plot gives its groups the same ids, which a page must not repeat.
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])


def _set_scale(axes: Any, name: str, scale: _Scale, form: str = "{x:,.9g}") -> None:
    """Ticks are few enough not to touch. On a wide log axis they are powers, with 1 among them."""
    from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator

    axes.set(**{f"{name}scale": "linear" if scale == "linear" else "log"})
    axes.autoscale_view()
    axis = getattr(axes, f"{name}axis")
    low, high = axis.get_view_interval()
    if scale != "linear" and high > 4 * low:
        base = 2.0 if high < 200 * low else 10.0
        step = base ** math.ceil(math.log(high / low, base) / 5)
        powers = range(0 if scale == "count" else -9, 10)
        axis.set_major_locator(FixedLocator([step**power for power in powers]))
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=scale == "count"))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(form)

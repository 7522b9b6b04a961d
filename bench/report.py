"""Tables and plots as one HTML page that needs no scripts and no other files."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Protocol

_STYLE = """
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem .6rem; border-bottom: 1px solid #8884; text-align: left; }
.number { text-align: right; white-space: nowrap; }
svg { width: 100%; max-width: 56rem; font-size: 13px; fill: currentColor; }
rect { fill: #3b82c4; }
line { stroke: currentColor; stroke-dasharray: 3; }
"""
_LABEL_WIDTH, _BAR_WIDTH, _VALUE_WIDTH, _BAR_PITCH = 260, 520, 80, 24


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
        return f"<table>\n{self._row('th', self.headers)}\n{body}\n</table>"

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
            f'<text x="{value * scale + 6:.1f}" y="16">{value:.3g}</text></g>'
            for row, (label, value) in enumerate(self.values.items())
        ]
        if self.reference is not None:
            position = _LABEL_WIDTH + self.reference * scale
            shapes.append(f'<line x1="{position:.1f}" x2="{position:.1f}" y2="{height}"/>')
        return f'<svg viewBox="0 0 {width} {height}">{"".join(shapes)}</svg>'


def render_report(title: str, introduction: str, sections: Sequence[Section]) -> str:
    body = "\n".join(f"<h2>{escape(part.title)}</h2>\n{part.html()}" for part in sections)
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width">\n'
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n"
        f"<h1>{escape(title)}</h1>\n<p>{escape(introduction)}</p>\n{body}\n</html>\n"
    )

"""Tables and plots as one HTML page that needs no scripts and no other files."""

import os
import platform
from collections.abc import Sequence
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
h1, h2 { overflow-wrap: anywhere; line-height: 1.25; }
.plots { display: grid; gap: 1.5rem 2rem;
  grid-template-columns: repeat(auto-fill, minmax(min(100%, 21rem), 1fr)); }
figure { margin: 0; max-width: 28rem; }
svg { width: 100%; height: auto; fill: currentColor; }
"""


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

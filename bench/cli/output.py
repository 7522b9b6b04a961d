"""How the commands of `coterie-bench` give their results: as tables, as JSON, and as reports."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coterie.output.console import tell, write_json, write_table
from coterie.output.files import STANDARD_OUTPUT, check_writable, write_whole
from coterie.stream.errors import UsageError

if TYPE_CHECKING:
    from coterie.output.html import Table

Report = Annotated[Path | None, typer.Option(help="Also write an HTML report here.")]


def write_results(
    results: Iterable[Any], tabulate: Callable[[Any], "Table"], as_json: bool
) -> None:
    """Each result is a dataclass."""
    if as_json:
        write_json(list(map(asdict, results)))
    else:
        table = tabulate(list(results))
        write_table(table.headers, table.rows)


def write_tables(tables: Iterable["Table"]) -> None:
    """Titles go to standard error, with the headers that piped rows lack."""
    for table in tables:
        tell(table.title if sys.stdout.isatty() else f"{table.title}: {' | '.join(table.headers)}")
        write_table(table.headers, table.rows)


def check_report(report: Path | None) -> None:
    if report and not report.parent.is_dir():
        raise UsageError(f"there is no folder {report.parent} for the report; create it first")
    check_writable(report or STANDARD_OUTPUT)


def write_report(page: str, report: Path) -> None:
    write_whole({report: [page.encode()]})

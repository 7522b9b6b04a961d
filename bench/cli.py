"""The `coterie-bench` command line. Commands import their work late, so that help is quick."""

from collections.abc import Iterable
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from coterie.console import run_command_line, tell, write_blocks, write_json, write_table
from coterie.stream.errors import CoterieError, UsageError

app = typer.Typer(
    help="Measure Coterie beside its peers, and generate inputs.",
    no_args_is_help=True,
    add_completion=False,
)
generate = typer.Typer(help="Write a seeded random input of any size.", no_args_is_help=True)
app.add_typer(generate, name="generate")

Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write here instead of to standard output.")
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same bytes.")]


class SizeName(StrEnum):
    SMALL = "small"
    LARGE = "large"


@app.command()
def speed(
    size: Annotated[SizeName, typer.Option(help="Large has 14M edges.")] = SizeName.SMALL,
    only: Annotated[
        str, typer.Option(metavar="PATTERN", help="Words to match, such as 'ingest command'.")
    ] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print the rows as JSON.")] = False,
    report: Annotated[Path | None, typer.Option(help="Also write an HTML report here.")] = None,
) -> None:
    """Time each feature beside a baseline. A ratio under 1 means that Coterie is faster."""
    from coterie.bench.speed import run_cases, select_cases, speed_report, speed_table
    from coterie.bench.workload import SIZES

    cases = select_cases(only)
    if report and not report.parent.is_dir():
        raise UsageError(f"there is no folder {report.parent} for the report; create it first")
    rows = list(run_cases(cases, SIZES[size], tell))
    if as_json:
        write_json([asdict(row) for row in rows])
    else:
        table = speed_table(rows)
        write_table(table.headers, table.rows)
    if report:
        _write([speed_report(rows).encode()], report)


@generate.command()
def communities(
    nodes: int = 10_000,
    edges: Annotated[int | None, typer.Option(help="By default, 14 for each node.")] = None,
    mixing: Annotated[float, typer.Option(help="The share of edges between communities.")] = 0.25,
    seed: Seed = 0,
    output: Output = None,
    labels: Annotated[
        Path | None, typer.Option(help="Also write rows of node and planted community here.")
    ] = None,
) -> None:
    """Shuffled edges with power-law degrees and planted communities."""
    import numpy as np

    from coterie.stream.generate import Communities
    from coterie.stream.tsv import format_rows

    edges = min(14 * nodes, nodes * (nodes - 1) // 2) if edges is None else edges
    graph = Communities(nodes, edges, mixing, seed)
    if labels:
        _write([format_rows(np.arange(nodes), graph.membership)], labels)
    _write(graph.lines(), output)


@generate.command()
def town(
    people: int = 400,
    venues: Annotated[int | None, typer.Option(help="By default, one for two people.")] = None,
    friends: Annotated[float, typer.Option(help="The mean for one person.")] = 10,
    outings: Annotated[float, typer.Option(help="Ratings and visits for one person.")] = 12,
    seed: Seed = 0,
    output: Output = None,
) -> None:
    """Events of a made-up town with planted tastes: friends, trust, venues, ratings and visits."""
    from coterie.stream.town import Town

    _write(Town(people, venues, friends, outings, seed).lines(), output)


def main() -> None:
    run_command_line(app)


def _write(blocks: Iterable[bytes], path: Path | None) -> None:
    if path is None or path == Path("-"):
        write_blocks(blocks)
        return
    try:
        with path.open("wb") as file:
            file.writelines(blocks)
    except OSError as error:
        raise CoterieError(f"cannot write {path}: {error.strerror}") from error

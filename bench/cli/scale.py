"""The commands that measure size, growth and drift."""

import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from coterie.cli.options import AsJson
from coterie.output.console import write_figures, write_json, write_table

app = typer.Typer(help="Measure Coterie as its input grows.", no_args_is_help=True)


@app.command()
def dump(
    scale: Annotated[
        float, typer.Option(help="1 is Foursquare's size, and needs 4 GB of disk.")
    ] = 1,
    as_json: AsJson = False,
) -> None:
    """Take a generated Foursquare dump from files to recommendations, and query it."""
    from coterie.bench.speed.scale import dump_figures

    _show(partial(dump_figures, scale), as_json)


@app.command()
def edges(
    nodes: Annotated[int, typer.Option(min=2)] = 1_000_000,
    edges: Annotated[int, typer.Option(min=1, help="Of the smaller graph.")] = 3_000_000,
    as_json: AsJson = False,
) -> None:
    """Ingest and partition a graph, and one with ten times the edges on the same nodes."""
    from coterie.bench.speed.scale import growth_figures

    _show(partial(growth_figures, nodes, edges), as_json)


@app.command()
def crowd(
    users: Annotated[int, typer.Option(min=1, help="Of the smaller crowd.")] = 30_000,
    as_json: AsJson = False,
) -> None:
    """Refresh after a crowd of newcomers, and one ten times as large, all visit one item."""
    from coterie.bench.speed.scale import crowd_figures

    _show(partial(crowd_figures, users), as_json)


@app.command()
def workers(
    people: Annotated[int, typer.Option(min=100)] = 50_000, as_json: AsJson = False
) -> None:
    """Refresh a generated town on one local Dask worker, and on two."""
    from coterie.bench.speed.scale import distributed_refresh_figures

    _show(partial(distributed_refresh_figures, people), as_json)


@app.command()
def upkeep(
    graphs: Annotated[list[Path], typer.Argument(metavar="GRAPH...", help="Files of edges.")],
    k: Annotated[int, typer.Option("-k", min=2, help="The parts that are updated.")] = 32,
    as_json: AsJson = False,
) -> None:
    """Set live partitions against gpmetis, and updated parts against fresh ones."""
    from coterie.bench.partition.drift import Drift, measure_drift

    rows = []
    for graph in graphs:
        with tempfile.TemporaryDirectory(prefix="coterie-bench-") as folder:
            rows.append(measure_drift(graph, k, Path(folder)))
    if as_json:
        write_json([row._asdict() for row in rows])
    else:
        write_table([name.replace("_", " ") for name in Drift._fields], rows)


def _show(measure: Callable[[Path], Iterable[tuple[str, float]]], as_json: bool) -> None:
    with tempfile.TemporaryDirectory(prefix="coterie-bench-") as folder:
        figures = dict(measure(Path(folder)))
    write_figures(figures, as_json)

"""The commands of `coterie-bench generate`."""

from pathlib import Path
from typing import Annotated

import typer

from coterie.output.files import STANDARD_OUTPUT, write_whole
from coterie.stream.errors import UsageError

app = typer.Typer(help="Write a seeded random input of any size.", no_args_is_help=True)

Output = Annotated[Path, typer.Option("--output", "-o", help="A file, or - for standard output.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same bytes.")]


@app.command()
def communities(
    nodes: int = 10_000,
    edges: Annotated[int | None, typer.Option(help="By default, 14 for each node.")] = None,
    mixing: Annotated[float, typer.Option(help="The share of edges between communities.")] = 0.25,
    seed: Seed = 0,
    output: Output = STANDARD_OUTPUT,
    labels: Annotated[
        Path | None, typer.Option(help="Also write rows of node and planted community here.")
    ] = None,
) -> None:
    """Shuffled edges with power-law degrees and planted communities."""
    import numpy as np

    from coterie.stream.events.tsv import format_rows
    from coterie.stream.generators.chung_lu import Communities

    edges = min(14 * nodes, nodes * (nodes - 1) // 2) if edges is None else edges
    graph = Communities(nodes, edges, mixing, seed)
    if labels:
        write_whole({labels: [format_rows(np.arange(nodes), graph.membership)]})
    write_whole({output: graph.lines()})


@app.command()
def town(
    people: int = 400,
    venues: Annotated[int | None, typer.Option(help="By default, one for two people.")] = None,
    friends: Annotated[float, typer.Option(help="The mean for one person.")] = 10,
    outings: Annotated[float, typer.Option(help="Ratings and visits for one person.")] = 12,
    seed: Seed = 0,
    output: Output = STANDARD_OUTPUT,
) -> None:
    """Events of a made-up town with planted tastes: friends, trust, venues, ratings and visits."""
    from coterie.stream.generators.town import Town

    write_whole({output: Town(people, venues, friends, outings, seed).lines()})


@app.command()
def foursquare(
    folder: Annotated[Path, typer.Argument(help="Where to write the five tables.")],
    scale: Annotated[float, typer.Option(help="1 is 2.15M users and 27M social rows.")] = 1.0,
    seed: Seed = 0,
) -> None:
    """A made-up dump in Foursquare's layout, with hubs, repeats and missing coordinates."""
    from coterie.stream.generators.foursquare import FoursquareDump

    files = {folder / name: blocks for name, blocks in FoursquareDump(scale, seed).files().items()}
    if taken := next(filter(Path.exists, files), None):
        raise UsageError(f"{taken} exists, and could be real data; name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(files)

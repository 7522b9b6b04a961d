"""The commands of `coterie-bench related`."""

from pathlib import Path
from typing import Annotated

import typer

from coterie.bench.cli.output import write_results
from coterie.cli.options import AsJson, split_numbers
from coterie.output.console import tell

app = typer.Typer(help="Measure related nodes and node vectors.", no_args_is_help=True)

GraphFile = Annotated[Path, typer.Argument(help="A file of edges.")]
LabelFile = Annotated[Path, typer.Argument(help="Rows of id and label.")]
Seed = Annotated[int, typer.Option(min=0, help="Gives another sample.")]


@app.command()
def precision(
    graph: GraphFile,
    labels: LabelFile,
    features: Annotated[Path | None, typer.Option(help="Adds the methods that read them.")] = None,
    draws: Annotated[int, typer.Option(min=1, help="Sets of seeds for each label.")] = 10,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Precision to rank 50 for each method, from five seeds that share a label."""
    from coterie.bench.nodes.related import measure_methods, precision_table

    results = list(measure_methods(graph, labels, features, draws, seed, tell))
    write_results(results, precision_table, as_json)


@app.command()
def vectors(
    graph: GraphFile,
    labels: LabelFile,
    pecanpy: Annotated[
        Path | None, typer.Option(help="Also run this pecanpy program, which needs NumPy 1.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Time embedding, and predict half of the nodes' labels from the vectors and the other half."""
    from coterie.bench.nodes.related import classified_table, classify_vectors

    write_results(
        list(classify_vectors(graph, labels, pecanpy, seed, tell)), classified_table, as_json
    )


@app.command()
def scale(
    edges: Annotated[str, typer.Option(help="The sizes of the stores.")] = "1000000,14000000",
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Time one query on generated stores of several sizes."""
    from coterie.bench.nodes.related import scaled_table, time_stores

    results = list(time_stores(split_numbers(edges, int, "--edges"), seed, tell))
    write_results(results, scaled_table, as_json)

"""The command that labels nodes from their features."""

from pathlib import Path
from typing import Annotated, Any

import typer

import coterie
from coterie.cli import options
from coterie.cli.forwarding import call, parameters
from coterie.cli.query_options import taking
from coterie.options import Reading
from coterie.output.console import tell, write_json
from coterie.output.files import STANDARD_OUTPUT, check_distinct, check_writable, write_whole
from coterie.recommend.gnn.models import DEFAULT_MODEL, MODELS, TEXT_MODEL


@taking(Reading)
def classify(
    context: typer.Context,
    source: options.Input,
    labels: Annotated[str, typer.Option(metavar="FILE", help="Rows of id and known label.")],
    features: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Rows of id, feature and an optional value."),
    ] = None,
    model: Annotated[str, typer.Option(help=f"One of {', '.join(MODELS)}.")] = DEFAULT_MODEL,
    text: options.Text = None,
    text_model: options.TextModel = TEXT_MODEL,
    validation: Annotated[
        str | None, typer.Option(metavar="FILE", help="More labels, to choose the best pass by.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(help="Passes over the graph: 200, or fewer over a large one.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same labels.")] = 0,
    confidence: Annotated[
        bool, typer.Option("--confidence", help="Add each label's probability.")
    ] = False,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")] = STANDARD_OUTPUT,
    as_json: options.AsJson = False,
    **_: Any,
) -> None:
    """Label every node, from its features, its links and a few known labels."""
    check_distinct([output], [source, labels, features, text, validation])
    check_writable(output)
    result = call(coterie.classify, parameters(context, "confidence", "output"))
    if not as_json or output != STANDARD_OUTPUT:
        write_whole({output: result.rows(confidence)})
    if as_json:
        rows = zip(result.ids, result.labels, result.confidence.tolist(), strict=True)
        nodes = [dict(zip(("id", "label", "confidence"), row, strict=True)) for row in rows]
        write_json({"model": model, "accuracy": result.accuracy, "nodes": nodes})
    elif result.accuracy is not None:
        tell(f"right on {result.accuracy:.1%} of the validation labels")

"""The command that labels nodes from their features."""

from pathlib import Path
from typing import Annotated

import typer

import coterie
from coterie.cli.options import (
    AsJson,
    Columns,
    Encoding,
    FormatOption,
    Input,
    KindOption,
    Text,
    TextModel,
)
from coterie.output.console import showing_notes, showing_progress, tell, write_json
from coterie.output.files import STANDARD_OUTPUT, check_distinct, check_writable, write_whole
from coterie.recommend.gnn.models import DEFAULT_MODEL, MODELS, TEXT_MODEL


def classify(
    source: Input,
    labels: Annotated[str, typer.Option(metavar="FILE", help="Rows of id and known label.")],
    features: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Rows of id, feature and an optional value."),
    ] = None,
    model: Annotated[str, typer.Option(help=f"One of {', '.join(MODELS)}.")] = DEFAULT_MODEL,
    text: Text = None,
    text_model: TextModel = TEXT_MODEL,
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
    format: FormatOption = None,
    kind: KindOption = None,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    as_json: AsJson = False,
) -> None:
    """Label every node, from its features, its links and a few known labels."""
    check_distinct([output], [source, labels, features, text, validation])
    check_writable(output)
    with showing_notes(), showing_progress() as progress:
        result = coterie.classify(
            source,
            features,
            labels,
            model=model,
            text=text,
            text_model=text_model,
            validation=validation,
            epochs=epochs,
            seed=seed,
            format=format,
            kind=kind,
            columns=columns,
            encoding=encoding,
            progress=progress,
        )
    if not as_json or output != STANDARD_OUTPUT:
        write_whole({output: result.rows(confidence)})
    if as_json:
        rows = zip(result.ids, result.labels, result.confidence.tolist(), strict=True)
        nodes = [dict(zip(("id", "label", "confidence"), row, strict=True)) for row in rows]
        write_json({"model": model, "accuracy": result.accuracy, "nodes": nodes})
    elif result.accuracy is not None:
        tell(f"right on {result.accuracy:.1%} of the validation labels")

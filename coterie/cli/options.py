"""The arguments and options that several commands take."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from coterie.inputs.checks import is_url
from coterie.stream.errors import UsageError

Number = TypeVar("Number", int, float)


def _refuse_url(store: Any) -> Any:
    if is_url(str(store)):
        raise UsageError("this command needs the store's folder, not a daemon's URL")
    return store


StorePath = Annotated[
    Path, typer.Argument(metavar="STORE", help="The store's folder.", callback=_refuse_url)
]
StoreOrUrl = Annotated[
    str, typer.Argument(metavar="STORE", help="The store's folder, or a daemon's URL.")
]
Input = Annotated[
    str,
    typer.Argument(
        metavar="INPUT",
        help="A file of edges, - for standard input, or a store.",
        callback=_refuse_url,
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Count = Annotated[int, typer.Option("-n", min=1, help="How many to give.")]
Dask = Annotated[
    str | None,
    typer.Option(
        "--dask",
        metavar="ADDRESS",
        help="Work on a Dask cluster: its scheduler's address, or local:N for N workers here.",
    ),
]
Memory = Annotated[
    str | None,
    typer.Option(metavar="SIZE", help="A budget, such as 2G. Too small a one is refused."),
]
Text = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Rows of id and text, whose named entities become features."),
]
TextModel = Annotated[str, typer.Option(help="Finds them: a Hugging Face name, or a folder.")]


def split_ids(lists: list[str]) -> list[str]:
    try:
        rows = list(csv.reader(lists, skipinitialspace=True, strict=True))
    except csv.Error:
        raise UsageError('cannot read --seeds; write ids as A,B or, with commas, "x,y",B') from None
    return [cell.strip() for row in rows for cell in row if cell.strip()]


def split_names(text: str) -> list[str]:
    """Each once."""
    return list(dict.fromkeys(entry.strip() for entry in text.split(",")))


def split_numbers(text: str, parse: Callable[[str], Number], option: str) -> list[Number]:
    try:
        return [parse(cell) for cell in text.split(",")]
    except ValueError:
        raise UsageError(f"cannot read {option} {text!r}; give numbers such as 8,32") from None

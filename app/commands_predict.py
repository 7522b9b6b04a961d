"""The command that predicts ratings."""

from typing import Annotated

import typer

import coterie
from coterie.console import write_blocks
from coterie.options import Columns, Encoding, StorePath


def predict(
    store: StorePath,
    file: Annotated[str, typer.Argument(help="Rows of user and item; - is standard input.")],
    columns: Columns = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Predict ratings: rows of user, item and rating, in the order of the file."""
    with coterie.Coterie.open(store, create=False) as town:
        write_blocks(town.predict_rows(file, columns=columns, encoding=encoding))

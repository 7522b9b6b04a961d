"""The commands that copy, verify and split a store."""

from pathlib import Path
from typing import Annotated

import typer

import coterie
from coterie.cli.options import StorePath
from coterie.output.console import showing_progress, tell
from coterie.stream.plurals import counted


def backup(
    store: StorePath,
    destination: Annotated[Path, typer.Argument(metavar="DEST", help="A new or empty folder.")],
) -> None:
    """Make a consistent, compact copy of a store, also while it is being served."""
    with coterie.Coterie.open(store, create=False) as town, showing_progress() as progress:
        town.backup(destination, progress=progress)
    tell(f"{store} is backed up in {destination}")


def check(store: StorePath) -> None:
    """Verify a store's checksums and layout, and that its parts agree."""
    with coterie.Coterie.open(store, create=False) as town, showing_progress() as progress:
        town.check(progress=progress)
    tell(f"{store} is sound")


def split(
    store: StorePath,
    destination: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    k: Annotated[int, typer.Option("-k", min=1, help="The number of shards.")],
) -> None:
    """Write self-contained shard stores, and a table from user to shard."""
    with coterie.Coterie.open(store, create=False) as town, showing_progress() as progress:
        town.split(k, destination, progress=progress)
    tell(f"wrote {counted(k, 'shards')} of {store} to {destination}; shards.tsv says who is where")

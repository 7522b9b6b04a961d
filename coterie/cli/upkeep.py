"""The commands that copy, verify and split a store."""

from pathlib import Path
from typing import Annotated

import typer

import coterie
from coterie.cli.options import StorePath
from coterie.output.console import showing_progress, tell
from coterie.stream.plurals import counted


def backup(
    location: StorePath,
    destination: Annotated[Path, typer.Argument(metavar="DEST", help="A new or empty folder.")],
) -> None:
    """Make a consistent, compact copy of a store, also while it is being served."""
    with coterie.Coterie.open(location, create=False) as store, showing_progress() as progress:
        store.backup(destination, progress=progress)
    tell(f"{location} is backed up in {destination}")


def check(location: StorePath) -> None:
    """Verify a store's checksums and layout, and that its parts agree."""
    with coterie.Coterie.open(location, create=False) as store, showing_progress() as progress:
        store.check(progress=progress)
    tell(f"{location} is sound")


def split(
    location: StorePath,
    destination: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    k: Annotated[int, typer.Option("-k", min=1, help="The number of shards.")],
) -> None:
    """Write self-contained shard stores, and a table from user to shard."""
    with coterie.Coterie.open(location, create=False) as store, showing_progress() as progress:
        store.split(k, destination, progress=progress)
    tell(
        f"wrote {counted(k, 'shards')} of {location} to {destination}; shards.tsv says who is where"
    )

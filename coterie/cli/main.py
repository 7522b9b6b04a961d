"""The `coterie` command. Each command imports what it needs, so that help loads no compiler."""

import os
import sys
from typing import Annotated

import typer

from coterie.cli import analyze, classify, partition, query, related, serve, store, upkeep
from coterie.output.console import run_command_line
from coterie.stream.errors import UsageError

app = typer.Typer(
    help="A streaming graph partitioner and online recommender.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"coterie {version('coterie')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Holds the options that come before a command."""


@app.command()
def demo(
    seed: Annotated[int, typer.Option(min=0, help="Gives another town.")] = 0,
    serve: Annotated[
        bool, typer.Option("--serve", help="Stream the town into a daemon, to watch in a browser.")
    ] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="For --serve; 8470 unless given.")
    ] = None,
) -> None:
    """Generate a town, ingest it, and show its partitions and picks."""
    from rich.console import Console

    from coterie.cli.demo import run_demo, serve_demo

    if serve:
        serve_demo(Console(stderr=True), port, seed)
    elif port is not None:
        raise UsageError("--port is where the demo is served; add --serve")
    else:
        run_demo(Console(), seed)


for _command in (
    store.ingest,
    store.refresh,
    store.stats,
    store.export,
    upkeep.backup,
    upkeep.check,
    upkeep.split,
    query.recommend,
    query.people,
    query.similar,
    query.predict,
    partition.partition,
    partition.score,
    related.related,
    related.embed,
    classify.classify,
    serve.serve,
):
    app.command()(_command)
app.add_typer(analyze.app, name="analyze")


def main() -> None:
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115 (closed by the caller)
    run_command_line(app)

"""The `coterie-bench` command line. Commands import their work late, so that help is quick."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from coterie.bench.cli import dask, endurance, generate, graphs, recommend, related, scale
from coterie.bench.cli.output import Report, check_report, write_report, write_results
from coterie.cli.options import AsJson
from coterie.output.console import run_command_line, tell, write_figures

app = typer.Typer(
    help="Measure Coterie beside its peers, and generate inputs.",
    no_args_is_help=True,
    add_completion=False,
)
app.add_typer(generate.app, name="generate")
app.add_typer(related.app, name="related")
app.add_typer(scale.app, name="scale")


class SizeName(StrEnum):
    SMALL = "small"
    LARGE = "large"


@app.command()
def speed(
    size: Annotated[SizeName, typer.Option(help="Large has 14M edges.")] = SizeName.SMALL,
    only: Annotated[
        str, typer.Option(metavar="PATTERN", help="Words to match, such as 'ingest command'.")
    ] = "",
    as_json: AsJson = False,
    report: Report = None,
) -> None:
    """Time each feature, beside a peer where one does the same job. Under 1, Coterie is faster."""
    from coterie.bench.harness.workload import SIZES
    from coterie.bench.speed.run import run_cases, select_cases, speed_report, speed_table

    cases = select_cases(only)
    check_report(report)
    rows = list(run_cases(cases, SIZES[size], tell))
    write_results(rows, speed_table, as_json)
    if report:
        write_report(speed_report(rows), report)


@app.command()
def serve(
    store: Annotated[
        Path | None, typer.Argument(help="Is left as it is. By default, a generated town.")
    ] = None,
    size: Annotated[
        SizeName, typer.Option(help="Of the town and the piped graph.")
    ] = SizeName.SMALL,
    pipe: Annotated[Path | None, typer.Option(help="Pipe this file, not a generated one.")] = None,
    seconds: Annotated[int, typer.Option(min=1, max=60, help="Of each run of wrk.")] = 5,
    connections: Annotated[int, typer.Option(min=1, max=1000)] = 16,
    events: Annotated[int, typer.Option(min=1000, help="Streamed in a second.")] = 100_000,
    workers: Annotated[int, typer.Option(min=1, max=64)] = 1,
    as_json: AsJson = False,
) -> None:
    """Drive a daemon on loopback with wrk, at rest and under a stream, and time piping into it."""
    from coterie.bench.daemon.load import Load, measure_daemon
    from coterie.bench.harness.workload import SIZES

    figures = measure_daemon(store, pipe, SIZES[size], Load(seconds, connections, events, workers))
    write_figures(figures, as_json)


for _command in (
    graphs.partition,
    recommend.recommend,
    graphs.people,
    graphs.classify,
    endurance.crash,
    endurance.soak,
    dask.dask,
):
    app.command()(_command)


def main() -> None:
    run_command_line(app)

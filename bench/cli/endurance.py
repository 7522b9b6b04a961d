"""The commands that try a daemon's endurance. Each exits 1 if the daemon falls short."""

from dataclasses import asdict, astuple, fields
from typing import Annotated

import typer

from coterie.cli.options import AsJson
from coterie.output.console import tell, write_figures, write_json, write_table

Seed = Annotated[int, typer.Option(min=0, help="Gives other events.")]


def crash(
    kills: Annotated[int, typer.Option(min=1, help="How many times to kill it.")] = 100,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """SIGKILL a daemon under writes and refresh, and each time verify its store."""
    from coterie.bench.daemon.crash import run_crashes

    report = run_crashes(kills, seed, tell)
    write_figures(asdict(report), as_json)
    if report.lost_events or report.failed_checks:
        raise typer.Exit(1)


def soak(
    seconds: Annotated[float, typer.Option(min=1, help="How long to run.")] = 600,
    users: Annotated[int, typer.Option(min=100, help="Each adds 10 links and ratings.")] = 10_000,
    rate: Annotated[int, typer.Option(min=1, help="The most events a second.")] = 20_000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Add, remove and query on a graph of steady size, and watch memory and the file's size."""
    from coterie.bench.daemon.soak import Sample, run_soak

    report = run_soak(seconds, users, rate, seed, tell)
    if as_json:
        write_json(asdict(report))
    else:
        write_table([field.name for field in fields(Sample)], map(astuple, report.samples))
    tell(
        f"{'level' if report.levels_off else 'still growing'}: the last third's peak is "
        f"{report.memory_growth:.2f} of the earlier one for memory, "
        f"and {report.file_growth:.2f} for the file"
    )
    if not report.levels_off:
        raise typer.Exit(1)

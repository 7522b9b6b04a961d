"""The commands that fill, refresh and describe a store."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import coterie
from coterie.cli.open_store import open_store
from coterie.cli.options import (
    AsJson,
    Dask,
    StoreOrUrl,
    StorePath,
)
from coterie.cli.query_options import taking
from coterie.options import Reading
from coterie.output.console import (
    printable,
    showing_progress,
    tell,
    write_blocks,
    write_json,
    write_table,
)
from coterie.stream.errors import InputError, InputWarning
from coterie.stream.plurals import counted

if TYPE_CHECKING:
    from coterie.operations.report import IngestReport
    from coterie.stream.readers.read import ReadOptions


@taking(Reading)
def ingest(
    location: StoreOrUrl,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="- is standard input.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how each file would be read, and store nothing.")
    ] = False,
    refresh: Annotated[bool, typer.Option(help="End with a refresh.")] = True,
    max_cluster_size: Annotated[
        int | None, typer.Option(help="The most users in a partition. The store keeps it.")
    ] = None,
    rating_scale: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="The ends of the rating scale. The store keeps it."),
    ] = None,
    **reading: Any,
) -> None:
    """Store the events or tables in files. A store is created on its first ingest."""
    from coterie.stream.readers.dump_folders import dump_files
    from coterie.stream.readers.read import ReadOptions

    # Mistakes that are plain already must not leave a store behind, or half of the files stored.
    options = ReadOptions(**reading)
    for file in files:
        if file != "-" and not Path(file).exists():
            raise InputError(f"there is no file {file}")
        if file != "-" and Path(file).is_dir():
            dump_files(Path(file), options)
    if dry_run:
        raise typer.Exit(int(sum(_preview(file, options) for file in files) > 0))
    given = {"max_cluster_size": max_cluster_size, "rating_scale": rating_scale}
    settings = {name: value for name, value in given.items() if value is not None}
    warnings.simplefilter("ignore", InputWarning)  # the report tells them
    rejected = 0
    with open_store(location, create=True, **settings) as store:
        for file in files:
            with showing_progress() as progress:
                report = store.ingest(file, **reading, refresh=False, progress=progress)
            _tell_report("standard input" if file == "-" else file, report)
            rejected += report.rejected
        if refresh:
            with showing_progress() as progress:
                store.refresh(progress=progress)
    if rejected:
        raise typer.Exit(1)


def _preview(file: str, options: "ReadOptions") -> int:
    """Returns the number of lines that would be rejected."""
    from coterie.stream.readers.dry_run import Preview

    preview = Preview()
    try:
        preview.read(file, options)
    finally:
        for line in (*preview.notes, *preview.first_rejected):
            tell(str(line))
    stats = preview.stats
    counts = {"comments": stats.comments, "rejected": preview.rejected, **stats.removed}
    lines = [f"file: {file}", f"format: {stats.format}"]
    lines += [f"columns: {','.join(stats.columns)}"] * bool(stats.columns)
    lines += [f"holds: {counted(preview.accepted - stats.implied, 'events')}{_listed(counts)}"]
    rows = [[line] for line in lines] + preview.events
    write_blocks(("\t".join(map(printable, row)).rstrip("\t") + "\n").encode() for row in rows)
    return preview.rejected


def _listed(counts: dict[str, int]) -> str:
    return "".join(f", {counted(count, label)}" for label, count in counts.items() if count)


def _tell_report(name: str, report: "IngestReport") -> None:
    for line in (*report.notes, *report.first_rejected):
        tell(str(line))
    if report.rejected > len(report.first_rejected):
        tell(f"... and {report.rejected - len(report.first_rejected):,} more")
    counts = {"repeated": report.repeated, "loops": report.loops, "comments": report.comments}
    others = _listed(counts | {"dropped": report.dropped, "rejected": report.rejected})
    saved = f" (saved in {report.rejected_log})" if report.rejected_log else ""
    tell(f"{name}: {report.stored:,} stored{others}{saved}")
    for rule, count in report.removed.items():
        tell(f"{name}: removed {counted(count, rule)}")
    if report.implied:
        implied = counted(report.implied, "nodes or places", "node or place")
        tell(f"{name}: also stored {implied} that the format implies")
    if not (report.accepted or report.rejected or report.dropped):
        tell(f"warning: {name} holds no events")


def refresh(
    location: StorePath,
    partitions: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="K", help="Regroup into K partitions, and set the cap to suit."
        ),
    ] = None,
    dask: Dask = None,
) -> None:
    """Refine the partitions, and refit those that have changed."""
    with coterie.Coterie.open(location, create=False) as store, showing_progress() as progress:
        count = store.refresh(partitions, client=dask, progress=progress)
    tell(f"{counted(count, 'partitions')} refreshed")


def stats(
    location: StoreOrUrl,
    partitions: Annotated[
        bool, typer.Option("--partitions", help="List each partition and its size instead.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Count users, items, links, ratings and partitions, and measure the cut."""
    with open_store(location) as store:
        figures: dict = store.partitions() if partitions else asdict(store.stats())
    if as_json:
        write_json(figures)
    else:
        write_table(("partition", "users") if partitions else ("measure", "value"), figures.items())


def export(location: StorePath) -> None:
    """Print the whole graph as events that ingest reads back."""
    with coterie.Coterie.open(location, create=False) as store:
        write_blocks(store.export())

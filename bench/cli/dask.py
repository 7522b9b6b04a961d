"""The command that measures `coterie partition --dask` beside one process."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coterie.cli.options import AsJson, split_numbers
from coterie.output.console import tell, write_json, write_table
from coterie.output.files import write_whole

if TYPE_CHECKING:
    from coterie.bench.partition.dask import Run

_RUNS = (
    *("workers", "cut", "of one process", "balance", "seconds", "shares of adjacency"),
    *("client MB", "worker MB", "scratch MB", "rebuilds"),
)
_TRAFFIC = ("workers", "phase", "nodes", "rounds", "MB", "MB a round")


def dask(
    source: Annotated[
        Path | None, typer.Argument(metavar="INPUT", help="A file of edges; else one is generated.")
    ] = None,
    workers: Annotated[str, typer.Option(help="The local clusters to try.")] = "2,4",
    k: Annotated[int, typer.Option("-k", min=2, help="The number of parts.")] = 32,
    nodes: Annotated[int, typer.Option(help="Of the generated graph.")] = 2_500_000,
    edges: Annotated[int, typer.Option(help="Of the generated graph.")] = 50_000_000,
    seed: Annotated[int, typer.Option(min=0, help="For the graph and the cuts.")] = 0,
    kill: Annotated[bool, typer.Option("--kill", help="SIGKILL a worker in each run.")] = False,
    as_json: AsJson = False,
) -> None:
    """Partition on local Dask workers: the cut, each one's share, and the bytes sent a round."""
    from coterie.bench.partition.dask import run_distributed, run_single_process
    from coterie.stream.generators.chung_lu import Communities

    counts = split_numbers(workers, int, "--workers")
    with tempfile.TemporaryDirectory(prefix="coterie-") as folder:
        if source is None:
            source = Path(folder, "edges.tsv")
            write_whole({source: Communities(nodes, edges, seed=seed).lines()})
        runs = [run_single_process(source, k, seed, Path(folder))]
        runs += [run_distributed(source, k, seed, count, kill) for count in counts]
    if as_json:
        write_json([asdict(run) for run in runs])
        return
    tell(f"{runs[0].nodes:,} nodes and {runs[0].edges:,} edges; 0 workers is one process")
    write_table(_RUNS, (_row(run, runs[0]) for run in runs))
    write_table(_TRAFFIC, (row for run in runs for row in _traffic_rows(run)))


def _row(run: "Run", alone: "Run") -> tuple[Any, ...]:
    ratio = run.cut / alone.cut if alone.cut else None
    shares = " ".join(f"{share:.3f}" for share in run.shares)
    sizes = (size // 10**6 for size in (run.client_bytes, run.worker_bytes, run.scratch_bytes))
    return run.workers, run.cut, ratio, run.balance, run.seconds, shares, *sizes, run.rebuilds


def _traffic_rows(run: "Run") -> list[tuple[Any, ...]]:
    rows = []
    for traffic in run.traffic:
        megabytes = traffic.bytes / 1e6
        each = megabytes / traffic.rounds if traffic.rounds else None
        rows.append((run.workers, traffic.phase, traffic.nodes, traffic.rounds, megabytes, each))
    return rows

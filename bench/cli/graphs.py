"""The commands that compare methods on graphs: partitioners, link scores and networks."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coterie.bench.cli.output import (
    Report,
    check_report,
    write_report,
    write_results,
    write_tables,
)
from coterie.cli.options import AsJson, split_names, split_numbers
from coterie.output.console import tell, write_json
from coterie.stream.errors import InputError, UsageError

if TYPE_CHECKING:
    from coterie.stream.generators.chung_lu import Communities

Graphs = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[GRAPH]...", help="With none, a small graph is generated."),
]


def partition(
    files: Graphs = None,
    sizes: Annotated[
        list[str] | None,
        typer.Option("--generate", metavar="NODES,EDGES", help="Add a generated graph."),
    ] = None,
    meshes: Annotated[
        list[int] | None, typer.Option("--mesh", metavar="NODES", help="Add a generated mesh.")
    ] = None,
    methods: Annotated[
        str,
        typer.Option(
            help="As in multilevel:fast,cst,gpmetis,kahip:eco. By default, all installed."
        ),
    ] = "",
    part_counts: Annotated[str, typer.Option("-k", help="Numbers of parts.")] = "8,32",
    seeds: Annotated[str, typer.Option(help="As in 0,1,2.")] = "0",
    orders: Annotated[str, typer.Option(help="Of edges: given, shuffled or sorted.")] = "given",
    imbalance: Annotated[str, typer.Option(help="For every method, as in 0.001,0.03.")] = "0.03",
    weights: Annotated[
        str,
        typer.Option(help="Of nodes: given, edges, wide, narrow, heavy-tailed or zeros."),
    ] = "given",
    timeout: Annotated[
        int, typer.Option(min=0, help="Seconds for KaHIP, Mt-KaHyPar or KaMinPar; 0 for no limit.")
    ] = 600,
    as_json: AsJson = False,
    report: Report = None,
) -> None:
    """Compare partitioners on cut, balance, communication volume, time and memory."""
    from coterie.bench.partition.cases import Mesh
    from coterie.bench.partition.contenders import choose_contenders
    from coterie.bench.partition.report import partition_report, runs_table, summary_tables
    from coterie.bench.partition.runs import Plan, run_plan, summarize

    plan = Plan(
        choose_contenders(methods),
        split_numbers(part_counts, int, "-k"),
        split_numbers(seeds, int, "--seeds"),
        orders.split(","),
        split_numbers(imbalance, float, "--imbalance"),
        weights.split(","),
        timeout,
    )
    check_report(report)
    graphs = _graphs(files or [], sizes or []) if files or sizes or not meshes else []
    runs = list(run_plan(plan, [*graphs, *map(Mesh, meshes or [])], tell))
    if not runs:
        raise InputError("no case can be cut; lower k, or raise the imbalance")
    if as_json:
        rows, means = list(map(asdict, runs)), list(map(asdict, summarize(runs)))
        write_json({"reference": plan.reference, "runs": rows, "summary": means})
    else:
        write_tables([runs_table(runs), *summary_tables(runs, plan.reference)])
    if report:
        write_report(partition_report(runs, plan), report)
    if all(run.error for run in runs):
        raise typer.Exit(1)


def people(
    files: Graphs = None,
    held_out: Annotated[float, typer.Option(help="The share of links to hide.")] = 0.2,
    users: Annotated[int, typer.Option(min=1, help="How many users to sample.")] = 3000,
    seed: Annotated[int, typer.Option(min=0, help="Gives another split.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Compare the link scores of people you may know, on links held out of each graph."""
    from coterie.bench.nodes.link_prediction import Split, measure_people, people_table

    results = measure_people(_graphs(files or [], []), Split(held_out, users, seed), tell)
    write_results(results, people_table, as_json)


def classify(
    folder: Annotated[Path, typer.Argument(help="Holds edges, features, labels and split files.")],
    models: Annotated[str | None, typer.Option(help="As in gcn,gat. By default, all.")] = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many runs to average.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Compare the networks of `coterie classify` on a split into train, val and test."""
    from coterie.bench.nodes.classify import accuracy_table, measure_models
    from coterie.recommend.gnn.models import MODELS

    results = measure_models(folder, split_names(models or ",".join(MODELS)), seeds, tell)
    write_results(results, accuracy_table, as_json)


def _graphs(files: list[Path], sizes: list[str]) -> "list[Path | Communities]":
    from coterie.stream.generators.chung_lu import Communities

    for file in files:
        if not file.is_file() and not file.is_dir():
            raise InputError(f"there is no file {file}; a graph is read many times, so not a pipe")
    graphs: list[Path | Communities] = list(files)
    for size in sizes:
        numbers = split_numbers(size, int, "--generate")
        if len(numbers) != 2:
            raise UsageError(f"cannot read --generate {size!r}; write it like 50000,700000")
        graphs.append(Communities(numbers[0], numbers[1]))
    return graphs or [Communities(10_000, 100_000)]

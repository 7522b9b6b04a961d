"""The `coterie-bench` command line. Commands import their work late, so that help is quick."""

import sys
from collections.abc import Iterable
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coterie.bench import commands_dask, commands_endurance, commands_related, commands_scale
from coterie.console import run_command_line, tell, write_json, write_table
from coterie.files import STANDARD_OUTPUT, check_writable, write_whole
from coterie.options import AsJson, Columns, split_numbers
from coterie.stream.errors import InputError, UsageError

if TYPE_CHECKING:
    from coterie.stream.generate import Communities

app = typer.Typer(
    help="Measure Coterie beside its peers, and generate inputs.",
    no_args_is_help=True,
    add_completion=False,
)
generate = typer.Typer(help="Write a seeded random input of any size.", no_args_is_help=True)
app.add_typer(generate, name="generate")
app.add_typer(commands_related.app, name="related")
app.add_typer(commands_scale.app, name="scale")

Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write here instead of to standard output.")
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same bytes.")]
Report = Annotated[Path | None, typer.Option(help="Also write an HTML report here.")]


class SizeName(StrEnum):
    SMALL = "small"
    LARGE = "large"


@app.command()
def speed(
    size: Annotated[SizeName, typer.Option(help="Large has 14M edges.")] = SizeName.SMALL,
    only: Annotated[
        str, typer.Option(metavar="PATTERN", help="Words to match, such as 'ingest command'.")
    ] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print the rows as JSON.")] = False,
    report: Report = None,
) -> None:
    """Time each feature beside a baseline. A ratio under 1 means that Coterie is faster."""
    from coterie.bench.speed import run_cases, select_cases, speed_report, speed_table
    from coterie.bench.workload import SIZES

    cases = select_cases(only)
    _check_report(report)
    rows = list(run_cases(cases, SIZES[size], tell))
    if as_json:
        write_json([asdict(row) for row in rows])
    else:
        table = speed_table(rows)
        write_table(table.headers, table.rows)
    if report:
        _write([speed_report(rows).encode()], report)


@app.command()
def partition(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[GRAPH]...", help="With none, a small graph is generated."),
    ] = None,
    sizes: Annotated[
        list[str] | None,
        typer.Option("--generate", metavar="NODES,EDGES", help="Add a generated graph."),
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
    imbalance: Annotated[float, typer.Option(min=0, help="Allowed to every method.")] = 0.03,
    as_json: AsJson = False,
    report: Report = None,
) -> None:
    """Compare partitioners on cut, balance, communication volume, time and memory."""
    from coterie.bench.partition_report import partition_report, runs_table, summary_table
    from coterie.bench.partition_runs import Plan, run_plan, summarize
    from coterie.bench.partitioners import choose_contenders

    plan = Plan(
        choose_contenders(methods),
        split_numbers(part_counts, int, "-k"),
        split_numbers(seeds, int, "--seeds"),
        orders.split(","),
        imbalance,
    )
    _check_report(report)
    runs = list(run_plan(plan, _graphs(files or [], sizes or []), tell))
    if as_json:
        rows, means = list(map(asdict, runs)), list(map(asdict, summarize(runs)))
        write_json({"reference": plan.reference, "runs": rows, "summary": means})
    else:
        for table in (runs_table(runs), summary_table(runs, plan.reference)):
            tell(table.title)
            write_table(table.headers, table.rows)
    if report:
        _write([partition_report(runs, plan).encode()], report)
    if all(run.error for run in runs):
        raise typer.Exit(1)


@app.command()
def recommend(
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[DATA]...",
            help="Ratings files, or folders with train and test files. With none, a made-up town.",
        ),
    ] = None,
    kind: Annotated[str, typer.Option(help="What the rows are: rate, visit or events.")] = "rate",
    columns: Columns = None,
    trust: Annotated[Path | None, typer.Option(help="A table of who trusts whom.")] = None,
    friends: Annotated[Path | None, typer.Option(help="A table of friendships.")] = None,
    items: Annotated[Path | None, typer.Option(help="A table of titles and categories.")] = None,
    split: Annotated[
        str | None, typer.Option(help="random, temporal, or given, which a folder defaults to.")
    ] = None,
    test_share: Annotated[float, typer.Option(help="Of the rows, unless given.")] = 0.2,
    seed: Annotated[int, typer.Option(min=0, help="For splits and the choice of newcomers.")] = 0,
    forms: Annotated[
        str, typer.Option("--as", help="Ingest as visits, ratings, or visits,ratings.")
    ] = "visits",
    partitions: Annotated[
        str | None,
        typer.Option(
            help="A list of numbers, default (the default cluster size) "
            "or scaled (16 over 1,500 users, else 4)."
        ),
    ] = None,
    models: Annotated[str | None, typer.Option(help="A list of Coterie's models.")] = None,
    peers: Annotated[
        str | None,
        typer.Option(help="As in popularity,als:alpha=20,biases,knn,svd or none. Default: all."),
    ] = None,
    reference: Annotated[
        Path | None, typer.Option(help="A table of peers' figures on the same splits.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Unless asked for: no costs, variety or slow peers.")
    ] = False,
    costs: Annotated[bool | None, typer.Option(help="Time refreshing and querying.")] = None,
    variety: Annotated[bool | None, typer.Option(help="Diversity and distance shift.")] = None,
    newcomers: Annotated[
        bool, typer.Option("--newcomers", help="Also take all history from some linked users.")
    ] = False,
    ablate: Annotated[
        bool, typer.Option("--ablate", help="Also leave out each ingredient in turn.")
    ] = False,
    replay: Annotated[
        int, typer.Option(min=0, metavar="N", help="Also replay in time order, with N refreshes.")
    ] = 0,
    replay_steps: Annotated[int, typer.Option(min=1, help="Ingests between refreshes.")] = 20,
    reviews: Annotated[
        bool, typer.Option("--reviews", help="Run the cold-start review benchmark instead.")
    ] = False,
    as_json: AsJson = False,
    report: Report = None,
) -> None:
    """Compare recommenders on accuracy and cost, on your own data or a generated town."""
    if reviews:
        if inputs:
            raise UsageError("--reviews generates its own data; leave out the files")
        return _reviews(seed, as_json, report)
    from coterie.bench.rating_data import Reading, load_all
    from coterie.bench.recommend_peers import choose_peers
    from coterie.bench.recommend_report import recommend_report, result_tables
    from coterie.bench.recommend_runs import Plan, read_recorded, run_plan, summarize
    from coterie.recommend.models import DEFAULT_MODEL

    plan = Plan(
        models=_distinct(models or DEFAULT_MODEL),
        peers=choose_peers(peers or ("popularity" if quick else None)),
        forms=_distinct(forms),
        partitions=_distinct(partitions or ("default" if inputs else "1,4,16")),
        variety=not quick if variety is None else variety,
        costs=not quick if costs is None else costs,
        newcomers=newcomers,
        ablate=ablate,
        refreshes=replay,
        replay_steps=replay_steps,
        seed=seed,
    )
    sides = [
        (x, path) for x, path in (("trust", trust), ("friend", friends), ("item", items)) if path
    ]
    reading = Reading(kind, columns, sides, split, test_share, seed)
    _check_report(report)
    recorded = read_recorded(reference) if reference else []
    runs = list(run_plan(plan, load_all(inputs or [], reading, tell), recorded, tell))
    if as_json:
        write_json({"runs": list(map(asdict, runs)), "summary": list(map(asdict, summarize(runs)))})
    else:
        for table in result_tables(runs):
            tell(
                table.title
                if sys.stdout.isatty()
                else f"{table.title}: {' | '.join(table.headers)}"
            )
            write_table(table.headers, table.rows)
    if report:
        _write([recommend_report(runs).encode()], report)


@app.command()
def people(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[GRAPH]...", help="With none, a small graph is generated."),
    ] = None,
    held_out: Annotated[float, typer.Option(help="The share of links to hide.")] = 0.2,
    users: Annotated[int, typer.Option(min=1, help="How many users to sample.")] = 3000,
    seed: Annotated[int, typer.Option(min=0, help="Gives another split.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Compare the link scores of people you may know, on links held out of each graph."""
    from coterie.bench.people import Split, measure_people, people_table

    results = list(measure_people(_graphs(files or [], []), Split(held_out, users, seed), tell))
    if as_json:
        write_json(list(map(asdict, results)))
    else:
        table = people_table(results)
        write_table(table.headers, table.rows)


app.command()(commands_endurance.crash)
app.command()(commands_endurance.soak)
app.command()(commands_dask.dask)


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
    from coterie.bench.serve import Load, measure_daemon
    from coterie.bench.workload import SIZES

    figures = measure_daemon(store, pipe, SIZES[size], Load(seconds, connections, events, workers))
    if as_json:
        write_json(figures)
    else:
        write_table(("measure", "value"), figures.items())


@app.command()
def classify(
    folder: Annotated[Path, typer.Argument(help="Holds edges, features, labels and split files.")],
    models: Annotated[str | None, typer.Option(help="As in gcn,gat. By default, all.")] = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many runs to average.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Compare the networks of `coterie classify` on a split into train, val and test."""
    from coterie.bench.classify import accuracy_table, measure_models
    from coterie.recommend.gnn_models import MODELS

    results = list(measure_models(folder, _distinct(models or ",".join(MODELS)), seeds, tell))
    if as_json:
        write_json(list(map(asdict, results)))
    else:
        table = accuracy_table(results)
        write_table(table.headers, table.rows)


@generate.command()
def communities(
    nodes: int = 10_000,
    edges: Annotated[int | None, typer.Option(help="By default, 14 for each node.")] = None,
    mixing: Annotated[float, typer.Option(help="The share of edges between communities.")] = 0.25,
    seed: Seed = 0,
    output: Output = None,
    labels: Annotated[
        Path | None, typer.Option(help="Also write rows of node and planted community here.")
    ] = None,
) -> None:
    """Shuffled edges with power-law degrees and planted communities."""
    import numpy as np

    from coterie.stream.generate import Communities
    from coterie.stream.tsv import format_rows

    edges = min(14 * nodes, nodes * (nodes - 1) // 2) if edges is None else edges
    graph = Communities(nodes, edges, mixing, seed)
    if labels:
        _write([format_rows(np.arange(nodes), graph.membership)], labels)
    _write(graph.lines(), output)


@generate.command()
def town(
    people: int = 400,
    venues: Annotated[int | None, typer.Option(help="By default, one for two people.")] = None,
    friends: Annotated[float, typer.Option(help="The mean for one person.")] = 10,
    outings: Annotated[float, typer.Option(help="Ratings and visits for one person.")] = 12,
    seed: Seed = 0,
    output: Output = None,
) -> None:
    """Events of a made-up town with planted tastes: friends, trust, venues, ratings and visits."""
    from coterie.stream.town import Town

    _write(Town(people, venues, friends, outings, seed).lines(), output)


@generate.command()
def foursquare(
    folder: Annotated[Path, typer.Argument(help="Where to write the five tables.")],
    scale: Annotated[float, typer.Option(help="1 is 2.15M users and 27M social rows.")] = 1.0,
    seed: Seed = 0,
) -> None:
    """A made-up dump in Foursquare's layout, with hubs, repeats and missing coordinates."""
    from coterie.stream.foursquare import FoursquareDump

    files = {folder / name: blocks for name, blocks in FoursquareDump(scale, seed).files().items()}
    if taken := next(filter(Path.exists, files), None):
        raise UsageError(f"{taken} exists, and could be real data; name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(files)


def main() -> None:
    run_command_line(app)


def _reviews(seed: int, as_json: bool, report: Path | None) -> None:
    from coterie.bench.reviews import reviews_table, score_reviews
    from coterie.report import render_report

    _check_report(report)
    scores = score_reviews(seed, tell)
    table = reviews_table(scores)
    if as_json:
        write_json(scores)
    else:
        tell(f"{table.title}: {' | '.join(table.headers)}")
        write_table(table.headers, table.rows)
    if report:
        _write([render_report("Cold-start reviews", "Chance is 50%.", [table]).encode()], report)


def _write(blocks: Iterable[bytes], path: Path | None) -> None:
    write_whole({path or STANDARD_OUTPUT: blocks})


def _distinct(text: str) -> list[str]:
    return list(dict.fromkeys(entry.strip() for entry in text.split(",")))


def _check_report(report: Path | None) -> None:
    if report and not report.parent.is_dir():
        raise UsageError(f"there is no folder {report.parent} for the report; create it first")
    check_writable(report or STANDARD_OUTPUT)


def _graphs(files: list[Path], sizes: list[str]) -> "list[Path | Communities]":
    from coterie.stream.generate import Communities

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

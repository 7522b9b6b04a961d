"""The command that compares recommenders."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from coterie.bench.cli.output import Report, check_report, write_report, write_tables
from coterie.cli.options import AsJson, split_names
from coterie.output.console import tell, write_json
from coterie.stream.errors import UsageError


def recommend(
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[DATA]...",
            help="Ratings files, or folders with train and test files. With none, a made-up town.",
        ),
    ] = None,
    kind: Annotated[str, typer.Option(help="What the rows are: rate, visit or events.")] = "rate",
    columns: Annotated[str | None, typer.Option(help="As for `coterie ingest`.")] = None,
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
        bool, typer.Option("--ablate", help="Also leave out each component in turn.")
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
    from coterie.bench.recommend.datasets import Reading, load_all
    from coterie.bench.recommend.peers import choose_peers
    from coterie.bench.recommend.report import recommend_report, result_tables
    from coterie.bench.recommend.runs import Plan, read_recorded, run_plan, summarize
    from coterie.recommend.registry import DEFAULT_MODEL

    plan = Plan(
        models=split_names(models or DEFAULT_MODEL),
        peers=choose_peers(peers or ("popularity" if quick else None)),
        forms=split_names(forms),
        partitions=split_names(partitions or ("default" if inputs else "1,4,16")),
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
    check_report(report)
    recorded = read_recorded(reference) if reference else []
    runs = list(run_plan(plan, load_all(inputs or [], reading, tell), recorded, tell))
    if as_json:
        write_json({"runs": list(map(asdict, runs)), "summary": list(map(asdict, summarize(runs)))})
    else:
        write_tables(result_tables(runs))
    if report:
        write_report(recommend_report(runs), report)


def _reviews(seed: int, as_json: bool, report: Path | None) -> None:
    from coterie.bench.recommend.cold_start import reviews_table, score_reviews
    from coterie.output.html import render_report

    check_report(report)
    scores = score_reviews(seed, tell)
    table = reviews_table(scores)
    if as_json:
        write_json(scores)
    else:
        write_tables([table])
    if report:
        write_report(render_report("Cold-start reviews", "Chance is 50%.", [table]), report)

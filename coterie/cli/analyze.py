"""The commands that describe a graph: its structure, central nodes, communities and influence."""

import contextlib
import sys
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import coterie
from coterie.analysis.methods import CENTRALITIES, DETECTORS, MODELS
from coterie.cli import options
from coterie.cli.forwarding import call, parameters
from coterie.cli.query_options import taking
from coterie.inputs.checks import check_one_pipe
from coterie.options import Reading
from coterie.output.console import tell, write_blocks, write_json, write_table
from coterie.output.files import STANDARD_OUTPUT, check_distinct, check_writable, write_whole
from coterie.stream.errors import UsageError
from coterie.stream.plurals import counted

_RULES = {
    "weights": "edge weights as probabilities",
    "shares": "each edge's share of the weight into a node as its probability",
    "uniform": "one probability for every edge",
}


class _AnyOrder(TyperGroup):
    """Options may stand anywhere, though a group takes its own before the command's name."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        every: list[Any] = [x for one in (self, *self.commands.values()) for x in one.params]
        valued = {name for x in every if not getattr(x, "is_flag", True) for name in x.opts}
        shared_names = {name for x in self.params for name in x.opts}
        shared, words, own, rest = list[str](), list[str](), list[str](), iter(args)
        for arg in rest:
            if arg == "-" or not arg.startswith("-"):
                words.append(arg)
            elif arg == "--":
                words += rest
            else:
                side = shared if arg.partition("=")[0] in shared_names else own
                side += [arg, *islice(rest, arg in valued)]
        ordered = [*shared, "--", *words, *own] if len(words) > 1 else [*shared, *own, *words]
        return super().parse_args(ctx, ordered)


app = typer.Typer(cls=_AnyOrder)
_command = app.command(epilog="`coterie analyze --help` lists the options of every analysis.")


@app.callback()
@taking(Reading)
def analyze(
    source: options.Input,
    partition: Annotated[int | None, typer.Option(help="Only this partition of a store.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same result.")] = 0,
    memory: options.Memory = None,
    **_: Any,
) -> None:
    """Summarise a graph, or find its central nodes, its communities or whom to tell first."""


def _arguments(context: Any, *own: str) -> dict[str, Any]:
    return parameters(context.parent) | parameters(context, *own)


@_command
def summary(
    context: typer.Context,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="A page with plots.")
    ] = None,
    no_random: Annotated[
        bool, typer.Option("--no-random", help="Leave out the random graphs.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Counts, diameter and clustering, against random graphs."""
    from coterie.cli.summary_report import summary_page, summary_table

    arguments = _arguments(context, "report", "no_random")
    source, partition = arguments["source"], arguments["partition"]
    if report == STANDARD_OUTPUT:
        raise UsageError("the measures take standard output; give --report a file")
    if report is not None:
        check_distinct([report], [source])
        check_writable(report)
    found = call(coterie.summarize_graph, arguments, random=not no_random)
    if report is not None:
        name = "standard input" if source == "-" else Path(source).resolve().name
        name += "" if partition is None else f", partition {partition}"
        write_whole({report: [summary_page(found, name).encode(errors="replace")]})
    if as_json:
        write_json(asdict(found))
    else:
        table = summary_table(found)
        write_table(table.headers, table.rows)


@_command
def centrality(
    context: typer.Context,
    method: Annotated[str, typer.Option(help=f"One of {', '.join(CENTRALITIES)}.")] = "pagerank",
    n: Annotated[int | None, typer.Option("-n", min=1, help="Only the best n.")] = None,
    damping: Annotated[float | None, typer.Option(help="For pagerank; 0.85 by default.")] = None,
    samples: Annotated[
        int | None, typer.Option(help="For closeness and betweenness, how many sources.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """A score for each node, best first."""
    found = call(coterie.centrality, _arguments(context, "n"))
    if sampled := found.samples is not None:
        sources = counted(found.samples, "sources")
        tell(f"Sampled: these are estimates from {sources}; --samples sets that.")
    if as_json:
        labels = {"method": found.method, "sampled": sampled, "samples": found.samples}
        nodes = [{"id": name, "score": score} for name, score in found.top(n)]
        write_json(labels | {"nodes": nodes})
    else:
        write_blocks(found.rows(n))


@_command
def communities(
    context: typer.Context,
    method: Annotated[str, typer.Option(help=f"One of {', '.join(DETECTORS)}.")] = "leiden",
    k: Annotated[int | None, typer.Option("-k", help="Communities to find.")] = None,
    truth: Annotated[
        str | None, typer.Option(metavar="FILE", help="Rows of id and known community.")
    ] = None,
    strongest: Annotated[
        bool, typer.Option("--strongest", help="For bigclam, one row a node, as score reads.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Rows of id and community."""
    arguments = _arguments(context, "strongest")
    check_one_pipe(arguments["source"], truth)
    if strongest and (as_json or method != "bigclam"):
        raise UsageError("--strongest picks among the rows that bigclam writes; leave it out")
    if method != "bigclam":
        _load_networkit_alone()
    found = call(coterie.communities, arguments)
    for name, measures in ((found.method, found.measures), ("live partitions", found.live)):
        if measures:
            tell(f"{name}: " + ", ".join(f"{key} {round(x, 4):,}" for key, x in measures.items()))
    if as_json:
        assignment = dict(zip(found.ids, found.parts.tolist(), strict=True))
        rest = {"live": found.live, "assignment": assignment, "members": found.groups()}
        write_json({"method": found.method} | found.measures | rest)
    else:
        write_blocks(found.rows(strongest))


@_command
def influence(
    context: typer.Context,
    method: Annotated[str, typer.Option(help=f"One of {', '.join(MODELS)}.")] = "cascade",
    k: Annotated[int | None, typer.Option("-k", help="Seeds to choose; 10 by default.")] = None,
    seeds: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Measure these.")] = None,
    probability: Annotated[
        str | None, typer.Option(metavar="P", help="That of every edge; or weights, for its own.")
    ] = None,
    runs: Annotated[int, typer.Option(help="Simulations.")] = 1000,
    as_json: options.AsJson = False,
) -> None:
    """The seeds that spread furthest, or the spread of given ones."""
    arguments = _arguments(context) | {"seeds": options.split_ids(seeds) if seeds else None}
    with contextlib.suppress(ValueError):
        arguments["probability"] = probability and float(probability)
    found = call(coterie.influence, arguments)
    tell(
        f"Spread: {found.spread:,.2f} nodes, with standard error {found.standard_error:.2g} over "
        f"{counted(found.runs, 'runs')}, taking {_RULES[found.probabilities]}."
    )
    if as_json:
        write_json(asdict(found))
    else:
        write_table(["seed"], ([name] for name in found.seeds))


def _load_networkit_alone() -> None:
    """For plots of its own, it would load each of these that is installed, which takes seconds."""
    absent = {"matplotlib", "networkx", "pandas", "seaborn", "sklearn"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    try:
        with contextlib.suppress(ImportError):  # reported by the method that needs it
            import networkit  # noqa: F401
    finally:
        for name in absent:
            del sys.modules[name]

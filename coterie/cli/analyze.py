"""The command that describes a graph: its structure, central nodes, communities and influence."""

import contextlib
import sys
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import coterie
from coterie.analysis.methods import CENTRALITIES, DETECTORS, MODELS
from coterie.cli.options import (
    AsJson,
    Columns,
    Encoding,
    FormatOption,
    Input,
    KindOption,
    Memory,
    split_ids,
)
from coterie.inputs.checks import check_one_pipe
from coterie.output.console import (
    showing_notes,
    showing_progress,
    tell,
    write_blocks,
    write_json,
    write_table,
)
from coterie.output.files import STANDARD_OUTPUT, check_distinct, check_writable, write_whole
from coterie.stream.errors import UsageError
from coterie.stream.plurals import counted


class Analysis(StrEnum):
    SUMMARY = "summary"
    CENTRALITY = "centrality"
    COMMUNITIES = "communities"
    INFLUENCE = "influence"


_TAKES = {
    Analysis.SUMMARY: ["report", "no_random"],
    Analysis.CENTRALITY: ["method", "n", "damping", "samples"],
    Analysis.COMMUNITIES: ["method", "k", "truth", "strongest"],
    Analysis.INFLUENCE: ["method", "k", "seeds", "probability", "runs"],
}
_METHOD_HELP = (
    f"Centrality: {', '.join(CENTRALITIES)}. Communities: {', '.join(DETECTORS)}. "
    f"Influence: {', '.join(MODELS)}. The first is the default."
)
_RULES = {
    "weights": "edge weights as probabilities",
    "shares": "each edge's share of the weight into a node as its probability",
    "uniform": "one probability for every edge",
}


def analyze(
    source: Input,
    analysis: Annotated[Analysis, typer.Argument(help="What to find out.")],
    method: Annotated[str | None, typer.Option(help=_METHOD_HELP)] = None,
    partition: Annotated[int | None, typer.Option(help="Only this partition of a store.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="For summary, a page with plots.")
    ] = None,
    no_random: Annotated[
        bool, typer.Option("--no-random", help="For summary, leave out the random graphs.")
    ] = False,
    n: Annotated[int | None, typer.Option("-n", min=1, help="For centrality, the best n.")] = None,
    damping: Annotated[float | None, typer.Option(help="For pagerank; 0.85 by default.")] = None,
    samples: Annotated[
        int | None, typer.Option(help="For closeness and betweenness, how many sources.")
    ] = None,
    k: Annotated[
        int | None, typer.Option("-k", help="Seeds to choose, or communities to find.")
    ] = None,
    truth: Annotated[
        str | None, typer.Option(metavar="FILE", help="Rows of id and known community.")
    ] = None,
    strongest: Annotated[
        bool, typer.Option("--strongest", help="For bigclam, one row a node, as score reads.")
    ] = False,
    seeds: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="For influence, measure these seeds.")
    ] = None,
    probability: Annotated[
        str | None,
        typer.Option(
            metavar="P", help="For influence, that of every edge; or weights, for its own."
        ),
    ] = None,
    runs: Annotated[int | None, typer.Option(help="Simulations; 1,000 by default.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same result.")] = 0,
    memory: Memory = None,
    kind: KindOption = None,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    format: FormatOption = None,
    as_json: AsJson = False,
) -> None:
    """Summarise a graph, or find its central nodes, its communities or whom to tell first."""
    given: dict[str, Any] = {"method": method, "report": report, "no_random": no_random or None}
    given |= {"n": n, "damping": damping, "samples": samples, "k": k, "truth": truth}
    given |= {"strongest": strongest or None, "probability": _as_number(probability), "runs": runs}
    given |= {"seeds": split_ids(seeds) if seeds else None}
    given = {name: value for name, value in given.items() if value is not None}
    if strays := [name for name in given if name not in _TAKES[analysis]]:
        option = "-" * min(len(strays[0]), 2) + strays[0].replace("_", "-")
        raise UsageError(f"{analysis} takes no {option}; leave it out")
    check_one_pipe(source, truth)
    given |= {"partition": partition, "memory": memory, "seed": seed, "kind": kind}
    given |= {"columns": columns, "encoding": encoding, "format": format}
    _SHOW[analysis](source, as_json, **given)


def _as_number(text: str | None) -> float | str | None:
    try:
        return text and float(text)
    except ValueError:
        return text


def _run(work: Any, source: str, **options: Any) -> Any:
    with showing_notes(), showing_progress() as progress:
        return work(source, **options, progress=progress)


def _summary(
    source: str, as_json: bool, report: Path | None = None, no_random: bool = False, **options: Any
) -> None:
    from coterie.cli.summary_report import summary_page, summary_table

    if report == STANDARD_OUTPUT:
        raise UsageError("the measures take standard output; give --report a file")
    if report is not None:
        check_distinct([report], [source])
        check_writable(report)
    summary = _run(coterie.summarize_graph, source, random=not no_random, **options)
    if report is not None:
        name = "standard input" if source == "-" else Path(source).resolve().name
        if options["partition"] is not None:
            name += f", partition {options['partition']}"
        write_whole({report: [summary_page(summary, name).encode(errors="replace")]})
    if as_json:
        write_json(asdict(summary))
    else:
        table = summary_table(summary)
        write_table(table.headers, table.rows)


def _centrality(source: str, as_json: bool, n: int | None = None, **options: Any) -> None:
    found = _run(coterie.centrality, source, **options)
    if sampled := found.samples is not None:
        sources = counted(found.samples, "sources")
        tell(f"Sampled: these are estimates from {sources}; --samples sets that.")
    if as_json:
        labels = {"method": found.method, "sampled": sampled, "samples": found.samples}
        nodes = [{"id": name, "score": score} for name, score in found.top(n)]
        write_json(labels | {"nodes": nodes})
    else:
        write_blocks(found.rows(n))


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


def _communities(source: str, as_json: bool, strongest: bool = False, **options: Any) -> None:
    if strongest and (as_json or options.get("method") != "bigclam"):
        raise UsageError("--strongest picks among the rows that bigclam writes; leave it out")
    if options.get("method") != "bigclam":
        _load_networkit_alone()
    found = _run(coterie.communities, source, **options)
    for name, measures in ((found.method, found.measures), ("live partitions", found.live)):
        if measures:
            tell(f"{name}: " + ", ".join(f"{key} {round(x, 4):,}" for key, x in measures.items()))
    if as_json:
        assignment = dict(zip(found.ids, found.parts.tolist(), strict=True))
        rest = {"live": found.live, "assignment": assignment, "members": found.groups()}
        write_json({"method": found.method} | found.measures | rest)
    else:
        write_blocks(found.rows(strongest))


def _influence(source: str, as_json: bool, **options: Any) -> None:
    found = _run(coterie.influence, source, **options)
    tell(
        f"Spread: {found.spread:,.2f} nodes, with standard error {found.standard_error:.2g} over "
        f"{counted(found.runs, 'runs')}, taking {_RULES[found.probabilities]}."
    )
    if as_json:
        write_json(asdict(found))
    else:
        write_table(["seed"], ([name] for name in found.seeds))


_SHOW: dict[Analysis, Any] = {
    Analysis.SUMMARY: _summary,
    Analysis.CENTRALITY: _centrality,
    Analysis.COMMUNITIES: _communities,
    Analysis.INFLUENCE: _influence,
}

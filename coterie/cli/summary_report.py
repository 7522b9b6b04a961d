"""A graph's summary as a table, and as a page with plots."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from coterie.analysis.structure import Structure
from coterie.analysis.summary import Summary
from coterie.output.html import Section, Table, render_report
from coterie.output.plots import Bars, Lines, Plots
from coterie.stream.plurals import counted

_GIVEN, _TAIL = "this graph", "% with that degree or more"
_MODELS = {"erdos_renyi": "Erdos-Renyi", "configuration_model": "configuration model"}
_MEASURES = [field.name for field in fields(Structure) if field.name != "degree_distribution"]


def summary_table(summary: Summary) -> Table:
    graphs = _graphs(summary)
    rows = [[name, *(_cell(getattr(x, name)) for x in graphs.values())] for name in _MEASURES]
    return Table("Measures", ["measure", *graphs], rows, numeric=list(graphs))


def summary_page(summary: Summary, name: str) -> str:
    graphs = _graphs(summary)
    tails = {label: list(_degree_tail(x)) for label, x in graphs.items()}
    clustering = {label: x.mean_clustering for label, x in graphs.items()}
    transitivity = {label: x.transitivity for label, x in graphs.items()}
    plots: list[Bars | Lines] = [
        Lines("A longer tail means larger hubs.", "Degree", _TAIL, tails, [_GIVEN]),
        Bars("Higher means more triangles around a node.", "Mean clustering", clustering, [_GIVEN]),
        Bars("Higher means more triangles overall.", "Transitivity", transitivity, [_GIVEN]),
    ]
    sections: list[Section] = [summary_table(summary), Plots("Degrees and triangles", plots)]
    introduction = (
        f"{counted(summary.nodes, 'nodes')} and {counted(summary.edges, 'edges')}, "
        "taken as undirected and unweighted. "
        "The diameter is the longest shortest path that was found in any component."
    )
    return render_report(f"The structure of {name}", introduction, sections)


def _graphs(summary: Summary) -> dict[str, Structure]:
    return {_GIVEN: summary} | {_MODELS[name]: x for name, x in summary.random.items()}


def _degree_tail(graph: Structure) -> Iterator[tuple[float, float]]:
    for power in range(graph.max_degree.bit_length() + 1):
        counts = (count for degree, count in graph.degree_distribution.items() if degree >> power)
        yield 2**power, 100 * sum(counts) / graph.nodes


def _cell(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)

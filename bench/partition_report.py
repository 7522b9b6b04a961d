"""The tables and plots of a comparison of partitioners."""

from collections.abc import Mapping, Sequence

from coterie.bench.partition_runs import COMPARED, Plan, Run, mean_ratios, summarize
from coterie.report import Bars, Scatter, Section, Table, describe_machine, render_report

_RATIO_HEADERS = ["Cut ratio", "Volume ratio", "Time ratio", "Memory ratio"]


def runs_table(runs: Sequence[Run]) -> Table:
    figures = ["k", "Seed", "Cut", "Cut ratio", "Balance", "Volume", "Time", "RssAnon"]
    headers = ["Graph", "Order", "Method", *figures]
    rows = [[run.graph, run.order, run.method, *_figures(run)] for run in runs]
    if any(run.error for run in runs):
        headers.append("Failure")
        rows = [[*row, run.error or ""] for row, run in zip(rows, runs, strict=True)]
    return Table("Every run", headers, rows, numeric=figures)


def summary_table(runs: Sequence[Run], reference: str) -> Table:
    figures = [*_RATIO_HEADERS, "Worst balance", "Runs", "Failed"]
    rows = [
        [
            summary.method,
            *(_ratio(summary.ratios, name) for name in COMPARED),
            f"{summary.worst_balance:.3f}" if summary.worst_balance else "",
            str(summary.runs),
            str(summary.failures),
        ]
        for summary in summarize(runs)
    ]
    return Table(f"Geometric means, relative to {reference}", ["Method", *figures], rows, figures)


def partition_report(runs: Sequence[Run], plan: Plan) -> str:
    introduction = (
        f"{describe_machine()} Each run is a process of its own, at {plan.imbalance:.1%} "
        "imbalance, and one scorer measures every result. Coterie's time includes parsing the "
        "edge list and scoring; peers are handed their own format. RssAnon is the peak of memory "
        f"other than mapped files. Ratios are to {plan.reference}, and lower is better. "
        "On small graphs, Coterie's time and memory are mostly those of starting Python."
    )
    sections = [
        summary_table(runs, plan.reference),
        *_plots(runs),
        _cut_table(runs),
        runs_table(runs),
    ]
    return render_report("Partitioners compared", introduction, sections)


def _plots(runs: Sequence[Run]) -> list[Section]:
    means = {summary.method: summary.ratios for summary in summarize(runs)}
    points = {name: (x["seconds"], x["cut"]) for name, x in means.items() if "cut" in x}
    plots: list[Section] = []
    if points:
        plots.append(Scatter("Cut against time", "Time ratio", "Cut ratio", points))
    for title, measure in zip(_RATIO_HEADERS, COMPARED, strict=True):
        ranked = sorted((x[measure], name) for name, x in means.items() if measure in x)
        if ranked:
            plots.append(Bars(title, {name: ratio for ratio, name in ranked}, reference=1))
    return plots


def _cut_table(runs: Sequence[Run]) -> Table:
    methods = list(dict.fromkeys(run.method for run in runs))
    cases: dict[tuple[str, str, str], list[Run]] = {}
    for run in runs:
        cases.setdefault((run.graph, run.order, str(run.k)), []).append(run)
    rows = [
        [*case, *(_ratio(mean_ratios([x for x in own if x.method == m]), "cut") for m in methods)]
        for case, own in cases.items()
    ]
    figures = ["k", *(method.replace(":", " ") for method in methods)]  # so that they can wrap
    return Table("Cut ratio by graph", ["Graph", "Order", *figures], rows, figures)


def _figures(run: Run) -> list[str]:
    if run.error:
        return [str(run.k), str(run.seed), *[""] * 6]
    measures, memory = run.measures, run.measures.get("peak_rss_anon_bytes")
    return [
        str(run.k),
        str(run.seed),
        f"{measures['cut']:.2%}",
        _ratio(run.ratios, "cut"),
        f"{measures['balance']:.3f}",
        f"{measures['volume']:,}",
        f"{measures['seconds']:.2f} s",
        f"{memory / 1e6:.0f} MB" if memory else "",
    ]


def _ratio(ratios: Mapping[str, float], name: str) -> str:
    return f"{ratios[name]:.{3 if ratios[name] < 10 else 1}f}" if name in ratios else ""

"""The tables and plots of a comparison of partitioners."""

from collections.abc import Mapping, Sequence

from coterie.bench.partition.runs import COMPARED, Plan, Run, mean_ratios, summarize
from coterie.output.html import Section, Table, describe_machine, render_report
from coterie.output.plots import LOWER_IS_BETTER, Bars, Lines, Plots

_RATIO_HEADERS = ["Cut ratio", "Volume ratio", "Time ratio", "Memory ratio"]


def runs_table(runs: Sequence[Run]) -> Table:
    figures = ["k", "Imbalance", "Seed", "Cut", "Cut ratio", "Balance", "Volume", "Time", "RssAnon"]
    headers = ["Graph", "Order", "Weights", "Method", *figures]
    rows = [[run.graph, run.order, run.weights, run.method, *_figures(run)] for run in runs]
    if not all(run.balanced for run in runs):
        headers.append("Failure")
        for row, run in zip(rows, runs, strict=True):
            row.append("" if run.balanced else run.error or "unbalanced")
    return Table("Every run", headers, rows, numeric=figures)


def summary_table(runs: Sequence[Run], reference: str) -> Table:
    figures = [*_RATIO_HEADERS, "Worst balance", "Runs", "Failed", "Unbalanced"]
    rows = [
        [
            summary.method,
            *(_ratio(summary.ratios, name) for name in COMPARED),
            f"{summary.worst_balance:.3f}" if summary.worst_balance else "",
            str(summary.runs),
            str(summary.failures),
            str(summary.unbalanced),
        ]
        for summary in summarize(runs)
    ]
    return Table(f"Geometric means, relative to {reference}", ["Method", *figures], rows, figures)


def peers_table(runs: Sequence[Run]) -> Table:
    figures = ["Cases", "Missed", "Mean cut ratio", "Worst cut ratio"]
    rows = [
        [
            summary.method,
            str(summary.solved_by_peers),
            str(summary.missed),
            _format_ratio(summary.mean_over_best_peer),
            _format_ratio(summary.worst_over_best_peer),
        ]
        for summary in summarize(runs)
    ]
    title = "Where a peer keeps the limit, relative to the best that does"
    return Table(title, ["Method", *figures], rows, figures)


def summary_tables(runs: Sequence[Run], reference: str) -> list[Table]:
    compared = any(run.best_peer_cut is not None for run in runs)
    return [summary_table(runs, reference), *([peers_table(runs)] if compared else [])]


def partition_report(runs: Sequence[Run], plan: Plan) -> str:
    introduction = (
        f"{describe_machine()} Each run is a process of its own, and one scorer measures every "
        "result. A run that breaks the limit on a part's weight is left out of the ratios. "
        "Coterie's time includes parsing the edge list and scoring; peers are handed their own "
        "format. RssAnon is the peak of memory other than mapped files. "
        f"Ratios are to {plan.reference}, and lower is better. "
        "On small graphs, Coterie's time and memory are mostly those of starting Python."
    )
    sections: list[Section] = [
        *summary_tables(runs, plan.reference),
        *_plots(runs, plan),
        _cut_table(runs),
        runs_table(runs),
    ]
    return render_report("Partitioners compared", introduction, sections)


def _plots(runs: Sequence[Run], plan: Plan) -> list[Plots]:
    ours = {x.label: f"Coterie {x.label}" for x in plan.contenders if not x.is_peer}
    means = {ours.get(x.method, x.method): x.ratios for x in summarize(runs)}
    x_label = f"Ratio to {plan.reference}"
    plots: list[Bars | Lines] = []
    if points := {name: [(x["seconds"], x["cut"])] for name, x in means.items() if "cut" in x}:
        caption = "Cut against time. Lower left is better."
        plots.append(Lines(caption, "Time ratio", "Cut ratio", points, ours.values(), ratios=True))
    for measure, header in zip(COMPARED, _RATIO_HEADERS, strict=True):
        if ranked := sorted((x[measure], name) for name, x in means.items() if measure in x):
            caption, ratios = f"{header}. {LOWER_IS_BETTER}", {name: x for x, name in ranked}
            plots.append(Bars(caption, x_label, ratios, ours.values(), ratios=True))
    return [Plots("Quality and cost", plots)] if plots else []


def _cut_table(runs: Sequence[Run]) -> Table:
    methods = list(dict.fromkeys(run.method for run in runs))
    cases: dict[tuple[str, ...], list[Run]] = {}
    for run in runs:
        case = run.graph, run.order, run.weights, str(run.k), f"{run.imbalance:g}"
        cases.setdefault(case, []).append(run)
    rows = [
        [*case, *(_ratio(mean_ratios([x for x in own if x.method == m]), "cut") for m in methods)]
        for case, own in cases.items()
    ]
    # Spaces let the names wrap.
    figures = ["k", "Imbalance", *(method.replace(":", " ") for method in methods)]
    return Table("Cut ratio by graph", ["Graph", "Order", "Weights", *figures], rows, figures)


def _figures(run: Run) -> list[str]:
    case = [str(run.k), f"{run.imbalance:g}", str(run.seed)]
    if run.error:
        return [*case, *[""] * 6]
    measures, memory = run.measures, run.measures.get("peak_rss_anon_bytes")
    return [
        *case,
        f"{measures['cut']:.2%}",
        _ratio(run.ratios, "cut"),
        f"{measures['balance']:.3f}",
        f"{measures['volume']:,}",
        f"{measures['seconds']:.2f} s",
        f"{memory / 1e6:.0f} MB" if memory else "",
    ]


def _ratio(ratios: Mapping[str, float], name: str) -> str:
    return _format_ratio(ratios.get(name))


def _format_ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.{3 if ratio < 10 else 1}f}"

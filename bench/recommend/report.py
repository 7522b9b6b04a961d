"""The tables and plots of a comparison of recommenders."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from coterie.bench.recommend.runs import Run, summarize
from coterie.output.html import Section, Table, describe_machine, render_report
from coterie.output.plots import HIGHER_IS_BETTER, LOWER_IS_BETTER, Bars, Lines, Plots


class _Column(NamedTuple):
    header: str
    measure: str
    form: str = ".4f"
    scale: float = 1
    is_ratio: bool = False

    def value(self, run: Run) -> float | None:
        value = (run.ratios if self.is_ratio else run.measures).get(self.measure)
        return None if value is None else value * self.scale

    def cell(self, run: Run) -> str:
        return "" if (value := self.value(run)) is None else format(value, self.form)


def _and_ratio(column: _Column, baseline: str) -> list[_Column]:
    return [column, _Column(f"/ {baseline}", column.measure, ".3f", is_ratio=True)]


_NDCG = _Column("NDCG@10", "ndcg10")
_NEWCOMERS = _Column("Newcomers' NDCG@10", "newcomer_ndcg10")
_FIT = _Column("Refresh or fit, s", "fit_seconds", ".2f")
_QUERY = _Column("Median top 10, ms", "query_seconds", ".3f", 1000)
_BATCH = _Column("Users a second", "users_per_second", ",.0f")
# A run appears in a table when it has the measure of the first column.
_TABLES = {
    "Ranking": [
        *_and_ratio(_NDCG, "best peer"),
        _Column("Recall@20", "recall20"),
        _Column("Precision@10", "precision10"),
        _Column("Coverage", "coverage", ".1%"),
    ],
    "Diversity": [
        _Column("Diversity", "diversity", ".3f"),
        _Column("Distance shift", "distance_shift", "+.2f"),
    ],
    "Well-rated test items": _and_ratio(_Column("NDCG@10", "well_rated_ndcg10"), "as visits"),
    "Predicted ratings": [
        *_and_ratio(_Column("RMSE", "rmse"), "best peer"),
        _Column("Rank correlation", "rank_correlation", ".3f"),
    ],
    "Users with links and no history": [
        *_and_ratio(_NEWCOMERS, "popularity"),
        _Column("Popularity", "newcomer_popularity_ndcg10"),
    ],
    "Replay in time order": [
        *_and_ratio(_Column("Live NDCG@10", "live_ndcg10"), "frozen"),
        _Column("Frozen", "frozen_ndcg10"),
    ],
    "Costs": [
        *(column for cost in (_FIT, _QUERY, _BATCH) for column in _and_ratio(cost, "ALS")),
        _Column("Hub / median", "hub_over_median", ".1f"),
    ],
}
_ABLATION = [*_and_ratio(_NDCG, "whole model"), *_and_ratio(_NEWCOMERS, "whole model")]
_COMPONENTS = {"partition": "partition's model", "global": "global term"}
_MEAN = "geometric mean"


def result_tables(runs: Sequence[Run]) -> list[Table]:
    rows = [*runs, *_means(runs)]
    whole, ablated = [x for x in rows if not _without(x)], [x for x in rows if _without(x)]
    tables = [_table(title, columns, whole) for title, columns in _TABLES.items()]
    tables += [_table("With one component left out", _ABLATION, ablated), _settings_table(runs)]
    return [table for table in tables if table.rows]


def recommend_report(runs: Sequence[Run]) -> str:
    introduction = (
        f"{describe_machine()} Each user's unseen items are ranked, and all of their test items "
        "are relevant. Peers' settings are given, or picked on a slice of the training rows. "
        "A column that starts with / divides the one before it by that baseline."
    )
    names = dict.fromkeys(run.data for run in runs)
    sweeps = [_sweep(name, [run for run in runs if run.data == name]) for name in names]
    sections: list[Section] = [*sweeps, *_ablations(runs), *result_tables(runs)]
    return render_report("Recommenders compared", introduction, sections)


def _means(runs: Sequence[Run]) -> list[Run]:
    """Rows for the methods that ran on every one of several data sets."""
    count = len({run.data for run in runs})
    return [
        Run(_MEAN, mean.method, mean.setup, mean.measures, ratios=mean.ratios)
        for mean in summarize(runs)
        if mean.data_sets == count > 1
    ]


def _without(run: Run) -> str | None:
    return run.setup.without if run.setup else None


def _table(title: str, columns: Sequence[_Column], runs: Sequence[Run]) -> Table:
    runs = [run for run in runs if columns[0].cell(run)]
    columns = [column for column in columns if any(map(column.cell, runs))]
    figures = ["Partitions", *(column.header for column in columns)]
    rows = [[*_naming_cells(run), *(column.cell(run) for column in columns)] for run in runs]
    return Table(title, ["Data", "Method", "As", *figures], rows, numeric=figures)


def _naming_cells(run: Run) -> list[str]:
    if run.setup is None:
        return [run.data, run.method, "", ""]
    method = f"{run.method} without {run.setup.without}" if run.setup.without else run.method
    partitions, made = run.setup.partitions, f"{run.measures['partitions']:.0f}"
    if run.data != _MEAN and partitions != made:
        partitions = f"{made} ({partitions})"
    return [run.data, method, run.setup.form, partitions]


def _settings_table(runs: Sequence[Run]) -> Table:
    rows = [
        [run.data, run.method, ":".join(f"{name}={x:g}" for name, x in run.settings.items())]
        for run in runs
        if run.settings
    ]
    return Table("Peers' settings", ["Data", "Method", "Settings"], rows)


def _sweep(name: str, runs: Sequence[Run]) -> Plots:
    runs = [run for run in runs if not _without(run)]
    plots = [_lines(column, runs) for column in (_NDCG, _FIT, _QUERY, _BATCH)]
    title = f"{name}: against the number of partitions"
    return Plots(title, [plot for plot in plots if plot.series])


def _lines(column: _Column, runs: Sequence[Run]) -> Lines:
    series: dict[str, list[tuple[float, float]]] = {}
    levels = {}
    for run in runs:
        if run.setup is None:
            levels[run.method] = column.value(run)
        elif (value := column.value(run)) is not None:
            points = series.setdefault(f"Coterie {run.method}, as {run.setup.form}", [])
            points.append((run.measures["partitions"], value))
    caption = LOWER_IS_BETTER if column in (_FIT, _QUERY) else HIGHER_IS_BETTER
    return Lines(caption, "Partitions", column.header, series, ours=series, levels=levels)


def _ablations(runs: Sequence[Run]) -> Iterator[Plots]:
    """What each component adds to the model that lacks only it, over all the data sets."""
    means = summarize(runs)
    for column in (_NDCG, _NEWCOMERS):
        gains: dict[str, dict[str, float]] = {}
        for mean in means:
            if mean.setup and mean.setup.without and (ratio := mean.ratios.get(column.measure)):
                component = _COMPONENTS.get(mean.setup.without, mean.setup.without)
                caption = f"Coterie {mean.method}, {mean.setup}. {HIGHER_IS_BETTER}"
                gains.setdefault(caption, {})[component] = 1 / ratio - 1
        axis = f"Gain in {column.header}"
        if plots := [
            Bars(caption, axis, x, ours=x, form="{x:+.1%}") for caption, x in gains.items()
        ]:
            yield Plots(f"{column.header}: what each component adds", plots)

"""Running a comparison of recommenders, and setting each figure against its baseline."""

import csv
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from coterie.bench.recommend.contenders import Measures, Setup, open_trial
from coterie.bench.recommend.datasets import DataSet, Reading, load_all
from coterie.bench.recommend.peers import Peer
from coterie.bench.recommend.protocols import (
    choose_newcomers,
    has_values,
    newcomer_measures,
    ranking_measures,
    rating_measures,
    replay_measures,
)
from coterie.recommend.registry import chain_of
from coterie.stream.errors import InputError, UsageError
from coterie.stream.store import settings

Note = Callable[[str], None]
COSTS = ("fit_seconds", "query_seconds", "users_per_second")
_RECORDED = ("ndcg10", "recall20", "rmse")


@dataclass(frozen=True)
class Plan:
    models: Sequence[str]
    peers: Sequence[Peer] = ()
    forms: Sequence[str] = ("visits",)
    partitions: Sequence[str] = ("default",)
    variety: bool = False
    costs: bool = False
    newcomers: bool = False
    ablate: bool = False
    refreshes: int = 0  # of a replay
    replay_steps: int = 20
    seed: int = 0

    def __post_init__(self) -> None:
        for model in self.models:
            chain_of(model)
        for form in self.forms:
            if form not in ("visits", "ratings"):
                raise UsageError(f"cannot ingest --as {form!r}; give visits, ratings or both")
        for text in self.partitions:
            if text not in ("default", "scaled") and not (text.isdecimal() and int(text)):
                raise UsageError(f"cannot read --partitions {text!r}; write it like 4,16,default")


@dataclass(frozen=True)
class Run:
    """One recommender on one data set. A peer has no setup."""

    data: str
    method: str
    setup: Setup | None
    measures: Measures
    settings: Mapping[str, float] = field(default_factory=dict)
    ratios: Measures = field(default_factory=dict)


@dataclass(frozen=True)
class Summary:
    """Geometric means over data sets, of the figures that every one of them has."""

    method: str
    setup: Setup | None
    data_sets: int
    measures: Measures
    ratios: Measures
    lowest_ratios: Measures


def run_plan(
    plan: Plan, data_sets: Sequence[DataSet], recorded: Sequence[Run], note: Note
) -> Iterator[Run]:
    """`recorded` are peers' figures from elsewhere, which count when the best peer is sought."""
    for data in data_sets if plan.refreshes else ():
        data.whole.in_time_order()  # refuses missing times now, not after a long run
    if plan.costs:
        note("warming up")
        _warm_up(plan, note)
    for data in data_sets:
        known = [run for run in recorded if run.data == data.name]
        if recorded and not known:
            note(f"{data.name}: the reference has no figures under this name")
        runs = [*_own_runs(plan, data, note), *_peer_runs(plan, data, note)]
        yield from (replace(run, ratios=_ratios(run, runs + known)) for run in runs)


def read_recorded(path: Path) -> list[Run]:
    """A tab-separated table with the columns dataset and model, and any of `_RECORDED`."""
    try:
        with path.open(newline="", encoding="utf-8") as file:
            return [
                Run(x["dataset"], x["model"], None, {m: float(x[m]) for m in _RECORDED if x.get(m)})
                for x in csv.DictReader(file, delimiter="\t")
            ]
    except (KeyError, ValueError, csv.Error):
        raise InputError(
            f"{path}: needs tabs, a header with dataset and model, and numbers under any of "
            f"{', '.join(_RECORDED)}"
        ) from None


def summarize(runs: Sequence[Run]) -> list[Summary]:
    groups: dict[tuple[str, Setup | None], list[Run]] = {}
    for run in runs:
        groups.setdefault((run.method, run.setup), []).append(run)
    return [
        Summary(
            method,
            setup,
            len(own),
            _combine([run.measures for run in own], _geometric_mean),
            _combine([run.ratios for run in own], _geometric_mean),
            _combine([run.ratios for run in own], min),
        )
        for (method, setup), own in groups.items()
    ]


def _warm_up(plan: Plan, note: Note) -> None:
    """Run the timed work once, so that no timing includes compiling or loading a kernel."""
    (store,) = load_all([], Reading(), note)
    for form, partitions in product(plan.forms, ("default", "16")):
        _held_out(store, Setup(form, partitions), Plan(plan.models, costs=True))


def _own_runs(plan: Plan, data: DataSet, note: Note) -> Iterator[Run]:
    newcomers = choose_newcomers(data, plan.seed) if plan.newcomers else np.empty(0)
    if plan.newcomers and not len(newcomers):
        note(f"{data.name}: too few users have links for a newcomer slice")
    withheld = (None, *(settings.INGREDIENTS if plan.ablate else ()))
    for setup in (Setup(*x) for x in product(plan.forms, plan.partitions, withheld)):
        note(f"{data.name}: {setup}" + (f", without {setup.without}" if setup.without else ""))
        own = Plan(plan.models[:1]) if setup.without else plan
        studies = [_held_out(data, setup, own)]
        if len(newcomers):
            studies.append(newcomer_measures(data, setup, own.models, newcomers))
        if own.refreshes:
            studies.append(
                replay_measures(data, setup, own.models, own.refreshes, own.replay_steps)
            )
        for model in own.models:
            measures = {name: x for study in studies for name, x in study.get(model, {}).items()}
            yield Run(data.name, model, setup, _finite(measures))


def _held_out(data: DataSet, setup: Setup, plan: Plan) -> dict[str, Measures]:
    results = {}
    with open_trial(data, setup, data.train) as trial:
        seconds = trial.refresh()
        for model in plan.models:
            measures = ranking_measures(data, partial(trial.rank, model), plan.variety)
            if setup.form == "ratings" and has_values(data) and model == plan.models[0]:
                measures |= rating_measures(data, trial.store.predict)
            if plan.costs:
                measures |= {"fit_seconds": seconds, **trial.query_costs(model)}
            results[model] = measures | {"partitions": len(trial.store.partitions())}
    return results


def _peer_runs(plan: Plan, data: DataSet, note: Note) -> Iterator[Run]:
    for peer in plan.peers:
        if peer.needs_values and not ("ratings" in plan.forms and has_values(data)):
            continue
        train = data.train.rated() if peer.needs_values else data.train
        if len(np.unique(train.pairs[:, 0])) > peer.most_users:
            note(f"{data.name}: left out {peer.name}, which fits up to {peer.most_users:,} users")
            continue
        note(f"{data.name}: {peer.name}")
        choices = peer.tune(train, plan.seed)
        rank, predict, costs = peer.fit(train, choices)
        measures = ranking_measures(data, rank, plan.variety) if rank else {}
        measures |= rating_measures(data, predict) if predict else {}
        measures |= costs(data) if costs and plan.costs else {}
        yield Run(data.name, peer.name, None, _finite(measures), choices)


def _ratios(run: Run, others: Sequence[Run]) -> Measures:
    """Each of a run's figures over its baseline, where there is one."""
    own = run.measures
    peers = [other.measures for other in others if other.setup is None]
    siblings = {other.setup: other.measures for other in others if other.method == run.method}
    baselines = {
        name: (min if name == "rmse" else max)((x[name] for x in peers if name in x), default=0)
        for name in (*_RECORDED, *COSTS)
    }
    baselines["newcomer_ndcg10"] = own.get("newcomer_popularity_ndcg10", 0)
    baselines["live_ndcg10"] = own.get("frozen_ndcg10", 0)
    if run.setup and run.setup.without:
        baselines = siblings[replace(run.setup, without=None)]
    elif run.setup and run.setup.form == "ratings":
        as_visits = siblings.get(replace(run.setup, form="visits"), {})
        baselines["well_rated_ndcg10"] = as_visits.get("well_rated_ndcg10", 0)
    return {name: own[name] / base for name, base in baselines.items() if base and name in own}


def _finite(measures: Measures) -> Measures:
    return {name: value for name, value in measures.items() if math.isfinite(value)}


def _combine(figures: Sequence[Measures], combine: Callable[[list[float]], float]) -> Measures:
    shared = [name for name in figures[0] if all(name in own for own in figures)]
    return _finite({name: combine([own[name] for own in figures]) for name in shared})


def _geometric_mean(values: list[float]) -> float:
    return math.prod(values) ** (1 / len(values)) if min(values) >= 0 else math.nan

"""Fitting the rating model by alternating passes over the stored ratings.

An eighth of the ratings is held out while three penalties are chosen, each by stepping from its
default for as long as the error on them falls. The last passes then use every rating.
"""

import contextlib
import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coterie.partition.online.refresh_context import RefreshContext
from coterie.recommend.ratings.attributes import AttributeMaps
from coterie.recommend.ratings.model import (
    RANK,
    Gradients,
    Model,
    learn_from_users,
    move_factors,
    new_system,
)
from coterie.recommend.ratings.state import (
    TREND_PENALTY,
    Fit,
    Packed,
    expected_biases,
    inner_range,
    item_numbers,
    pack_model,
    sample_ratings,
    save_model,
    stored_fit,
    value_counts,
)
from coterie.stream.runtime.progress import Progress
from coterie.stream.runtime.threads import in_order
from coterie.stream.store.detached_view import DetachedView
from coterie.stream.store.scale import LARGEST, Scale
from coterie.stream.store.schema import (
    ATTRIBUTE_COUNT,
    ATTRIBUTE_EDITS,
    ITEM_ATTRIBUTES,
    ITEMS,
    RATERS,
    RATING_EDITS,
    RATINGS,
    TIME,
    USER_ATTRIBUTES,
    USERS,
    VALUE,
    VALUE_COUNT,
    VALUE_SUM,
)
from coterie.stream.store.view import View

_REFIT_SHARE = 0.05  # of the fitted ratings, that must have been edited since
_LEAST_TO_TUNE = 1000  # ratings: fewer leave too small a slice to judge by
_LEAST_FOR_FACTORS = 3  # ratings of an item
_LEAST_GAIN = 2e-4  # the share of the squared error that a change must save
_MOST_STEPS = 4
_MOST_TUNING = 30e6  # ratings read, after which no more penalties are tried
_LANES = 2
_BIAS_PASSES, _FACTOR_PASSES = 2, 4


class _Trial(NamedTuple):
    fit: Fit
    model: Model
    evidence: np.ndarray  # by item: the sum of what the other terms leave of its ratings
    error: float

    def beats(self, other: "_Trial") -> bool:
        return self.error < other.error * (1 - _LEAST_GAIN)


def refitting_ratings(refreshing: RefreshContext) -> contextlib.AbstractContextManager[None]:
    """Fit and commit the model by the end of the block, if enough of its inputs have changed."""
    view = refreshing.view
    if not value_counts(view).any() or _is_fresh(view):
        return contextlib.nullcontext()

    def commit(packed: Packed) -> None:
        with refreshing.committing() as engine:
            save_model(engine.writer, packed)

    tables = {x: view.table(x) for x in (RATINGS, RATERS, USER_ATTRIBUTES, ITEM_ATTRIBUTES)}
    columns = {x.name: view.array(x, ITEMS) for x in (VALUE_COUNT, VALUE_SUM)}
    inputs = DetachedView.of(view, tables, columns)
    return refreshing.executor.meanwhile(_fit, inputs, refreshing.progress, commit)


def _edits(view: View) -> tuple[int, int]:
    return view.fact(RATING_EDITS), view.fact(ATTRIBUTE_EDITS)


def _is_fresh(view: View) -> bool:
    last, (edits, attribute_edits) = stored_fit(view), _edits(view)
    attributes = int(view.column(ATTRIBUTE_COUNT).array.sum())
    return (
        last is not None
        and edits - last.edits < _REFIT_SHARE * last.ratings
        and attribute_edits - last.attribute_edits <= _REFIT_SHARE * attributes
        and view.scale._replace(amounts=0.0).is_like(Scale(*last.scale)._replace(amounts=0.0))
    )


def _fit(view: View, progress: Progress) -> Packed:
    best, maps = _Fitter(view, value_counts(view), progress).run()
    edits, attribute_edits = _edits(view)
    fit = replace(best.fit, edits=edits, scale=tuple(view.scale), attribute_edits=attribute_edits)
    return pack_model(view, fit, best.model, best.evidence, maps)


class _Fitter:
    def __init__(self, view: View, counts: np.ndarray, progress: Progress) -> None:
        self._view, self._counts, self._progress = view, counts, progress
        self._passes, self._ratings = 0, int(counts.sum())
        self._user_factors = np.empty((view.count(USERS), RANK), np.float32)
        self._holding_out = self._ratings >= _LEAST_TO_TUNE
        self._maps = AttributeMaps()

    def run(self) -> tuple[_Trial, AttributeMaps]:
        view, start = self._view, _untrained(self._view, self._counts)
        if not view.table(USER_ATTRIBUTES) and not view.table(ITEM_ATTRIBUTES):
            return self._search(start), self._maps
        from coterie.recommend.ratings.attributes_fit import fit_factor_map, fit_matches

        # Attributes go first: a newcomer has only them, so no other term may take their share.
        self._maps = fit_matches(view, start.model, start.fit.ratings, self._progress)
        traits = self._maps.traits.of(view.table(ITEM_ATTRIBUTES), item_numbers(view))
        best = self._search(start._replace(model=start.model._replace(traits=traits)))
        return best, self._maps._replace(factors=fit_factor_map(view, best.model, self._progress))

    def _search(self, start: _Trial) -> _Trial:
        best = self._train(start, 2 * _BIAS_PASSES)
        if self._holding_out:
            best = self._tune(best, "user_penalty", 1.8, _BIAS_PASSES)
            best = self._tune(best, "item_penalty", 1.5, _BIAS_PASSES)
            richer = self._train(_with_factors(best, self._counts), 2 * _FACTOR_PASSES)
            richer = self._tune(richer, "factor_penalty", 1.3, _FACTOR_PASSES)
            best = richer if richer.beats(best) else best
        self._holding_out = False
        return self._train(best, _FACTOR_PASSES)

    def _tune(self, start: _Trial, setting: str, step: float, passes: int) -> _Trial:
        best = start
        for ratio in (step, 1 / step):
            for _ in range(_MOST_STEPS):
                if self._passes * self._ratings > _MOST_TUNING:
                    return best
                fit = replace(best.fit, **{setting: getattr(best.fit, setting) * ratio})
                trial = self._train(best._replace(fit=fit), passes)
                if not trial.beats(best):
                    break
                best = trial
            if best is not start:
                break
        return best

    def _train(self, start: _Trial, passes: int) -> _Trial:
        """The error is that of the last pass over the users, before the items' last step."""
        fit, old, evidence, error = start
        model = fit.model(old.scale, old.terms.copy(), old.rows, old.factors.copy(), old.traits)
        for _ in range(passes):
            gradients, error = self._pass_over_users(model)
            fit, evidence = _move_biases(fit, model, gradients.sums)
            if len(model.factors) > 1:
                self._pass_over_items(model, gradients)
            del gradients
            self._passes += 1
            self._progress("Fitting ratings, passes", self._passes, None)
        return _Trial(fit, model, evidence, error)

    def _pass_over_users(self, model: Model) -> tuple[Gradients, float]:
        """Each lane of users has its own sums, so that their order is the same on any machine."""
        ratings, attributes = self._view.table(RATINGS), self._view.table(USER_ATTRIBUTES)

        def learn(lane: int) -> tuple[Gradients, float]:
            sums, pulls = np.zeros((len(model.terms), 5)), np.zeros_like(model.factors)
            gradients, error = Gradients(sums, pulls, self._user_factors), 0.0
            for rows in itertools.islice(ratings.scan(), lane, None, _LANES):
                leanings = self._maps.leanings.of(attributes, rows.ids)
                system = new_system()
                error += learn_from_users(
                    model, rows, leanings, self._holding_out, system, gradients
                )
            return gradients, error

        (gradients, error), *others = in_order(learn, range(_LANES))
        for other, other_error in others:
            np.add(gradients.sums, other.sums, out=gradients.sums)
            np.add(gradients.pulls, other.pulls, out=gradients.pulls)
            error += other_error
        return gradients, error

    def _pass_over_items(self, model: Model, gradients: Gradients) -> None:
        table = self._view.table(RATERS)
        list(table.map(lambda raters: move_factors(model, raters, new_system(), gradients)))


def _move_biases(fit: Fit, model: Model, sums: np.ndarray) -> tuple[Fit, np.ndarray]:
    """Solve the line that biases shrink to, and then each item's bias and drift together."""
    terms, traits = model.terms, model.traits
    counts, eras, squares, rests, products = sums.T
    reach, shrunk = terms[:, 2].astype(np.float64), counts + fit.item_penalty
    # An item's mean says as much about the line as count * penalty / (count + penalty) ratings.
    weights = counts / shrunk
    targets = (rests - terms[:, 1] * eras - counts * expected_biases(traits)) / shrunk
    mixed = (weights * reach).sum()
    gram = np.array([[weights.sum(), mixed], [mixed, (weights * reach * reach).sum()]])
    gram += np.eye(2) * TREND_PENALTY / fit.item_penalty
    level, slope = np.linalg.solve(gram, [targets.sum(), (targets * reach).sum()]).tolist()
    fit = replace(fit, prior=(level, slope))

    unexplained = products - eras * fit.biases(rests, counts, reach, traits)
    terms[:, 1] = unexplained / (squares - eras * eras / shrunk + TREND_PENALTY)
    evidence = rests - terms[:, 1] * eras
    terms[:, 0] = fit.biases(evidence, counts, reach, traits)
    return fit, evidence


def _with_factors(trial: _Trial, counts: np.ndarray) -> _Trial:
    chosen = counts >= _LEAST_FOR_FACTORS
    rows = np.cumsum(chosen, dtype=np.int32) * chosen
    factors = np.random.default_rng(0).standard_normal((chosen.sum() + 1, RANK), np.float32) / 10
    factors[0] = 0
    return trial._replace(model=trial.model._replace(rows=rows, factors=factors))


def _untrained(view: View, counts: np.ndarray) -> _Trial:
    fields = sample_ratings(view, int(counts.sum()))[2]
    low, high, *_ = view.scale
    times = np.clip(fields[~np.isnan(fields[:, TIME]), TIME], -LARGEST, LARGEST)
    times = np.clip(times, *inner_range(np.sort(times))) if len(times) else times
    fit = Fit(
        values=_spread(np.clip(fields[:, VALUE], low, high), (high - low) / 4),
        times=_spread(times, LARGEST),
        log_counts=_spread(np.log1p(counts), 1.0, counts),
        latest=float(times.max()) if len(times) else np.nan,
        ratings=int(counts.sum()),
    )
    terms = np.zeros((len(counts), 3), np.float32)
    terms[:, 2] = fit.reach(counts)
    factors, traits = np.zeros((1, RANK), np.float32), np.zeros((len(counts), 0), np.float32)
    model = fit.model(view.scale, terms, np.zeros(len(counts), np.int32), factors, traits)
    return _Trial(fit, model, np.zeros(len(counts)), np.inf)


def _spread(
    numbers: np.ndarray, instead: float, weights: np.ndarray | None = None
) -> tuple[float, float]:
    """The mean, and the deviation, or `instead` where there is none."""
    if not len(numbers):
        return 0.0, instead
    mean = float(np.average(numbers, weights=weights))
    deviation = float(np.sqrt(np.average((numbers - mean) ** 2, weights=weights)))
    return mean, deviation if deviation > 1e-12 * abs(mean) else instead

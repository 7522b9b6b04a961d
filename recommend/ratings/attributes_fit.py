"""Fitting what attributes say about ratings, on a sample of bounded size.

Each penalty is chosen on users and items that are held out whole, because the maps are there for
those that no fit has seen. A map that does not help them is left out.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from coterie.recommend.ratings.attributes import (
    NO_LOADINGS,
    AttributeMaps,
    Loadings,
    attribute_matrix,
)
from coterie.recommend.ratings.model import Model
from coterie.recommend.ratings.state import MOST_SAMPLED, inner_range, sample_ratings
from coterie.stream.runtime.progress import Progress
from coterie.stream.store.pages import SparseRows
from coterie.stream.store.scale import LARGEST
from coterie.stream.store.schema import ITEM_ATTRIBUTES, USER_ATTRIBUTES, VALUE
from coterie.stream.store.table import Table
from coterie.stream.store.view import View

_MATCH_RANK = 4
_MOST_ATTRIBUTES = 1 << 13  # of users, and again of items
_HELD_OUT_ONE_IN = 5
_LEAST_GAIN = 1e-3  # the share of the held-out squared error that a map must save
_PENALTIES = (1e-1, 1e-2, 1e-3, 1e-4)  # beside a mean squared error
_MOST_STEPS = 60

# Given weights and a mask of rows: half their mean squared error, and its gradient.
_Loss = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]]


class _Design:
    """The attributes of some users or items, standardised without making the matrix dense."""

    def __init__(self, attributes: Table, ids: np.ndarray) -> None:
        rows = attributes.rows(ids)
        self._words, self._ranges = _shared_attributes(rows)
        self._matrix = matrix = attribute_matrix(rows, self._words, self._ranges)
        self.width = matrix.shape[1]
        stated = np.maximum(np.bincount(matrix.indices, minlength=self.width), 1)
        having = stated[-1]
        self._means = matrix.sum(axis=0) / having
        gaps = matrix.data - self._means[matrix.indices]
        squares = np.bincount(matrix.indices, gaps * gaps, self.width)
        # Over those who state an attribute, so that a rare flag is not magnified.
        deviations = np.sqrt((squares + (having - stated) * self._means**2) / stated)
        varies = deviations > np.maximum(1e-9 * np.abs(self._means), 1 / LARGEST)
        self._scales = np.divide(1, deviations, np.zeros(self.width), where=varies)[:, None]
        self._scales[-1], self._means[-1], self._share = 1, 0, having / len(ids)

    def loadings(self, weights: np.ndarray) -> Loadings:
        raw = np.vstack([weights * self._scales, -self._share * weights[-1]])
        raw[-2] -= self._means @ raw[:-1]
        return Loadings(self._words, self._ranges, raw)

    def terms(self, weights: np.ndarray) -> np.ndarray:
        raw = self.loadings(weights).weights
        return self._matrix @ raw[:-1] + raw[-1]

    def gradient(self, slopes: np.ndarray) -> np.ndarray:
        """Of the weights, given that of the terms."""
        raw = self._matrix.T @ slopes
        raw -= np.outer(self._means, raw[-1])
        raw[-1] -= self._share * slopes.sum(axis=0)
        return raw * self._scales


def fit_matches(view: View, model: Model, count: int, progress: Progress) -> AttributeMaps:
    """Fit `leaning[0] + trait[0] + leaning[1:] . trait[1:]` to a store's `count` values."""
    tables = view.table(USER_ATTRIBUTES), view.table(ITEM_ATTRIBUTES)
    *pairs, fields = sample_ratings(view, count)
    values = np.clip(fields[:, VALUE], model.scale.low, model.scale.high)
    targets = (values - model.values.mean) / model.values.deviation
    (user_ids, users), (item_ids, items) = (np.unique(x, return_inverse=True) for x in pairs)
    of_users, of_items = _Design(tables[0], user_ids), _Design(tables[1], item_ids)
    split = of_users.width

    def loss(weights: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        leanings = of_users.terms(weights[:split]).T.take(users, axis=1)
        traits = of_items.terms(weights[split:]).T.take(items, axis=1)
        guesses = leanings[0] + traits[0] + (leanings[1:] * traits[1:]).sum(axis=0)
        errors = (guesses - targets) * rows
        slopes = errors / rows.sum()
        leanings[0] = traits[0] = 1
        by_user = np.column_stack([np.bincount(users, slopes * x) for x in traits])
        by_item = np.column_stack([np.bincount(items, slopes * x) for x in leanings])
        gradient = np.vstack([of_users.gradient(by_user), of_items.gradient(by_item)])
        return (errors * slopes).sum() / 2, gradient

    held_out = np.zeros(len(targets), np.bool_)
    for table, ids, places in zip(tables, (user_ids, item_ids), (users, items), strict=True):
        held_out |= _held_out(len(ids))[places] & bool(table)
    shape = split + of_items.width, 1 + _MATCH_RANK * all(tables)
    weights = _fit_if_useful(loss, shape, held_out, progress)
    if weights is None:
        return AttributeMaps()
    return AttributeMaps(of_users.loadings(weights[:split]), of_items.loadings(weights[split:]))


def fit_factor_map(view: View, model: Model, progress: Progress) -> Loadings:
    """Regress the factors of the items that have them on their attributes."""
    items, attributes = np.flatnonzero(model.rows), view.table(ITEM_ATTRIBUTES)
    if not attributes or not len(items):
        return NO_LOADINGS
    items = items[:: 1 + len(items) // MOST_SAMPLED]
    design, factors = _Design(attributes, items), model.factors[model.rows[items]]

    def loss(weights: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        errors = (design.terms(weights) - factors) * rows[:, None]
        return (errors * errors).sum() / rows.sum() / 2, design.gradient(errors / rows.sum())

    shape = design.width, factors.shape[1]
    weights = _fit_if_useful(loss, shape, _held_out(len(items)), progress)
    return NO_LOADINGS if weights is None else design.loadings(weights)


def _fit_if_useful(
    loss: _Loss, shape: tuple[int, int], held_out: np.ndarray, progress: Progress
) -> np.ndarray | None:
    if held_out.all() or not held_out.any():
        return None
    least, best = loss(np.zeros(shape), held_out)[0], None
    for done, penalty in enumerate(_PENALTIES):
        progress("Fitting attributes", done, len(_PENALTIES))
        error = loss(_descend(loss, shape, ~held_out, penalty), held_out)[0]
        if error < least * (1 - _LEAST_GAIN):
            least, best = error, penalty
        elif best is not None:
            break
    return None if best is None else _descend(loss, shape, np.ones_like(held_out), best)


def _descend(loss: _Loss, shape: tuple[int, int], rows: np.ndarray, penalty: float) -> np.ndarray:
    def penalised(flat: np.ndarray) -> tuple[float, np.ndarray]:
        error, gradient = loss(flat.reshape(shape), rows)
        return error + penalty * (flat * flat).sum() / 2, gradient.ravel() + penalty * flat

    # Zero is a saddle point of a product.
    start = np.random.default_rng(0).normal(0, 0.1 / np.sqrt(shape[0]), shape).ravel()
    options = {"maxiter": _MOST_STEPS, "ftol": 1e-7}
    return minimize(penalised, start, jac=True, method="L-BFGS-B", options=options).x.reshape(shape)


def _held_out(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count) % _HELD_OUT_ONE_IN == 0


def _shared_attributes(rows: SparseRows) -> tuple[np.ndarray, np.ndarray]:
    """The commonest attributes, and their ranges without strays.

    An attribute with a single owner is only a name.
    """
    words, starts, counts = np.unique(np.sort(rows.columns), return_index=True, return_counts=True)
    values = np.clip(
        rows.values[np.lexsort((rows.values[:, 0], rows.columns)), 0], -LARGEST, LARGEST
    )
    chosen = np.sort(np.argsort(-counts, kind="stable")[:_MOST_ATTRIBUTES])
    chosen = chosen[counts[chosen] > 1]
    owners, ranges = np.count_nonzero(np.diff(rows.offsets)), np.empty((len(chosen), 2))
    for at, (start, count) in enumerate(zip(starts[chosen], counts[chosen], strict=True)):
        low, high = inner_range(values[start : start + count])
        ranges[at] = (low, high) if count == owners else (min(low, 0), max(high, 0))  # unstated: 0
    return words[chosen], ranges

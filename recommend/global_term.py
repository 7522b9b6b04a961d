"""The global term: what liking one item says about liking another, learned from all partitions."""

from collections.abc import Iterator

import numpy as np

from coterie.recommend.regression import Regression, Ridge
from coterie.stream.jit import hot
from coterie.stream.pages import Rows
from coterie.stream.progress import Progress
from coterie.stream.table import Table

LEAST_RATERS = 2
MOST_ITEMS = 1 << 17  # the most rated are covered; the partitions' own models reach the others
KEPT = 96  # weights for each item
_RIDGE = Ridge(candidates=100, search=1 << 16, sweeps=3, penalty=100.0)
_ITEMS_PER_PART = 1 << 13


def fit_global_term(
    ratings: Table,
    raters: Table,
    counts: np.ndarray,
    users: int,
    scale: tuple[float, float],
    progress: Progress,
) -> Iterator[Rows]:
    """For each covered item, its weight in the regressions of others. `counts` are of raters."""
    covered = np.argsort(-counts, kind="stable")[:MOST_ITEMS]
    covered = np.sort(covered[counts[covered] >= LEAST_RATERS]).astype(np.int32)
    if not len(covered):
        return
    places = np.full(len(counts), -1, np.int32)
    places[covered] = np.arange(len(covered))
    lengths = np.ones(users, np.float32)
    for rows in ratings.scan():
        lengths[rows.ids] = np.diff(rows.offsets)
    # Two items say less about each other for being in one very long history.
    user_weights = (lengths / np.mean(lengths[lengths > 1] if lengths.max() > 1 else 1)) ** -0.5

    # A regression gives weights by target, and a query needs them by source.
    targets = np.zeros((len(covered), KEPT), np.int32)
    weights, done = np.zeros(targets.shape, np.float32), 0
    for fitted in Regression(len(counts), user_weights, scale).fit(raters, ratings, covered, _RIDGE):
        _keep_strongest(fitted, places, targets, weights)
        progress("Fitting the global term", done := done + len(fitted.ids), len(covered))
    for start in range(0, len(covered), _ITEMS_PER_PART):
        part = slice(start, start + _ITEMS_PER_PART)
        kept = weights[part] > 0
        offsets = np.append(0, np.cumsum(kept.sum(axis=1)))
        yield Rows(covered[part], offsets, targets[part][kept], weights[part][kept, None].astype(float))


@hot
def _keep_strongest(fitted: Rows, places: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
    """Each source's row is a heap with its least weight on top."""
    for index, target in enumerate(fitted.ids):
        for entry in range(fitted.offsets[index], fitted.offsets[index + 1]):
            source, weight, place = places[fitted.columns[entry]], fitted.values[entry, 0], 0
            if source < 0 or weight <= weights[source, 0]:
                continue
            while 2 * place + 1 < KEPT:
                child = 2 * place + 1
                child += weights[source, min(child + 1, KEPT - 1)] < weights[source, child]
                if weights[source, child] >= weight:
                    break
                targets[source, place], weights[source, place] = targets[source, child], weights[source, child]
                place = child
            targets[source, place], weights[source, place] = target, weight

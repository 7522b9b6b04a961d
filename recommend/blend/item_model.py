"""The global term: what liking one item says about liking another, learned from all partitions."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from coterie.partition.online.refresh_context import RefreshContext
from coterie.recommend.blend.ridge import Regression, Ridge
from coterie.recommend.blend.state import Mix
from coterie.recommend.ranking.top_k import strongest
from coterie.stream.runtime.jit import kernel
from coterie.stream.runtime.threads import in_order
from coterie.stream.store.pages import SparseRows
from coterie.stream.store.schema import USERS
from coterie.stream.store.table import Table

LEAST_RATERS = 2
MOST_ITEMS = 1 << 17  # the most rated are covered; the partitions' own models reach the others
KEPT = 128  # weights for each item
FULL = Ridge(candidates=100, search=1 << 16, sweeps=3, penalty=70.0)
QUICK = FULL._replace(candidates=48, sweeps=2)  # near enough to choose a mix by
_ITEMS_PER_PART = 1 << 11


def fit_global_term(
    refreshing: RefreshContext,
    tables: tuple[Table, Table],
    counts: np.ndarray,
    mix: Mix,
    ridge: Ridge,
) -> Iterator[SparseRows]:
    """For each covered item, its weight in the regressions of others.

    `tables` are the ratings and the raters, and `counts` each item's number of raters.
    """
    view, progress = refreshing.view, refreshing.progress
    (ratings, raters), scale = tables, view.scale
    covered = np.argsort(-counts, kind="stable")[:MOST_ITEMS]
    covered = np.sort(covered[counts[covered] >= LEAST_RATERS]).astype(np.int32)
    if not len(covered):
        return
    lengths = np.ones(view.count(USERS), np.float32)
    for rows in ratings.scan():
        lengths[rows.ids] = np.diff(rows.offsets)
    # Two items say less about each other for being in one very long history.
    user_weights = (lengths / np.mean(lengths[lengths > 1] if lengths.max() > 1 else 1)) ** -0.5

    # A regression gives weights by target, and a query needs them by source. There are at most
    # `ridge.candidates` for each covered item, however many ratings there are.
    parts, done = [], 0
    regression = Regression(len(counts), user_weights, scale.lenient(mix.leniency), scale)
    for fitted in regression.fit(raters, ratings, covered, ridge, refreshing.executor):
        arrays = (
            fitted.values[:, 0].astype(np.float32),
            fitted.columns,
            fitted.offsets.astype(np.int32),
        )
        parts.append(sparse.csr_array(arrays, (len(fitted.ids), len(counts))))
        progress("Fitting the global term", done := done + len(fitted.ids), len(covered))
    by_source = sparse.vstack(parts)
    del parts
    by_source = by_source.tocsc()
    arrays = (
        by_source.indptr.astype(np.int64),
        by_source.indices.astype(np.int32, copy=False),
        by_source.data,
    )
    spans = range(0, len(covered), _ITEMS_PER_PART)
    yield from in_order(
        lambda x: _strongest_rows(*arrays, covered, covered[x : x + _ITEMS_PER_PART], KEPT), spans
    )


@kernel
def _strongest_rows(
    offsets: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    covered: np.ndarray,
    sources: np.ndarray,
    most: int,
) -> SparseRows:
    ends, end = np.zeros(len(sources) + 1, np.int64), 0
    items, kept = np.empty(len(sources) * most, np.int32), np.empty((len(sources) * most, 1))
    for index, source in enumerate(sources):
        start = offsets[source]
        for at in strongest(weights[start : offsets[source + 1]], most):
            items[end], kept[end, 0] = covered[targets[start + at]], weights[start + at]
            end += 1
        ends[index + 1] = end
    return SparseRows(sources, ends, items[:end], kept[:end])

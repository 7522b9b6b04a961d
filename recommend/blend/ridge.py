"""Learned neighbour weights: each row of a sparse matrix regressed on the rows most like it.

With x the likings of a target row, and X_j those of its candidates, the weights minimise

    sum over columns c of  u_c (x_c - sum_j w_j X_jc)^2  +  sum_j (penalty + growth n_j) w_j^2

with every w_j >= 0, where u weighs the columns and n_j = sum_c u_c X_jc^2. This is the ridge
regression behind EASE, kept to a few candidates, and solved by coordinate descent on the residual,
so no Gram matrix is formed. Rows are users in a partition's model, and items in the global term.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coterie.recommend.ranking.preference import endorsement
from coterie.recommend.ranking.top_k import strongest
from coterie.stream.runtime.executor import Executor
from coterie.stream.runtime.jit import hot, inline, kernel
from coterie.stream.store.pages import (
    Cursor,
    SparseRows,
    fetch_rows,
    read_around,
    read_row,
    row_bound,
)
from coterie.stream.store.scale import Scale
from coterie.stream.store.schema import VALUE
from coterie.stream.store.table import Table

_TARGETS_PER_TASK = 256
_MOST_COLUMNS = 2048  # that are ranked by rarity, when not all of a target's can be searched
_MOST_ENTRIES = 1 << 18  # of one target's candidates together
_SAMPLE_OF_A_HUB = 64  # rows on each side of the target, of a column that is too long to search
# A row this long, and this many times as long as the target, would get next to no weight.
_HUB_LENGTH, _HUB_RATIO = 1 << 12, 256


class Ridge(NamedTuple):
    candidates: int
    search: int  # entries to read while looking for one target's candidates
    sweeps: int  # with none, the weights are the candidates' similarities
    penalty: float = 0.0
    growth: float = 0.0


class _Matrix(NamedTuple):
    rows: Cursor
    transposed: Cursor
    column_weights: np.ndarray
    damping: np.ndarray  # for each row: what turns an inner product with it into a similarity
    scale: Scale
    target_scale: Scale


class _Scratch(NamedTuple):
    sums: np.ndarray  # by row; all zero between targets
    seen: np.ndarray
    residual: np.ndarray  # by column, times its weight; all zero between targets
    columns: np.ndarray  # the candidates' entries
    likings: np.ndarray
    weighted: np.ndarray


class Regression:
    """Regresses rows of one table after another, and keeps its per-node scratch between them."""

    def __init__(
        self, rows: int, column_weights: np.ndarray, scale: Scale, target_scale: Scale
    ) -> None:
        """A row's values are read on `target_scale` when it is the target, and else on `scale`."""
        self._column_weights = column_weights.astype(np.float32)
        self._scales = scale, target_scale
        self._damping = np.zeros(rows, np.float32)
        self._spare: list[_Scratch] = []

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_spare": []}

    def fit(
        self, rows: Table, transposed: Table, targets: np.ndarray, ridge: Ridge, executor: Executor
    ) -> Iterator[SparseRows]:
        """Each target's weights on other rows, in rising order of both, a few targets at a time."""
        weights, damping, scale = self._column_weights, self._damping, self._scales[0]
        for _ in rows.map(lambda part: _fill_damping(part, weights, scale, damping)):
            pass
        step = min(_TARGETS_PER_TASK * executor.grain, 32 + len(targets) // 10)
        tasks = [targets[start : start + step] for start in range(0, len(targets), step)]
        return executor.map(Regression._fit_some, (self, rows, transposed, ridge), tasks)

    @staticmethod
    def _fit_some(
        shared: tuple["Regression", Table, Table, Ridge], targets: np.ndarray
    ) -> SparseRows:
        self, rows, transposed, ridge = shared
        cursors, scratch = (rows.cursor(), transposed.cursor()), self._borrow_scratch()
        matrix = _Matrix(*cursors, self._column_weights, self._damping, *self._scales)
        fitted = _regress(matrix, targets, ridge, scratch)
        self._spare.append(scratch)
        return fitted

    def _borrow_scratch(self) -> _Scratch:
        try:
            return self._spare.pop()
        except IndexError:
            rows, columns = len(self._damping), len(self._column_weights)
            room = _MOST_ENTRIES + columns
            return _Scratch(
                np.zeros(rows, np.float32),
                np.empty(rows + 1, np.uint32),
                np.zeros(columns, np.float32),
                np.empty(room, np.uint32),
                np.empty(room, np.float32),
                np.empty(room, np.float32),
            )


@hot
def _fill_damping(
    rows: SparseRows, column_weights: np.ndarray, scale: Scale, damping: np.ndarray
) -> None:
    """Between a cosine and a mean, and shrunk, so that one shared column is no perfect match."""
    for index, row in enumerate(rows.ids):
        norm = 0.0
        for entry in range(rows.offsets[index], rows.offsets[index + 1]):
            norm += (
                column_weights[rows.columns[entry]]
                * endorsement(rows.values[entry, VALUE], scale) ** 2
            )
        damping[row] = (norm + 20) ** -0.6


@kernel
def _search(
    matrix: _Matrix, target: int, columns: np.ndarray, ridge: Ridge, scratch: _Scratch
) -> tuple[np.ndarray, np.ndarray]:
    """The rows most like the target, whose weighted likings are in the residual; best first.

    If there is more to read than the search allows, the rarest columns go first: they say most.
    """
    transposed, sums, seen = matrix.transposed, scratch.sums, scratch.seen
    rarities, total = np.empty(len(columns), np.float32), 0
    fetch_rows(transposed, columns)
    for at, column in enumerate(columns):
        length = max(row_bound(transposed, column), 1)
        rarities[at], total = 1 / length, total + length
    least = 0.0
    if total > ridge.search:
        total = 0
        for at in strongest(rarities, _MOST_COLUMNS):
            if total < ridge.search:
                least, total = float(rarities[at]), total + int(1 / rarities[at])
    count = read = 0
    for at, column in enumerate(columns):
        if rarities[at] < least or scratch.residual[column] == 0 or read > 2 * ridge.search:
            continue
        weight = scratch.residual[column]
        if rarities[at] * ridge.search < 1:
            length = read_around(transposed, column, target, _SAMPLE_OF_A_HUB)
        else:
            length = read_row(transposed, column)
        read += length
        for entry in range(length):
            row = np.uint32(transposed.columns[entry])
            seen[np.uint64(count)] = row
            count += sums[row] == 0
            sums[row] += weight * endorsement(transposed.values[entry, VALUE], matrix.scale) + 1e-20
    similarities = np.empty(count, np.float32)
    for at in range(count):
        row = seen[at]
        similarities[at], sums[row] = sums[row] * matrix.damping[row] * (row != target), 0
    best = strongest(similarities, ridge.candidates)
    best = best[similarities[best] > 1e-12]
    return seen[best], similarities[best]


@inline
def _dot(dense: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.float32:
    """In two sums, so that each addition need not wait for the last."""
    even = odd = np.float32(0)
    for pair in range(len(columns) // 2):
        even += dense[columns[2 * pair]] * values[2 * pair]
        odd += dense[columns[2 * pair + 1]] * values[2 * pair + 1]
    if len(columns) % 2:
        even += dense[columns[-1]] * values[-1]
    return even + odd


@hot
def _descend(
    scratch: _Scratch, ends: np.ndarray, norms: np.ndarray, ridge: Ridge, weights: np.ndarray
) -> None:
    residual, columns = scratch.residual, scratch.columns
    for _ in range(ridge.sweeps):
        for candidate in range(len(weights)):
            start, stop = np.uint64(ends[candidate]), np.uint64(ends[candidate + 1])
            slope = _dot(residual, columns[start:stop], scratch.likings[start:stop])
            penalty = ridge.penalty + ridge.growth * norms[candidate]
            step = (slope - penalty * weights[candidate]) / (norms[candidate] + penalty)
            step = np.float32(max(step, -weights[candidate]))
            if step != 0:
                weights[candidate] += step
                for entry in range(start, stop):
                    residual[columns[entry]] -= step * scratch.weighted[entry]


@kernel
def _solve(
    matrix: _Matrix, others: np.ndarray, longest: int, ridge: Ridge, scratch: _Scratch
) -> np.ndarray:
    rows, end = matrix.rows, 0
    ends, norms = np.zeros(len(others) + 1, np.int64), np.zeros(len(others))
    fetch_rows(rows, others)
    for candidate, other in enumerate(others):
        norm = np.float32(0)
        hub = len(rows.columns) > longest and row_bound(rows, other) > longest
        for entry in range(0 if hub or end >= _MOST_ENTRIES else read_row(rows, other)):
            column, at = np.uint32(rows.columns[entry]), np.uint64(end)
            liked = np.float32(endorsement(rows.values[entry, VALUE], matrix.scale))
            scratch.columns[at], scratch.likings[at] = column, liked
            scratch.weighted[at] = liked * matrix.column_weights[column]
            norm += scratch.weighted[at] * liked
            end += 1 if liked > 0 else 0
        ends[candidate + 1], norms[candidate] = end, norm
    weights = np.zeros(len(others), np.float32)
    _descend(scratch, ends, norms, ridge, weights)
    for column in scratch.columns[:end]:
        scratch.residual[column] = 0
    return weights


@kernel
def _regress(matrix: _Matrix, targets: np.ndarray, ridge: Ridge, scratch: _Scratch) -> SparseRows:
    rows, offsets, end = matrix.rows, np.zeros(len(targets) + 1, np.int64), 0
    others = np.empty(len(targets) * ridge.candidates, np.int32)
    fitted = np.empty((len(others), 1))
    for index, target in enumerate(targets):
        columns = rows.columns[: read_row(rows, target)].copy()
        for entry, column in enumerate(columns):
            liked = endorsement(rows.values[entry, VALUE], matrix.target_scale)
            scratch.residual[column] = liked * matrix.column_weights[column]
        candidates, weights = _search(matrix, target, columns, ridge, scratch)
        if ridge.sweeps:
            longest = max(_HUB_LENGTH, _HUB_RATIO * len(columns))
            weights = _solve(matrix, candidates, longest, ridge, scratch)
        for column in columns:
            scratch.residual[column] = 0
        for at in range(len(candidates)):
            others[end], fitted[end, 0] = candidates[at], weights[at]
            end += weights[at] > 0
        offsets[index + 1] = end
    return SparseRows(targets, offsets, others[:end], fitted[:end])

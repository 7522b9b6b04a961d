"""How many users like each item: the last fallback, and what breaks ties."""

import numpy as np

from coterie.recommend.ranking.preference import liking
from coterie.stream.runtime.jit import hot
from coterie.stream.store.column import Column, ColumnSpec
from coterie.stream.store.manifest import StoredRun
from coterie.stream.store.pages import END, scan_rows
from coterie.stream.store.rating_counts import ITEM_TOTALS
from coterie.stream.store.scale import Scale
from coterie.stream.store.schema import ITEMS, RATERS
from coterie.stream.store.view import View

LEAST = 1e-3  # a little more than nothing, so that everything is a pick of last resort
_ITEMS_PER_EDIT = 8  # with fewer, a pass over all items is quicker than finding the edited ones


class _Popularity:
    """Scores that follow a view. A commit costs what it edited, unless it moved the scale."""

    def __init__(self, _: View) -> None:
        self._scores = Column(ColumnSpec("popularity", np.float32, LEAST))
        self._runs: list[StoredRun] = []

    def follow(self, view: View) -> np.ndarray:
        scores = self._scores.grow(view.count(ITEMS))
        runs = view.runs(RATERS)
        if runs != self._runs:
            counts = (view.array(spec, ITEMS) for spec in ITEM_TOTALS)
            _fill_popularity(self._edited(view, runs), *counts, view.scale, scores)
            self._runs = runs
        return scores

    def _edited(self, view: View, runs: list[StoredRun]) -> np.ndarray:
        """New runs come first, and hold every edit: only a merge of all runs drops removals."""
        new = [run for run in runs if run not in self._runs]
        edits = sum(run.entries for run in new)
        if len(new) == len(runs) or edits * _ITEMS_PER_EDIT > view.count(ITEMS):
            return np.arange(view.count(ITEMS), dtype=np.int32)
        cursor = view.table(RATERS).cursor()
        rows, _ = scan_rows(cursor._replace(runs=cursor.runs[: len(new)]), 0, END, edits, True)
        return rows.ids


def popularity(view: View) -> np.ndarray:
    """For each item: its visits, plus its ratings times the liking of their mean.

    Ask through `view.derived`, which lets one thread at a time bring it up to date.
    """
    return view.derived(_Popularity, version=view.scale).follow(view)


@hot
def _fill_popularity(
    items: np.ndarray,
    raters: np.ndarray,
    valued: np.ndarray,
    negative: np.ndarray,
    sums: np.ndarray,
    scale: Scale,
    scores: np.ndarray,
) -> None:
    for item in items:
        liked = valued[item] * liking(sums[item] / max(valued[item], 1), scale)
        if scale.least_liked == 0:  # a sum holds a dislike as the scale's lowest amount
            liked = min(liked, valued[item] - negative[item])
        scores[item] = raters[item] - valued[item] + liked + LEAST

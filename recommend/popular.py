"""The last fallback: items by how many users like them."""

import numpy as np

from coterie.recommend.voices import Candidates, Source, liking
from coterie.stream import schema
from coterie.stream.jit import hot
from coterie.stream.schema import ITEMS
from coterie.stream.view import View


def popularity(view: View) -> np.ndarray:
    """For each item: its visits, plus its ratings times the liking of their mean."""
    specs = schema.RATER_COUNT, schema.VALUE_COUNT, schema.VALUE_SUM
    raters, valued, sums = (view.array(spec, ITEMS) for spec in specs)
    scores = np.empty(len(raters), np.float32)
    _fill_popularity(raters, valued, sums, view.rating_scale, scores)
    return scores


@hot
def _fill_popularity(
    raters: np.ndarray,
    valued: np.ndarray,
    sums: np.ndarray,
    scale: tuple[float, float],
    scores: np.ndarray,
) -> None:
    for item in range(len(scores)):
        mean = sums[item] / max(valued[item], 1)
        liked = valued[item] * liking(mean, scale) if np.isfinite(mean) else 0.0
        # A little more than nothing, so that every item is a pick of last resort.
        scores[item] = raters[item] - valued[item] + liked + 1e-3


def _shortlists(_: View) -> dict[tuple[object, int], np.ndarray]:
    return {}


def most_popular(
    view: View, banned: np.ndarray, key: object, count: int, askers: int
) -> Candidates:
    """The first `count` items that are not banned, for every asker. `key` names `banned`."""
    scores, shortlists = view.derived(popularity), view.derived(_shortlists)
    items = shortlists.get((key, count))
    if items is None:
        items = np.flatnonzero(~banned).astype(np.int32)
        if count < len(items):
            allowed = scores[items]
            least = np.partition(allowed, -count)[-count]
            above = items[allowed > least]
            # Ties are taken as the ranking breaks them, so that pages stay stable.
            items = np.concatenate([above, items[allowed == least][: count - len(above)]])
        if len(shortlists) > 64:
            shortlists.clear()
        shortlists[key, count] = items
    sources = np.full(len(items), Source.POPULAR, np.uint8)
    starts, stops = np.zeros(askers, np.int64), np.full(askers, len(items), np.int64)
    return Candidates(starts, stops, items, scores[items], sources)

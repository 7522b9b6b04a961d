"""Scorers that answer one user at a time, and keep only what can become that user's picks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from coterie.recommend.ranking.candidates import Candidates, Neighbors, Source
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.exclusion import no_picks, take_best
from coterie.recommend.ranking.fallbacks import Pool, item_exclusion, shared_candidates
from coterie.recommend.ranking.popularity import popularity


class Weighted(NamedTuple):
    """Distinct users or items, with a number for each."""

    ids: np.ndarray  # int32
    weights: np.ndarray  # float64

    def take(self, chosen: np.ndarray) -> "Weighted":
        return Weighted(self.ids[chosen], self.weights[chosen])

    def strongest(self, count: int) -> "Weighted":
        """Those of greatest positive weight, greatest first."""
        best = np.argsort(-self.weights, kind="stable")[:count]
        return self.take(best[self.weights[best] > 0])


NOTHING = Weighted(np.empty(0, np.int32), np.empty(0))

# Scored items, the source of all or of each, and the neighbours.
Answer = tuple[Weighted, Source | np.ndarray, Weighted]


def every_item(scores: np.ndarray) -> Weighted:
    return Weighted(np.arange(len(scores), dtype=np.int32), scores)


def one_by_one(
    context: QueryContext, users: np.ndarray, answer: Callable[[QueryContext, int], Answer]
) -> tuple[Candidates, Neighbors]:
    """An answer may score every item, so a batch could not keep them all."""
    pool = Pool(context.banned, context.view.derived(popularity), {})
    exclusion, best = (
        item_exclusion(context, pool, len(users)),
        no_picks(len(users), context.wanted),
    )
    collected = []
    for query, user in enumerate(users.tolist()):
        (items, scores), source, neighbors = answer(context, user)
        scored = shared_candidates(items, scores.astype(np.float32), Source.GLOBAL, 1)
        scored.sources[:] = source
        take_best(scored, exclusion, users, np.array([query]), 0, best)
        collected.append(neighbors)
    starts = np.arange(len(users)) * context.wanted
    columns = best.items.ravel(), best.scores.ravel(), best.sources.ravel()
    return Candidates(starts, starts + best.counts, *columns), neighbors_of(collected)


def neighbors_of(collected: Sequence[Weighted]) -> Neighbors:
    offsets = np.cumsum([0, *(len(one.ids) for one in collected)])
    users = np.concatenate([np.empty(0, np.int32), *(one.ids for one in collected)])
    weights = np.concatenate([[], *(one.weights for one in collected)], dtype=np.float32)
    return Neighbors(offsets, users, weights)

"""Scorers that answer one user at a time, and keep only what can become that user's picks."""

from collections.abc import Callable

import numpy as np

from coterie.recommend.coraters import Weighted, voices_of
from coterie.recommend.desk import Desk
from coterie.recommend.exclusion import no_picks, take_best
from coterie.recommend.popular import popularity
from coterie.recommend.ranking import Pool, item_exclusion, shared_candidates
from coterie.recommend.voices import Candidates, Source, Voices

NOTHING = Weighted(np.empty(0, np.int32), np.empty(0))

# Scored items, the source of all or of each, and who was heard.
Answer = tuple[Weighted, Source | np.ndarray, Weighted]


def every_item(scores: np.ndarray) -> Weighted:
    return Weighted(np.arange(len(scores), dtype=np.int32), scores)


def one_by_one(
    desk: Desk, users: np.ndarray, answer: Callable[[Desk, int], Answer]
) -> tuple[Candidates, Voices]:
    """An answer may score every item, so a batch could not keep them all."""
    pool = Pool(desk.banned, desk.view.derived(popularity), {})
    exclusion, best = item_exclusion(desk, pool, len(users)), no_picks(len(users), desk.wanted)
    heard = []
    for asker, user in enumerate(users.tolist()):
        (items, scores), source, voices = answer(desk, user)
        scored = shared_candidates(items, scores.astype(np.float32), Source.GLOBAL, 1)
        scored.sources[:] = source
        take_best(scored, exclusion, users, np.array([asker]), 0, best)
        heard.append(voices)
    starts = np.arange(len(users)) * desk.wanted
    columns = best.items.ravel(), best.scores.ravel(), best.sources.ravel()
    return Candidates(starts, starts + best.counts, *columns), voices_of(heard)

"""Ranking by predicted rating, at the time of the latest rating that was fitted."""

from functools import partial

import numpy as np

from coterie.recommend.ranking.candidates import Source
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.per_user import NOTHING, Answer, every_item, one_by_one
from coterie.recommend.ratings.state import live_estimates, live_model, stored_fit
from coterie.stream.store.schema import ITEMS, RATINGS


def _by_rating(context: QueryContext, user: int) -> Answer:
    """The score is the rating's place on the scale. It may pass 1, so that the best do not tie."""
    view = context.view
    model, (low, high, *_) = view.derived(live_model), view.scale
    if model is None or user < 0:
        return NOTHING, Source.GLOBAL, NOTHING
    fit, count = stored_fit(view), view.count(ITEMS)
    pairs = np.full(count, user, np.int32), np.arange(count, dtype=np.int32)
    times = np.full(count, fit.latest if fit else np.nan)
    ratings = live_estimates(view, model, context.cursor(RATINGS), *pairs, times)
    scores = np.clip((ratings - low) / (high - low), 0, 1e30)
    return every_item(scores), Source.GLOBAL, NOTHING


factors = partial(one_by_one, answer=_by_rating)

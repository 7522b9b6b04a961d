"""Paths and content in equal parts, so that an item nobody has rated can be picked.

Path scores are divided by the best of them among the user's unseen items. Both parts then run
from 0 to 1.
"""

from functools import partial

import numpy as np

from coterie.recommend.models.co_raters import ratings_of
from coterie.recommend.models.content import cosines
from coterie.recommend.models.paths import by_paths
from coterie.recommend.ranking.candidates import Source
from coterie.recommend.ranking.context import QueryContext
from coterie.recommend.ranking.per_user import Answer, Weighted, every_item, one_by_one


def _by_both(context: QueryContext, user: int) -> Answer:
    by_content, (reached, _, collected) = cosines(context, user) / 2, by_paths(context, user)
    by_users = np.zeros(len(by_content))
    by_users[reached.ids] = reached.weights
    by_users[ratings_of(context, user).ids] = 0
    factor = 0.5 / (by_users.max(initial=0) or 1)
    by_users *= factor
    sources = np.where(by_users >= by_content, Source.GLOBAL, Source.CATEGORY)
    return (
        every_item(by_users + by_content),
        sources,
        Weighted(collected.ids, collected.weights * factor),
    )


hybrid = partial(one_by_one, answer=_by_both)

"""The table of scores for a link between two users, from the walks of two or three steps.

Links count once each, whatever their weight or direction. With d for a user's number of links:

    walk(u, v) = sum over mutual friends w of weight(d_w)
                 + sum over x linked to v of onward(two steps' walk(u, x), d_x)
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coterie.stream.errors import UsageError

KATZ_DECAY = 0.01


class LinkScore(NamedTuple):
    """All take and give arrays. A score is `walk` over `norm` of the two users' degrees."""

    factor: Callable[[np.ndarray], np.ndarray] = np.ones_like
    norm: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None  # walk, d_u, d_v
    onward: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    most_onward: int = 0  # third steps start from this many users, those who pass on most


LINK_SCORES = {
    # Resource allocation, a little kinder to hubs, whose resource flows on for one more step.
    "flow": LinkScore(lambda degree: degree**-0.8, onward=np.divide, most_onward=32),
    "common-neighbors": LinkScore(),
    "jaccard": LinkScore(norm=lambda common, one, other: one + other - common),
    "adamic-adar": LinkScore(lambda degree: 1 / np.log(np.maximum(degree, 2))),
    "resource-allocation": LinkScore(np.reciprocal),
    "sorensen": LinkScore(norm=lambda _, one, other: (one + other) / 2),
    "salton": LinkScore(norm=lambda _, one, other: np.sqrt(one * other)),
    "hub-promoted": LinkScore(norm=lambda _, one, other: np.minimum(one, other)),
    "leicht-holme-newman": LinkScore(norm=lambda _, one, other: one * other),
    "katz": LinkScore(
        lambda degree: np.full_like(degree, KATZ_DECAY**2),
        onward=lambda walks, _: walks * KATZ_DECAY,
        most_onward=512,
    ),
}
DEFAULT_LINK_SCORE = "flow"


def link_score_of(model: str | None) -> LinkScore:
    name = DEFAULT_LINK_SCORE if model is None else model
    if name not in LINK_SCORES:
        raise UsageError(f"there is no link score {name!r}; choose from {', '.join(LINK_SCORES)}")
    return LINK_SCORES[name]

"""All that turns the value of a rating into a preference."""

import numpy as np

from coterie.stream.runtime.jit import inline, kernel
from coterie.stream.store.scale import Scale
from coterie.stream.store.schema import VISITED


@inline
def liking(value: float, scale: Scale) -> float:
    """How far a rating endorses its item: 0 in the scale's lowest quarter, up to 1 at its top.

    As far as values are amounts, every one that is not negative is a full endorsement.
    """
    if value == VISITED:
        return 1.0
    share = (value - scale.low) / (scale.high - scale.low)
    opinion = min(max((share - 0.25) / 0.75, 0.0), 1.0)
    return (opinion + scale.amounts * (1 - opinion)) * (value >= scale.least_liked)


def likings_on(scale: Scale, values: np.ndarray) -> np.ndarray:
    return _likings(np.ascontiguousarray(values), scale)


@kernel
def _likings(values: np.ndarray, scale: Scale) -> np.ndarray:
    liked = np.empty(len(values))
    for at, value in enumerate(values):
        liked[at] = liking(value, scale)
    return liked


@inline
def endorsement(value: float, scale: Scale) -> float:
    """Liking on a curve that flattens at the top: good and best differ less than fair and good."""
    liked = liking(value, scale)
    return liked * (2 - liked)

"""What the default model learns, as a store keeps it."""

from typing import NamedTuple

from coterie.stream.store.manifest import Fact
from coterie.stream.store.scale import Scale
from coterie.stream.store.table import TableSpec
from coterie.stream.store.view import View

NEIGHBORS = TableSpec("neighbors", 1, whole_rows=True)  # user by user: the learned weight
GLOBAL_TERM = TableSpec("global term", 1, whole_rows=True)  # item by item: the learned weight


class Mix(NamedTuple):
    """How the terms of a score add up. These values serve until there is data to choose others."""

    partition: float = 0.4
    social: float = 0.25
    overall: float = 0.6  # the global term
    popularity: float = 0.0  # a score is multiplied by its item's popularity to this power,
    newcomer_popularity: float = 0.05  # or to this one for a user with no history
    # How far below the rating scale interest begins, in lengths of the scale. In some data, even a
    # low rating shows what a user cares about. It never makes the rated item itself a pick.
    leniency: float = 0.0


MIX, FITTED_SCALE = Fact("mix", Mix()), Fact("scale of the fits", Scale())


def mix_of(view: View) -> Mix:
    return view.fact(MIX)


def is_on_another_scale(view: View) -> bool:
    """Whether values are now read otherwise than they were for the fits that the store keeps."""
    return not view.scale.is_like(view.fact(FITTED_SCALE))

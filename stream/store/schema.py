"""The tables and columns that hold the graph, and what their fields mean. NaN is absence."""

from typing import NamedTuple

import numpy as np

from coterie.stream.runtime.jit import hot, inline
from coterie.stream.store.column import ColumnSpec
from coterie.stream.store.manifest import Fact
from coterie.stream.store.scale import Scale
from coterie.stream.store.table import TableSpec

# User by user, stored from both ends: the friendship's weight, the row's trust in the column,
# and the column's trust in the row.
TIES = TableSpec("ties", 3)
FRIENDSHIP, TRUST_GIVEN, TRUST_TAKEN = range(3)

# User by user, stored from both ends: 1 if the row blocks the column; 1 if it is blocked by it.
BLOCKS = TableSpec("blocks", 2)
BLOCKING, BLOCKED = range(2)

# User by item: the value, or VISITED if there is none; the time of the latest rating or visit.
# RATERS is item by user, with no time.
RATINGS = TableSpec("ratings", 2)
RATERS = TableSpec("raters", 1)
# User by item, for a rating that a visit has followed: its own time, or UNTIMED.
RATING_DETAILS = TableSpec("rating details", 1)
VALUE, TIME, RATED_AT = range(3)  # the fields of RATINGS, and then those of RATING_DETAILS
VISITED, UNTIMED = np.inf, -np.inf

# User or item by the word that names an attribute.
USER_ATTRIBUTES = TableSpec("user attributes", 1)
ITEM_ATTRIBUTES = TableSpec("item attributes", 1)

FORGOTTEN = ColumnSpec("forgotten", np.bool_)
RATING_COUNT = ColumnSpec("rating count", np.int32)  # of each user

TITLE = ColumnSpec("title", np.int32, -1)  # a word
CATEGORIES = ColumnSpec("categories", np.int32, -1)  # one word: the categories joined by bars
LATITUDE = ColumnSpec("latitude", np.float64, np.nan)
LONGITUDE = ColumnSpec("longitude", np.float64, np.nan)
HIDDEN = ColumnSpec("hidden", np.bool_)
RATER_COUNT = ColumnSpec("rater count", np.int32)
VALUE_COUNT = ColumnSpec("value count", np.int32)  # of the raters, those who gave a value
NEGATIVE_COUNT = ColumnSpec("negative count", np.int32)  # of those, the values under 0
VALUE_SUM = ColumnSpec("value sum", np.float64)  # with each value held to the scale
HISTOGRAM = ColumnSpec("value levels", np.float64), ColumnSpec("value level counts", np.int64)
ATTRIBUTE_COUNT = ColumnSpec("attribute count", np.int32)  # of each word: those who have it
MARKS = ColumnSpec("marks of forgetting", np.int64)  # hashes of ids; 0 where one was lifted

LINK_COUNT = Fact("links", 0)
RATING_TOTAL = Fact("ratings", 0)
FORGOTTEN_COUNT = Fact("forgotten", 0)
RATING_EDITS = Fact("rating edits", 0)  # these two only rise
ATTRIBUTE_EDITS = Fact("attribute edits", 0)
INFERRED_SCALE = Fact("scale", Scale())


class Namespace(NamedTuple):
    """The columns of a list of names. A forgotten user's name is overwritten with zeros."""

    name: str
    text: ColumnSpec
    offsets: ColumnSpec


USERS, ITEMS, WORDS = (
    Namespace(name, ColumnSpec(f"{name} text", np.uint8), ColumnSpec(f"{name} offsets", np.int64))
    for name in ("users", "items", "words")
)


@inline
def link_weight(ties: np.ndarray, entry: int) -> float:
    """The greatest of a pair's friendship and trust either way; 0 if they are no link."""
    weight = 0.0
    for field in range(3):
        if ties[entry, field] > weight:
            weight = ties[entry, field]
    return weight


@hot
def _fill_link_weights(ties: np.ndarray, weights: np.ndarray) -> None:
    for entry in range(len(ties)):
        weights[entry] = link_weight(ties, entry)


def link_weights(ties: np.ndarray) -> np.ndarray:
    weights = np.empty(len(ties))
    _fill_link_weights(ties, weights)
    return weights


DEGREE = ColumnSpec("degree", np.int32)

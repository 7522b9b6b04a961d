"""The kinds of event, and the batch of arrays in which they travel from a reader to the store."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from coterie.stream.events.strings import StringArray


class Kind(IntEnum):
    """An event's first word. The comments give its first, second, value and extra in a batch."""

    FRIEND = 0  # user, user, weight
    UNFRIEND = 1  # user, user
    TRUST = 2  # user, user, weight
    UNTRUST = 3  # user, user
    BLOCK = 4  # user, user
    UNBLOCK = 5  # user, user
    RATE = 6  # user, item, value, time
    VISIT = 7  # user, item, -, time
    UNRATE = 8  # user, item
    USER_HAS = 9  # user, word, value
    ITEM_HAS = 10  # item, word, value
    ITEM = 11  # item, the title's word or -1, the word of the categories joined by bars or NaN
    PLACE = 12  # item, -, latitude, longitude
    HIDE = 13  # item
    UNHIDE = 14  # item
    USER = 15  # user
    FORGET = 16  # user
    # These change no record. A batch lists them, and each `forget`, in `directives`.
    UNFORGET = 17
    FORGOT = 18  # an export's mark of a forgotten user
    SETTING = 19  # an export's setting

    @property
    def word(self) -> str:
        return self.name.lower().replace("_", "-")


class Events(NamedTuple):
    """Valid events in order of arrival. An absent id is -1, and an absent number NaN."""

    kinds: np.ndarray  # uint8
    first: np.ndarray  # int32
    second: np.ndarray  # int32
    values: np.ndarray  # float64
    extras: np.ndarray  # float64


@dataclass(frozen=True)
class Rejected:
    """A line that holds no valid event."""

    source: str
    line: int
    reason: str
    text: str
    users: list[str] | None = None  # whom it names; None if its fields cannot be told apart

    def __str__(self) -> str:
        return f"{self.source}, line {self.line}: {self.reason}"


class Directive(NamedTuple):
    """A line whose fields are kept as text."""

    kind: Kind
    name: str  # a user's id, a mark, or a setting's name
    text: str  # the setting's value


@dataclass(frozen=True)
class Batch:
    """What a reader hands over at once. It shares no memory with the reader.

    Ids are dense, and numbered in order of first appearance, in three namespaces: users, items,
    and words (titles, category lists and attribute names). A removal never creates an id: one that
    names an unknown id is counted in `accepted` and left out of `events`. `forget` retires its
    user's number at once, so a later event on that name gets a new number.
    """

    events: Events
    new_users: StringArray
    new_items: StringArray
    new_words: StringArray
    accepted: int
    rejected: list[Rejected]
    notes: list[str]  # what the user should know about how the input was read
    directives: list[Directive] = field(default_factory=list)
    # For each event, or for none: the time that it arrived, which serves if it has no other.
    stamps: np.ndarray = field(default_factory=lambda: np.empty(0))

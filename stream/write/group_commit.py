"""Parcels: events scanned on any thread, whose ids are interned only when their turn comes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from coterie.stream.events.interner import Vocabulary
from coterie.stream.events.kinds import Rejected
from coterie.stream.parse.batches import Piece, gather_batches
from coterie.stream.write.admission import Admission, Drops
from coterie.stream.write.apply import SortedBatch, sort_batch

MOST_LISTED = 1000
_UNLIMITED = 1 << 30  # a group is one batch, unless very many of its lines are rejected


@dataclass
class Parcel:
    """`pieces` come from `read_pieces`. `facts` are stored in the commit of the last event."""

    source: str
    pieces: Sequence[Piece] = ()
    facts: dict[str, Any] = field(default_factory=dict)
    unreadable: Sequence[Rejected] = ()  # what gave no rows at all, for the log of rejected lines

    @cached_property
    def rows(self) -> int:
        return sum(len(piece.rows.kinds) for piece in self.pieces)

    @cached_property
    def bad_rows(self) -> int:
        return sum(int(np.count_nonzero(piece.rows.problems)) for piece in self.pieces)


class Receipt(NamedTuple):
    """What became of a parcel."""

    accepted: int
    rejected: int
    first_rejected: list[Rejected]
    drops: Drops
    notes: list[str]


class Group(NamedTuple):
    """Parcels that are ready to be stored together."""

    batches: list[SortedBatch]
    facts: dict[str, Any]
    unreadable: list[Rejected]
    receipts: list[Receipt]


def gather_group(coming: Iterable[Parcel], vocabulary: Vocabulary, admission: Admission) -> Group:
    """Intern parcels as they come. Groups must be stored in the order in which they were made."""
    group, parcels = Group([], {}, [], []), list[Parcel]()

    def pieces() -> Iterator[Piece]:
        for parcel in coming:
            drops, admitted = Drops(), []
            for piece in admission.admit(parcel.source, parcel.pieces, drops):
                admitted.append(piece)
                yield piece._replace(pause=False)
            parcels.append(parcel := replace(parcel, pieces=admitted))
            group.facts.update(parcel.facts)
            group.unreadable.extend(unreadable := [*parcel.unreadable])
            notes = [note for piece in admitted for note in piece.notes]
            counts = parcel.rows - parcel.bad_rows, parcel.bad_rows + len(unreadable)
            group.receipts.append(Receipt(*counts, unreadable, drops, notes))

    batches = list(gather_batches(pieces(), vocabulary, "", _UNLIMITED))
    group.batches.extend(map(sort_batch, batches))
    owners = chain.from_iterable(repeat(at, parcel.bad_rows) for at, parcel in enumerate(parcels))
    for batch in batches:
        for (index, entry), owner in zip(enumerate(batch.rejected), owners, strict=False):
            batch.rejected[index] = replace(entry, source=parcels[owner].source)
            if len(listed := group.receipts[owner].first_rejected) < MOST_LISTED:
                listed.append(batch.rejected[index])
    return group

"""Write requests: events scanned on any thread, whose ids are interned when their turn comes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from coterie.stream.events.interner import Vocabulary
from coterie.stream.events.kinds import Rejected
from coterie.stream.parse.batches import Chunk, gather_batches
from coterie.stream.write.admission import Admission, Drops
from coterie.stream.write.apply import SortedBatch, sort_batch

MOST_LISTED = 1000
_UNLIMITED = 1 << 30  # a group is one batch, unless very many of its lines are rejected


@dataclass
class WriteRequest:
    """`chunks` come from `read_chunks`. `facts` are stored in the commit of the last event."""

    source: str
    chunks: Sequence[Chunk] = ()
    facts: dict[str, Any] = field(default_factory=dict)
    unreadable: Sequence[Rejected] = ()  # what gave no rows at all, for the log of rejected lines

    @cached_property
    def rows(self) -> int:
        return sum(len(chunk.rows.kinds) for chunk in self.chunks)

    @cached_property
    def bad_rows(self) -> int:
        return sum(int(np.count_nonzero(chunk.rows.problems)) for chunk in self.chunks)


class Ack(NamedTuple):
    """What became of a request."""

    accepted: int
    rejected: int
    first_rejected: list[Rejected]
    drops: Drops
    notes: list[str]


class Group(NamedTuple):
    """Requests that are ready to be stored together."""

    batches: list[SortedBatch]
    facts: dict[str, Any]
    unreadable: list[Rejected]
    acks: list[Ack]


def gather_group(
    coming: Iterable[WriteRequest], vocabulary: Vocabulary, admission: Admission
) -> Group:
    """Intern requests as they come. Groups must be stored in the order in which they were made."""
    group, requests = Group([], {}, [], []), list[WriteRequest]()

    def chunks() -> Iterator[Chunk]:
        for request in coming:
            drops, admitted = Drops(), []
            for chunk in admission.admit(request.source, request.chunks, drops):
                admitted.append(chunk)
                yield chunk._replace(pause=False)
            requests.append(request := replace(request, chunks=admitted))
            group.facts.update(request.facts)
            group.unreadable.extend(unreadable := [*request.unreadable])
            notes = [note for chunk in admitted for note in chunk.notes]
            counts = request.rows - request.bad_rows, request.bad_rows + len(unreadable)
            group.acks.append(Ack(*counts, unreadable, drops, notes))

    batches = list(gather_batches(chunks(), vocabulary, "", _UNLIMITED))
    group.batches.extend(map(sort_batch, batches))
    owners = chain.from_iterable(
        repeat(at, request.bad_rows) for at, request in enumerate(requests)
    )
    for batch in batches:
        for (index, entry), owner in zip(enumerate(batch.rejected), owners, strict=False):
            batch.rejected[index] = replace(entry, source=requests[owner].source)
            if len(listed := group.acks[owner].first_rejected) < MOST_LISTED:
                listed.append(batch.rejected[index])
    return group

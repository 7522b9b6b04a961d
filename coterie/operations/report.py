"""What became of an input."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from coterie.stream.errors import InputError
from coterie.stream.events.kinds import Batch, Kind, Rejected
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.write.admission import Drops
from coterie.stream.write.apply import Changes

MOST_LISTED = 20


@dataclass
class IngestReport:
    """What became of an input. `accepted` includes the repeats, loops and implied events."""

    accepted: int = 0
    repeated: int = 0  # events on pairs that changed nothing
    loops: int = 0  # events between a user and themselves, which only add the user
    rejected: int = 0
    ratings: int = 0  # events that gave a value
    dropped: int = 0  # events that named a forgotten user
    first_rejected: list[Rejected] = field(default_factory=list)
    rejected_log: Path | str | None = None  # holds every rejected line
    notes: list[str] = field(default_factory=list)
    comments: int = 0  # with blank lines, titles, headers and footers
    implied: int = 0  # events with no line of their own, such as the nodes of a matrix
    removed: dict[str, int] = field(default_factory=dict)  # rows, by the rule that removed them

    @property
    def stored(self) -> int:
        return self.accepted - self.implied - self.repeated - self.loops

    @contextmanager
    def telling_what_was_stored(self) -> Iterator[None]:
        try:
            yield
        except InputError as fault:
            if not self.accepted:
                raise
            raise InputError(f"{fault}. {self.accepted:,} events from it are stored") from None

    def close(self, stats: ReadStats, source: str, drops: Drops) -> None:
        self.dropped = drops.count
        self.notes += drops.notes(source)
        self.comments, self.implied = stats.comments, stats.implied
        self.removed = dict(stats.removed)
        if stats.node_weights is not None:
            self.notes.append(
                "a store keeps no node weights; partition the file itself to use them"
            )

    def note_reading(self, source: str, meaning: str) -> None:
        if meaning == "amounts":
            self.notes.append(
                f"{source}: the values crowd the bottom of their range, so they are read as "
                "amounts, which all show interest; if they are opinions, declare the rating scale"
            )

    def count(self, batch: Batch, changes: Changes) -> None:
        self.accepted += batch.accepted
        self.ratings += int(np.count_nonzero(batch.events.kinds == int(Kind.RATE)))
        self.repeated += changes.repeated
        self.loops += changes.loops
        self.rejected += len(batch.rejected)
        self.first_rejected += batch.rejected[: MOST_LISTED - len(self.first_rejected)]
        self.notes += batch.notes

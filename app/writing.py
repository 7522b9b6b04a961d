"""The write path: each batch is applied, clustered, added to the tree and committed as one."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from coterie.parcels import Group
from coterie.partition.engine import Engine
from coterie.partition.tree_stored import follow_links
from coterie.recommend.learned import NEIGHBORS
from coterie.stream.account import Account
from coterie.stream.admission import Admission, Drops
from coterie.stream.apply import Changes, SortedBatch, apply_batch
from coterie.stream.batches import Piece, gather_batches
from coterie.stream.errors import InputError
from coterie.stream.events import Batch, Directive, Kind, Rejected
from coterie.stream.ids import Vocabulary
from coterie.stream.marks import change_marks, mark_of, read_mark, stored_marks
from coterie.stream.rejects import RejectLog
from coterie.stream.schema import ITEMS, RATERS, RATINGS, TIES, USERS, WORDS
from coterie.stream.settings import OFF_SCALE, Settings, read_setting
from coterie.stream.store import Store
from coterie.stream.threads import in_order
from coterie.stream.writer import Writer

MOST_LISTED = 20
_TIDY_SHARE = 0.15  # of the time, at most
_BULK_EVENTS = 1 << 17  # a commit this large is part of a load, which wants all the time itself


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

    def close(self, account: Account, source: str, drops: Drops) -> None:
        self.dropped = drops.count
        self.notes += drops.notes(source)
        self.comments, self.implied = account.comments, account.implied
        self.removed = dict(account.removed)
        if account.node_weights is not None:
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


class Writing:
    """All that the writer keeps between batches. After an error, close it and make another."""

    def __init__(self, store: Store) -> None:
        self.writer = Writer(store)
        self.engine = Engine(self.writer)
        self.vocabulary = Vocabulary(*map(self.writer.interner, (USERS, ITEMS, WORDS)))
        self.admission = Admission(self.vocabulary, self.writer.settings, stored_marks(self.writer))
        self.rejects = RejectLog(store.path)
        self._tidy_due = time.monotonic() + 1  # or a merge that has no room would fail every write

    def configure(self, settings: Settings) -> None:
        self.admission.settings = settings
        self.writer.configure(settings)
        self.engine.split_oversized()
        self.writer.commit()

    def batches(
        self, source: str, pieces: Iterable[Piece], drops: Drops, batch_events: int
    ) -> Iterator[Batch]:
        """What the store admits of an input. The batches must be written in their order."""
        admitted = self.admission.admit(source, pieces, drops)
        return gather_batches(admitted, self.vocabulary, source, batch_events)

    def write(self, batch: SortedBatch) -> Changes:
        """On return the batch is durable and visible."""
        directives = batch.read.directives
        if directives:
            self._follow(directives)
        changes = apply_batch(self.writer, batch)
        if batch.read.accepted < _BULK_EVENTS or len(changes.forgotten):
            self.engine.place(changes)
            follow_links(self.writer, changes)
        else:  # they write different columns, and neither a table
            steps = partial(self.engine.place, changes), partial(follow_links, self.writer, changes)
            list(in_order(lambda step: step(), steps))
        if len(changes.forgotten):
            self.writer.erase_rows(NEIGHBORS, changes.forgotten)
        # The log goes first: a crash then leaves a line listed twice, never a forgotten name.
        with self.writer.store.translate_errors():
            self.rejects.add(batch.read.rejected, self.admission.marks)
            self.rejects.forget(name for kind, name, _ in directives if kind == Kind.FORGET)
        self.writer.commit()
        return changes

    def _follow(self, directives: list[Directive]) -> None:
        writer, marks = self.writer, {}
        for kind, name, text in directives:
            if kind != Kind.SETTING:
                mark = read_mark(name) if kind == Kind.FORGOT else mark_of(name)
                marks[mark] = kind != Kind.UNFORGET
            elif name != OFF_SCALE:
                writer.configure(replace(writer.settings, **{name: read_setting(name, text)}))
        change_marks(writer, marks)

    def write_group(self, group: Group) -> None:
        """Store parcels. Their facts go last, so that no event before them can be missing."""
        with self.writer.store.translate_errors():
            self.rejects.add(group.unreadable, self.admission.marks)
        for batch in group.batches[:-1]:
            self.write(batch)
        self.writer.facts.update(group.facts)
        if group.batches:
            self.write(group.batches[-1])
        elif group.facts:
            self.writer.commit()

    def tidy(self, group: Group) -> None:
        """Merge runs early while that is cheap, since a query searches each of them."""
        started = time.monotonic()
        if started < self._tidy_due or sum(x.accepted for x in group.receipts) > _BULK_EVENTS:
            return
        for spec in (RATINGS, RATERS, TIES):
            self.writer.compact(spec)
        self._tidy_due = started + (time.monotonic() - started) / _TIDY_SHARE

    def close(self) -> None:
        self.writer.close()

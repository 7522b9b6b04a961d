"""The write path: each batch is applied, clustered, added to the tree and committed as one."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from coterie.operations.report import IngestReport
from coterie.partition.cst.stored import follow_links
from coterie.partition.online.engine import Engine
from coterie.recommend.blend.state import NEIGHBORS
from coterie.stream.events.interner import Vocabulary
from coterie.stream.events.kinds import Batch, Directive, Kind
from coterie.stream.parse.batches import Chunk, gather_batches, stamped
from coterie.stream.readers.read import ReadOptions, ReadStats, read_chunks
from coterie.stream.runtime.duty_cycle import DutyCycle
from coterie.stream.runtime.progress import Progress
from coterie.stream.runtime.threads import in_order, read_ahead
from coterie.stream.store.folder import Store
from coterie.stream.store.marks import change_marks, mark_of, read_mark, stored_marks
from coterie.stream.store.schema import ITEMS, RATERS, RATINGS, TIES, USERS, WORDS
from coterie.stream.store.settings import OFF_SCALE, Settings, read_setting
from coterie.stream.store.writer import Writer
from coterie.stream.write.admission import Admission, Drops
from coterie.stream.write.apply import Changes, SortedBatch, apply_batch, sort_batch
from coterie.stream.write.group_commit import Group
from coterie.stream.write.reject_log import RejectLog

_BATCH_EVENTS = 11 << 16  # each takes some 200 bytes on its way; fewer mean more runs to search
_TIDY_SHARE = 0.15  # of the time, at most
_BULK_EVENTS = 1 << 17  # a commit this large is part of a load, which wants all the time itself


class WriteSession:
    """All that the writer keeps between batches. After an error, close it and make another."""

    def __init__(self, store: Store) -> None:
        self.writer = Writer(store)
        self.engine = Engine(self.writer)
        self.vocabulary = Vocabulary(*map(self.writer.interner, (USERS, ITEMS, WORDS)))
        self.admission = Admission(self.vocabulary, self.writer.settings, stored_marks(self.writer))
        self.rejects = RejectLog(store.path)
        # It starts with a rest, or a merge that has no room would fail every write.
        self._tidying = DutyCycle(_TIDY_SHARE, first_rest=1)

    def configure(self, settings: Settings) -> None:
        self.admission.settings = settings
        self.writer.configure(settings)
        self.engine.split_oversized()
        self.writer.commit()

    def ingest(self, source: Any, options: ReadOptions, progress: Progress) -> IngestReport:
        report, stats, drops = IngestReport(), ReadStats(), Drops()
        name, chunks = read_chunks(source, options, stats)
        batches = self._batches(name, chunks, drops, _BATCH_EVENTS)
        with report.telling_what_was_stored():
            for batch in read_ahead(map(sort_batch, batches)):
                report.count(batch.read, self.write(batch))
                progress("Storing events", report.accepted, None)
        report.close(stats, name, drops)
        if report.ratings:
            report.note_reading(name, self.writer.scale.meaning)
        report.rejected_log = self.rejects.path if report.rejected else None
        return report

    def add(self, event: tuple[Any, ...]) -> IngestReport:
        """Store one event, stamped. A bad one is reported, and not logged."""
        report, drops = IngestReport(), Drops()
        chunks = stamped(read_chunks([event], ReadOptions(kind="events"))[1])
        for batch in self._batches("add", chunks, drops, 1):
            report.count(batch, self.write(sort_batch(replace(batch, rejected=[]))))
        report.close(ReadStats(), "add", Drops(drops.count))
        return report

    def _batches(
        self, source: str, chunks: Iterable[Chunk], drops: Drops, batch_events: int
    ) -> Iterator[Batch]:
        """What the store admits of an input. The batches must be written in their order."""
        admitted = self.admission.admit(source, chunks, drops)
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
        """Store requests. Their facts go last, so that no event before them can be missing."""
        with self.writer.store.translate_errors():
            self.rejects.add(group.unreadable, self.admission.marks)
        for batch in group.batches[:-1]:
            self.write(batch)
        self.writer.put_facts(group.facts)
        if group.batches:
            self.write(group.batches[-1])
        elif group.facts:
            self.writer.commit()

    def tidy(self, group: Group) -> None:
        """Merge runs early while that is cheap, since a query searches each of them."""
        if not self._tidying.rest and sum(x.accepted for x in group.acks) <= _BULK_EVENTS:
            with self._tidying.working():
                for spec in (RATINGS, RATERS, TIES):
                    self.writer.compact(spec)

    def close(self) -> None:
        self.writer.close()

"""Reading an input back into plain tuples."""

import io
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import pytest

from coterie.stream.errors import InputError
from coterie.stream.events.fields import FIELDS
from coterie.stream.events.interner import Vocabulary
from coterie.stream.events.kinds import Batch, Kind, Rejected
from coterie.stream.readers.read import ReadOptions, ReadStats, read_batches


class Pieces(io.RawIOBase):
    """A stream that returns the given pieces, one a read."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = [chunk for chunk in chunks if chunk][::-1]

    def read(self, size: int = -1) -> bytes:
        chunk = self._chunks.pop() if self._chunks else b""
        if len(chunk) > size:
            self._chunks.append(chunk[size:])
        return chunk[:size]


@dataclass
class Reading:
    """What the batches said, with ids spelled from their own lists of new names."""

    events: list[tuple[Any, ...]] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    users: list[str] = field(default_factory=list)
    items: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    error: str = ""
    stats: ReadStats = field(default_factory=ReadStats, compare=False)

    def add(self, batch: Batch) -> None:
        self.users += batch.new_users.tolist()
        self.items += batch.new_items.tolist()
        self.words += batch.new_words.tolist()
        self.rejected += batch.rejected
        self.notes += batch.notes
        self.sizes.append(batch.accepted)
        for kind, *rest in zip(*(array.tolist() for array in batch.events), strict=True):
            self.events.append(self._spell(Kind(kind), *rest))

    def _spell(self, kind: Kind, first: int, second: int, *numbers: float) -> tuple[Any, ...]:
        spaces = {"user": self.users, "other": self.users, "item": self.items}
        names = [spaces.get(name, self.words) for name in FIELDS[kind]]
        ids = [names[0][first], *([names[1][second]] if second >= 0 else [])]
        known = [number for number in numbers if not math.isnan(number)]
        if kind == Kind.ITEM:
            return ("item", *[*ids, None][:2], *(self.words[int(word)] for word in known))
        return (kind.word, *ids, *known)


@pytest.fixture(scope="session")
def read() -> Callable[..., Reading]:
    """Read a source. `cuts` splits bytes into separate reads at those offsets."""

    def read(source: Any, batch_events: int = 1 << 20, cuts: Any = (), **options: Any) -> Reading:
        if cuts:
            bounds = [0, *sorted(cuts), len(source)]
            source = Pieces(source[bounds[at] : bounds[at + 1]] for at in range(len(cuts) + 1))
        reading = Reading()
        try:
            settings = ReadOptions(**options), batch_events, reading.stats
            for batch in read_batches(source, Vocabulary(), *settings):
                reading.add(batch)
        except InputError as error:
            reading.error = str(error)
        return reading

    return read

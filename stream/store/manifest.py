"""The manifest, which says what a commit holds, and the facts that it keeps beside the data."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from msgspec import Struct, field

from coterie.stream.store.settings import Settings

FORMAT = 2  # a view migrates format 1
Value = TypeVar("Value")


class StoredRun(Struct, array_like=True, frozen=True):
    segment: int
    pages: int
    entries: int
    longest_row: int


class StoredColumn(Struct, array_like=True, frozen=True):
    segment: int = -1
    pieces: int = 0
    length: int = 0
    size: int = 0  # the bytes of its full copy and of the patches since


class Manifest(Struct):
    format: int = FORMAT
    settings: Settings = field(default_factory=Settings)
    next_segment: int = 0
    tables: dict[str, list[StoredRun]] = {}  # the newest run first
    columns: dict[str, StoredColumn] = {}
    facts: dict[str, Any] = {}
    retired: list[int] = []  # segments that a pinned view still reads

    def run_segments(self) -> set[int]:
        return {run.segment for runs in self.tables.values() for run in runs}


@dataclass(frozen=True)
class Fact(Generic[Value]):
    """A small value that commits with the data. A named tuple is stored as a list."""

    name: str
    default: Value

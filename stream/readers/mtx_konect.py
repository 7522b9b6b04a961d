"""Matrix Market and KONECT files: tables whose opening lines say how to read them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import chain

import numpy as np

from coterie.stream.errors import InputError, UsageError
from coterie.stream.events.fields import FIELDS, SKIP, Columns
from coterie.stream.events.kinds import Kind
from coterie.stream.parse.batches import Chunk, empty_chunk
from coterie.stream.parse.blocks import ByteSource
from coterie.stream.parse.delimited import text_chunks
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.parse.reasons import NOT_A_SIGN, OUT_OF_RANGE
from coterie.stream.parse.sniffer import Layout, fixed_layout
from coterie.stream.parse.validate import ParsedRows
from coterie.stream.plurals import counted
from coterie.stream.readers.objects import array_chunks, edge_kind, numbered_chunks
from coterie.stream.readers.repeats import EntrySums

_BANNER = re.compile(
    rb"%%?matrixmarket\s+matrix\s+(coordinate|array)\s+(real|double|integer|pattern|complex)"
    rb"\s+(general|symmetric|skew-symmetric|hermitian)\s*"
)
_KONECT = re.compile(rb"\s*% *(sym|asym|bip)\b\s*([a-z]*)")
_COUNTS = re.compile(rb"[%\s]*(\d{1,18})\s+(\d{1,18})\s+(\d{1,18})\s*")
_SOCIAL = (Kind.FRIEND, Kind.TRUST)
_REMOVALS = {Kind.FRIEND: Kind.UNFRIEND, Kind.TRUST: Kind.UNTRUST, Kind.VISIT: Kind.UNRATE}


class _CoordinateFile(ABC):
    """Numbered nodes, and a line for each entry. Repeated entries add up."""

    def __init__(self, source: ByteSource, options: ReadOptions, stats: ReadStats) -> None:
        self._source, self._name, self._options, self._stats = source, source.name, options, stats
        self._kind, self._symmetric = Kind.FRIEND, False
        self._height = self._width = 0
        self._promised: int | None = None
        self._dynamic = False  # whether lines add and remove, and so count in their order
        self._scanned_as = Kind.FRIEND
        self._merge: np.ufunc = np.fmax  # of repeats' second numbers: the latest time

    def chunks(self) -> Iterator[Chunk]:
        chunks = text_chunks(self._source, self._stats, self._layout)
        chunks = self._checked(chain([next(chunks)], chunks))
        yield from numbered_chunks(Kind.USER, self._height, self._name, self._stats)
        if self._kind not in _SOCIAL:
            yield from numbered_chunks(Kind.ITEM, self._width, self._name, self._stats)
        if not self._dynamic and self._scanned_as != Kind.VISIT:
            chunks = self._summed(chunks)
        for chunk in map(self._adapt, chunks):
            yield chunk
            if self._symmetric and self._kind != Kind.FRIEND:
                yield _mirrored(chunk)

    def _checked(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        entries = 0
        for chunk in chunks:
            entries += len(chunk.rows.kinds)
            self._check(chunk.rows)
            yield chunk
        if self._promised is not None and self._promised != entries:
            promised = counted(self._promised, "entries")
            yield self._miscounted(f"promises {promised}, but has {entries:,}")

    def _summed(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        """Bad lines at once, and each pair when the input has ended and its sum is known."""
        named = pairs = 0
        with EntrySums(self._symmetric, self._merge) as sums:
            for chunk in chunks:
                rows = chunk.rows
                ends, good = rows.tokens.keys.reshape(-1, rows.width)[:, :2], rows.problems == 0
                numbered = good & ((ends[:, 0] | ends[:, 1]) >> 31 == 0)
                sums.add(ends[numbered], rows.numbers[numbered])
                named += int(good.sum() - numbered.sum())
                yield chunk.take(~numbered)
            for ends, numbers in sums.sums():
                pairs += len(ends)
                used = len(FIELDS[self._scanned_as]) - 2
                yield from array_chunks(self._scanned_as, *ends.T, *numbers.T[:used])
        if sums.count > pairs:
            self._stats.removed["entries added to an earlier one"] += sums.count - pairs
        if named:
            entries = counted(named, "entries")
            yield empty_chunk([f"{self._name}: did not add up {entries} with no node numbers"])

    def _choose_kind(self, natural: Kind, bipartite: bool) -> None:
        self._kind = natural
        if self._options.kind or self._options.columns:
            self._kind = edge_kind(self._name, self._options, ("friend", "trust", "rate", "visit"))
        if bipartite and self._kind in _SOCIAL:
            raise UsageError(
                f"{self._name}: joins two different sets, so it holds no links between users; "
                "use --kind rate or --kind visit"
            )

    def _fixed(self, scanned_as: Kind, columns: Columns, skipped: int) -> Layout:
        layout, self._scanned_as = fixed_layout(" ", scanned_as, columns, skipped), scanned_as
        if self._symmetric and self._kind != Kind.FRIEND:
            layout.notes.append(f"{self._name}: is symmetric, so each entry is stored both ways")
        return layout._replace(kind=self._kind)

    @abstractmethod
    def _layout(self, lines: Iterator[bytes]) -> Layout:
        """Read the opening lines, and settle the kind and the sizes."""

    @abstractmethod
    def _check(self, rows: ParsedRows) -> None:
        """Reject the scanned rows that the format does not allow."""

    @abstractmethod
    def _adapt(self, chunk: Chunk) -> Chunk:
        """Turn scanned rows into the events that they stand for."""

    def _miscounted(self, fault: str) -> Chunk:
        raise InputError(f"{self._name}: {fault}; download or copy the file again")


def _mirrored(chunk: Chunk) -> Chunk:
    rows, keys = chunk.rows, chunk.rows.tokens.keys
    rows = rows.take(np.flatnonzero((rows.problems == 0) & (keys[::2] != keys[1::2])))
    for array in (rows.tokens.keys, rows.tokens.spans):
        array[::2], array[1::2] = array[1::2].copy(), array[::2].copy()
    return chunk._replace(rows=rows, notes=())


class MatrixMarket(_CoordinateFile):
    """Row i is user i. Column j is user j, or item j in a matrix that is not square."""

    def _layout(self, lines: Iterator[bytes]) -> Layout:
        if not (banner := _BANNER.fullmatch(next(lines, b"").lower())):
            raise InputError(
                f"{self._name}: does not start like `%%MatrixMarket matrix coordinate real "
                "general`; if it is a list of edges, pass --format table"
            )
        if banner[1] == b"array":
            raise InputError(f"{self._name}: is a dense matrix; save it in coordinate form")
        self._values, self._symmetric = banner[2], banner[3] != b"general"
        skipped = self._read_sizes(lines)
        pattern, square = self._values == b"pattern", self._height == self._width
        self._choose_kind(
            Kind.FRIEND if square else Kind.VISIT if pattern else Kind.RATE, not square
        )
        if banner[3] == b"skew-symmetric" and self._kind in (Kind.TRUST, Kind.RATE):
            raise UsageError(f"{self._name}: is skew-symmetric; read it with --kind friend")
        if pattern:
            return self._fixed(self._kind, (0, 1), skipped)
        if self._values == b"complex":
            self._merge = np.add
        # A rating may be any number, and its time has room for an imaginary part.
        return self._fixed(Kind.RATE, (0, 1, 2, 3)[: 3 + (self._values == b"complex")], skipped)

    def _read_sizes(self, lines: Iterator[bytes]) -> int:
        """Returns the number of the size line."""
        filled = ((at, x) for at, x in enumerate(lines, 2) if x.strip()[:1] not in (b"", b"%"))
        number, line = next(filled, (2, b""))
        if not (sizes := _COUNTS.fullmatch(line)):
            raise InputError(
                f"{self._name}, line {number}: expected the numbers of rows, columns and entries; "
                "if this is a list of edges, remove its banner"
            )
        self._height, self._width, self._promised = map(int, sizes.groups())
        return number

    def _check(self, rows: ParsedRows) -> None:
        keys = rows.tokens.keys.reshape(-1, 2)
        outside = (keys < 1) | (keys > (self._height, self._width))
        rows.reject(outside[:, 0] | outside[:, 1], OUT_OF_RANGE)

    def _adapt(self, chunk: Chunk) -> Chunk:
        rows = chunk.rows
        if self._values == b"pattern":
            return chunk
        values, imaginary = rows.numbers.T
        if self._values == b"complex":
            values[:], imaginary[:] = np.hypot(values, np.nan_to_num(imaginary)), np.nan
        if self._kind == Kind.RATE:
            return chunk
        kept = (values != 0) | (rows.problems != 0)
        if zeros := len(kept) - int(kept.sum()):
            self._stats.removed["zero entries"] += zeros
        if self._kind != Kind.TRUST:
            values[:] = np.abs(values) if self._kind == Kind.FRIEND else np.nan
        rows.recast(kept, self._kind)
        return chunk.take(kept)


class Konect(_CoordinateFile):
    """Rows of from, to, weight and time. In a bipartite network, the right side is items."""

    def _layout(self, lines: Iterator[bytes]) -> Layout:
        lines = filter(bytes.strip, lines)
        if not (opening := _KONECT.match(next(lines, b"").lower())):
            raise InputError(
                f"{self._name}: does not start like `% sym unweighted`; "
                "if it is a list of edges, pass --format table"
            )
        bipartite, weights = opening[1] == b"bip", opening[2].decode()
        self._symmetric, self._dynamic = opening[1] == b"sym", weights == "dynamic"
        second = next(lines, b"")
        if second.startswith(b"%") and (counts := _COUNTS.fullmatch(second)):
            self._promised, self._height, self._width = map(int, counts.groups())
        valued = weights not in ("", "unweighted", "positive", "dynamic")
        if bipartite:
            self._choose_kind(Kind.RATE if valued else Kind.VISIT, True)
        else:
            self._choose_kind(Kind.TRUST if valued and "pos" not in weights else Kind.FRIEND, False)
        if self._dynamic and self._kind not in _REMOVALS:
            raise UsageError(f"{self._name}: is dynamic, and has no ratings; use --kind visit")
        if not weights and self._kind in (Kind.FRIEND, Kind.VISIT):
            return self._fixed(self._kind, (0, 1), 0)
        if self._kind in _SOCIAL:
            return self._fixed(Kind.TRUST if self._dynamic else self._kind, (0, 1, 2, SKIP), 0)
        if self._dynamic or self._kind == Kind.RATE:
            return self._fixed(Kind.RATE, (0, 1, 2, 3), 0)
        return self._fixed(Kind.VISIT, (0, 1, SKIP, 2), 0)

    def _check(self, rows: ParsedRows) -> None:
        if self._dynamic:
            rows.reject(np.abs(rows.numbers[:, 0]) != 1, NOT_A_SIGN)

    def _adapt(self, chunk: Chunk) -> Chunk:
        if self._dynamic:
            rows, signs = chunk.rows, chunk.rows.numbers[:, 0]
            rows.recast(signs > 0, self._kind)
            rows.recast(signs < 0, _REMOVALS[self._kind])
            rows.numbers[signs < 0] = np.nan
            if self._kind == Kind.VISIT:
                signs[:] = np.nan
        return chunk

    def _miscounted(self, fault: str) -> Chunk:
        """Only a note, since the count line is a comment, which people leave in a sample."""
        return empty_chunk([f"{self._name}: {fault}; check that it is complete"])

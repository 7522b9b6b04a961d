"""Folders of tables that are published together: Foursquare's dump, and MovieLens."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from coterie.stream.errors import InputError, UsageError
from coterie.stream.events.interner import ADD, FIND, Interner
from coterie.stream.events.kinds import Kind
from coterie.stream.events.strings import pack_strings
from coterie.stream.parse.batches import Chunk, empty_chunk
from coterie.stream.parse.cells import ALL, ROWS_AT_ONCE, CellWriter
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.read_stats import ReadStats
from coterie.stream.parse.reasons import MISSING
from coterie.stream.parse.validate import NO_SPACE, ParsedRows
from coterie.stream.readers.detect import COMPRESSED, file_chunks

_FOURSQUARE = ("venues", "socialgraph", "ratings", "checkins", "users")
_RATINGS, _TITLES = r"ratings\.(csv|dat)|u\.data", r"movies\.(csv|dat)|u\.item"
_UNPLACED = "without coordinates"


def dump_format(folder: Path) -> str | None:
    if _find(folder, r"socialgraph\.dat"):
        return "foursquare"
    return "movielens" if _find(folder, _RATINGS) and _find(folder, _TITLES) else None


def dump_files(folder: Path, options: ReadOptions) -> tuple[str, list[Path]]:
    """A folder's format, and its tables in the order of reading. All must be there."""
    chosen = options.format or dump_format(folder)
    if chosen not in ("foursquare", "movielens"):
        raise InputError(
            f"{folder}: is a folder; name the files in it, or for a published dump pass "
            "--format foursquare or --format movielens"
        )
    if options.kind or options.columns:
        raise UsageError(f"the tables of {chosen} are known; leave out --kind and --columns")
    wanted = {f"{table}.dat": rf"{table}\.dat" for table in _FOURSQUARE}
    if chosen == "movielens":
        wanted = {"movies.csv, movies.dat or u.item": _TITLES}
        wanted["ratings.csv, ratings.dat or u.data"] = _RATINGS
    files = []
    for name, pattern in wanted.items():
        if (path := _find(folder, pattern)) is None:
            raise InputError(f"{folder}: has no {name}; give the folder of the whole {chosen} dump")
        files.append(path)
    return chosen, files


def dump_chunks(folder: Path, options: ReadOptions, stats: ReadStats) -> Iterator[Chunk]:
    stats.format, files = dump_files(folder, options)
    dump = _Dump(options, stats)
    yield from (dump.foursquare if stats.format == "foursquare" else dump.movielens)(*files)


def _find(folder: Path, pattern: str) -> Path | None:
    paths = sorted(folder.iterdir())
    return next(
        (path for path in paths if re.fullmatch(f"({pattern}){COMPRESSED}", path.name)), None
    )


def _numbers(
    ids: Interner, rows: ParsedRows, field: int, chosen: np.ndarray, action: int
) -> np.ndarray:
    """For the rows of a mask, a field's number among ids that the store never sees; else -1."""
    spaces = np.full(len(rows.tokens.keys), NO_SPACE, np.uint8)
    spaces[field :: rows.width][chosen] = 0
    numbers = np.full(len(spaces), -1, np.int32)
    tokens = rows.tokens._replace(spaces=spaces, actions=np.full(len(spaces), action, np.uint8))
    ids.resolve(tokens, 0, numbers)
    return numbers[field :: rows.width]


class _Dump:
    def __init__(self, options: ReadOptions, stats: ReadStats) -> None:
        self._options, self._stats = options, stats
        self._venues = Interner()

    def movielens(self, titles: Path, ratings: Path) -> Iterator[Chunk]:
        """Titles go first, so that a wrong encoding is found before the long part."""
        placeholder = Interner()
        placeholder.extend(pack_strings(["(no genres listed)"]))
        for chunk in self._table(titles, "item"):
            genres = chunk.rows.tokens.spaces[2::3]
            genres[_numbers(placeholder, chunk.rows, 2, genres != NO_SPACE, FIND) == 0] = NO_SPACE
            yield chunk
        yield from self._table(ratings, "rate")

    def foursquare(
        self, venues: Path, friends: Path, ratings: Path, checkins: Path, users: Path
    ) -> Iterator[Chunk]:
        """Users go last, so that those with friends are placed by their friendships."""
        for chunk in self._table(venues, "place"):
            problems = chunk.rows.problems
            _numbers(self._venues, chunk.rows, 0, problems == 0, ADD)
            blank = (problems == MISSING + 1) | (problems == MISSING + 2)
            yield self._without(chunk, blank, f"venues {_UNPLACED}")
        yield from self._table(friends, "friend")
        yield from self._merged_ratings(ratings)
        for chunk in self._table(checkins, "visit"):
            unplaced = (chunk.rows.problems == 0) & (self._venue_numbers(chunk.rows) < 0)
            yield self._without(chunk, unplaced, f"check-ins at venues {_UNPLACED}")
        yield from self._table(users, "user")

    def _table(self, path: Path, kind: str) -> Iterator[Chunk]:
        stats, options = ReadStats(), replace(self._options, kind=kind, format=None)
        try:
            for chunk in file_chunks(str(path), options, stats):
                # Which columns are used is part of the format, and no news.
                notes = [note for note in chunk.notes if "; --columns can" not in note]
                yield chunk._replace(notes=notes, source=str(path), pause=False)
        finally:
            self._stats.comments += stats.comments
        self._stats.columns.append(f"{path.name} ({' '.join(stats.columns)})")
        yield empty_chunk(pause=True)

    def _without(self, chunk: Chunk, dropped: np.ndarray, rule: str) -> Chunk:
        self._stats.removed[rule] += int(dropped.sum())
        return chunk.take(~dropped)

    def _venue_numbers(self, rows: ParsedRows) -> np.ndarray:
        return _numbers(self._venues, rows, 1, rows.problems == 0, FIND)

    def _merged_ratings(self, path: Path) -> Iterator[Chunk]:
        """Repeats may lie anywhere in the file, so all ratings are held, at 16 bytes each."""
        users, pairs, values = Interner(), [np.empty(0, np.int64)], [np.empty(0)]
        for chunk in self._table(path, "rate"):
            good, venues = chunk.rows.problems == 0, self._venue_numbers(chunk.rows)
            kept = venues >= 0
            raters = _numbers(users, chunk.rows, 0, kept, ADD)
            pairs.append(raters[kept].astype(np.int64) << 32 | venues[kept])
            values.append(chunk.rows.numbers[kept, 0])
            self._stats.removed[f"ratings of venues {_UNPLACED}"] += int((good & ~kept).sum())
            yield chunk.take(~good)
        distinct, merged = _ceiling_means(np.concatenate(pairs), np.concatenate(values))
        self._stats.removed["repeated ratings"] += sum(map(len, pairs)) - len(distinct)
        del pairs, values
        for start in range(0, len(distinct), ROWS_AT_ONCE):
            some = distinct[start : start + ROWS_AT_ONCE]
            writer = CellWriter(len(some))
            writer.put_picked(0, users.names, some >> 32)
            writer.put_picked(1, self._venues.names, some & 0xFFFFFFFF)
            writer.put_floats(ALL, 2, merged[start : start + ROWS_AT_ONCE])
            yield empty_chunk()._replace(rows=writer.rows(Kind.RATE), source=str(path))


def _ceiling_means(pairs: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair once, with its only value, or with the ceiling of the mean of several."""
    order = np.argsort(pairs, kind="stable")
    pairs, values = pairs[order], values[order]
    del order
    starts = np.flatnonzero(np.diff(pairs, prepend=-1))
    counts = np.diff(starts, append=len(pairs))
    means = np.add.reduceat(values, starts) / counts
    return pairs[starts], np.ceil(means, out=means, where=counts > 1)

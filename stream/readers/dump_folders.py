"""Folders of tables that are published together: Foursquare's dump, and MovieLens."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from coterie.stream.errors import InputError, UsageError
from coterie.stream.events.interner import ADD, FIND, Interner
from coterie.stream.events.kinds import Kind
from coterie.stream.events.strings import pack_names
from coterie.stream.parse.batches import Piece, empty_piece
from coterie.stream.parse.cells import ALL, ROWS_AT_ONCE, CellWriter
from coterie.stream.parse.options import ReadOptions
from coterie.stream.parse.read_stats import Account
from coterie.stream.parse.reasons import MISSING
from coterie.stream.parse.validate import NO_SPACE, Rows
from coterie.stream.readers.detect import COMPRESSED, file_pieces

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


def dump_pieces(folder: Path, options: ReadOptions, account: Account) -> Iterator[Piece]:
    account.format, files = dump_files(folder, options)
    dump = _Dump(options, account)
    yield from (dump.foursquare if account.format == "foursquare" else dump.movielens)(*files)


def _find(folder: Path, pattern: str) -> Path | None:
    paths = sorted(folder.iterdir())
    return next(
        (path for path in paths if re.fullmatch(f"({pattern}){COMPRESSED}", path.name)), None
    )


def _numbers(ids: Interner, rows: Rows, field: int, chosen: np.ndarray, action: int) -> np.ndarray:
    """For the rows of a mask, a field's number among ids that the store never sees; else -1."""
    spaces = np.full(len(rows.tokens.keys), NO_SPACE, np.uint8)
    spaces[field :: rows.width][chosen] = 0
    numbers = np.full(len(spaces), -1, np.int32)
    tokens = rows.tokens._replace(spaces=spaces, actions=np.full(len(spaces), action, np.uint8))
    ids.resolve(tokens, 0, numbers)
    return numbers[field :: rows.width]


class _Dump:
    def __init__(self, options: ReadOptions, account: Account) -> None:
        self._options, self._account = options, account
        self._venues = Interner()

    def movielens(self, titles: Path, ratings: Path) -> Iterator[Piece]:
        """Titles go first, so that a wrong encoding is found before the long part."""
        placeholder = Interner()
        placeholder.extend(pack_names(["(no genres listed)"]))
        for piece in self._table(titles, "item"):
            genres = piece.rows.tokens.spaces[2::3]
            genres[_numbers(placeholder, piece.rows, 2, genres != NO_SPACE, FIND) == 0] = NO_SPACE
            yield piece
        yield from self._table(ratings, "rate")

    def foursquare(
        self, venues: Path, friends: Path, ratings: Path, checkins: Path, users: Path
    ) -> Iterator[Piece]:
        """Users go last, so that those with friends are placed by their friendships."""
        for piece in self._table(venues, "place"):
            problems = piece.rows.problems
            _numbers(self._venues, piece.rows, 0, problems == 0, ADD)
            blank = (problems == MISSING + 1) | (problems == MISSING + 2)
            yield self._without(piece, blank, f"venues {_UNPLACED}")
        yield from self._table(friends, "friend")
        yield from self._merged_ratings(ratings)
        for piece in self._table(checkins, "visit"):
            unplaced = (piece.rows.problems == 0) & (self._venue_numbers(piece.rows) < 0)
            yield self._without(piece, unplaced, f"check-ins at venues {_UNPLACED}")
        yield from self._table(users, "user")

    def _table(self, path: Path, kind: str) -> Iterator[Piece]:
        account, options = Account(), replace(self._options, kind=kind, format=None)
        try:
            for piece in file_pieces(str(path), options, account):
                # Which columns are used is part of the format, and no news.
                notes = [note for note in piece.notes if "; --columns can" not in note]
                yield piece._replace(notes=notes, source=str(path), pause=False)
        finally:
            self._account.comments += account.comments
        self._account.columns.append(f"{path.name} ({' '.join(account.columns)})")
        yield empty_piece(pause=True)

    def _without(self, piece: Piece, dropped: np.ndarray, rule: str) -> Piece:
        self._account.removed[rule] += int(dropped.sum())
        return piece.take(~dropped)

    def _venue_numbers(self, rows: Rows) -> np.ndarray:
        return _numbers(self._venues, rows, 1, rows.problems == 0, FIND)

    def _merged_ratings(self, path: Path) -> Iterator[Piece]:
        """Repeats may lie anywhere in the file, so all ratings are held, at 16 bytes each."""
        users, pairs, values = Interner(), [np.empty(0, np.int64)], [np.empty(0)]
        for piece in self._table(path, "rate"):
            good, venues = piece.rows.problems == 0, self._venue_numbers(piece.rows)
            kept = venues >= 0
            raters = _numbers(users, piece.rows, 0, kept, ADD)
            pairs.append(raters[kept].astype(np.int64) << 32 | venues[kept])
            values.append(piece.rows.numbers[kept, 0])
            self._account.removed[f"ratings of venues {_UNPLACED}"] += int((good & ~kept).sum())
            yield piece.take(~good)
        distinct, merged = _ceiling_means(np.concatenate(pairs), np.concatenate(values))
        self._account.removed["repeated ratings"] += sum(map(len, pairs)) - len(distinct)
        del pairs, values
        for start in range(0, len(distinct), ROWS_AT_ONCE):
            some = distinct[start : start + ROWS_AT_ONCE]
            writer = CellWriter(len(some))
            writer.put_picked(0, users.names, some >> 32)
            writer.put_picked(1, self._venues.names, some & 0xFFFFFFFF)
            writer.put_floats(ALL, 2, merged[start : start + ROWS_AT_ONCE])
            yield empty_piece()._replace(rows=writer.rows(Kind.RATE), source=str(path))


def _ceiling_means(pairs: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair once, with its only value, or with the ceiling of the mean of several."""
    order = np.argsort(pairs, kind="stable")
    pairs, values = pairs[order], values[order]
    del order
    starts = np.flatnonzero(np.diff(pairs, prepend=-1))
    counts = np.diff(starts, append=len(pairs))
    means = np.add.reduceat(values, starts) / counts
    return pairs[starts], np.ceil(means, out=means, where=counts > 1)

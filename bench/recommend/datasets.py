"""Data sets for comparing recommenders: read through the one reader, and split for testing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from coterie.inputs.checks import check_choice
from coterie.stream.errors import InputError, UsageError
from coterie.stream.events.interner import Vocabulary
from coterie.stream.events.kinds import Events, Kind
from coterie.stream.events.tsv import Picked, format_rows
from coterie.stream.generators.town import Town
from coterie.stream.plurals import counted
from coterie.stream.readers.read import ReadOptions, read_batches
from coterie.stream.readers.strict import join_events, strict

SPLITS = ("given", "random", "temporal")
_SIDE_FILES = {"trust": "trust", "friends": "friend", "items": "item", "places": "place"}
_USED_KINDS = (Kind.RATE, Kind.VISIT, Kind.FRIEND, Kind.TRUST, Kind.ITEM, Kind.PLACE)


class Ratings(NamedTuple):
    """Rows of (user, item) as whole numbers. A visit's value and an unknown time are NaN."""

    pairs: np.ndarray
    values: np.ndarray
    times: np.ndarray

    def take(self, rows: np.ndarray) -> "Ratings":
        return Ratings(*(column[rows] for column in self))

    def rated(self) -> "Ratings":
        return self.take(~np.isnan(self.values))

    def as_visits(self) -> "Ratings":
        return self._replace(values=np.full_like(self.values, np.nan))

    def without_times(self) -> "Ratings":
        return self._replace(times=np.full_like(self.times, np.nan))

    def in_time_order(self) -> "Ratings":
        if np.isnan(self.times).any():
            raise InputError(
                "a temporal split or a replay needs a time on every row; "
                "name its column, as in --columns user,item,value,time"
            )
        return self.take(np.argsort(self.times, kind="stable"))

    def lines(self) -> bytes:
        rated, visited = self.rated(), self.take(np.isnan(self.values))
        visits = format_rows("visit", *visited.pairs.T, visited.times)
        return format_rows("rate", *rated.pairs.T, rated.values, rated.times) + visits


@dataclass(frozen=True)
class DataSet:
    """Ids are the reader's dense numbers everywhere, so that answers need no translation."""

    name: str
    whole: Ratings
    train: Ratings
    test: Ratings
    links: np.ndarray  # each linked pair of users, once in each direction
    context: bytes  # event lines of friendship, trust, items and places

    @property
    def tested_users(self) -> np.ndarray:
        return np.intersect1d(self.train.pairs[:, 0], self.test.pairs[:, 0])


@dataclass(frozen=True)
class Reading:
    """How to read and split inputs. `side_files` are keyed by the kind of their rows."""

    kind: str = "rate"
    columns: str | None = None
    side_files: Sequence[tuple[str, Path]] = ()
    split: str | None = None  # None: given for a folder, otherwise random
    test_share: float = 0.2
    seed: int = 0

    def __post_init__(self) -> None:
        if self.kind not in ("rate", "visit", "events"):
            raise UsageError(f"--kind is {self.kind!r}; choose from rate, visit, events")
        if self.split is not None:
            check_choice("split", self.split, SPLITS)
        if not 0 < self.test_share < 1:
            raise UsageError(f"--test-share is {self.test_share}; give a number between 0 and 1")
        ReadOptions(self.kind, self.columns)


def load_all(paths: Sequence[Path], reading: Reading, note: Callable[[str], None]) -> list[DataSet]:
    """With no paths, a made-up town. A data set takes its path's last part as its name."""
    if not paths:
        town = Town(people=1000, outings=20, seed=reading.seed)
        return [load_data("town", b"".join(town.lines()), reading, note)]
    names = [path.absolute().name for path in paths]
    if len(set(names)) < len(names):
        names = list(map(str, paths))
    return [
        load_data(*entry, reading, note) for entry in dict(zip(names, paths, strict=True)).items()
    ]


def load_data(
    name: str, source: Path | bytes, reading: Reading, note: Callable[[str], None]
) -> DataSet:
    """Read a file, a folder with train and test files, or event lines."""
    vocabulary = Vocabulary()
    main, sides = _inputs(source, reading)
    parts = [_read(*entry, vocabulary, note) for entry in main + sides]
    events = Events(*map(np.concatenate, zip(*parts, strict=True)))
    whole = _ratings(events)
    if not len(whole.pairs):
        raise InputError(f"{name}: holds no ratings or visits; check --kind and --columns")
    split = reading.split or ("given" if len(main) == 2 else "random")
    if split == "temporal":
        ordered = whole.in_time_order()
        late = np.arange(len(ordered.pairs)) >= (1 - reading.test_share) * len(ordered.pairs)
        train, test = ordered.take(~late), ordered.take(late)
    elif split == "random":
        train, test = hold_out(whole.without_times(), reading.test_share, reading.seed)
    elif len(main) == 2:
        train, test = (_ratings(part).without_times() for part in parts[:2])
    else:
        raise UsageError(f"{name}: --split given needs a folder with train and test files")
    context = b"".join(_context_lines(events, vocabulary))
    data = DataSet(name, whole, train, test, _links(events), context)
    if not len(data.tested_users):
        raise InputError(f"{name}: no user has both training and test rows; try --split random")
    return data


def hold_out(ratings: Ratings, share: float, seed: int) -> tuple[Ratings, Ratings]:
    """The rows that are kept, and a random share that is held out."""
    count = len(ratings.pairs)
    held = np.random.default_rng(seed).permutation(count) < share * count
    return ratings.take(~held), ratings.take(held)


def pair_matrix(pairs: np.ndarray, shape: Sequence[int] | None = None) -> sparse.csr_matrix:
    """Users by items, with a one for each of some distinct pairs."""
    return sparse.csr_matrix((np.ones(len(pairs), np.float32), pairs.T), shape)


_Input = tuple[Path | bytes, ReadOptions]


def _inputs(source: Path | bytes, reading: Reading) -> tuple[list[_Input], list[_Input]]:
    """The one or two inputs that hold ratings, and the others."""
    sides: list[_Input] = [(path, ReadOptions(kind)) for kind, path in reading.side_files]
    if isinstance(source, bytes):
        return [(source, ReadOptions("events"))], sides
    if not source.is_dir():
        return [(source, ReadOptions(reading.kind, reading.columns))], sides
    files = {path.name.partition(".")[0]: path for path in sorted(source.iterdir())}
    if not {"train", "test"} <= files.keys():
        raise InputError(f"{source}: needs files such as train.tsv and test.tsv; or name one file")
    columns = reading.columns or ("user,item,value,time" if reading.kind == "rate" else None)
    options = ReadOptions(reading.kind, columns)
    sides += [(files[x], ReadOptions(kind)) for x, kind in _SIDE_FILES.items() if x in files]
    return [(files["train"], options), (files["test"], options)], sides


def _read(
    source: Path | bytes, options: ReadOptions, vocabulary: Vocabulary, note: Callable[[str], None]
) -> Events:
    batches, remedy = read_batches(source, vocabulary, options), "check --kind and --columns"
    events = join_events(strict(batches, lambda notes: [*map(note, notes)], remedy))
    if not len(events.kinds):
        raise InputError(f"{source!s}: is empty; nothing in it can be used, so {remedy}")
    if unused := np.count_nonzero(~np.isin(events.kinds, (*_USED_KINDS, Kind.USER))):
        left = counted(int(unused), "events")
        note(f"left out {left}: removals, blocks, hidings and attributes play no part")
    return events


def _of_kinds(events: Events, *kinds: Kind) -> Events:
    chosen = np.isin(events.kinds, kinds)
    return Events(*(column[chosen] for column in events))


def _ratings(events: Events) -> Ratings:
    """One row for each pair, or a repeat could land on both sides of a split.

    As in a store, the last value wins, and a visit does not erase it.
    """
    rows = _of_kinds(events, Kind.RATE, Kind.VISIT)
    pairs = np.column_stack([rows.first, rows.second]).astype(np.int64)
    order = np.lexsort((rows.kinds == Kind.RATE, rows.second, rows.first))
    last = np.diff(pairs[order], axis=0, append=[[-1, -1]]).any(axis=1)
    return Ratings(pairs, rows.values, rows.extras).take(np.sort(order[last]))


def _links(events: Events) -> np.ndarray:
    ties = _of_kinds(events, Kind.FRIEND, Kind.TRUST)
    pairs = np.column_stack([ties.first, ties.second])
    pairs = pairs[(ties.values > 0) & (ties.first != ties.second)]
    both_ways, side = np.vstack([pairs, pairs[:, ::-1]]), int(pairs.max(initial=0)) + 1
    return np.transpose(pair_matrix(both_ways, (side, side)).nonzero())  # which merges repeats


def _context_lines(events: Events, vocabulary: Vocabulary) -> Iterator[bytes]:
    for kind in (Kind.FRIEND, Kind.TRUST):
        ties = _of_kinds(events, kind)
        yield format_rows(kind.word, ties.first, ties.second, ties.values)
    items, words = _of_kinds(events, Kind.ITEM), vocabulary.words.names
    categories = np.nan_to_num(items.values, nan=-1).astype(np.int64)
    yield format_rows("item", items.first, Picked(words, items.second), Picked(words, categories))
    places = _of_kinds(events, Kind.PLACE)
    yield format_rows("place", places.first, places.values, places.extras)

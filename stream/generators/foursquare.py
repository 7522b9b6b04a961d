"""A made-up dump in the layout and proportions of the Foursquare data set of 2013."""

from collections.abc import Iterator, Sequence

import numpy as np

from coterie.stream.errors import UsageError
from coterie.stream.generators.chung_lu import Communities

USERS, VENUES, SOCIAL_ROWS, RATINGS, CHECKINS = (
    2_150_000,
    1_140_000,
    27_000_000,
    2_800_000,
    1_000_000,
)

_ROWS_AT_ONCE = 1 << 17
_ACTIVE_SHARE = 0.2  # of users, who make all the ratings and check-ins
_UNPLACED_SHARE = 0.02  # of venues; for users it is five times that
_REPEATED_SHARE = 0.15  # of ratings
_LOCAL_SHARE = 0.8  # of outings, which go to a venue of the user's own community
_FIRST_DAY, _SECONDS = np.datetime64("2011-12-08T00:00:00"), 136 * 86_400
_SPACE, _BAR, _LINE_FEED, _ZERO, _MINUS, _POINT = b" |\n0-."

Table = Iterator[list[np.ndarray]]  # runs of rows; each column is a matrix of characters


class FoursquareDump:
    """Friendships have hubs and communities, and are listed from both ends.

    Each community has a town, with venues of its own. Memory grows with users and venues alone.
    """

    def __init__(self, scale: float = 1.0, seed: int = 0) -> None:
        if not 1e-4 <= scale <= 100:
            raise UsageError(f"the scale is {scale}; give one from 0.0001 to 100")
        self._scale, self._seed = scale, seed
        self._users, self._venues = round(USERS * scale), round(VENUES * scale)
        self._graph = Communities(self._users, round(SOCIAL_ROWS * scale / 2), seed=seed)
        random, homes = self._random(0), self._graph.membership
        self._towns = random.uniform((-45, -170), (60, 170), (homes.max() + 1, 2))
        shares = np.append(0, np.cumsum(np.bincount(homes))) / self._users
        self._first_venues = (shares * self._venues).astype(np.int64)
        self._venue_ids = random.permutation(self._venues) + 1
        towns = np.searchsorted(self._first_venues, np.argsort(self._venue_ids), "right") - 1
        self._places = self._scattered(random, towns, _UNPLACED_SHARE)
        self._active = random.permutation(self._users)[: round(self._users * _ACTIVE_SHARE)]

    def files(self) -> dict[str, Iterator[bytes]]:
        place = ("latitude", "longitude")
        homes = self._scattered(self._random(1), self._graph.membership, 5 * _UNPLACED_SHARE)
        return {
            "users.dat": _psql(("id", *place), _placed(homes)),
            "venues.dat": _psql(("id", *place), _placed(self._places)),
            "socialgraph.dat": _psql(("first_user_id", "second_user_id"), self._friendships()),
            "ratings.dat": _psql(("user_id", "venue_id", "rating"), self._ratings()),
            "checkins.dat": _psql(
                ("id", "user_id", "venue_id", *place, "created_at"), self._checkins()
            ),
        }

    def _random(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, 2, stream])

    def _scattered(self, random: np.random.Generator, towns: np.ndarray, gaps: float) -> np.ndarray:
        places = self._towns[towns] + random.normal(0, 0.05, (len(towns), 2))
        places[random.random(len(towns)) < gaps] = np.nan
        return places

    def _friendships(self) -> Table:
        for edges in self._graph.blocks():
            for start, count in _runs(len(edges)):
                some = edges[start : start + count] + 1
                yield [_digits(some.ravel(), 13), _digits(some[:, ::-1].ravel(), 14)]

    def _outings(self, random: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Ids of users and of venues. A few of each take a large share."""
        users = self._active[(random.random(count) ** 2.5 * len(self._active)).astype(np.int64)]
        hosts = np.where(
            random.random(count) < _LOCAL_SHARE, users, random.integers(self._users, size=count)
        )
        towns = self._graph.membership[hosts]
        first, sizes = self._first_venues[towns], np.diff(self._first_venues)[towns]
        venues = first + (random.random(count) ** 3 * sizes).astype(np.int64)
        return users + 1, self._venue_ids[venues]

    def _ratings(self) -> Table:
        random = self._random(2)
        for _, count in _runs(round(RATINGS * self._scale)):
            users, venues = self._outings(random, count)
            again = random.random(count) < _REPEATED_SHARE
            rows = np.where(again, random.integers(count, size=count), np.arange(count))
            users, venues = users[rows], venues[rows]
            quality = 2.5 + venues % 5 / 2
            values = np.clip(np.rint(random.normal(quality, 0.8)), 1, 5).astype(np.int64)
            yield [_digits(users, 9), _digits(venues, 9), _digits(values, 6)]

    def _checkins(self) -> Table:
        random = self._random(3)
        for start, count in _runs(round(CHECKINS * self._scale)):
            users, venues = self._outings(random, count)
            moments = (_FIRST_DAY + random.integers(_SECONDS, size=count)).astype("S19")
            times = moments.view(np.uint8).reshape(count, -1)
            times[:, len("2012-01-31")] = _SPACE
            ids = [_digits(x, 9) for x in (np.arange(count) + start + 1, users, venues)]
            yield [*ids, *map(_degrees, self._places[venues - 1].T), times]


def _runs(total: int) -> Iterator[tuple[int, int]]:
    return ((start, min(_ROWS_AT_ONCE, total - start)) for start in range(0, total, _ROWS_AT_ONCE))


def _placed(places: np.ndarray) -> Table:
    for start, count in _runs(len(places)):
        ids = _digits(np.arange(count) + start + 1, 9)
        yield [ids, *map(_degrees, places[start : start + count].T)]


def _digits(values: np.ndarray, width: int, least: int = 1) -> np.ndarray:
    """Right-aligned numerals, with zeros in front up to `least` digits."""
    text, rest = np.full((width, len(values)), _SPACE, np.uint8), values.astype(np.uint32)
    for place in range(max(least, len(str(rest.max())))):
        higher = rest // 10
        digit = (rest - higher * 10).astype(np.uint8) + _ZERO
        text[-1 - place] = digit if place < least else np.where(rest, digit, _SPACE)
        rest = higher
    return text.T


def _degrees(values: np.ndarray) -> np.ndarray:
    """Seven decimals, or blanks for NaN."""
    digits = _digits(np.rint(np.abs(np.nan_to_num(values)) * 1e7), 11, least=8)
    text = np.insert(digits, 4, _POINT, axis=1)
    negative = np.flatnonzero(values < 0)
    text[negative, (text[negative] == _SPACE).sum(axis=1) - 1] = _MINUS
    text[np.isnan(values)] = _SPACE
    return text


def _psql(names: Sequence[str], table: Table) -> Iterator[bytes]:
    rows = 0
    for columns in table:
        widths = [column.shape[1] + 2 for column in columns]
        if not rows:
            header = "|".join(map(str.center, names, widths))
            yield f"{header}\n{'+'.join('-' * width for width in widths)}\n".encode()
        ends = np.cumsum(widths) + np.arange(len(widths))
        lines = np.full((len(columns[0]), ends[-1]), _SPACE, np.uint8)
        lines[:, ends[:-1]], lines[:, -1] = _BAR, _LINE_FEED
        for column, end in zip(columns, ends, strict=True):
            lines[:, end - 1 - column.shape[1] : end - 1] = column
        rows += len(lines)
        yield lines.tobytes()
    yield f"({rows} rows)\n\n".encode()

"""What a query asks for, and the items that its filters rule out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from coterie.stream.errors import UsageError
from coterie.stream.store.schema import CATEGORIES, HIDDEN, ITEMS, LATITUDE, LONGITUDE, WORDS
from coterie.stream.store.view import View

EARTH_KM = 6371.0088  # the mean radius
Categories = str | Iterable[str]
EVERYONE = "all"  # as `explain`
_WHOLE = (int, np.integer)


@dataclass(slots=True)
class Query:
    """`n` picks after the first `offset`, of any of some categories, and `within` km of a place."""

    n: int = 10
    offset: int = 0
    category: Categories | None = None
    near: tuple[float, float] | None = None  # latitude and longitude, in degrees
    within: float | None = None
    model: str | None = None
    explain: bool | str = False
    categories: tuple[str, ...] = ()  # made of `category`

    def __post_init__(self) -> None:
        if not isinstance(self.n, _WHOLE) or self.n < 1:
            raise UsageError(f"n is {self.n!r}; ask for a whole number of picks, from 1 up")
        if not isinstance(self.offset, _WHOLE) or self.offset < 0:
            raise UsageError(f"offset is {self.offset!r}; give a whole number from 0 up")
        if isinstance(self.explain, str) and self.explain != EVERYONE:
            raise UsageError(f"explain is {self.explain!r}; give True, or 'all' to name everyone")
        if self.category is not None:
            one = isinstance(self.category, str) or not isinstance(self.category, Iterable)
            self.categories = tuple(map(str, [self.category] if one else self.category))
        if self.near is not None or self.within is not None:
            self._check_place()

    def _check_place(self) -> None:
        if self.near is None or self.within is None:
            raise UsageError("near and within go together: a place, and a distance from it in km")
        try:
            (latitude, longitude), within = map(float, self.near), float(self.within)
        except (TypeError, ValueError):
            latitude = longitude = within = math.nan
        if isinstance(self.near, str) or not (abs(latitude) <= 90 and abs(longitude) <= 180):
            raise UsageError(
                f"cannot use near {self.near!r} within {self.within!r}; give a latitude from "
                "-90 to 90, a longitude from -180 to 180, and a distance in km"
            )
        if not within >= 0:
            raise UsageError(f"within is {self.within!r}; give a distance in km, from 0 up")
        self.near, self.within = (latitude, longitude), within

    @property
    def end(self) -> int:
        """The length of the list whose tail is this page."""
        return int(self.offset) + int(self.n)


def banned_items(
    view: View, categories: tuple[str, ...], near: tuple[float, float] | None, within: float | None
) -> np.ndarray:
    """A flag for each item that is hidden, or fails a filter."""
    banned = view.array(HIDDEN, ITEMS)
    if categories:
        version = view.version_of(ITEMS, CATEGORIES)
        banned = banned | view.derived(
            _outside_categories, *map(_folded, categories), version=version
        )
    if near is not None:
        version = view.version_of(ITEMS, LATITUDE, LONGITUDE)
        banned = banned | view.derived(_outside_circle, near, within, version=version)
    return banned


def note_on(view: View, query: Query) -> str | None:
    """Names the query's categories that no item has, which may be misspelt."""
    unknown = [x for x in query.categories if _folded(x) not in lists_by_category(view)]
    return f"no item has the category {' or '.join(map(repr, unknown))}" if unknown else None


def categories_in(view: View, word: int) -> list[str]:
    """The distinct categories of a stored list, in the form in which they are matched."""
    names = map(_folded, view.names(WORDS).at(word).split("|"))
    return [name for name in dict.fromkeys(names) if name]


def lists_by_category(view: View) -> dict[str, list[int]]:
    """For each category, the words of the lists that some item has and that hold it."""
    return view.derived(_index_categories, version=view.version_of(ITEMS, CATEGORIES))


def by_word(view: View, dtype: type) -> np.ndarray:
    """Zeros that a column of words can index: the last is for -1, which stands for no word."""
    return np.zeros(view.count(WORDS) + 1, dtype)


def _folded(category: str) -> str:
    return category.strip().casefold()


def _index_categories(view: View) -> dict[str, list[int]]:
    used = by_word(view, np.bool_)
    used[view.array(CATEGORIES, ITEMS)] = True
    index: dict[str, list[int]] = {}
    for word in np.flatnonzero(used[:-1]).tolist():
        for category in categories_in(view, word):
            index.setdefault(category, []).append(word)
    return index


def _outside_categories(view: View, *categories: str) -> np.ndarray:
    matching = by_word(view, np.bool_)
    for category in categories:
        matching[lists_by_category(view).get(category, [])] = True
    return ~matching[view.array(CATEGORIES, ITEMS)]


def _outside_circle(view: View, near: tuple[float, float], within: float) -> np.ndarray:
    """By the haversine formula, for the items in the circle's band of latitudes."""
    latitudes, longitudes = view.array(LATITUDE, ITEMS), view.array(LONGITUDE, ITEMS)
    angle = within / EARTH_KM + 1e-12  # so that rounding loses nothing at the very spot
    reach = math.degrees(angle)
    band = np.flatnonzero((latitudes >= near[0] - reach) & (latitudes <= near[0] + reach))
    here, there = math.radians(near[0]), np.radians(latitudes[band])
    across = np.sin(np.radians(longitudes[band] - near[1]) / 2) ** 2
    haversine = np.sin((there - here) / 2) ** 2 + math.cos(here) * np.cos(there) * across
    outside = np.ones(len(latitudes), np.bool_)
    outside[band] = 2 * np.arcsin(np.sqrt(np.minimum(haversine, 1))) > angle
    return outside

"""Made-up towns of any size, as event lines: friends, trust, venues, ratings and visits."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from coterie.stream.errors import UsageError
from coterie.stream.events.strings import StringArray, pack_strings
from coterie.stream.events.tsv import Column, Picked, format_rows
from coterie.stream.generators.chung_lu import Communities

_GIVEN_NAMES = (
    "ada ben cleo dev esme finn gita hugo ines jun kofi lena milo nia omar pia "
    "quin rosa sami tess uma vik wren xia yara zeke aiko bram cora dara eli fay"
)
_FAMILY_NAMES = (
    "acorn button cobweb dewdrop eggcup fiddle gumdrop hatbox inkpot jigsaw kettle lantern "
    "mitten nutmeg oatcake pebble quilt radish saucer teapot umbrella velvet waffle yoyo "
    "zipper biscuit crumpet doodle pickle puddle thimble turnip"
)
_MOODS = (
    "amber bashful copper dizzy eager fuzzy gilded humble idle jolly keen lucky merry nimble "
    "odd plucky quiet rusty sleepy tipsy upbeat violet witty young zesty brave cosy dapper "
    "misty proud silver tiny"
)
_ANIMALS = (
    "otter badger crane dodo eel ferret gecko heron ibis jackal koala lemur moose newt owl "
    "puffin quail raven sloth toad urchin vole walrus yak zebra beaver cricket donkey "
    "marmot panda squid turtle"
)
# Each category, and what its venues are called.
CATEGORIES = {
    "coffee": "Cafe",
    "jazz": "Jazz Club",
    "climbing": "Climbing Wall",
    "books": "Bookshop",
    "noodles": "Noodle Bar",
    "film": "Cinema",
    "art": "Gallery",
    "games": "Arcade",
    "gardens": "Garden",
    "baking": "Bakery",
    "dancing": "Ballroom",
    "swimming": "Lido",
}

_IDS_AT_ONCE = 1 << 15
_LOCAL_SHARE = 0.8  # of outings, those to a venue of one's own circle
_ON_TASTE_SHARE = 0.8  # of a circle's venues, those in its favourite category
_RATED_SHARE = 0.6  # of outings, those that end in a rating
_TRUSTED_SHARE = 0.1  # of friendships, those in which one friend also trusts the other
_FIRST_SECOND, _SECONDS_A_YEAR = 1_704_067_200, 366 * 86_400  # the year 2024


class Town:
    """People in circles of friends, where each circle has its own venues and favourite category.

    `friends` and `outings` are means for one person. `circles` and `tastes` give each person's
    planted circle and the position of their favourite in `CATEGORIES`. Up to 1,024 people or venues
    have names such as `ada.acorn` and `amber-otter`; more than that are numbered from 0.

    >>> lines = b"".join(Town(people=50).lines()).splitlines()
    >>> sorted({line.split()[0].decode() for line in lines})
    ['friend', 'item', 'place', 'rate', 'trust', 'user', 'visit']
    """

    def __init__(
        self,
        people: int = 400,
        venues: int | None = None,
        friends: float = 10,
        outings: float = 12,
        seed: int = 0,
    ) -> None:
        venues = people // 2 + 1 if venues is None else venues
        if people < 2 or venues < 1:
            raise UsageError("a town needs at least 2 people and 1 venue")
        if not (friends >= 0 and 0 <= outings <= 1000):
            raise UsageError("a person has 0 or more friends, and from 0 to 1,000 outings")
        self.people, self.venues, self._outings, self._seed = people, venues, outings, seed
        links = int(people * min(friends, people - 1) / 2)
        self._friendships = Communities(people, links, mixing=0.1, seed=seed)
        self.circles = self._friendships.membership
        self.tastes = self.circles % len(CATEGORIES)

        random = np.random.default_rng([seed, 2])
        # Venues are numbered circle by circle, and shared out by the circles' sizes.
        self._venue_circles = np.sort(self.circles)[np.arange(venues) * people // venues]
        self._venue_counts = np.bincount(self._venue_circles, minlength=self.circles.max() + 1)
        self._venue_starts = np.cumsum(self._venue_counts) - self._venue_counts
        self._venue_categories = np.where(
            random.random(venues) < _ON_TASTE_SHARE,
            self._venue_circles % len(CATEGORIES),
            random.integers(len(CATEGORIES), size=venues),
        )
        self._fame = random.permutation(venues)
        self._signs = _pairs(random, _MOODS, _ANIMALS)
        self._venue_names = pack_strings(map("-".join, self._signs))
        self._person_names = pack_strings(
            map(".".join, _pairs(random, _GIVEN_NAMES, _FAMILY_NAMES))
        )

    def person(self, number: int) -> str:
        """The id of one person."""
        return format_rows(self._people(np.array([number]))).decode().rstrip()

    def lines(self) -> Iterator[bytes]:
        """The town as blocks of whole event lines, the same on every call."""
        random = np.random.default_rng([self._seed, 3])
        yield from self._venue_lines(random)
        for people in _ranges(self.people):
            yield format_rows("user", self._people(people))
        for pairs in self._friendships.blocks():
            yield format_rows("friend", *map(self._people, pairs.T))
            trusting = pairs[random.random(len(pairs)) < _TRUSTED_SHARE]
            weights = random.integers(5, 11, len(trusting)) / 10
            yield format_rows("trust", *map(self._people, trusting.T), weights)
        for people in _ranges(self.people):
            yield from self._outing_lines(random, people)

    def _venue_lines(self, random: np.random.Generator) -> Iterator[bytes]:
        titles = pack_strings(
            f"{mood} {animal} {kind}".title()
            for (mood, animal), kind in product(self._signs, CATEGORIES.values())
        )
        category_names = pack_strings(CATEGORIES)
        # The town lies in the open Atlantic, so that nobody takes it for a real one.
        districts = random.uniform((30.0, -40.2), (30.2, -40.0), (len(self._venue_counts), 2))
        for venues in _ranges(self.venues):
            ids, categories = self._venues(venues), self._venue_categories[venues]
            title = Picked(titles, venues % len(self._signs) * len(CATEGORIES) + categories)
            yield format_rows("item", ids, title, Picked(category_names, categories))
            places = random.normal(districts[self._venue_circles[venues]], 0.005).round(5)
            yield format_rows("place", ids, *places.T)

    def _outing_lines(self, random: np.random.Generator, people: np.ndarray) -> Iterator[bytes]:
        keenness = random.gamma(3, self._outings / 3, len(people))
        people = np.repeat(people, random.poisson(keenness))
        pairs = np.unique(people * self.venues + self._choose_venues(random, people))
        people, venues = np.divmod(random.permutation(pairs), self.venues)
        liked = self._venue_categories[venues] == self.tastes[people]
        stars = np.rint(random.normal(np.where(liked, 4.5, 2.8), 0.7)).clip(1, 5)
        times = _FIRST_SECOND + random.integers(_SECONDS_A_YEAR, size=len(people))
        rated, visited = np.split(np.arange(len(people)), [int(_RATED_SHARE * len(people))])
        who, where = self._people(people[rated]), self._venues(venues[rated])
        yield format_rows("rate", who, where, stars[rated], times[rated])
        who, where = self._people(people[visited]), self._venues(venues[visited])
        yield format_rows("visit", who, where, times[visited])

    def _choose_venues(self, random: np.random.Generator, people: np.ndarray) -> np.ndarray:
        circles = self.circles[people]
        counts = self._venue_counts[circles]
        rank = random.random(len(people)) ** 2  # the square makes a few venues popular
        local = self._venue_starts[circles] + (rank * counts).astype(np.int64)
        famous = self._fame[(rank * self.venues).astype(np.int64)]
        return np.where((random.random(len(people)) < _LOCAL_SHARE) & (counts > 0), local, famous)

    def _people(self, numbers: np.ndarray) -> Column:
        return _ids(self._person_names, self.people, numbers)

    def _venues(self, numbers: np.ndarray) -> Column:
        return _ids(self._venue_names, self.venues, numbers)


def _ids(names: StringArray, total: int, numbers: np.ndarray) -> Column:
    return Picked(names, numbers) if total <= names.size else numbers


def _pairs(random: np.random.Generator, firsts: str, seconds: str) -> list[tuple[str, str]]:
    pairs = list(product(firsts.split(), seconds.split()))
    return [pairs[index] for index in random.permutation(len(pairs))]


def _ranges(total: int) -> Iterator[np.ndarray]:
    for start in range(0, total, _IDS_AT_ONCE):
        yield np.arange(start, min(start + _IDS_AT_ONCE, total))

"""The cold-start review benchmark: a review is 1 when preference and style match."""

import tempfile
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from coterie.api.store import Coterie
from coterie.output.html import Table
from coterie.stream.events.tsv import format_rows

_PEOPLE, _PRODUCTS = 8000, 160  # with reviews; as many again of each are new
_VECTOR_LENGTH = 8
_NOISE = 1.0  # its deviation, which is also that of a vector's elements
# For each held-out set: its size, and whether its people and its products are new.
_SETS = {
    "existing": (2000, False, False),
    "new_people": (2000, True, False),
    "new_products": (2000, False, True),
    "both_new": (1000, True, True),
}
# How preferences and styles are told.
_CONDITIONS = {
    "shown": ("flags", "flags"),
    "vectors": ("vectors", "vectors"),
    "noisy": ("noisy", "noisy"),
    "preference hidden": ("hidden", "flags"),
    "style hidden": ("flags", "hidden"),
    "hidden": ("hidden", "hidden"),
}


class Reviews(NamedTuple):
    """People and products are numbers, and the new ones are the upper half of each."""

    preferences: np.ndarray
    styles: np.ndarray
    train: np.ndarray  # rows of person and product
    held_out: dict[str, np.ndarray]

    def matches(self, pairs: np.ndarray) -> np.ndarray:
        return self.preferences[pairs[:, 0]] == self.styles[pairs[:, 1]]


def generate_reviews(random: np.random.Generator) -> Reviews:
    preferences, styles = (random.permutation(2 * count) % 2 for count in (_PEOPLE, _PRODUCTS))
    # Each person meets the products in an order of their own, so that no pair comes twice.
    orders = random.permuted(np.tile(np.arange(_PRODUCTS), (_PEOPLE, 1)), axis=1)
    people, turns = np.nonzero(np.arange(2) <= random.integers(2, size=(_PEOPLE, 1)))
    held_out = {}
    for name, (count, new_people, new_products) in _SETS.items():
        asked = random.choice(_PEOPLE, count, replace=False)
        pairs = np.column_stack([asked, orders[asked, -1]])
        held_out[name] = pairs + np.array([new_people * _PEOPLE, new_products * _PRODUCTS])
    return Reviews(preferences, styles, np.column_stack([people, orders[people, turns]]), held_out)


def score_reviews(seed: int, note: Callable[[str], None]) -> dict[str, dict[str, float]]:
    """For each condition, the share of each set's reviews that is predicted right."""
    random = np.random.default_rng(seed)
    reviews, scores = generate_reviews(random), {}
    for condition, (of_people, of_products) in _CONDITIONS.items():
        note(f"reviews: {condition}")
        people = _attribute_lines("user-has", reviews.preferences, of_people, random)
        products = _attribute_lines("item-has", reviews.styles, of_products, random)
        scores[condition] = _score(reviews, *map(b"".join, zip(people, products, strict=True)))
    return scores


def reviews_table(scores: dict[str, dict[str, float]]) -> Table:
    sets = [name.replace("_", " ").capitalize() for name in _SETS]
    rows = [[name, *(f"{x:.1%}" for x in own.values())] for name, own in scores.items()]
    return Table("Reviews predicted right", ["Attributes", *sets], rows, numeric=sets)


def _score(reviews: Reviews, old_attributes: bytes, new_attributes: bytes) -> dict[str, float]:
    """The new people and products arrive after the last refresh."""
    ratings = format_rows("rate", *reviews.train.T, reviews.matches(reviews.train).astype(int))
    with (
        tempfile.TemporaryDirectory(prefix="coterie-bench-") as folder,
        Coterie.open(folder) as store,
    ):
        store.ingest(ratings + old_attributes, "events")
        store.ingest(new_attributes, "events", refresh=False)
        return {
            name: float(np.mean((store.predict(pairs) > 0.5) == reviews.matches(pairs)))
            for name, pairs in reviews.held_out.items()
        }


def _attribute_lines(
    word: str, classes: np.ndarray, form: str, random: np.random.Generator
) -> Iterator[bytes]:
    """Events for the lower half of the ids, and then for the upper."""
    vectors = random.normal(size=(2, _VECTOR_LENGTH))[classes]
    if form == "noisy":
        vectors = np.hstack([vectors, np.zeros_like(vectors)])
        vectors += random.normal(0, _NOISE, vectors.shape)
    for ids in np.split(np.arange(len(classes)), 2):
        if form == "hidden":
            yield b""
        elif form == "flags":
            yield format_rows(word, ids, classes[ids])
        else:
            owners, names = np.indices(vectors[ids].shape).reshape(2, -1)
            yield format_rows(word, ids[owners], names, vectors[ids].ravel())

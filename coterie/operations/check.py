"""Verifying a store at one commit: first its layout, and then that its parts agree."""

from collections.abc import Iterator

import numpy as np

from coterie.operations.tables import SHARD, TABLES, require_known_tables
from coterie.partition.cst.stored import tree_faults
from coterie.partition.online.membership import CLUSTER, cluster_sizes
from coterie.stream.runtime.jit import hot
from coterie.stream.runtime.progress import Progress
from coterie.stream.store import schema
from coterie.stream.store.pages import SparseRows
from coterie.stream.store.rating_counts import (
    ITEM_TOTALS,
    count_values,
    item_totals,
    stored_histogram,
)
from coterie.stream.store.scale import inferred_scale
from coterie.stream.store.schema import (
    DEGREE,
    FORGOTTEN,
    FORGOTTEN_COUNT,
    ITEMS,
    LINK_COUNT,
    RATING_TOTAL,
    USERS,
    WORDS,
)
from coterie.stream.store.table import TableSpec
from coterie.stream.store.verify import column_names, name_faults, raw_column, table_faults
from coterie.stream.store.view import View

_MOST_LISTED = 5
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def check_store(view: View, progress: Progress) -> None:
    """Raises `StoreError` at the first stage that finds a fault, since later ones rely on it."""
    require_known_tables(view)
    stages = (_layout, _mirrors, _links, _ratings, _forgotten, _clusters, tree_faults)
    for done, stage in enumerate(stages):
        progress("Checking", done, len(stages))
        if faults := list(dict.fromkeys(stage(view))):
            raise view.store.damaged("; ".join(faults[:_MOST_LISTED]))


def _layout(view: View) -> Iterator[str]:
    for name in column_names(view):
        raw_column(view, name)
    for space in (USERS, ITEMS, WORDS):
        yield from name_faults(view, space)
    for spec, spaces in TABLES.items():
        yield from table_faults(view, spec, spaces)
    for column in (schema.TITLE, schema.CATEGORIES):
        if view.array(column, ITEMS).max(initial=-1) >= view.count(WORDS):
            yield f"an item's {column.name} is missing"


def _mirrors(view: View) -> Iterator[str]:
    """Each side of a mirror is summed to a fingerprint, which takes one pass and no memory."""

    def fingerprint(spec: TableSpec, turned: bool, *fields: int) -> int:
        order = np.array(fields)
        return sum(view.table(spec).map(lambda rows: _fingerprint(rows, turned, order))) % 2**64

    if fingerprint(schema.TIES, False, 0, 1, 2) != fingerprint(schema.TIES, True, 0, 2, 1):
        yield "a friendship or trust is not the same from both ends"
    if fingerprint(schema.BLOCKS, False, 0, 1) != fingerprint(schema.BLOCKS, True, 1, 0):
        yield "a block is not the same from both ends"
    if fingerprint(schema.RATINGS, False, 0) != fingerprint(schema.RATERS, True, 0):
        yield "the ratings by user differ from the ratings by item"


@hot
def _fingerprint(rows: SparseRows, turned: bool, fields: np.ndarray) -> int:
    total = np.int64(0)
    for index, row in enumerate(rows.ids):
        for entry in range(rows.offsets[index], rows.offsets[index + 1]):
            one, other = np.int64(row), np.int64(rows.columns[entry])
            mark = np.uint64(other << 32 | one if turned else one << 32 | other)
            for field in fields:
                value = np.float64(rows.values[entry, field])
                mark *= _MIXER
                mark ^= mark >> np.uint64(32)
                mark += np.uint64(1) if np.isnan(value) else value.view(np.uint64)
            mark = (mark ^ mark >> np.uint64(32)) * _MIXER
            total += np.int64(mark ^ mark >> np.uint64(32))
    return int(total)


def _links(view: View) -> Iterator[str]:
    degrees = np.zeros(view.count(USERS), np.int32)
    for rows in view.table(schema.TIES).scan():
        linked = schema.link_weights(rows.values) > 0
        degrees[rows.ids] = np.add.reduceat(linked, rows.offsets[:-1], dtype=np.int32)
    if not _counts_agree(view, degrees, view.array(DEGREE, USERS)):
        yield "a user's count of links is wrong"
    if degrees.sum() != 2 * view.fact(LINK_COUNT):
        yield "the count of links is wrong"


def _ratings(view: View) -> Iterator[str]:
    *found, sums = item_totals(view)
    for spec, counts in zip(ITEM_TOTALS, found, strict=False):
        if not _counts_agree(view, counts, view.array(spec, ITEMS)):
            yield f"an item's {spec.name} is wrong"
    lengths = np.zeros(view.count(USERS), np.int32)
    for rows in view.table(schema.RATINGS).scan():
        lengths[rows.ids] = np.diff(rows.offsets)
    if not _counts_agree(view, lengths, view.array(schema.RATING_COUNT, USERS)):
        yield "a user's count of ratings is wrong"
    if found[0].sum() != view.fact(RATING_TOTAL):
        yield "the count of ratings is wrong"
    if view.fact(SHARD):
        return
    # A running sum carries the rounding of every value that has passed through it.
    rounding = 1e-6 * max(map(abs, view.scale[:2])) * (found[1] + 1)
    if not (abs(sums - view.array(schema.VALUE_SUM, ITEMS)) <= rounding).all():
        yield "an item's sum of values is wrong"
    values = count_values(view)
    if not all(map(np.array_equal, values, stored_histogram(view))):
        yield "the histogram of values is wrong"
    if view.fact(schema.INFERRED_SCALE) != inferred_scale(values):
        yield "the scale does not follow from the values"


def _counts_agree(view: View, found: np.ndarray, kept: np.ndarray) -> bool:
    return bool((found <= kept if view.fact(SHARD) else found == kept).all())


def _forgotten(view: View) -> Iterator[str]:
    gone = view.array(FORGOTTEN, USERS)
    if gone.sum() != view.fact(FORGOTTEN_COUNT):
        yield "the count of forgotten users is wrong"
    text, offsets = view.names(USERS)
    if not np.array_equal(text == 0, np.repeat(gone, np.diff(offsets))):
        yield "a forgotten user's name is still stored, or another's is lost"
    # The mirrors agree, so rows are enough. Others' derived rows may name the user's bare number.
    for spec, (owner, _) in TABLES.items():
        if owner is USERS and gone.any():
            scan = view.table(spec).scan()
            if any(gone[rows.ids].any() for rows in scan):
                yield f"the {spec.name} table holds a forgotten user"


def _clusters(view: View) -> Iterator[str]:
    if not np.array_equal(view.array(CLUSTER, USERS) < 0, view.array(FORGOTTEN, USERS)):
        yield "a user has no partition, or a forgotten one has"
    if max(cluster_sizes(view).values(), default=0) > view.settings.max_cluster_size:
        yield "a partition is larger than the cap"

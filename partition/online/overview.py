"""A store's partitions seen from above: their sizes, and the links within and between them."""

from dataclasses import dataclass

import numpy as np

from coterie.partition.online.membership import CLUSTER
from coterie.stream.runtime.jit import hot
from coterie.stream.runtime.threads import in_order
from coterie.stream.store.pages import Cursor, read_row
from coterie.stream.store.schema import TIES, USERS, link_weight
from coterie.stream.store.view import View

MOST_REGIONS = 1024  # the counts for every pair of these take 8 MB
_BORDERS_EACH = 5
_USERS_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Region:
    """One partition."""

    id: int
    users: int
    inner_links: int
    outer_links: int  # to every other partition, mapped or not


@dataclass(frozen=True)
class Border:
    """The links between two partitions."""

    first: int
    second: int
    links: int


@dataclass(frozen=True)
class PartitionMap:
    partitions: list[Region]  # largest first
    borders: list[Border]  # the few heaviest of each partition, heaviest first
    omitted: int  # the number of smaller partitions that are left out


def map_partitions(view: View, most: int = MOST_REGIONS) -> PartitionMap:
    """The `most` largest partitions. Takes one pass over the links."""
    labels = view.array(CLUSTER, USERS)
    sizes = np.bincount(labels[labels >= 0])
    total = int(np.count_nonzero(sizes))
    ids = np.argsort(-sizes, kind="stable")[: min(most, total)]
    # All who are left out share the last place, as does the label -1.
    places = np.full(len(sizes) + 1, len(ids), np.uint16)
    places[ids] = np.arange(len(ids))
    user_places, ties, shape = places[labels], view.table(TIES), (len(ids) + 1, len(ids) + 1)

    def count(low: int) -> np.ndarray:
        high, some = min(low + _USERS_AT_ONCE, len(labels)), np.zeros(shape, np.int64)
        _count_ends(ties.cursor(), low, high, user_places, some)
        return some

    starts = range(0, len(labels), _USERS_AT_ONCE)
    ends = sum(in_order(count, starts), np.zeros(shape, np.int64))
    inner = ends.diagonal()[:-1] // 2
    np.fill_diagonal(ends, 0)
    regions = np.column_stack([ids, sizes[ids], inner, ends[:-1].sum(axis=1)]).tolist()
    borders = _heaviest_borders(ends[:-1, :-1], ids)
    return PartitionMap([Region(*region) for region in regions], borders, total - len(ids))


def _heaviest_borders(links: np.ndarray, ids: np.ndarray) -> list[Border]:
    left = links.copy()
    for _ in range(min(_BORDERS_EACH, len(ids))):  # far quicker than sorting every row
        left[np.arange(len(ids)), left.argmax(axis=1)] = -1
    chosen = left < 0
    first, second = np.nonzero(np.triu(chosen | chosen.T) & (links > 0))
    borders = np.column_stack([ids[first], ids[second], links[first, second]])
    order = np.argsort(-borders[:, 2], kind="stable")
    return [Border(*border) for border in borders[order].tolist()]


@hot
def _count_ends(ties: Cursor, low: int, high: int, places: np.ndarray, ends: np.ndarray) -> None:
    """Row by row, since a scan would write every link out to memory first."""
    for user in range(low, high):
        own = places[user]
        for entry in range(read_row(ties, user)):
            other = places[np.uint32(ties.columns[entry])]
            ends[own, other] += link_weight(ties.values, entry) > 0

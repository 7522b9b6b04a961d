"""The spanning tree as a store keeps it: a forest, and a backlog of changes not yet absorbed.

Absorbing takes time for every user, so small writes only add to the backlog until it is a fixed
share of the users. A reader absorbs the backlog into its own copy, and so always sees exact values.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from coterie.partition.cst.forest import Forest, absorb
from coterie.stream.store.column import ColumnSpec
from coterie.stream.store.manifest import Fact
from coterie.stream.store.pages import SparseRows
from coterie.stream.store.schema import LINK_COUNT, TIES, USERS, link_weights
from coterie.stream.store.view import View
from coterie.stream.store.writer import Writer
from coterie.stream.write.apply import Changes
from coterie.stream.write.apply_kernels import LinkChanges

LEAST_BACKLOG = 1 << 14  # so that a small store's writer need not compile the tree's kernels
_USERS_PER_WAITING_LINK = 4
_REBUILD_SHARE = 0.25  # of the links and users: the removals that pay for a pass over both

_FOREST = _PARENT, _LEADER, _CROSSING = (
    ColumnSpec("tree parent", np.int32, -1),
    ColumnSpec("tree leader", np.int32, -1),
    ColumnSpec("tree crossing", np.float64),
)
_BACKLOG = ColumnSpec("tree backlog", np.float64)  # threes: two users, and the change in weight
TREE_COLUMNS = (*_FOREST, _BACKLOG)
_WAITING, _REMOVED = Fact("links waiting for the tree", 0), Fact("links removed from the tree", 0)
# The tree's sums carry the rounding of the greatest weights that have passed through them.
_WEIGHT, _GREATEST = Fact("weight of the tree", 0.0), Fact("greatest weight of the tree", 0.0)
_MOST_ROUNDING = 1 << 20  # times the weight that is left
_HEAVIEST = 1e280


def read_forest(view: View) -> Forest:
    """A copy of the forest that is up to date with the view's commit."""
    forest = Forest(*(view.array(spec, USERS).copy() for spec in _FOREST))
    if view.fact(_WAITING):
        absorb(forest, lambda: [_backlog(view)])
    return forest


def _backlog(view: View) -> LinkChanges:
    rows = view.column(_BACKLOG).array[: 3 * view.fact(_WAITING)].reshape(-1, 3)
    first, second = rows[:, 0].astype(np.int32), rows[:, 1].astype(np.int32)
    return LinkChanges(first, second, np.zeros(len(rows)), rows[:, 2].copy())


def follow_links(writer: Writer, changes: Changes) -> None:
    """Stage what a batch does to the tree."""
    if not changes.links:
        return
    users, waiting = writer.count(USERS), writer.fact(_WAITING)
    for links in changes.links:
        writer.add_fact(_REMOVED, int(np.count_nonzero((links.old > 0) & (links.new == 0))))
        waiting += int(np.count_nonzero(links.old != links.new))
        writer.set_fact(_WEIGHT, writer.fact(_WEIGHT) + _total(links.new) - _total(links.old))
        writer.set_fact(_GREATEST, max(writer.fact(_GREATEST), writer.fact(_WEIGHT)))
    most_removed = max(LEAST_BACKLOG, _REBUILD_SHARE * (writer.fact(LINK_COUNT) + users))
    rounded = writer.fact(_GREATEST) > _MOST_ROUNDING * writer.fact(_WEIGHT)
    if writer.fact(_REMOVED) > most_removed or rounded:
        rebuild_tree(writer)
    elif waiting > max(LEAST_BACKLOG, users // _USERS_PER_WAITING_LINK):
        _absorb(writer, lambda: [_backlog(writer), *changes.links])
    else:
        for links in changes.links:
            _postpone(writer, links)


def _total(weights: np.ndarray) -> float:
    return float(np.minimum(weights, _HEAVIEST).sum())


def _postpone(writer: Writer, links: LinkChanges) -> None:
    changed = np.flatnonzero(links.old != links.new)
    first, second, old, new = (array[changed] for array in links)
    values = np.column_stack([first, second, new - old]).ravel()
    start, backlog = 3 * writer.fact(_WAITING), writer.column(_BACKLOG)
    backlog.grow(start + len(values))
    backlog.set(np.arange(start, start + len(values)), values)
    writer.add_fact(_WAITING, len(changed))


def _absorb(writer: Writer, links: Callable[[], Iterable[LinkChanges]]) -> None:
    """Absorb changes that cover the backlog, and empty it."""
    forest = Forest(*(writer.array(spec, USERS) for spec in _FOREST))
    reshaped = absorb(forest, links)
    # The shape soon changes little, while most weights change every time.
    writer.column(_PARENT).touch(reshaped)
    writer.column(_LEADER).touch(reshaped)
    writer.column(_CROSSING).touch(np.arange(writer.count(USERS), dtype=np.int32))
    writer.set_fact(_WAITING, 0)


def rebuild_tree(writer: Writer) -> None:
    """Start again from the stored links, which drops the tree edges of those that have gone."""
    for spec in _FOREST:
        writer.array(spec, USERS)
        writer.column(spec).set(np.arange(writer.count(USERS), dtype=np.int32), spec.default)
    _absorb(writer, lambda: writer.table(TIES).map(_as_new_links))
    weight = sum(writer.table(TIES).map(lambda ties: _total(link_weights(ties.values)))) / 2
    writer.set_fact(_REMOVED, 0)
    writer.set_fact(_WEIGHT, weight)
    writer.set_fact(_GREATEST, weight)


def tree_faults(view: View) -> Iterator[str]:
    """What is wrong with the stored tree. Kernels read only what has been found sound."""
    users = view.count(USERS)
    parent, leader, _ = (view.array(spec, USERS) for spec in _FOREST)
    ends = np.concatenate(_backlog(view)[:2])
    if (np.maximum(parent, leader) >= users).any() or ((ends < 0) | (ends >= users)).any():
        yield "the tree names a user who does not exist"
        return
    roots = _tops(parent)
    if (parent[roots] != -1).any() or (_tops(leader) != roots).any() or (leader[roots] >= 0).any():
        yield "the tree has a cycle, or a shortcut to the wrong root"
        return
    if (np.bincount(roots, minlength=users) != -np.minimum(leader, 0)).any():
        yield "the size of a tree is wrong"
    # Absorbing every link again, into the same shape with no weights, must give the same weights.
    stored = read_forest(view)
    fresh = Forest(stored.parent, stored.leader, np.zeros(users))
    greatest = view.fact(_GREATEST)
    slack = 1e-9 * greatest if greatest < _HEAVIEST else np.inf
    with np.errstate(all="ignore"):
        if len(absorb(fresh, lambda: view.table(TIES).map(_as_new_links))):
            yield "the tree does not span every link"
        elif (abs(fresh.crossing - stored.crossing) > slack).any():
            yield "the weights on the tree differ from those of the links"


def _tops(upward: np.ndarray) -> np.ndarray:
    """Where following each pointer ends, by repeated doubling. A negative one is an end."""
    tops = np.where(upward < 0, np.arange(len(upward), dtype=np.int32), upward)
    for _ in range(len(upward).bit_length()):
        tops = tops[tops]
    return tops


def _as_new_links(ties: SparseRows) -> LinkChanges:
    owners = ties.owners()
    weights = link_weights(ties.values) * (owners < ties.columns)  # each is stored from both ends
    return LinkChanges(owners, ties.columns, np.zeros(len(owners)), weights)

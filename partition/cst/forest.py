"""The spanning forest of a stream of links, and the weight that crosses each of its edges.

Links are absorbed in groups. First each one joins its ends' trees, in order of arrival. Then the
weights are propagated for the whole group at once, so that no link walks a path of the tree.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from coterie.stream.runtime.intrinsics import prefetch
from coterie.stream.runtime.jit import hot, inline, kernel
from coterie.stream.write.apply_kernels import LinkChanges

_BLOCK_BITS = 6
_AHEAD = 16  # steps by which a prefetch leads its use


class Forest(NamedTuple):
    """For each user. One who has never had a link is a tree alone."""

    parent: np.ndarray  # int32; -1 for a root
    leader: np.ndarray  # int32: a shortcut towards the root; for a root, minus its tree's size
    crossing: np.ndarray  # float64: E, the weight of the links that leave the user's subtree


class Preorder(NamedTuple):
    """A numbering in which each subtree is a run of places that starts with its top."""

    place: np.ndarray  # int32, of each user
    above: np.ndarray  # int32, for each place: the parent's place, or -1


class _Minima(NamedTuple):
    """The least of `Preorder.above` over ranges, from which any range's follows in three reads."""

    in_block: np.ndarray  # for each place: from its block's start to it; after it to the end
    of_blocks: np.ndarray  # [level, block]: over 2 ** level blocks from this one
    levels: np.ndarray  # for a number of blocks, the highest level that does not span more


def absorb(forest: Forest, links: Callable[[], Iterable[LinkChanges]]) -> np.ndarray:
    """Apply changes, which are read twice. Returns the users whose parent or tree size changed.

    Other users' leaders may get shorter too, but the old ones still lead to the root.
    """
    reshaped = np.zeros(len(forest.parent), np.bool_)
    for group in links():
        _graft(forest, group, reshaped)
    order = preorder(forest.parent)
    minima, gains = _find_minima(order.above), np.zeros(len(forest.parent))
    for group in links():
        _mark_paths(order, minima, group, gains)
    del minima
    sum_subtrees(order.above, gains)
    forest.crossing[:] += gains[order.place]
    return np.flatnonzero(reshaped)


@inline
def _root(leader: np.ndarray, user: int) -> int:
    root = user
    while leader[root] >= 0:
        root = leader[root]
    if root != user:
        leader[user] = root
    return root


@hot
def _graft(forest: Forest, links: LinkChanges, reshaped: np.ndarray) -> None:
    """Hang the smaller of each link's two trees, by its end of the link, under the other end.

    That covers all three cases, since a user who is not in the forest is a tree of one.
    """
    leader = forest.leader
    for link in range(len(links.first)):
        ahead = min(link + _AHEAD, len(links.first) - 1)
        prefetch(leader, links.first[ahead])
        prefetch(leader, links.second[ahead])
        if links.old[link] == links.new[link]:
            continue
        upper, lower = links.first[link], links.second[link]
        root, lower_root = _root(leader, upper), _root(leader, lower)
        if root != lower_root:
            if leader[lower_root] < leader[root]:
                upper, lower, root, lower_root = lower, upper, lower_root, root
            leader[root] += leader[lower_root]
            leader[lower_root] = root
            reshaped[root] = True
            _hang(forest, lower, upper, reshaped)


@inline
def _hang(forest: Forest, user: int, parent: int, reshaped: np.ndarray) -> None:
    """Turn round the path from a user to its root. Each edge on it keeps its crossing weight."""
    crossing = 0.0
    while user >= 0:
        reshaped[user] = True
        forest.crossing[user], crossing = crossing, forest.crossing[user]
        forest.parent[user], parent, user = parent, user, forest.parent[user]


@kernel
def preorder(parent: np.ndarray) -> Preorder:
    """Peels the forest from its leaves, and so needs neither lists of children nor a stack."""
    count = len(parent)
    # The spare last element of each array stands for the parent of the roots, -1.
    state = np.zeros((count + 1, 2), np.int32)
    children, descendants = state[:, 0], state[:, 1]
    queue, place = np.empty(count + 1, np.int32), np.empty(count + 1, np.int32)
    for user in range(count):
        children[parent[user]] += 1
    end = 0
    for user in range(count):
        queue[end] = user
        end += children[user] == 0
    for at in range(count):
        prefetch(state, 2 * parent[queue[min(at + _AHEAD, end - 1)]])
        user = queue[at]
        upper = queue[end] = parent[user]
        place[user] = descendants[upper] + 1  # for now, counted from the parent's place
        descendants[upper] += descendants[user] + 1
        children[upper] -= 1
        end += children[upper] == 0
    above = np.empty(count, np.int32)
    place[count] = -1
    for at in range(count - 1, -1, -1):
        prefetch(place, parent[queue[max(at - _AHEAD, 0)]])
        user = queue[at]
        place[user] += place[parent[user]]
        above[place[user]] = place[parent[user]]
    return Preorder(place[:count], above)


@kernel
def _find_minima(above: np.ndarray) -> _Minima:
    blocks = (len(above) >> _BLOCK_BITS) + 1
    levels = np.zeros(blocks + 1, np.int32)
    for span in range(2, blocks + 1):
        levels[span] = levels[span >> 1] + 1
    in_block = np.empty((len(above), 2), np.int32)
    of_blocks = np.empty((levels[blocks] + 1, blocks), np.int32)
    for block in range(blocks):
        start, stop = block << _BLOCK_BITS, min((block + 1) << _BLOCK_BITS, len(above))
        forward = backward = len(above)
        for step in range(stop - start):
            forward = min(forward, above[start + step])
            in_block[start + step, 0], in_block[stop - 1 - step, 1] = forward, backward
            backward = min(backward, above[stop - 1 - step])
        of_blocks[0, block] = forward
    for level in range(levels[blocks]):
        for block in range(blocks):
            other = min(block + (1 << level), blocks - 1)
            of_blocks[level + 1, block] = min(of_blocks[level, block], of_blocks[level, other])
    return _Minima(in_block, of_blocks, levels)


@inline
def _common_ancestor(above: np.ndarray, minima: _Minima, low: int, high: int) -> int:
    """Of two places in one tree. It is the earliest parent of any place in (low, high]."""
    start, stop = (low >> _BLOCK_BITS) + 1, high >> _BLOCK_BITS
    if start > stop:
        least = low
        for place in range(low + 1, high + 1):
            least = min(least, above[np.uint64(place)])
        return least
    least = min(minima.in_block[low, 1], minima.in_block[high, 0])
    if start < stop:
        level = minima.levels[stop - start]
        least = min(least, minima.of_blocks[level, start])
        least = min(least, minima.of_blocks[level, stop - (1 << level)])
    return least


@hot
def _mark_paths(order: Preorder, minima: _Minima, links: LinkChanges, gains: np.ndarray) -> None:
    """Add each change at both ends, and take it twice from their lowest common ancestor.

    A subtree's sum then counts exactly the links that have one end in it.
    """
    place, last = order.place, len(links.first) - 1
    for link in range(last + 1):
        near, far = min(link + _AHEAD, last), min(link + 2 * _AHEAD, last)
        prefetch(place, links.first[far])
        prefetch(place, links.second[far])
        for user in (links.first[near], links.second[near]):
            prefetch(gains, place[user])
            prefetch(minima.in_block, 2 * place[user])
        change = links.new[link] - links.old[link]
        if change:
            one, other = np.int64(place[links.first[link]]), np.int64(place[links.second[link]])
            top = _common_ancestor(order.above, minima, min(one, other), max(one, other))
            gains[one] += change
            gains[other] += change
            gains[top] -= 2 * change


@hot
def sum_subtrees(above: np.ndarray, values: np.ndarray) -> None:
    """Replace the value at each place of a preorder by the sum over its subtree."""
    for place in range(len(above) - 1, -1, -1):
        if above[place] >= 0:
            values[above[place]] += values[place]

"""More like these: from seeds by name to the best related nodes, through the exclusion step."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from coterie.recommend.ranking.candidates import Source
from coterie.recommend.ranking.exclusion import NOBODY, Exclusion, no_picks, take_best
from coterie.recommend.ranking.fallbacks import shared_candidates
from coterie.recommend.ranking.filters import Query
from coterie.recommend.ranking.results import Ranking
from coterie.recommend.related.methods import Params, Scores, method_of
from coterie.recommend.related.metrics import RANKS, Labels, Measures, measure
from coterie.recommend.related.transitions import NO_NODES, NO_ROWS
from coterie.stream.errors import InputError, UsageError
from coterie.stream.events.strings import pack_strings
from coterie.stream.graph.source import GraphSource

Seeds = str | int | Iterable[str | int]
MOST_SEEDS = 1000
_MOST_LISTED = 5


class Node(Struct):
    id: str
    score: float


class RelatedReply(Struct, omit_defaults=True):
    seeds: list[str]
    method: str
    related: list[Node]
    measures: Measures | None = None  # if labels were given


Related = Ranking[Node]


class RelatedQuery:
    """A query, checked before any input is read."""

    def __init__(self, seeds: Seeds, n: int, method: str, params: Params) -> None:
        several = seeds if isinstance(seeds, Iterable) and not isinstance(seeds, str) else [seeds]
        self.seeds = list(dict.fromkeys(map(str, several)))
        if not 0 < len(self.seeds) <= MOST_SEEDS:
            raise UsageError(f"there are {len(self.seeds):,} seeds; give from 1 to {MOST_SEEDS:,}")
        self.n, self.name, self.params = Query(n).end, method, params
        self.method = method_of(method, params)
        self._score = self.method.load()

    def answer(self, source: GraphSource, labels: Labels | None = None) -> Related:
        # In rising order, so that the order in which seeds are given changes nothing.
        seeds = np.sort(self._find_seeds(source))
        relevant = None if labels is None else labels.like(seeds)
        source.block_for(seeds)
        wanted = len(seeds) + (self.n if labels is None else max(self.n, RANKS))
        scores = self._score(source, seeds, wanted, self.params)
        most = self.n if labels is None else len(scores.nodes)
        nodes, values = _best(scores, _excluded(source, seeds, scores.nodes), most)
        names = map(source.names.at, nodes[: self.n].tolist())
        related, measures = list(map(Node, names, values[: self.n].tolist())), None
        if relevant is not None:
            eligible = ~_excluded(source, seeds, np.arange(source.names.size))
            measures = measure(nodes, relevant, eligible)
        return Ranking(RelatedReply(self.seeds, self.name, related, measures), related)

    def _find_seeds(self, source: GraphSource) -> np.ndarray:
        nodes = source.find_all(pack_strings(self.seeds))
        if unknown := [repr(self.seeds[at][:200]) for at in np.flatnonzero(nodes < 0)]:
            more = len(unknown) - _MOST_LISTED
            listed = ", ".join(unknown[:_MOST_LISTED]) + f" or {more} more" * (more > 0)
            raise InputError(
                f"the graph has no node {listed}; give each seed as the input spells its id"
            )
        return nodes


def _excluded(source: GraphSource, seeds: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    barred = np.concatenate([seeds, source.blocked])
    # With a few, "sort" only compares, which is quicker than the table that NumPy would choose.
    return source.forgotten(nodes) | np.isin(
        nodes, barred, kind="sort" if len(barred) < 10 else None
    )


def _best(scores: Scores, banned: np.ndarray, most: int) -> Scores:
    """The exclusion step works on places in `scores`, so it needs nothing for any other node."""
    count, values = len(banned), scores.values.astype(np.float32)
    # That step drops what is not positive, and a cosine may be as low as -1.
    keys = values + np.float32(2) if values.min(initial=0) < 0 else values
    candidates = shared_candidates(np.arange(count, dtype=np.int32), keys, Source.FRIENDS, 1)
    marks, picks = np.zeros(count, np.bool_), no_picks(1, min(most, count))
    exclusion = Exclusion(NO_ROWS, np.zeros(2, np.int64), NO_NODES, banned, marks, values)
    take_best(candidates, exclusion, np.array([NOBODY], np.int32), np.arange(1), 0, picks)
    places = picks.items[0, : picks.counts[0]]
    return Scores(scores.nodes[places], values[places])

"""The stages of a refresh that fit models, each of which commits as it goes."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from coterie.partition.engine import Engine
from coterie.partition.floating import FLOATED, KINDRED, float_edges
from coterie.partition.membership import STALE
from coterie.partition.weight import tolerance_of
from coterie.recommend.global_term import fit_global_term
from coterie.recommend.learned import GLOBAL_TERM, MIX, NEIGHBORS, Mix
from coterie.recommend.neighbors import NeighborFit
from coterie.recommend.tuning import LEAST_RATINGS, choose_mix
from coterie.stream.pages import Rows, join_rows
from coterie.stream.progress import Progress
from coterie.stream.schema import ITEMS, RATER_COUNT, RATERS, RATINGS, USERS
from coterie.stream.table import TableSpec
from coterie.stream.writer import Writer

_ENTRIES_PER_COMMIT = 1 << 19
# Ratings edited since the last time, as shares of all ratings:
_REFIT_GLOBAL = 0.05  # in a small store, any edit will do
_RETUNE = 0.5
_SMALL = 50_000
_ABLATED = {"partition": "partition", "trust": "social", "global": "overall"}


class Fitting:
    def __init__(self, engine: Engine, progress: Progress) -> None:
        self._engine, self._writer, self._progress = engine, engine.writer, progress
        self._fit = NeighborFit(engine.writer, engine.lender)

    def float_by_taste(self) -> None:
        """Find the kindred of each user who has changed."""
        writer = self._writer
        if writer.facts.get("rating edits"):
            users = np.flatnonzero(writer.array(STALE, USERS)).astype(np.int32)
            _store(writer, KINDRED, self._fit.kindred(users, self._progress))

    def fit_globally(self) -> None:
        """The mix and the global term, when they are due. This makes no cluster stale."""
        writer, facts = self._writer, self._writer.facts
        ratings, edits = facts.get("ratings", 0), facts.get("rating edits", 0)
        if edits - facts.get("global term at", 0) <= (_REFIT_GLOBAL * ratings if ratings > _SMALL else 0):
            return
        mix = Mix(*facts.get(MIX, ()))
        if ratings >= LEAST_RATINGS and edits - facts.get("mix at", 0) > _RETUNE * ratings:
            mix, facts["mix at"] = choose_mix(self._engine, self._fit, self._progress), edits
        left_out = {_ABLATED[name]: 0.0 for name in writer.settings.without if name in _ABLATED}
        facts[MIX] = [float(value) for value in mix._replace(**left_out)]

        tables, counts = (writer.table(RATINGS), writer.table(RATERS)), writer.array(RATER_COUNT, ITEMS)
        parts = fit_global_term(*tables, counts, writer.count(USERS), writer.liking_scale, self._progress)
        uncovered = np.ones(len(counts), np.bool_)
        _store(writer, GLOBAL_TERM, (uncovered.put(rows.ids, False) or rows for rows in parts))
        writer.erase_rows(GLOBAL_TERM, np.flatnonzero(uncovered).astype(np.int32))
        writer.facts["global term at"] = edits
        writer.commit()

    def fit_stale_clusters(self) -> int:
        """Float and fit a cluster at a time, the stalest first. Returns how many there were."""
        writer, stale = self._writer, self._engine.stale_clusters()
        done = 0
        for group in _in_groups(map(self._fit_cluster, self._engine.members(stale))):
            for spec, parts in zip((NEIGHBORS, FLOATED), zip(*group, strict=True), strict=True):
                writer.replace_rows(spec, rows := join_rows(parts))
            writer.column(STALE).set(rows.ids, False)
            writer.commit()
            self._progress("Fitting partitions", done := done + len(group), len(stale))
        for spec in (NEIGHBORS, FLOATED):
            writer.compact(spec)
        return len(stale)

    def _fit_cluster(self, members: np.ndarray) -> tuple[Rows, Rows]:
        with self._engine.lender.lend(members) as cluster:
            floated = float_edges(cluster, tolerance_of(self._writer.rating_scale))
            if not len(cluster.ratings.columns):
                return floated, floated
            return self._fit.neighbors(cluster, members), floated


def _store(writer: Writer, spec: TableSpec, parts: Iterable[Rows]) -> None:
    for group in _in_groups((rows,) for rows in parts):
        writer.replace_rows(spec, join_rows(list(itertools.chain(*group))))
        writer.commit()
    writer.compact(spec)


def _in_groups(results: Iterable[tuple[Rows, ...]]) -> Iterator[list[tuple[Rows, ...]]]:
    """Groups that are worth a commit."""
    group, entries = [], 0
    for result in results:
        group.append(result)
        entries += sum(len(rows.columns) + len(rows.ids) for rows in result)
        if entries >= _ENTRIES_PER_COMMIT:
            yield group
            group, entries = [], 0
    if group:
        yield group

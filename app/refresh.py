"""Refresh: bringing what is derived from the graph up to date, a cluster at a time."""

from collections.abc import Iterator

import numpy as np

from coterie.partition.engine import Engine
from coterie.partition.floating import FLOATED, float_edges
from coterie.partition.lender import SLOTS
from coterie.partition.membership import STALE
from coterie.partition.regroup import regroup
from coterie.partition.weight import tolerance_of
from coterie.stream.pages import Rows, join_rows
from coterie.stream.progress import Progress
from coterie.stream.schema import RATERS, RATINGS, TIES
from coterie.stream.threads import in_order

_USERS_PER_COMMIT = 1 << 14


def refresh(engine: Engine, partitions: int | None, progress: Progress) -> int:
    """Returns the number of clusters that were stale."""
    writer = engine.writer
    for spec in (TIES, RATINGS, RATERS):
        writer.compact(spec)
    regroup(engine, partitions, progress)
    writer.commit()
    tolerance = tolerance_of(writer.rating_scale)

    def fit(members: np.ndarray) -> Rows:
        with engine.lender.lend(members) as resident:
            return float_edges(resident, tolerance)

    stale, done = engine.stale_clusters(), 0
    for group in _groups(engine, stale):
        writer.replace_rows(FLOATED, join_rows(list(in_order(fit, group, SLOTS))))
        writer.column(STALE).set(np.concatenate(group), False)
        writer.commit()
        done += len(group)
        progress("Refreshing partitions", done, len(stale))
    writer.compact(FLOATED)
    return len(stale)


def _groups(engine: Engine, clusters: np.ndarray) -> Iterator[list[np.ndarray]]:
    """The members of each cluster, in groups that are worth a commit."""
    group, users = [], 0
    for members in engine.members(clusters):
        group.append(members)
        users += len(members)
        if users >= _USERS_PER_COMMIT:
            yield group
            group, users = [], 0
    if group:
        yield group

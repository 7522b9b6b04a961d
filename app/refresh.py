"""Refresh: bringing what is derived from the graph up to date."""

from coterie.partition.engine import Engine
from coterie.partition.regroup import regroup
from coterie.recommend.fitting import Fitting
from coterie.stream.progress import Progress
from coterie.stream.schema import RATERS, RATINGS, TIES


def refresh(engine: Engine, partitions: int | None, progress: Progress) -> int:
    """Returns the number of clusters that were stale."""
    writer = engine.writer
    for spec in (TIES, RATINGS, RATERS):
        writer.compact(spec)
    fitting = Fitting(engine, progress)
    fitting.float_by_taste()
    regroup(engine, partitions, progress)
    writer.commit()
    fitting.fit_globally()
    return fitting.fit_stale_clusters()

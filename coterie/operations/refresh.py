"""Refresh: bringing what is derived from the graph up to date."""

from coterie.partition.online.refresh_context import RefreshContext
from coterie.partition.online.regroup import regroup
from coterie.recommend.blend.fit import (
    fit_globally,
    fit_stale_clusters,
    float_by_taste,
    outdate_fits_on_another_scale,
)
from coterie.recommend.ratings.fit import refitting_ratings
from coterie.stream.store.schema import RATERS, RATINGS, TIES


def refresh(refreshing: RefreshContext, partitions: int | None) -> int:
    """Returns the number of clusters that were stale."""
    refreshing.compact(TIES, RATINGS, RATERS)
    outdate_fits_on_another_scale(refreshing)
    with refitting_ratings(refreshing):
        float_by_taste(refreshing)
        regroup(refreshing, partitions)
        fit_globally(refreshing)
        return fit_stale_clusters(refreshing)

"""Counts that describe a store, or one of its users."""

from dataclasses import dataclass

import numpy as np

from coterie.partition.online.membership import CLUSTER, cluster_sizes, count_cut_links
from coterie.partition.online.residency import PEAK
from coterie.stream.errors import InputError
from coterie.stream.store.rating_counts import stored_histogram
from coterie.stream.store.schema import DEGREE, ITEMS, LINK_COUNT, RATING_TOTAL, RATINGS, USERS
from coterie.stream.store.view import View


@dataclass(frozen=True)
class Stats:
    users: int
    items: int
    links: int
    ratings: int
    partitions: int
    largest_partition: int
    edge_cut: float  # the share of links that join two partitions
    cut_links: int
    peak_resident_clusters: int
    values: str  # how those of ratings are read: "opinions", "amounts", or "none" if there are none
    scale_low: float | None
    scale_high: float | None


@dataclass(frozen=True)
class User:
    user: str
    partition: int
    links: int
    ratings: int


def stats_of(view: View, cut_of: Stats | None = None) -> Stats:
    """Counting the cut takes a pass over the links, unless it is copied from earlier figures."""
    sizes, links, scale = cluster_sizes(view), view.fact(LINK_COUNT), view.scale
    cut = cut_of.cut_links if cut_of else count_cut_links(view)
    valued = bool(view.settings.rating_scale or len(stored_histogram(view).levels))
    return Stats(
        users=view.user_count,
        items=view.count(ITEMS),
        links=links,
        ratings=view.fact(RATING_TOTAL),
        partitions=len(sizes),
        largest_partition=max(sizes.values(), default=0),
        edge_cut=cut_of.edge_cut if cut_of else cut / max(links, 1),
        cut_links=cut,
        peak_resident_clusters=view.fact(PEAK),
        values=scale.meaning if valued else "none",
        scale_low=scale.low if valued else None,
        scale_high=scale.high if valued else None,
    )


def user_of(view: View, name: str) -> User:
    if (number := view.find(USERS, name)) < 0:
        raise InputError(f"there is no user {name!r} in the store; check the id")
    partition, links = (view.array(spec, USERS).item(number) for spec in (CLUSTER, DEGREE))
    return User(name, partition, links, len(view.table(RATINGS).rows(np.array([number])).columns))

"""Coterie: a streaming graph partitioner and online recommender.

Names are imported when first used, so that importing the package loads no compiler.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coterie.analysis.centrality import centrality as centrality
    from coterie.analysis.communities import communities as communities
    from coterie.analysis.influence import influence as influence
    from coterie.analysis.summary import summarize_graph as summarize_graph
    from coterie.api.store import Coterie as Coterie
    from coterie.tasks.classify import classify as classify
    from coterie.tasks.partition import partition_graph as partition_graph
    from coterie.tasks.partition import score_partition as score_partition
    from coterie.tasks.related import embed as embed
    from coterie.tasks.related import related as related

_HOMES = {
    "Coterie": "coterie.api.store",
    "CoterieError": "coterie.stream.errors",
    "InputError": "coterie.stream.errors",
    "InputWarning": "coterie.stream.errors",
    "StoreBusyError": "coterie.stream.errors",
    "StoreError": "coterie.stream.errors",
    "UsageError": "coterie.stream.errors",
    "classify": "coterie.tasks.classify",
    "centrality": "coterie.analysis.centrality",
    "communities": "coterie.analysis.communities",
    "embed": "coterie.tasks.related",
    "influence": "coterie.analysis.influence",
    "partition_graph": "coterie.tasks.partition",
    "related": "coterie.tasks.related",
    "score_partition": "coterie.tasks.partition",
    "summarize_graph": "coterie.analysis.summary",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'coterie' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)

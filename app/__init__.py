"""Coterie: a streaming graph partitioner and online recommender.

Names are imported when first used, so that importing the package loads no compiler.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coterie.analyzing import centrality as centrality
    from coterie.analyzing import influence as influence
    from coterie.analyzing import summarize_graph as summarize_graph
    from coterie.api import Coterie as Coterie
    from coterie.classifying import classify as classify
    from coterie.detecting import communities as communities
    from coterie.partitioning import partition_graph as partition_graph
    from coterie.partitioning import score_partition as score_partition
    from coterie.relating import embed as embed
    from coterie.relating import related as related

_HOMES = {
    "Coterie": "coterie.api",
    "CoterieError": "coterie.stream.errors",
    "InputError": "coterie.stream.errors",
    "InputWarning": "coterie.stream.errors",
    "StoreBusyError": "coterie.stream.errors",
    "StoreError": "coterie.stream.errors",
    "UsageError": "coterie.stream.errors",
    "classify": "coterie.classifying",
    "centrality": "coterie.analyzing",
    "communities": "coterie.detecting",
    "embed": "coterie.relating",
    "influence": "coterie.analyzing",
    "partition_graph": "coterie.partitioning",
    "related": "coterie.relating",
    "score_partition": "coterie.partitioning",
    "summarize_graph": "coterie.analyzing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'coterie' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)

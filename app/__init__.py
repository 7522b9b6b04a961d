"""Coterie: a streaming graph partitioner and online recommender.

Names are imported when first used, so that importing the package loads no compiler.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coterie.api import Coterie as Coterie
    from coterie.partitioning import partition_graph as partition_graph
    from coterie.partitioning import score_partition as score_partition
    from coterie.relating import embed as embed
    from coterie.relating import related as related

_HOMES = {
    "Coterie": "coterie.api",
    "CoterieError": "coterie.stream.errors",
    "InputError": "coterie.stream.errors",
    "StoreBusyError": "coterie.stream.errors",
    "StoreError": "coterie.stream.errors",
    "UsageError": "coterie.stream.errors",
    "embed": "coterie.relating",
    "partition_graph": "coterie.partitioning",
    "related": "coterie.relating",
    "score_partition": "coterie.partitioning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'coterie' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)

"""The table of partitioners. Each is imported when it is used, so that a run loads only its own."""

import importlib
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from coterie.partition.problem import Partitioner


class Method(NamedTuple):
    home: str  # module:function
    needs_store: bool = False  # it reads what a store keeps, so a file is first ingested into one

    def load(self) -> "Partitioner":
        module, function = self.home.split(":")
        return getattr(importlib.import_module(f"coterie.partition.{module}"), function)


METHODS = {
    "multilevel": Method("multilevel:multilevel"),
    "cst": Method("tree_cut:cut_tree", needs_store=True),
    "three-case": Method("three_case_cut:pack_clusters", needs_store=True),
    "hash": Method("baselines:hash_ids"),
    "ldg": Method("baselines:ldg"),
    "fennel": Method("baselines:fennel"),
}
PRESETS = ("fast", "default", "strong")

"""The table of partitioners. Each is imported when it is used, so that a run loads only its own."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from coterie.partition.problem import Partitioner


class Method(NamedTuple):
    home: str  # module:function
    options: tuple[str, ...]  # which of preset and seed it reads
    needs_store: bool = False  # it reads what a store keeps, so a file is first ingested into one

    def load(self) -> "Partitioner":
        return resolve_name(f"coterie.partition.{self.home}")


METHODS = {
    "multilevel": Method("multilevel.partitioner:multilevel", ("preset", "seed")),
    "cst": Method("cst.partitioner:cut_tree", (), needs_store=True),
    "three-case": Method("online.partitioner:pack_clusters", (), needs_store=True),
    "hash": Method("kway.baselines:hash_ids", ("seed",)),
    "ldg": Method("kway.baselines:ldg", ("preset",)),
    "fennel": Method("kway.baselines:fennel", ("preset",)),
}
PRESETS = ("fast", "default", "strong")

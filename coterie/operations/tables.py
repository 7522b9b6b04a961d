"""Every table that a store can hold, and what its rows and columns are numbers of."""

from coterie.partition.online.floating import FLOATED, TASTE_KNN
from coterie.recommend.blend.state import GLOBAL_TERM, NEIGHBORS
from coterie.stream.store import schema
from coterie.stream.store.manifest import Fact
from coterie.stream.store.schema import ITEMS, USERS, WORDS, Namespace
from coterie.stream.store.table import TableSpec
from coterie.stream.store.view import View

Spaces = tuple[Namespace, Namespace]

# A shard's number and the number of shards. It keeps the whole store's counts of links and
# ratings, since picks depend on them.
SHARD = Fact[tuple[int, ...]]("shard", ())

TABLES: dict[TableSpec, Spaces] = {
    schema.TIES: (USERS, USERS),
    schema.BLOCKS: (USERS, USERS),
    schema.RATINGS: (USERS, ITEMS),
    schema.RATING_DETAILS: (USERS, ITEMS),
    schema.RATERS: (ITEMS, USERS),
    schema.USER_ATTRIBUTES: (USERS, WORDS),
    schema.ITEM_ATTRIBUTES: (ITEMS, WORDS),
    FLOATED: (USERS, USERS),
    TASTE_KNN: (USERS, USERS),
    NEIGHBORS: (USERS, USERS),
    GLOBAL_TERM: (ITEMS, ITEMS),
}


def require_known_tables(view: View) -> None:
    if unknown := view.table_names() - {spec.name for spec in TABLES}:
        raise view.store.damaged(f"it has an unknown table, {min(unknown)!r}")

"""From format 1 to format 2, which has the same tables and other counts beside them.

The migration only stages columns and facts. A writer's next commit stores them, all or none, and
a reader keeps them in memory, so a store that cannot be written gives the same answers.
"""

from coterie.stream.store.base_view import BaseView
from coterie.stream.store.manifest import FORMAT
from coterie.stream.store.rating_counts import count_values_afresh
from coterie.stream.store.words import count_attributes_afresh


def migrate(view: BaseView) -> None:
    facts = view._manifest.facts
    if facts.pop("values seen", None):
        facts.pop("values", None)
        count_values_afresh(view)
    count_attributes_afresh(view)
    # A bound. The tree's weight is then counted from 0, and it is rebuilt once that is too little.
    ends = facts.get("links", 0) + facts.get("users", 0)
    facts["greatest weight of the tree"] = facts.pop("heaviest link", 0.0) * ends
    view._manifest.format = FORMAT

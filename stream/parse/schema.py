"""The named columns of a table that holds no events, such as a log of page views."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from coterie.stream.events.fields import Columns, ignored_note
from coterie.stream.events.kinds import Kind


class Schema(NamedTuple):
    names: tuple[str, ...]  # as messages spell them
    types: Kind  # the columns are checked, and placed in a batch, as its fields are
    # The field in each column of a header, or None. By default, columns are named as its fields.
    match: Callable[[Sequence[str]], Columns | None] | None = None
    primary: bool = (
        False  # a command's main input: `--columns` is for it, and `match` finds headers
    )

    @property
    def listed(self) -> str:
        return f"{', '.join(self.names[:-1])} and {self.names[-1]}"


def unused_note(source: str, kind: Kind, schema: Schema | None, unused: str) -> str:
    if schema is None:
        return ignored_note(source, kind, unused)
    return f"{source}: ignored {unused}" + f"; --columns can name {schema.listed}" * schema.primary

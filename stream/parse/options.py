"""What a user can say about how an input is to be read."""

from collections.abc import Sequence
from dataclasses import dataclass

from coterie.stream.errors import UsageError
from coterie.stream.events.fields import (
    FIELDS,
    KINDS,
    REQUIRED,
    SKIP,
    Columns,
    header_columns,
    matched_columns,
    meaning,
    unnamed_columns,
)
from coterie.stream.events.kinds import Kind
from coterie.stream.parse.schema import Schema, unused_note

# Names for the plain table, whose shape is worked out from its first lines.
_TABLES = ("csv", "tsv", "snap", "epinions", "ciao", "recbole", "gephi", "neo4j")
FORMATS = (
    *("table", "events", "jsonl", "json", "msgpack", "parquet", "metis", "mtx", "konect"),
    *("psql", "gowalla", "movielens", "foursquare"),
)
_ALIASES = dict.fromkeys(_TABLES, "table") | {"matrix-market": "mtx", "ndjson": "jsonl"}


@dataclass(frozen=True)
class ReadOptions:
    """How to read an input.

    kind: an event's word for a table of such events, "events" when every row starts with its own
        word, or None to let the first row decide between events and friendships.
    columns: the field in each column of a table, such as "user,item,-,value"; "-" skips one.
    encoding: of a text input; None is UTF-8.
    format: one of `FORMATS`, or None to go by the input's name and content.
    dated: whether times will be used as dates, and not only for their order, so that a table
        whose times seem to be in another unit is refused.
    schema: of a table that holds no events, in place of a kind.
    """

    kind: str | None = None
    columns: str | Sequence[str] | None = None
    encoding: str | None = None
    format: str | None = None
    dated: bool = False
    schema: Schema | None = None

    def __post_init__(self) -> None:
        if self.schema:
            object.__setattr__(self, "kind", self.schema.types.word)
        if self.format is not None:
            self._settle_format(self.format.lower())
        if self.kind not in (None, "events", *KINDS):
            raise UsageError(
                f"unknown kind {self.kind!r}; use friend, trust, rate, visit, item, another "
                "event's word, or events"
            )
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(
                f"unknown encoding {self.encoding!r}; try utf-8, utf-16, cp1252 or latin-1"
            ) from None
        if self.columns is not None:
            self._check_columns()

    @property
    def table_kind(self) -> Kind:
        """The kind of every row, should the input be a table."""
        return KINDS.get(self.kind or "", Kind.FRIEND)

    @property
    def undecided(self) -> bool:
        """Whether the input itself must show if it holds events or a table."""
        return self.kind is None and self.columns is None

    def doubts_times(self, header: Sequence[str]) -> bool:
        """Whether the unit of times matters, and no name such as `time:seconds` has given it."""
        return self.dated and not any(name.endswith(":seconds") for name in self._names() or header)

    def table_columns(self, header: Sequence[str] | None, source: str) -> tuple[Columns, list[str]]:
        """The field in each column of a table, and notes on named columns that fill none."""
        kind, schema = self.table_kind, self.schema
        if schema and schema.match:
            return schema.match(self._names() or header or ()) or (*range(len(schema.names)),), []
        if self.columns is not None:
            return matched_columns(kind, self._names()), []
        if header is None:
            return unnamed_columns(kind), []
        columns = header_columns(kind, header, source)
        unused = [name for name, at in zip(header, columns, strict=True) if at == SKIP and name]
        ignored = f"the column{'s' * (len(unused) > 1)} {', '.join(unused)[:200]}"
        notes = [
            f"{source}: took the column {name[:60]!r} for the {FIELDS[kind][at]}; see --columns"
            for name, at in zip(header, columns, strict=True)
            if at >= 2 and meaning(name) is None
        ]
        return columns, notes + ([unused_note(source, kind, schema, ignored)] if unused else [])

    def is_header(self, cells: Sequence[str]) -> bool:
        """Whether a line names the columns in the schema's own words."""
        schema = self.schema
        return bool(schema and schema.primary and schema.match and schema.match(cells))

    def _settle_format(self, name: str) -> None:
        name = _ALIASES.get(name, name)
        if name not in FORMATS:
            raise UsageError(f"unknown format {self.format!r}; use one of {', '.join(FORMATS)}")
        object.__setattr__(self, "format", name)
        if name == "events":
            if self.kind not in (None, "events"):
                raise UsageError("event lines name their own kinds; leave out --kind")
            object.__setattr__(self, "kind", "events")

    def _names(self) -> list[str]:
        names = self.columns.split(",") if isinstance(self.columns, str) else self.columns
        return [name.strip() for name in names or ()]

    def _check_columns(self) -> None:
        if self.schema:
            if not self.is_header(self._names()):
                listed = self.schema.listed
                raise UsageError(f"--columns must name {listed}, in the input's order; - skips one")
            return
        if self.kind == "events":
            raise UsageError("events have no columns to name; give the table's --kind")
        kind, names = self.table_kind, self._names()
        columns = matched_columns(kind, names)
        fields = f"a table of kind {kind.word} has {', '.join(FIELDS[kind])}"
        for name, field in zip(names, columns, strict=True):
            if field == SKIP and name != "-":
                raise UsageError(
                    f"cannot use the column {name!r}: {fields}, once each; "
                    "write - to skip a column, or change --kind"
                )
        for index in range(REQUIRED[kind]):
            if index not in columns:
                raise UsageError(f"--columns must include {FIELDS[kind][index]}: {fields}")

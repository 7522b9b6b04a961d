"""The fields of each kind of event, and the column names that stand for them."""

import re
from collections.abc import Sequence

from coterie.stream.errors import InputError
from coterie.stream.events.kinds import Kind

KINDS = {kind.word: kind for kind in Kind}
MOST_FIELDS = 4

_SIGNATURES = {
    Kind.FRIEND: "user other [weight]",
    Kind.UNFRIEND: "user other",
    Kind.TRUST: "user other [weight]",
    Kind.UNTRUST: "user other",
    Kind.BLOCK: "user other",
    Kind.UNBLOCK: "user other",
    Kind.RATE: "user item value [time]",
    Kind.VISIT: "user item [time]",
    Kind.UNRATE: "user item",
    Kind.USER_HAS: "user name [value]",
    Kind.ITEM_HAS: "item name [value]",
    Kind.ITEM: "item [title] [categories]",
    Kind.PLACE: "item latitude longitude",
    Kind.HIDE: "item",
    Kind.UNHIDE: "item",
    Kind.USER: "user",
    Kind.FORGET: "user",
    Kind.UNFORGET: "user",
    Kind.FORGOT: "hash",
    Kind.SETTING: "name text",
}
FIELDS = {kind: tuple(re.findall(r"\w+", text)) for kind, text in _SIGNATURES.items()}
REQUIRED = {kind: len(FIELDS[kind]) - text.count("[") for kind, text in _SIGNATURES.items()}

# For each column of a table, the index of the field that it fills, or SKIP.
Columns = tuple[int, ...]
SKIP = -1

_PERSON = "(user|node|vertex|person|member|customer|account|reviewer)"
_SPELLINGS = {
    "first": f"(source|src|from|start|first){_PERSON}?|trust[eo]r|follower|sender"
    f"|({_PERSON}|friend|id|name)(id)?[01a]|{_PERSON}(from|source)",
    "second": f"(other|target|dst|dest|destination|to|end|second|friend){_PERSON}?|trustee"
    f"|trusted|followee|followed|receiver|recipient|neighbou?r"
    f"|({_PERSON}|friend|id|name)(id)?[2b]|{_PERSON}(to|target)",
    "user": f"{_PERSON}(name)?|uid",
    "item": "item|iid|movie|film|venue|artist|product|book|business|place|location|poi|track"
    "|song|game|isbn|asin",
    "id": "id",
    "value": "value|(book|movie|user)?rating|score|stars",
    "weight": "weight|strength|sign|trust(value)?",
    "time": "time|timestamp|ts|date|datetime|createdat|unixtime",
    "title": "(item|movie|product|venue|book)?title|(item|movie|product|venue)?name|label",
    "categories": "categories|category|genres?|tags",
    "name": "attribute|feature",
    "latitude": "latitude|lat",
    "longitude": "longitude|lon|lng|long",
    "unused": "type|count|plays|part|partition",
}
# The meanings that can fill a field, best first. Other fields take only their own.
_FILLERS = {
    "user": ("first", "user", "id"),
    "other": ("second", "first"),
    "item": ("item", "second", "id"),
    "value": ("value", "weight"),
    "weight": ("weight", "value"),
    "name": ("name", "title"),
}


def usage(kind: Kind) -> str:
    return f"{kind.word} {_SIGNATURES[kind].upper().replace('OTHER', 'USER')}"


def meaning(name: str) -> str | None:
    """What a column name stands for, whatever its case, punctuation or `:type` suffix."""
    name = re.sub(r"(?<=_id)\(.*", "", name.lower())  # Neo4j writes :START_ID(Person)
    letters = re.sub(r"[\W_]", "", name.strip(":").partition(":")[0])
    for group, spellings in _SPELLINGS.items():
        if re.fullmatch(f"({spellings})(ids?)?", letters):
            return group
    return None


def unnamed_columns(kind: Kind) -> Columns:
    """What a table without a header holds: a further column could mean anything."""
    whole = kind in (Kind.TRUST, Kind.ITEM, Kind.USER_HAS, Kind.ITEM_HAS)
    return tuple(range(len(FIELDS[kind]) if whole else REQUIRED[kind]))


def matched_columns(kind: Kind, names: Sequence[str]) -> Columns:
    """Give each field the column whose name suits it best, where there is one."""
    meanings = [meaning(name) for name in names]
    ids_first = sorted(range(len(names)), key=lambda index: "id" not in names[index].lower()[-3:])
    columns = [SKIP] * len(names)
    for index, field in enumerate(FIELDS[kind]):
        fitting = [
            column
            for filler in _FILLERS.get(field, (field,))
            for column in ids_first
            if meanings[column] == filler and columns[column] == SKIP
        ]
        if fitting:
            columns[fitting[0]] = index
    return tuple(columns)


def header_columns(kind: Kind, names: Sequence[str], source: str) -> Columns:
    """Match a header by name. A field may also take an unknown name that stands in its place."""
    columns = list(matched_columns(kind, names))
    in_order = all(field in (SKIP, column) for column, field in enumerate(columns))
    for index in unnamed_columns(kind)[: len(names)]:
        # Beside known names, an unknown one is more likely a year than an optional field.
        wanted = index < max(REQUIRED[kind], 2) or not any(map(meaning, names))
        unknown = columns[index] == SKIP and meaning(names[index]) is None
        if in_order and names[0] and wanted and unknown:
            columns[index] = index
    for index, field in enumerate(FIELDS[kind][: REQUIRED[kind]]):
        if index not in columns:
            raise InputError(
                f"{source}: read as a table of kind {kind.word}, but none of its columns "
                f"({', '.join(names)[:200]}) is the field '{field}'; {_remedy(kind, names)}"
            )
    return tuple(columns)


def _remedy(kind: Kind, names: Sequence[str]) -> str:
    for other in (Kind.RATE, Kind.VISIT, Kind.ITEM):
        if {0, 1, REQUIRED[other] - 1} <= set(matched_columns(other, names)):
            return f"pass --kind {other.word}, or name the columns with --columns"
    return f"name them in order with --columns, such as {','.join(FIELDS[kind])} (- skips one)"


def ignored_note(source: str, kind: Kind, ignored: str) -> str:
    return f"{source}: ignored {ignored}; --columns can name any of {','.join(FIELDS[kind])}"

"""The options of each query and of reading, defined once for Python, the command line and HTTP.

A `TypedDict` names a query's options and gives their types in Python. The `Option` beside each says
how it is written as text. `Query` holds their defaults, and checks their values.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Required, TypedDict, get_type_hints

from coterie.stream.errors import UsageError


class Form(NamedTuple):
    """How one value is read from text, and described. `parse` raises `ValueError`."""

    parse: Callable[[str], Any]
    example: str
    schema: dict[str, Any]  # in JSON Schema
    spell: Callable[[Any], str] = str


def _place(text: str) -> tuple[float, float]:
    latitude, longitude = map(float, text.split(","))
    return latitude, longitude


def _choice(**values: Any) -> Callable[[str], Any]:
    """The first value is also what an empty text means."""
    values |= {"": next(iter(values.values())), "1": True, "0": False}
    return lambda text: values[text.lower()] if text.lower() in values else int("")


TEXT = Form(str, "text", {"type": "string"})
WHOLE = Form(int, "a whole number", {"type": "integer"})
NUMBER = Form(float, "a number", {"type": "number"})
PLACE = Form(_place, "a place like 48.86,2.35", TEXT.schema, lambda x: ",".join(map(str, x)))
FLAG = Form(_choice(true=True, false=False), "true or false", {"type": "boolean"})
FLAG_OR_ALL = Form(
    _choice(true=True, false=False, all="all"),
    "true, false or all",
    {"enum": ["true", "false", "all"]},
)


class Option(NamedTuple):
    form: Form
    help: str
    metavar: str | None = None
    repeated: bool = False
    bounds: tuple[float, float] | None = None  # that the daemon holds it to

    def read(self, name: str, text: str) -> Any:
        try:
            return self.form.parse(text)
        except ValueError:
            raise UsageError(
                f"cannot read {name} {text[:60]!r}; give {self.form.example}"
            ) from None


COUNT = Option(WHOLE, "How many to give.", bounds=(1, 1000))


class Page(TypedDict, total=False):
    offset: Annotated[int, Option(WHOLE, "Skip this many, for a later page.", bounds=(0, 10_000))]


class ItemPage(Page, total=False):
    category: Annotated[
        str | Iterable[str] | None,
        Option(TEXT, "Only items of this category; repeat it for any of several.", repeated=True),
    ]
    near: Annotated[
        tuple[float, float] | None, Option(PLACE, "Only items near this place.", "LAT,LON")
    ]
    within: Annotated[float | None, Option(NUMBER, "How near, in kilometres.", "KM")]


class BatchOptions(ItemPage, total=False):
    model: Annotated[str | None, Option(TEXT, "The model to use.")]


class RecommendOptions(BatchOptions, total=False):
    explain: Annotated[
        bool | Literal["all"],
        Option(FLAG_OR_ALL, "Give reasons; all names strangers too, for operators."),
    ]


class PeopleBatchOptions(Page, total=False):
    model: Annotated[str | None, Option(TEXT, "The link score, such as flow or jaccard.")]


class PeopleOptions(PeopleBatchOptions, total=False):
    explain: Annotated[bool, Option(FLAG, "Name mutual friends.")]


class StepOptions(TypedDict, total=False):
    p: Annotated[
        float, Option(NUMBER, "Lower turns back more: 0.25 for pfpf, else 1.", bounds=(0.1, 10))
    ]
    q: Annotated[
        float, Option(NUMBER, "Higher stays nearer: 4 for pfpf, else 1.", bounds=(0.1, 10))
    ]
    seed: Annotated[int, Option(WHOLE, "The same seed gives the same result; 0 by default.")]


class RelatedOptions(StepOptions, total=False):
    """Those that a daemon takes: its methods read only what they reach."""

    seeds: Required[Annotated[list[str], Option(TEXT, "Repeat it for each seed.", repeated=True)]]
    method: Annotated[str, Option(TEXT, "ppr or pfpf.")]


class TableOptions(TypedDict, total=False):
    columns: Annotated[
        str | Sequence[str] | None,
        Option(TEXT, "A table's columns, as in user,item,-,value; - skips one."),
    ]
    encoding: Annotated[str | None, Option(TEXT, "The encoding of the text; UTF-8 by default.")]


class FileOptions(TableOptions, total=False):
    format: Annotated[
        str | None,
        Option(
            TEXT,
            "If name and content do not show it: table, events, jsonl, json, msgpack, parquet, "
            "metis, mtx, konect, psql, gowalla, movielens, foursquare or, for walks, sessions.",
        ),
    ]


class Reading(FileOptions, total=False):
    kind: Annotated[
        str | None, Option(TEXT, "What a table's rows are: friend, trust, rate, visit or item.")
    ]


class WalkOptions(StepOptions, Reading, total=False):
    walks: Annotated[int, Option(WHOLE, "Walks from each start: 100 for pfpf, 10 for node2vec.")]
    steps: Annotated[int, Option(WHOLE, "Steps in a walk: 100 for pfpf, 80 for node2vec.")]
    window: Annotated[int, Option(WHOLE, "The most steps between close nodes; 5 by default.")]
    dimensions: Annotated[int, Option(WHOLE, "The length of a vector; 128 by default.")]


class PostOptions(TypedDict, total=False):
    stamp: Annotated[bool, Option(FLAG, "False for history: give no event a time.")]


@functools.cache
def options_of(shape: Any) -> dict[str, Option]:
    hints = get_type_hints(shape, include_extras=True).items()
    return {name: _option_in(hint) for name, hint in hints}


def _option_in(hint: Any) -> Option:
    return hint.__metadata__[0] if hasattr(hint, "__metadata__") else _option_in(hint.__args__[0])


def checked(options: Mapping[str, Any], shape: Any) -> Mapping[str, Any]:
    """Refuses a keyword that the query does not have, as Python would."""
    for name in options:
        if name not in options_of(shape):
            raise TypeError(
                f"there is no option {name!r}; choose from {', '.join(options_of(shape))}"
            )
    return options

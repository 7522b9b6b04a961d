"""The shapes of queries and replies."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from coterie.api.store import Stats
from coterie.daemon.limits import MOST_OFFSET, MOST_PICKS, REJECTED_LINES
from coterie.stream.events.kinds import Kind

FORMATS = {
    "text/plain": "events",
    "text/tab-separated-values": "events",
    "application/x-www-form-urlencoded": "events",  # what curl sends unless told otherwise
    "application/octet-stream": "events",
    "application/json": "json",
    "application/x-ndjson": "jsonl",
    "application/ndjson": "jsonl",
    "application/jsonl": "jsonl",
    "application/x-jsonlines": "jsonl",
    "application/msgpack": "msgpack",
    "application/x-msgpack": "msgpack",
    "application/vnd.msgpack": "msgpack",
    REJECTED_LINES: "rejected",
}


class Page(Struct, forbid_unknown_fields=True):
    n: Annotated[int, Meta(ge=1, le=MOST_PICKS, description="How many to give.")] = 10
    offset: Annotated[int, Meta(ge=0, le=MOST_OFFSET, description="How many to skip.")] = 0


class ItemPage(Page):
    category: Annotated[
        tuple[str, ...],
        Meta(description="Only items of this category; repeat it for any of several."),
    ] = ()
    near: Annotated[str, Meta(description="LATITUDE,LONGITUDE; needs `within`.")] | None = None
    within: Annotated[float, Meta(description="Kilometres from `near`.")] | None = None


class PicksPage(ItemPage):
    model: str | None = None
    explain: Annotated[
        Literal["false", "true", "all", "0", "1"], Meta(description="`all` names strangers too.")
    ] = "false"


class PeoplePage(Page):
    model: str | None = None
    explain: bool = False


class PostQuery(Struct, forbid_unknown_fields=True):
    stamp: Annotated[bool, Meta(description="False for history: give no event a time.")] = True


class RelatedQuery(Struct, forbid_unknown_fields=True):
    seeds: Annotated[list[str], Meta(max_length=100, description="Repeat it for each seed.")]
    n: Annotated[int, Meta(ge=1, le=MOST_PICKS, description="How many to give.")] = 50
    method: Literal["ppr", "pfpf"] = "ppr"
    p: Annotated[float, Meta(ge=0.1, le=10, description="Lower turns back more.")] | None = None
    q: Annotated[float, Meta(ge=0.1, le=10, description="Higher stays nearer.")] | None = None
    seed: Annotated[int, Meta(ge=0, description="For pfpf; gives other walks.")] = 0


class Event(Struct):
    """Each type takes the fields that its line of text has."""

    type: Annotated[
        str, Meta(extra_json_schema={"enum": [kind.word for kind in Kind if kind <= Kind.UNFORGET]})
    ]
    user: str | int | None = None
    other: str | int | None = None
    item: str | int | None = None
    value: float | None = None
    weight: float | None = None
    time: float | str | None = None
    title: str | None = None
    categories: str | list[str] | None = None
    latitude: float | None = None
    longitude: float | None = None
    name: str | None = None


class Rejection(Struct):
    line: int
    reason: str


class Acknowledgement(Struct, omit_defaults=True):
    """`unlisted` counts rejected lines past the first 1,000; `dropped`, events of the forgotten."""

    accepted: int
    rejected: list[Rejection]
    unlisted: int = 0
    dropped: int = 0
    notes: list[str] = []


class Reason(Struct):
    user: str
    relation: Literal["friend", "trusted", "follower", "friend-of-friend", "similar"]
    weight: float


class ItemReason(Struct):
    id: str
    title: str | None
    weight: float


class Pick(Struct):
    id: str
    score: float
    title: str | None
    source: str
    because: list[Reason] = []
    because_items: list[ItemReason] = []
    others: int = 0


class Picks(Struct):
    user: str | None
    partition: int | None
    items: list[Pick]
    note: str | None = None


class People(Struct):
    user: str
    partition: int | None
    people: list[Pick]


class Similar(Struct):
    item: str
    partition: None
    items: list[Pick]


class Node(Struct):
    id: str
    score: float


class Related(Struct):
    seeds: list[str]
    method: str
    related: list[Node]


class Partition(Struct):
    partition: int
    users: int


class Partitions(Struct):
    partitions: list[Partition]


class Members(Struct):
    partition: int
    members: list[str]


Figures = msgspec.defstruct(
    "Figures", [*Stats.__annotations__.items(), ("events", int), ("memory_bytes", int)]
)


class Health(Struct):
    status: str


class Problem(Struct):
    error: str

"""The shapes of posted events, and of the replies that only the daemon gives."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from coterie.api.summaries import Stats
from coterie.daemon.limits import REJECTED_LINES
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

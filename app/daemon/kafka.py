"""Feeding the intake from a Kafka topic. Offsets are kept in the store, with their events.

Every partition is assigned, not subscribed to: a store has one reader, and a group would make a
restarted daemon wait for its killed self to time out.
"""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from coterie.api import Coterie
from coterie.daemon.intake import Intake
from coterie.parcels import Parcel
from coterie.stream.blocks import is_compressed
from coterie.stream.errors import CoterieError, InputError, UsageError
from coterie.stream.events import Rejected
from coterie.stream.reader import ReadOptions, read_pieces

_MOST_MESSAGES = 1 << 14  # taken at once
_WAIT = 0.05  # seconds for which they are gathered
_LOOK_SECONDS = 2.0  # that a look for partitions may take
_LOOK_EVERY = 10.0
_LONGEST_QUOTATION = 1000
_MSGPACK_STARTS = {*range(0x80, 0xA0), *range(0xDC, 0xE0)}  # maps and arrays
_DEFAULTS = {"group.id": "coterie", "queued.max.messages.kbytes": 16384, "fetch.wait.max.ms": 100}

_log = logging.getLogger("coterie")
_library_log = _log.getChild("kafka")


class _Sparing(logging.Filter):
    """librdkafka logs every attempt to reach a broker that is down. One line a minute will do."""

    _due: ClassVar[dict[int, float]] = {}  # by level

    def filter(self, record: logging.LogRecord) -> bool:
        if record.getMessage().startswith("OFFSET"):  # a reset, which may mean lost events
            return True
        if due := record.created >= self._due.get(record.levelno, 0):
            self._due[record.levelno] = record.created + 60
        return due


_library_log.addFilter(_Sparing())


class KafkaSource:
    """`properties` is a file of librdkafka's `name=value` lines, such as those for TLS and SASL."""

    def __init__(self, brokers: str, topic: str, properties: Path | None = None) -> None:
        self._brokers, self._topic = brokers, topic
        self._assigned: set[int] = set()
        self._trouble: str | None = None
        required = {
            "bootstrap.servers": brokers,
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "logger": _library_log,
        }
        try:
            self._consumer = Consumer(_DEFAULTS | _read_properties(properties) | required)
        except KafkaException as error:
            raise UsageError(f"cannot use the Kafka settings: {error.args[0].str()}") from None

    def __call__(self, town: Coterie, intake: Intake, stopping: threading.Event) -> None:
        look_at = 0.0
        with closing(self._consumer):
            while not stopping.is_set():
                if time.monotonic() >= look_at:
                    self._assign_new_partitions(town)
                    look_at = time.monotonic() + (_LOOK_EVERY if self._assigned else _LOOK_SECONDS)
                for parcel in parcels_of(self._topic, self._take()):
                    intake.submit(parcel, patient=True)

    def _assign_new_partitions(self, town: Coterie) -> None:
        try:
            found = self._consumer.list_topics(self._topic, _LOOK_SECONDS).topics[self._topic]
            if found.error:
                raise KafkaException(found.error)
        except KafkaException as error:
            self._warn(error.args[0])
            return
        self._trouble = None
        for partition in sorted(found.partitions.keys() - self._assigned):
            start = town.facts().get(offset_fact(self._topic, partition), OFFSET_BEGINNING)
            self._consumer.incremental_assign([TopicPartition(self._topic, partition, start)])
            self._assigned.add(partition)
            _log.info("reading %s[%d] from offset %d", self._topic, partition, max(start, 0))

    def _take(self) -> list[Any]:
        messages = []
        for message in self._consumer.consume(_MOST_MESSAGES, _WAIT):
            if (error := message.error()) is None:
                messages.append(message)
            elif error.code() == KafkaError._FATAL:  # a message's `fatal()` is never true
                raise CoterieError(f"Kafka failed: {error.str()}; restart the daemon")
            else:
                self._warn(error)
        return messages

    def _warn(self, error: Any) -> None:
        if self._trouble != (trouble := error.str()):
            _log.warning("cannot read %s at %s: %s; retrying", self._topic, self._brokers, trouble)
        self._trouble = trouble


def offset_fact(topic: str, partition: int) -> str:
    """The name of the fact that holds the next offset to read."""
    return f"kafka {topic} {partition}"


def _read_properties(path: Path | None) -> dict[str, Any]:
    lines = map(str.strip, path.read_text(errors="replace").splitlines() if path else [])
    settings = (line.partition("=") for line in lines if line and not line.startswith("#"))
    return {name.strip(): value.strip() for name, _, value in settings}


def parcels_of(topic: str, messages: Sequence[Any]) -> Iterator[Parcel]:
    """Messages of one line each are scanned together, since a scan costs as much as many lines."""
    for (format, one_line), run in groupby(messages, _shape):
        for together in [list(run)] if one_line else ([message] for message in run):
            yield from _scan(topic, together, format)


def _shape(message: Any) -> tuple[str, bool]:
    body = (message.value() or b"").strip()
    if body and body[0] in _MSGPACK_STARTS:
        return "msgpack", False
    one_line = b"\n" not in body and b"\r" not in body
    if body.startswith(b"{"):
        return ("jsonl", True) if one_line else ("json", False)
    return ("json", False) if body.startswith(b"[") else ("events", one_line)


def _scan(topic: str, messages: list[Any], format: str) -> Iterator[Parcel]:
    """A run with any fault is halved until the faulty message stands alone, and can be named."""
    body = b"\n".join([message.value() or b"" for message in messages])
    ends = {message.partition(): message.offset() + 1 for message in messages}
    parcel = Parcel(f"{topic}[{messages[0].partition()}] offset {messages[0].offset()}")
    parcel.facts = {offset_fact(topic, partition): end for partition, end in ends.items()}
    try:
        if is_compressed(body):
            raise InputError("the message is compressed; let the producer's settings do that")
        parcel.pieces = list(read_pieces(body, ReadOptions(kind="events", format=format))[1])
    except CoterieError as error:
        text = body[:_LONGEST_QUOTATION].decode(errors="replace")
        reason = str(error).removeprefix("the stream: ")
        parcel.unreadable = [Rejected(parcel.source, 1, reason, text)]
    if len(messages) > 1 and (parcel.rows != len(messages) or parcel.bad_rows):
        yield from _scan(topic, messages[: len(messages) // 2], format)
        yield from _scan(topic, messages[len(messages) // 2 :], format)
    else:
        yield parcel

"""Feeding the write queue from a Kafka topic. Offsets are kept in the store, with their events.

Every partition is assigned, not subscribed to: a store has one reader, and a group would make a
restarted daemon wait for its killed self to time out.
"""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from confluent_kafka import (
    OFFSET_BEGINNING,
    TIMESTAMP_NOT_AVAILABLE,
    Consumer,
    KafkaError,
    KafkaException,
    TopicPartition,
)

from coterie.api.store import Coterie
from coterie.daemon.kafka_checkpoints import Checkpoint, Verifier, checkpoint_of
from coterie.daemon.write_queue import WriteQueue
from coterie.stream.errors import CoterieError, InputError, UsageError
from coterie.stream.events.kinds import Rejected
from coterie.stream.parse.blocks import is_compressed
from coterie.stream.readers.read import ReadOptions, read_chunks
from coterie.stream.runtime.jit import CompilingStopped
from coterie.stream.write.group_commit import WriteRequest

_MOST_MESSAGES = 1 << 14  # taken at once
_WAIT = 0.05  # seconds for which they are gathered
_LOOK_SECONDS = 2.0  # that a look for partitions, or at their checkpoints, may take
_LOOK_EVERY = 10.0
_LONGEST_QUOTATION = 1000
_MSGPACK_STARTS = {*range(0x80, 0xA0), *range(0xDC, 0xE0)}  # maps and arrays
_DEFAULTS = {"group.id": "coterie", "queued.max.messages.kbytes": 16384, "fetch.wait.max.ms": 100}
_REPLACED = (
    "%s[%d] has lost the message that was read at offset %d, to a new topic or cluster or to "
    "retention; reading it from its earliest message"
)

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
        self._facts: dict[str, Any] = {}  # the store's, once it has all that was submitted
        self._latest: dict[int, Checkpoint] = {}  # by partition
        self._trouble: Any = None
        required = {
            "bootstrap.servers": brokers,
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "logger": _library_log,
        }
        settings = _DEFAULTS | _read_properties(properties) | required
        try:
            self._consumer, self._verifier = Consumer(settings), Verifier(topic, settings)
        except KafkaException as error:
            raise UsageError(f"cannot use the Kafka settings: {error.args[0].str()}") from None

    def __call__(self, store: Coterie, write_queue: WriteQueue, stopping: threading.Event) -> None:
        self._facts, write_queue.input_failing, look_at = dict(store.connection.facts()), True, 0.0
        with closing(self._consumer), closing(self._verifier):
            try:
                while not stopping.is_set():
                    if time.monotonic() >= look_at:
                        self._look(write_queue)
                        rest = _LOOK_SECONDS if self._trouble else _LOOK_EVERY
                        look_at = time.monotonic() + rest
                    messages = self._take()
                    write_queue.input_failing = self._trouble is not None
                    write_queue.input_offsets = self._watermarks()
                    self._store(messages, write_queue)
            except CompilingStopped:
                pass  # the next start reads the same messages
            except Exception:
                write_queue.input_failing = True
                raise

    def _look(self, write_queue: WriteQueue) -> None:
        """Find the partitions, and read each from where the store stands in it."""
        partitions = self._find_partitions()
        replaced = self._renew_checkpoints(partitions, write_queue)
        if partitions and (replaced or partitions != self._assigned):
            starts = {x: self._facts.get(offset_fact(self._topic, x), 0) for x in partitions}
            self._consumer.assign(
                [TopicPartition(self._topic, x, starts[x] or OFFSET_BEGINNING) for x in starts]
            )
            for partition in sorted(partitions - self._assigned):
                _log.info(
                    "reading %s[%d] from offset %d", self._topic, partition, starts[partition]
                )
            self._assigned = partitions

    def _find_partitions(self) -> set[int]:
        try:
            found = self._consumer.list_topics(self._topic, _LOOK_SECONDS).topics[self._topic]
            if found.error:
                raise KafkaException(found.error)
        except KafkaException as error:
            self._warn(error.args[0])
            return set()
        # Permission to list a topic is not permission to read it, which only a message shows.
        if self._trouble and self._trouble.code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
            self._trouble = None
        return set(found.partitions)

    def _renew_checkpoints(self, partitions: set[int], write_queue: WriteQueue) -> bool:
        """Move on those that hold. Returns whether any partition must be read afresh."""
        names = {x: _checkpoint_fact(self._topic, x) for x in partitions}
        kept = {x: self._facts[name] for x, name in names.items() if self._facts.get(name)}
        verdicts = self._verifier.verify(kept, _LOOK_SECONDS)
        facts: dict[str, Any] = {}
        for partition, holds in verdicts.items():
            latest = self._latest.pop(partition, None)
            if not holds:
                _log.warning(_REPLACED, self._topic, partition, kept[partition][0])
                facts |= {names[partition]: None, offset_fact(self._topic, partition): 0}
            elif latest:
                facts[names[partition]] = latest
        self._submit(WriteRequest(self._topic, facts=facts), write_queue)
        return not all(verdicts.values())

    def _take(self) -> list[Any]:
        messages = []
        for message in self._consumer.consume(_MOST_MESSAGES, _WAIT):
            if (error := message.error()) is None:
                messages.append(message)
                self._trouble = None
            elif error.code() == KafkaError._FATAL:  # a message's `fatal()` is never true
                raise CoterieError(f"Kafka failed: {error.str()}; restart the daemon")
            else:
                self._warn(error)
        return messages

    def _store(self, messages: list[Any], write_queue: WriteQueue) -> None:
        requests = list(requests_of(self._topic, messages))
        for partition, message in {x.partition(): x for x in messages}.items():
            self._latest[partition] = checkpoint_of(message)
            if not self._facts.get(name := _checkpoint_fact(self._topic, partition)):
                requests[-1].facts[name] = self._latest[partition]  # a first cannot wait for a look
        for request in requests:
            self._submit(request, write_queue)

    def _submit(self, request: WriteRequest, write_queue: WriteQueue) -> None:
        if request.facts:
            self._facts |= request.facts
            write_queue.submit(request, retry=True)

    def _watermarks(self) -> dict[str, tuple[int, int]]:
        """As the last fetches gave them."""
        ask, topic = partial(self._consumer.get_watermark_offsets, cached=True), self._topic
        known = {offset_fact(topic, x): ask(TopicPartition(topic, x)) for x in self._assigned}
        return {name: ends for name, ends in known.items() if ends[1] >= 0}

    def _warn(self, error: Any) -> None:
        if not self._trouble or self._trouble.str() != error.str():
            cause = error.str()
            _log.warning("cannot read %s at %s: %s; retrying", self._topic, self._brokers, cause)
        self._trouble = error


def offset_fact(topic: str, partition: int) -> str:
    """The name of the fact that holds the next offset to read."""
    return f"kafka {topic} {partition}"


def _checkpoint_fact(topic: str, partition: int) -> str:
    return f"kafka-checkpoint {topic} {partition}"


def _read_properties(path: Path | None) -> dict[str, Any]:
    lines = map(str.strip, path.read_text(errors="replace").splitlines() if path else [])
    settings = (line.partition("=") for line in lines if line and not line.startswith("#"))
    return {name.strip(): value.strip() for name, _, value in settings}


def requests_of(topic: str, messages: Sequence[Any]) -> Iterator[WriteRequest]:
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


def _scan(topic: str, messages: list[Any], format: str) -> Iterator[WriteRequest]:
    """A run with any fault is halved until the faulty message stands alone, and can be named."""
    body = b"\n".join([message.value() or b"" for message in messages])
    ends = {message.partition(): message.offset() + 1 for message in messages}
    request = WriteRequest(f"{topic}[{messages[0].partition()}] offset {messages[0].offset()}")
    request.facts = {offset_fact(topic, partition): end for partition, end in ends.items()}
    try:
        if is_compressed(body):
            raise InputError("the message is compressed; let the producer's settings do that")
        request.chunks = list(read_chunks(body, ReadOptions(kind="events", format=format))[1])
    except CoterieError as error:
        text = body[:_LONGEST_QUOTATION].decode(errors="replace")
        reason = str(error).removeprefix("the stream: ")
        request.unreadable = [Rejected(request.source, 1, reason, text)]
    if len(messages) > 1 and (request.rows != len(messages) or request.bad_rows):
        yield from _scan(topic, messages[: len(messages) // 2], format)
        yield from _scan(topic, messages[len(messages) // 2 :], format)
    else:
        # A row for each message, or else one message for all rows.
        times = np.resize([_time_of(message) for message in messages], request.rows)
        stamps = np.split(times, np.cumsum([len(chunk.rows.kinds) for chunk in request.chunks]))
        request.chunks = [
            x._replace(stamps=y) for x, y in zip(request.chunks, stamps, strict=False)
        ]
        yield request


def _time_of(message: Any) -> float:
    kind, milliseconds = message.timestamp()
    return time.time() if kind == TIMESTAMP_NOT_AVAILABLE else milliseconds / 1000

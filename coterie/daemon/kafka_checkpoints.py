"""Telling whether a Kafka partition is still the one that was read.

A recreated topic or a new cluster has the same names and offsets, and other messages. So the store
keeps a checkpoint: the offset and checksum of a message that it has read. For as long as the broker
has that message, what was read after it came from the same log.
"""

import time
import zlib
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

Checkpoint = list[int]

_ABSENT = (KafkaError._AUTO_OFFSET_RESET, KafkaError._PARTITION_EOF)


def checkpoint_of(message: Any) -> Checkpoint:
    return [message.offset(), zlib.crc32(message.value() or b"", message.timestamp()[1] % 2**32)]


class Verifier:
    """Has a consumer of its own, so that the one that feeds the store keeps its place."""

    def __init__(self, topic: str, settings: dict[str, Any]) -> None:
        self._topic = topic
        own = {"auto.offset.reset": "error", "enable.partition.eof": True}
        self._consumer = Consumer(settings | own)

    def verify(self, checkpoints: dict[int, Checkpoint], seconds: float) -> dict[int, bool]:
        """Whether each holds, for the partitions whose brokers answer in time."""
        waiting = {x: TopicPartition(self._topic, x, kept[0]) for x, kept in checkpoints.items()}
        self._consumer.incremental_assign([*waiting.values()])
        holds, deadline = {}, time.monotonic() + seconds
        while (message := self._consumer.poll(_left(deadline) if waiting else 0)) is not None:
            partition, error = message.partition(), message.error()
            if partition in waiting and (not error or error.code() in _ABSENT):
                holds[partition] = not error and checkpoint_of(message) == checkpoints[partition]
                self._consumer.incremental_unassign([waiting.pop(partition)])
        self._consumer.incremental_unassign([*waiting.values()])
        return holds

    def close(self) -> None:
        self._consumer.close()


def _left(deadline: float) -> float:
    return max(0, deadline - time.monotonic())

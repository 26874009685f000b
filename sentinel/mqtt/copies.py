"""Recognise the copies of a message that matches several subscriptions.

MQTT lets a broker send such a message once, or once for each subscription, and 3.1.1 does not mark the
copies. They come together and are equal. A message that comes alone shows that this broker sends none,
and then a device's own repeats are left alone. A copy that a stall or a new connection has parted from its
message also comes alone, and shows nothing.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from paho.mqtt.client import topic_matches_sub

from sentinel.formats.topics import overlapping
from sentinel.records import SECOND_NS

_TOGETHER_NS = 2 * SECOND_NS
# After a message that came alone, so many copies must follow without another before any is skipped.
_CONVINCING_COPIES = 1000
_MOST_TOPICS = 4096


class _Awaited(NamedTuple):
    payload_hash: int
    arrived_ns: int
    copies: int
    may_be_copy: bool


class Copies:
    def __init__(self, filters: Sequence[str]) -> None:
        self.filters = overlapping(filters)
        self._awaited: dict[str, _Awaited] = {}
        self._copies_running = _CONVINCING_COPIES
        self._first_of_connection = False
        self._remembered = functools.lru_cache(maxsize=_MOST_TOPICS)(self._count)

    def subscriptions(self, topic: str) -> int:
        """How many the topic matches, and at least one."""
        return self._remembered(topic) if len(topic) <= 256 else self._count(topic)

    def connecting(self) -> None:
        """The broker goes on from the first message that was not acknowledged, which may be a copy."""
        self._awaited.clear()
        self._first_of_connection = True

    def came_alone(self) -> None:
        self._copies_running = 0

    def is_copy(self, topic: str, payload: bytes, arrived_ns: int) -> bool:
        if (subscriptions := self.subscriptions(topic)) == 1:
            return False
        awaited, payload_hash = self._awaited.pop(topic, None), hash(payload)
        may_be_copy, self._first_of_connection = self._first_of_connection, False
        if awaited and awaited.payload_hash == payload_hash:
            if arrived_ns - awaited.arrived_ns < _TOGETHER_NS:
                if awaited.copies > 1:
                    self._awaited[topic] = awaited._replace(copies=awaited.copies - 1)
                self._copies_running += 1
                return self._copies_running > _CONVINCING_COPIES
            # One late repeat may be a copy. A second shows that neither was.
            may_be_copy = not awaited.may_be_copy
            awaited = awaited._replace(may_be_copy=may_be_copy)
        if len(self._awaited) >= _MOST_TOPICS:
            awaited = self._awaited.pop(next(iter(self._awaited)))
        if awaited and not awaited.may_be_copy:
            self.came_alone()
        self._awaited[topic] = _Awaited(payload_hash, arrived_ns, subscriptions - 1, may_be_copy)
        return False

    def _count(self, topic: str) -> int:
        return max(sum(topic_matches_sub(each, topic) for each in self.filters), 1)

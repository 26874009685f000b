"""Telling a copy of something already counted from a new reading that happens to be equal.

Equal values alone never make a copy: honest sensors repeat themselves.
"""

from typing import NamedTuple
from zlib import crc32

from sentinel.formats.memory import NumberMemory, fingerprint
from sentinel.formats.stamps import IMPLAUSIBLE, SOUND, Stamp
from sentinel.records import SECOND_NS

# MQTT allows no more messages than this to be unacknowledged, and only those are sent again.
_IN_FLIGHT = 65_536
# An id or an implausible stamp that comes back more often than this is a constant, and names no message.
_MOST_COPIES = 3
_CONSTANT = -1
# Radios repeat a frame, and gateways pass it on, within this time.
ECHO_NS = 5 * SECOND_NS


class Echo(NamedTuple):
    """How a producer repeats itself.

    An unchanged value is a copy within `window_ns` of the last that counted, and at any time if both
    have the same `frame`. That is a transmission's counter or, for want of one, the reading's stamp.
    """

    window_ns: int = ECHO_NS
    frame: object = None


class Repeats:
    def __init__(self, limit: int) -> None:
        # A message may take two entries: one for its id, and one for its bytes.
        self._messages = NumberMemory(min(limit, 2 * _IN_FLIGHT))
        # For each series, twice its last stamp, plus one if distinct messages have shared a stamp.
        self._stamps = NumberMemory(limit)
        # For each series that echoes, checksums of its last value and frame, and when the last
        # value that counted arrived and was stamped.
        self._values = NumberMemory(limit)
        self._arrived = NumberMemory(limit)
        self._taken = NumberMemory(limit)
        self.memories = {
            "messages": self._messages,
            "stamps": self._stamps,
            "values": self._values,
            "arrived": self._arrived,
            "taken": self._taken,
        }

    def is_replayed(self, series: int, stamp: Stamp) -> bool:
        """Whether a retained message is no newer than what its series has already given."""
        latest = self._stamps.get(series)
        return latest is not None and stamp[0] <= latest >> 1

    def is_redelivered(
        self, topic: bytes, payload: bytes, series: int, stamp: Stamp | None, id: object, unique: bool = False
    ) -> bool:
        """Whether these very bytes came before, with a stamp or an id that makes them one message.

        `unique` says that equal messages with equal stamps are never distinct, however coarse the stamp.
        """
        by_stamp = stamp is not None and self._has_same_stamp(topic, payload, series, stamp, unique)
        if id is None:
            return by_stamp
        key = fingerprint(b"%b\1%a" % (topic, id))
        content, before = crc32(payload), self._messages.get(key)
        if before is None:
            self._messages.put(key, content << 8)
            return False
        if before >> 8 == content and before & 255 < _MOST_COPIES:
            self._messages.put(key, before + 1)
            return True
        self._messages.put(key, _CONSTANT)
        return by_stamp

    def _has_same_stamp(self, topic: bytes, payload: bytes, series: int, stamp: Stamp, unique: bool) -> bool:
        time_ns, quality = stamp
        key = fingerprint(topic + b"\0" + payload)
        copies = self._messages.get(key) or 0
        self._messages.put(key, copies + 1)
        latest = self._stamps.get(series)
        if latest is not None and time_ns == latest >> 1:
            if not copies and not unique:
                self._stamps.put(series, latest | 1)
            if latest & 1:
                return False
        elif not copies:
            self._stamps.put(series, time_ns << 1 | (latest or 0) & 1)
        return copies > 0 and (quality != IMPLAUSIBLE or copies <= _MOST_COPIES)

    def is_echo(self, series: int, value: float, stamp: Stamp | None, arrived_ns: int, echo: Echo) -> bool:
        time_ns, quality = stamp or (0, IMPLAUSIBLE)
        mark = time_ns if echo.frame is None and quality != IMPLAUSIBLE else echo.frame
        # Adding zero makes -0.0 and 0.0 one value.
        content = crc32(b"%a" % (value + 0.0))
        frame = 0 if mark is None else crc32(b"%a" % (mark,)) >> 1 | 1
        taken_ns = time_ns if quality == SOUND else 0
        before = self._values.get(series)
        self._values.put(series, content << 31 | frame)
        if before is not None and before >> 31 == content:
            # Stamps are preferred: a backlog or a recording arrives all at once.
            last_taken_ns = self._taken.get(series)
            if taken_ns and last_taken_ns:
                gap_ns = taken_ns - last_taken_ns
            else:
                gap_ns = arrived_ns - (self._arrived.get(series) or 0)
            if (frame and before & 0x7FFFFFFF == frame) or abs(gap_ns) < echo.window_ns:
                return True
        self._arrived.put(series, arrived_ns)
        self._taken.put(series, taken_ns)
        return False

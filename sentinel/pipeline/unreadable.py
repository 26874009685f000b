"""The topics whose latest messages could not be read, so that their sources are not taken for sound."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sentinel.formats.decoder import Decoded
from sentinel.formats.reasons import EMPTY
from sentinel.records import Message

# One damaged message says nothing of the next.
_LEAST_RUN = 3
# Past these a topic is not followed. Its sources are then found by their silence.
MOST_TOPICS, _LONGEST_TOPIC = 10_000, 512


class UnreadableTopics:
    def __init__(self, saved: Sequence[Sequence[Any]] = ()) -> None:
        # By topic, the one refused longest ago first: its run of refusals, and the engine's time before it.
        self._runs: dict[str, tuple[int, int]] = {topic: (run, start_ns) for topic, run, start_ns in saved}
        self._by_publisher: dict[str, int] | None = None

    def note(self, messages: Sequence[Message], decoded: Decoded, now_ns: int) -> None:
        """`now_ns` is the engine's time before these messages."""
        origin = np.asarray(decoded.origin, np.intp)
        if not (self._runs or decoded.refused):
            return
        read = set(origin.tolist())
        refused = {index for index, reason in decoded.refused if reason != EMPTY} - read
        times_ns = np.maximum.accumulate(np.r_[now_ns, decoded.batch.time_ns])
        for index, (topic, *_) in enumerate(messages):
            if index in read and topic in self._runs:
                del self._runs[topic]
                self._by_publisher = None
            elif index in refused and len(topic) <= _LONGEST_TOPIC:
                self._refuse(topic, int(times_ns[origin.searchsorted(index)]))

    def _refuse(self, topic: str, now_ns: int) -> None:
        run, start_ns = self._runs.pop(topic, (0, now_ns))
        self._runs[topic] = min(run + 1, _LEAST_RUN), start_ns
        if run + 1 == _LEAST_RUN:
            self._by_publisher = None
        if len(self._runs) > MOST_TOPICS:
            del self._runs[next(iter(self._runs))]
            self._by_publisher = None

    def by_publisher(self) -> dict[str, int]:
        """Since when a publisher has been unreadable. It is a topic, or the levels that begin one."""
        if self._by_publisher is None:
            found = self._by_publisher = {}
            for topic, (run, start_ns) in self._runs.items():
                levels = topic if run == _LEAST_RUN else ""
                while levels:
                    found[levels] = max(found.get(levels, start_ns), start_ns)
                    levels = levels.rpartition("/")[0]
        return self._by_publisher

    def save(self) -> list[list[Any]]:
        return [[topic, *run] for topic, run in self._runs.items()]

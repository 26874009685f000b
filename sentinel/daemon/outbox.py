"""Publications on their way to the broker.

The journal is what makes them durable. Each carries the position of the first commit that may have led
to it; a replay makes again all those after `delivered`, and a snapshot holds those that were waiting.

Answers and clean readings wait apart from events and states, since somebody is waiting for each of them,
and a whole fleet can change its state at once.
"""

import math
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import msgspec
import numpy as np

from sentinel.edges.logs import log
from sentinel.edges.mqtt.connection import Connection
from sentinel.edges.pipeline.publications import Publication
from sentinel.records import Codes

Held = tuple[int, Publication]

# Intake waits for a broker that is this far behind, as long as it answers.
_CONGESTED_ANSWERS, _CONGESTED_EVENTS = 500, 10_000
# Of the broker's window, while answers wait too.
_EVENTS_SHARE = 0.2
_PATIENCE_SECONDS = 5.0
# Past these, new ones are dropped.
_MOST_ANSWER_BYTES, _MOST_EVENT_BYTES = 64 << 20, 1 << 30
_OVERHEAD_BYTES = 300
MOST_DENIED = 10_000
# Some brokers deny a publication by hanging up. After so many in a row, publishing rests and intake goes on.
_HANG_UPS, _REST_SECONDS = 3, 60.0
_DENIED_FIX = "let this user write there in the broker's ACL, or use --no-publish"


def _bytes(publication: Publication) -> int:
    return len(publication.topic) + len(publication.payload) + _OVERHEAD_BYTES


class _Lane:
    """Publications that wait, in order of position."""

    def __init__(self, most_bytes: int) -> None:
        self.held: deque[Held] = deque()
        self.room_bytes = most_bytes

    def __len__(self) -> int:
        return len(self.held)

    def add(self, held: Held) -> None:
        self.held.append(held)
        self.room_bytes -= _bytes(held[1])

    def put_back(self, held: Held) -> None:
        self.held.appendleft(held)
        self.room_bytes -= _bytes(held[1])

    def take(self) -> Held:
        self.room_bytes += _bytes(self.held[0][1])
        return self.held.popleft()


class Outbox:
    def __init__(self) -> None:
        self.published = 0
        self.denials = 0
        self.dropped: Counter[str] = Counter()
        self._connection: Connection | None = None
        # `_denied` is in order of position. Of one lane, it is older than `_sent`, and that than the lane.
        self._denied: dict[object, Held] = {}
        self._sent: dict[int, Held] = {}
        self._answers, self._events = _Lane(_MOST_ANSWER_BYTES), _Lane(_MOST_EVENT_BYTES)
        self._refresh: Iterator[Publication] = iter(())
        self._answered_at = 0.0
        self._denying = False
        self._hung_up_on: list[Held | None] = []
        self._resting_until = 0.0

    def __len__(self) -> int:
        return len(self._denied) + self.unanswered

    @property
    def unanswered(self) -> int:
        return len(self._sent) + len(self._answers) + len(self._events)

    @property
    def congested(self) -> bool:
        """Whether waiting would let the broker catch up. While reading is paused, it cannot be heard."""
        behind = len(self._answers) >= _CONGESTED_ANSWERS or len(self._events) >= _CONGESTED_EVENTS
        if not behind or self._connection is None or self._connection.paused:
            return False
        return time.monotonic() - self._answered_at < _PATIENCE_SECONDS

    def delivered(self, judged: int) -> int:
        """The position up to which the broker has everything, when commits up to `judged` are judged."""
        firsts = (islice(each, 1) for each in (self._denied.values(), self._answers.held, self._events.held))
        return min((position - 1 for position, _ in chain(self._sent.values(), *firsts)), default=judged)

    def add(self, position: int, publications: Iterable[Publication]) -> None:
        for publication in publications:
            if (lane := self._lane_of(publication)).room_bytes < 0:
                self.dropped["outbox_full"] += 1
            else:
                lane.add((position, publication))

    def refresh(self, states: Iterator[Publication]) -> None:
        """Send these whenever no event waits. They are made as they go, so none is stale."""
        self._refresh = states

    def attach(self, connection: Connection | None) -> None:
        """Use a new connection, or none. What the last one left unanswered is sent again."""
        if connection is None:
            self._note_hang_up()
        self._put_back(self._sent.values())
        self._sent = {}
        self._connection = connection
        self.retry_denied()

    def retry_denied(self) -> None:
        if not self._sent:
            self._put_back(self._denied.values())
            self._denied = {}

    def pump(self, judged: int) -> None:
        connection = self._connection
        if connection is None or not connection.is_open or time.monotonic() < self._resting_until:
            return
        if not self._sent:
            self._answered_at = time.monotonic()
        if not self._events:
            self.add(judged + 1, islice(self._refresh, connection.window))
        if self._events and self._answers:
            under_way = sum(not publication.expendable for _, publication in self._sent.values())
            self._send(connection, self._events, math.ceil(_EVENTS_SHARE * connection.window) - under_way)
        if self._events or self._answers:
            for lane in (self._answers, self._events):
                self._send(connection, lane, len(lane))
            connection.flush()

    def answered(self, mid: int, refusal: str | None) -> None:
        self._answered_at = time.monotonic()
        if (held := self._sent.pop(mid, None)) is None:
            return
        publication = held[1]
        # A retained state must never be overtaken by an older one that is tried again.
        key = publication.topic if publication.retain else publication
        self._denied.pop(key, None)
        if refusal is None:
            self.published += 1
            return
        self.denials += 1
        if not self._denying:
            self._denying = True
            log.error("publish_denied", topic=publication.topic, reason=refusal, fix=_DENIED_FIX)
        if publication.expendable:
            self.dropped["denied"] += 1
            return
        self._denied[key] = held
        if len(self._denied) > MOST_DENIED:
            del self._denied[next(iter(self._denied))]
            self.dropped["denied"] += 1

    def clear(self) -> None:
        self._denied, self._sent = {}, {}
        self._answers, self._events = _Lane(_MOST_ANSWER_BYTES), _Lane(_MOST_EVENT_BYTES)
        self._refresh = iter(())

    def save(self) -> Codes:
        return np.frombuffer(msgspec.msgpack.encode(list(self._held())), np.uint8)

    def load(self, saved: Codes) -> None:
        self.clear()
        self._put_back(msgspec.msgpack.decode(saved.tobytes(), type=list[Held]))

    def discard_up_to(self, position: int) -> None:
        for lane in (self._answers, self._events):
            while lane and lane.held[0][0] <= position:
                lane.take()

    def _lane_of(self, publication: Publication) -> _Lane:
        return self._answers if publication.expendable else self._events

    def _send(self, connection: Connection, lane: _Lane, most: int) -> None:
        while lane and most > 0 and len(self._sent) < connection.window:
            held = lane.take()
            if (mid := connection.publish(held[1])) is None:
                self.dropped["too_large"] += 1
            else:
                self._sent[mid], most = held, most - 1

    def _note_hang_up(self) -> None:
        oldest = next(chain(self._denied.values(), self._sent.values()), None)
        self._hung_up_on = [*self._hung_up_on[1 - _HANG_UPS :], oldest]
        if oldest and self._hung_up_on == [oldest] * _HANG_UPS:
            self.denials += 1
            self._resting_until = time.monotonic() + _REST_SECONDS
            log.error("publish_denied", topic=oldest[1].topic, reason="the broker hangs up", fix=_DENIED_FIX)

    def _held(self) -> Iterator[Held]:
        return chain(self._denied.values(), self._sent.values(), self._events.held, self._answers.held)

    def _put_back(self, held: Iterable[Held]) -> None:
        for each in reversed(list(held)):
            self._lane_of(each[1]).put_back(each)

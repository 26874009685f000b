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

from sentinel.mqtt.connection import Connection
from sentinel.pipeline.publications import Publication
from sentinel.records import Codes
from sentinel.runtime.hang_ups import HangUps
from sentinel.telemetry.logs import log

Queued = tuple[int, Publication]

# Judging waits for a broker that is this far behind, as long as it answers.
_CONGESTED_ANSWERS, _CONGESTED_EVENTS = 500, 10_000
# Of the broker's window, while answers wait too.
_EVENTS_SHARE = 0.2
_PATIENCE_SECONDS = 5.0
# Past these, new ones are dropped.
_MOST_ANSWER_BYTES, _MOST_EVENT_BYTES = 64 << 20, 1 << 30
_OVERHEAD_BYTES = 300
MOST_DENIED = 10_000
_FILLING_BYTES = 16 << 20
# A denial is logged, and shown in the status, once in this time for each reason.
_DENIAL_SECONDS = 3600.0
_HANGS_UP = "it hangs up"
_DENIED_FIX = "check the broker's ACL and its limits on topics, or use --no-publish"


def _bytes(publication: Publication) -> int:
    return len(publication.topic) + len(publication.payload) + _OVERHEAD_BYTES


def encoded(queued: list[Queued]) -> Codes:
    return np.frombuffer(msgspec.msgpack.encode(queued), np.uint8)


def _key(publication: Publication) -> object:
    """A retained state must never be overtaken by an older one that is tried again."""
    return publication.topic if publication.retain else publication


class _Lane:
    """Publications that wait, in order of position."""

    def __init__(self, most_bytes: int) -> None:
        self.queue: deque[Queued] = deque()
        self.room_bytes = most_bytes

    def __len__(self) -> int:
        return len(self.queue)

    def add(self, queued: Queued) -> None:
        self.queue.append(queued)
        self.room_bytes -= _bytes(queued[1])

    def put_back(self, queued: Queued) -> None:
        self.queue.appendleft(queued)
        self.room_bytes -= _bytes(queued[1])

    def take(self) -> Queued:
        self.room_bytes += _bytes(self.queue[0][1])
        return self.queue.popleft()


class Outbox:
    def __init__(self) -> None:
        self.published = 0
        self.denials = 0
        self.dropped: Counter[str] = Counter()
        self._connection: Connection | None = None
        # `_denied` is in order of position. Of one lane, it is older than `_sent`, and that than the lane.
        self._denied: dict[object, Queued] = {}
        self._sent: dict[int, Queued] = {}
        self._answers, self._events = _Lane(_MOST_ANSWER_BYTES), _Lane(_MOST_EVENT_BYTES)
        self._answered_at = 0.0
        self._hang_ups = HangUps()
        # By reason: when a denial was last logged, and when and where the last one was.
        self._logged_at: dict[str, float] = {}
        self._last_denials: dict[str, tuple[float, str]] = {}

    def __len__(self) -> int:
        return len(self._denied) + self.unanswered

    @property
    def unanswered(self) -> int:
        return len(self._sent) + len(self._answers) + len(self._events)

    @property
    def events_waiting(self) -> int:
        return len(self._events)

    @property
    def congested(self) -> bool:
        """Whether waiting would let the broker catch up. While reading is paused, it cannot be heard."""
        behind = len(self._answers) >= _CONGESTED_ANSWERS or len(self._events) >= _CONGESTED_EVENTS
        if not behind or self._connection is None or self._connection.paused:
            return False
        return time.monotonic() - self._answered_at < _PATIENCE_SECONDS

    @property
    def filling(self) -> bool:
        room_bytes = self._answers.room_bytes + self._events.room_bytes
        return _MOST_ANSWER_BYTES + _MOST_EVENT_BYTES - room_bytes > _FILLING_BYTES

    def warnings(self) -> Iterator[str]:
        for reason, (denied_at, topic) in self._last_denials.items():
            if self._denied or time.monotonic() - denied_at < _DENIAL_SECONDS:
                counts = f"{len(self._denied):,} are held back and {self.dropped['denied']:,} given up"
                refusal = f"the broker refuses publications such as {topic} ({reason})"
                yield f"{refusal}, so {counts}: {_DENIED_FIX}"

    def delivered(self, judged: int) -> int:
        """The position up to which the broker has everything, when commits up to `judged` are judged."""
        firsts = (
            islice(each, 1) for each in (self._denied.values(), self._answers.queue, self._events.queue)
        )
        return min((position - 1 for position, _ in chain(self._sent.values(), *firsts)), default=judged)

    def add(self, position: int, publications: Iterable[Publication]) -> None:
        for publication in publications:
            if (lane := self._lane_of(publication)).room_bytes < 0:
                self.dropped["outbox_full"] += 1
            else:
                lane.add((position, publication))

    def attach(self, connection: Connection | None) -> None:
        """Use a new connection, or none. What the last one left unanswered is sent again."""
        if connection is None and self._connection:
            self._note_hang_up(self._connection)
        self._put_back(self._sent.values())
        self._sent = {}
        self._connection = connection
        self.retry_denied()

    def retry_denied(self) -> None:
        if not self._sent:
            self._put_back(self._denied.values())
            self._denied = {}

    def pump(self) -> None:
        connection = self._connection
        if connection is None or not connection.is_open:
            return
        if not self._sent:
            self._answered_at = time.monotonic()
        if self._events or self._answers:
            while self._settle_suspects(connection) and self._send_together(connection):
                pass
            connection.flush()

    def answered(self, mid: int, refusal: str | None) -> None:
        self._answered_at = time.monotonic()
        if (queued := self._sent.pop(mid, None)) is None:
            return
        if refusal is None:
            self.published += 1
            self._hang_ups.accepted(queued[1])
            self._denied.pop(_key(queued[1]), None)
        else:
            self._hang_ups.denied(queued[1])
            self._note_denial(queued[1], refusal)
            self._hold_back(queued)

    def clear(self) -> None:
        self._denied, self._sent = {}, {}
        self._answers, self._events = _Lane(_MOST_ANSWER_BYTES), _Lane(_MOST_EVENT_BYTES)

    def queued(self) -> Iterator[Queued]:
        return chain(self._denied.values(), self._sent.values(), self._events.queue, self._answers.queue)

    def load(self, saved: Codes | None) -> None:
        """Hold only what `encoded` made this of."""
        self.clear()
        self._put_back([] if saved is None else msgspec.msgpack.decode(saved.tobytes(), type=list[Queued]))

    def discard_up_to(self, position: int) -> None:
        for lane in (self._answers, self._events):
            while lane and lane.queue[0][0] <= position:
                lane.take()

    def _lane_of(self, publication: Publication) -> _Lane:
        return self._answers if publication.expendable else self._events

    def _settle_suspects(self, connection: Connection) -> bool:
        """Deal with the suspects that are first in line, and tell whether others may be sent now."""
        if not self._hang_ups:
            return True
        for lane in (self._events, self._answers):
            while lane and self._hang_ups.is_suspect(first := lane.queue[0][1]):
                barred = self._hang_ups.is_barred(first)
                # An event is held back only after those before it are answered, which keeps their order.
                if self._sent and not (barred and first.expendable):
                    return False
                if barred:
                    self._last_denials[_HANGS_UP] = time.monotonic(), first.topic
                    self._hold_back(lane.take())
                else:
                    self._send_first(connection, lane)
        return not (len(self._sent) == 1 and self._hang_ups.is_suspect(next(iter(self._sent.values()))[1]))

    def _send_together(self, connection: Connection) -> bool:
        """Whether any was sent."""
        waiting = len(self._events) + len(self._answers)
        if self._events and self._answers:
            under_way = sum(not publication.expendable for _, publication in self._sent.values())
            self._send(connection, self._events, math.ceil(_EVENTS_SHARE * connection.window) - under_way)
        for lane in (self._answers, self._events):
            self._send(connection, lane, len(lane))
        return len(self._events) + len(self._answers) < waiting

    def _send(self, connection: Connection, lane: _Lane, most: int) -> None:
        suspects = self._hang_ups or None
        while lane and most > 0 and len(self._sent) < connection.window:
            if suspects and suspects.is_suspect(lane.queue[0][1]):
                return
            self._send_first(connection, lane)
            most -= 1

    def _send_first(self, connection: Connection, lane: _Lane) -> None:
        queued = lane.take()
        if (mid := connection.publish(queued[1])) is None:
            self.dropped["too_large"] += 1
        else:
            self._sent[mid] = queued

    def _note_hang_up(self, connection: Connection) -> None:
        unanswered = [publication for _, publication in self._sent.values()]
        if refused := self._hang_ups.hung_up(unanswered, time.monotonic() - self._answered_at):
            connection.explain_end()
            self._note_denial(refused, _HANGS_UP)

    def _note_denial(self, publication: Publication, reason: str) -> None:
        now = time.monotonic()
        self.denials += 1
        self._last_denials[reason] = now, publication.topic
        if now - self._logged_at.get(reason, -math.inf) >= _DENIAL_SECONDS:
            self._logged_at[reason] = now
            log.error("publish_denied", topic=publication.topic, reason=reason, fix=_DENIED_FIX)

    def _hold_back(self, queued: Queued) -> None:
        if queued[1].expendable:
            self.dropped["denied"] += 1
            return
        self._denied.pop(_key(queued[1]), None)
        self._denied[_key(queued[1])] = queued
        if len(self._denied) > MOST_DENIED:
            del self._denied[next(iter(self._denied))]
            self.dropped["denied"] += 1

    def _put_back(self, queued: Iterable[Queued]) -> None:
        for each in reversed(list(queued)):
            self._lane_of(each[1]).put_back(each)

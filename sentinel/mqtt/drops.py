"""Messages that the broker dropped, as far as it reveals them. MQTT itself has no word for it.

Mosquitto gives a QoS 1 message its packet id before it finds the queue full, so a gap in the ids is this
session's own loss. It shows only when a later message comes. Mosquitto also publishes how many messages
it has dropped, at any QoS, but for all its clients together.
"""

import contextlib
import time
from collections import Counter
from collections.abc import Iterable, Iterator

import structlog

log = structlog.get_logger()

DROPS_TOPIC = "$SYS/broker/publish/messages/dropped"
SCOPES = OWN, ALL_CLIENTS = "own", "all_clients"

_IDS = 65_535
# So many ids in sequence show that the broker counts them up, which MQTT does not require.
_IN_SEQUENCE = 32
_LOG_EVERY_SECONDS = {OWN: 60, ALL_CLIENTS: 600}
_SHOWN_SECONDS = 24 * 3600
_FIX = "raise the broker's queue limit, which is max_queued_messages in Mosquitto"
_WHOSE = {OWN: "that were meant for Sentinel", ALL_CLIENTS: "for some of its clients, perhaps Sentinel"}
_SESSION_LOST = "the broker had lost Sentinel's session, and with it any messages sent in the outage"


class Drops:
    def __init__(self) -> None:
        # By scope, since the start.
        self.counts: Counter[str] = Counter()
        self.sessions_lost = 0
        self.broker_counter: int | None = None
        self._last_id = self._in_sequence = self._spare_ids = 0
        self._resuming = False
        self._logged: Counter[str] = Counter()
        self._logged_at: dict[str, float] = {}
        self._session_lost_at: float | None = None

    def resume(self, packet_ids: Iterable[int], broker_counter: int | None) -> None:
        """Go on from what an earlier run saw.

        The gap before the next id is no drop. That run may have acknowledged more than it journaled, and a
        full queue drops its newest messages, so an outage's gap comes after those that were kept.
        """
        for each in packet_ids:
            self.note_id(each)
        self.counts.clear()
        self.broker_counter, self._resuming = broker_counter, True

    def session_lost(self) -> None:
        self._last_id = self._in_sequence = 0
        self.sessions_lost, self._session_lost_at = self.sessions_lost + 1, time.monotonic()
        fix = "have the broker keep sessions, on disk and for longer than an outage"
        log.warning("session_lost", summary=_SESSION_LOST, fix=fix)

    def note_id(self, packet_id: int, subscriptions: int = 1, *, again: bool = False) -> bool:
        """Tell whether the broker spent ids on copies of the last message that it then did not send.

        Mosquitto does so under 3.1.1, for a message that matches several subscriptions.
        """
        missing = (packet_id - self._last_id - 1) % _IDS
        if missing > _IDS // 2 and again:
            return False
        if self._resuming:
            missing, self._resuming = 0, False
        unsent_copies = 0 < missing <= self._spare_ids
        if missing <= self._spare_ids:
            self._in_sequence += 1
        elif missing <= _IDS // 2 and self._in_sequence >= _IN_SEQUENCE:
            self.counts[OWN] += missing - self._spare_ids
        else:
            self._in_sequence = 0
        self._last_id, self._spare_ids = packet_id, subscriptions - 1
        return unsent_copies

    def note_counter(self, payload: bytes) -> None:
        with contextlib.suppress(ValueError):
            before, now = self.broker_counter, int(payload[:18])
            if before is not None and now >= 0:
                # It begins again when the broker does.
                self.counts[ALL_CLIENTS] += now - before if now >= before else now
            self.broker_counter = max(now, 0)

    def log_news(self) -> None:
        """Call it every second or so."""
        now = time.monotonic()
        for scope, count in (self.counts - self._logged).items():
            if scope not in self._logged_at or now - self._logged_at[scope] >= _LOG_EVERY_SECONDS[scope]:
                self._logged[scope], self._logged_at[scope] = self.counts[scope], now
                tell = log.error if scope == OWN else log.warning
                tell("broker_dropped", messages=count, scope=scope, summary=_sentence(scope, count), fix=_FIX)

    def warnings(self) -> Iterator[str]:
        now = time.monotonic()
        if self._session_lost_at is not None and now - self._session_lost_at < _SHOWN_SECONDS:
            yield _SESSION_LOST
        for scope in SCOPES:
            if self.counts[scope] and now - self._logged_at.get(scope, now) < _SHOWN_SECONDS:
                yield f"{_sentence(scope, self.counts[scope])}: {_FIX}"
                return


def _sentence(scope: str, count: int) -> str:
    return f"the broker has dropped {count:,} messages {_WHOSE[scope]}"

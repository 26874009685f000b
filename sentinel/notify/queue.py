"""The messages that one service has yet to take."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator

from sentinel.notify.services import REFUSED, Service
from sentinel.notify.wording import Notification, backlog
from sentinel.records import SECOND_NS, Measure
from sentinel.telemetry.logs import log

# Past this, the oldest is dropped.
MOST_WAITING = 100
# More than these go as one once they are held up, so that a service which comes back floods nobody.
_MOST_SENT_SINGLY, _HELD_UP_NS = 3, 60 * SECOND_NS
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 1.0, 300.0

# With the time at which it was made.
Waiting = tuple[int, Notification]


class Queue:
    def __init__(self, service: Service, page: str) -> None:
        self.service = service
        self.waiting: list[Waiting] = []
        self.problem: str | None = None
        self._page, self._refused = page, False
        self._sent = self._failures = self._dropped = 0
        self._added = asyncio.Event()

    def add(self, waiting: list[Waiting]) -> None:
        self.waiting += waiting
        self._dropped += len(self.waiting[:-MOST_WAITING])
        del self.waiting[:-MOST_WAITING]
        if waiting:
            self._added.set()

    async def keep_sending(self, save: Callable[[], Awaitable[None]]) -> None:
        """Saving before each attempt also proves that no other worker has taken the stream."""
        retry_seconds = _FIRST_RETRY_SECONDS
        while await self._added.wait():
            await save()
            if await self._send():
                await save()
                retry_seconds = _FIRST_RETRY_SECONDS
            else:
                await asyncio.sleep(retry_seconds)
                retry_seconds = min(2 * retry_seconds, _LONGEST_RETRY_SECONDS)
            if not self.waiting:
                self._added.clear()

    async def finish(self, deadline: float) -> None:
        """Let a sound service take what waits. A message that is cut off would be sent twice."""
        while self.waiting and not self.problem and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    def measures(self) -> Iterator[Measure]:
        labels = {"service": self.service.name}
        yield Measure("notifications_total", "Messages that the service took.", self._sent, labels)
        yield Measure("notification_failures_total", "Attempts that failed.", self._failures, labels)
        about = "Messages that the service has yet to take."
        yield Measure("notifications_waiting", about, len(self.waiting), labels)
        about = "Messages given up because too many were waiting."
        yield Measure("notifications_dropped_total", about, self._dropped, labels)

    async def _send(self) -> bool:
        held_up = len(self.waiting) > _MOST_SENT_SINGLY and time.time_ns() - self.waiting[0][0] > _HELD_UP_NS
        # A message that is too long for the service would otherwise hold up all that follow.
        shorten = held_up or self._refused
        taken = self.waiting[: None if held_up else 1]
        notification = backlog(taken, self._page) if shorten else taken[0][1]
        sent, problem = await self.service.send_in_thread(notification)
        if problem and problem != self.problem:
            log.error("notification_failed", service=self.service.name, cause=problem, retrying=not sent)
        self.problem, self._refused = problem, problem == REFUSED and not sent
        self._failures += bool(problem)
        if not sent:
            return False
        self._sent += 1
        self.waiting = [each for each in self.waiting if each not in taken]
        log.info("notified", service=self.service.name, title=notification.title)
        return True

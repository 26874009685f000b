"""Direct intake: JetStream stores the messages itself, and one worker looks for new streams among them."""

import asyncio
import contextlib
import time

from sentinel.edges.nats.subjects import subjects_of, topic_of
from sentinel.worker.duty import IntakeDuty, together
from sentinel.worker.link import Link

# Listing the journal's subjects takes no more than a twentieth of the time.
_REST_PER_LISTING = 20
_LOOK_SECONDS = 1.0
# A subject that comes as another expires leaves their number the same.
_DOUBT_SECONDS = 60.0


class Scout(IntakeDuty):
    async def perform(self) -> None:
        if not self._layout.settings.publish.enabled:
            return await self._keep_looking()
        self.link = Link(self._layout.settings, self._layout.client_id, subscribes=False, announces=True)
        return await together(self._keep_looking(), self.link.keep_connected())

    async def _keep_looking(self) -> None:
        layout = self._layout
        subjects, listed_at = 0, time.monotonic()
        while not self.stopping.is_set():
            span, rest = await layout.jet.span(layout.journal), _LOOK_SECONDS
            self.journal_bytes = span.bytes
            if span.subjects != subjects or time.monotonic() - listed_at > _DOUBT_SECONDS:
                subjects, listed_at = span.subjects, time.monotonic()
                for name in sorted(await self._streams()):
                    await self._board.admit(name, span.first - 1)
                rest = min(max(rest, _REST_PER_LISTING * (time.monotonic() - listed_at)), _DOUBT_SECONDS)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(rest):
                    await self.stopping.wait()

    async def _streams(self) -> set[str]:
        layout, found = self._layout, set()
        for stream in self._catalogue.split.values():
            for matching in subjects_of(stream.topic):
                for index, subject in enumerate(await layout.jet.subjects(layout.journal, matching)):
                    if name := self._catalogue.stream_of(topic_of(subject)):
                        found.add(name)
                    if index % 10_000 == 0:
                        await asyncio.sleep(0)
        return found

"""The way in, with a journal whose writes a test holds up."""

import asyncio
from types import SimpleNamespace

from sentinel.config.service import Settings
from sentinel.pipeline.entries import Advance, Resume
from sentinel.runtime import receiver
from sentinel.runtime.clock import Clock
from sentinel.runtime.intake import Intake


class Slow(receiver.Receiver):
    commit_entries, pause_seconds = 100, 0.0

    def __init__(self):
        clock = Clock()
        super().__init__(clock, Intake(Settings(), clock, []), ["stream"], had_session=False)
        self.session = SimpleNamespace(connection=None)
        self.began, self.written = asyncio.Event(), asyncio.Event()

    async def write(self):
        self.began.set()
        await self.written.wait()
        return len(self.intake.waiting)


class Behind(Slow):
    backlog_full = True


async def test_time_stands_still_while_a_write_hangs(monkeypatch):
    monkeypatch.setattr(receiver, "_OUTAGE_SECONDS", 0.1)
    slow = Slow()
    slow.heard()
    slow.turn_ended()
    tasks = [asyncio.create_task(work) for work in (slow.keep_storing(), slow.keep_time())]

    await asyncio.sleep(1.5)

    kinds = {type(entry) for _, entry, *_ in slow.intake.waiting}
    for task in tasks:
        task.cancel()
    assert Resume in kinds
    assert Advance not in kinds


async def test_what_has_arrived_is_journaled_once_the_connection_is_gone():
    """Judging waits for the broker, and a new connection for room in the intake."""
    behind = Behind()
    behind.heard()
    behind.turn_ended()
    task = asyncio.create_task(behind.keep_storing())

    await asyncio.wait_for(behind.began.wait(), 5)

    assert not task.done()
    task.cancel()

"""Applying entries to a stream's state, live or in a replay, without holding up the worker's other tasks."""

import asyncio
import contextlib
import time

from sentinel.cluster.reader import Gap
from sentinel.cluster.state import StreamState
from sentinel.cluster.trail import Placed, Trail
from sentinel.pipeline.entries import Resume, in_steps
from sentinel.records import Event
from sentinel.runtime.ledger import Observer
from sentinel.telemetry.logs import log, log_events

_SLICE_SECONDS = 0.04
_SMALLEST_SLICE, _LARGEST_SLICE = 64, 4096


class JudgingFailed(Exception):
    """The pipeline is now in no known state."""

    def __init__(self, some: list[Placed]) -> None:
        super().__init__(f"judging failed at the journal's sequences {some[0][0]} to {some[-1][0]}")
        self.entries = some


class Judging:
    """`turn` is shared by the worker's streams, so that heartbeats get in between any two slices."""

    def __init__(self, turn: asyncio.Lock, observers: list[Observer]) -> None:
        self.seconds = 0.0
        self._turn = turn
        self._observers = observers
        self._slice = _SMALLEST_SLICE

    async def apply(
        self, state: StreamState, entries: list[Placed], number: int | None, trail: Trail | None = None
    ) -> list[Event]:
        """Publications are kept under the commit `number`, if one is given. A replay has a `trail`.

        Raises `JudgingFailed`.
        """
        events: list[Event] = []
        start = 0
        while start < len(entries):
            some = entries[start : start + self._slice]
            some = some[: len(next(in_steps([entry for _, entry in some])))]
            some = trail.cut(some) if trail else some
            start += len(some)
            if trail and trail.skips(some):
                state.tally.set_aside += 1
                continue
            # The notes are within the turn, so that another stream's entry cannot get these the blame.
            async with self._turn, trail.noting(some) if trail else contextlib.nullcontext():
                events += self._apply(state, some, number, replayed=trail is not None)
                await asyncio.sleep(0)
        return events

    def _apply(
        self, state: StreamState, some: list[Placed], number: int | None, *, replayed: bool
    ) -> list[Event]:
        started = time.thread_time()
        try:
            step = state.pipeline.apply([entry for _, entry in some])
        except Exception as error:
            raise JudgingFailed(some) from error
        for observer in self._observers:
            try:
                observer(state.pipeline, step, replayed)
            except Exception:
                log.exception("observer_failed", stream=state.name)
        if number is not None:
            state.outbox.add(number, step.publications)
        if not replayed:
            log_events(state.name, step.limits + step.events)
        spent = time.thread_time() - started
        self.seconds += spent
        if len(some) >= self._slice // 2:
            fitting = len(some) * _SLICE_SECONDS / max(spent, 1e-6)
            self._slice = int(min(max((self._slice + fitting) / 2, _SMALLEST_SLICE), _LARGEST_SLICE))
        return step.events


def announce_gap(state: StreamState, gap: Gap, cause: str) -> None:
    """Say in the log, the metrics and an event that records were never judged, and blame no source."""
    tally = state.tally
    tally.gaps, tally.gap_ns = tally.gaps + 1, time.time_ns()
    summary = f"Messages of the stream {state.name} may never be judged: {cause}."
    fix = "raise cluster.retention_hours and cluster.retention_megabytes, or add workers"
    sequences = {"first_sequence": gap.first, "last_sequence": gap.last}
    log.error("journal_gap", stream=state.name, summary=summary, **sequences, fix=fix)
    if gap.ends_ns:
        # JetStream's clock may be behind the relay's, and must not take the engine back.
        state.pipeline.apply([Resume(max(gap.ends_ns, state.pipeline.engine.now_ns))])
    if state.settings.publish.enabled:
        event = Event("gap", tally.gap_ns, "", None, {"summary": summary, "active": True, **sequences})
        state.outbox.add(tally.number + 1, state.pipeline.publisher.event(event))

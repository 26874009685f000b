"""What the journal's entries change: the pipelines, under the settings that are in force at that point.

Its methods can take seconds, so they run in the judging thread.
"""

import time
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from sentinel.config.remembered import recalled, remembered
from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings
from sentinel.pipeline.entries import Entry, Resume
from sentinel.pipeline.publications import Publication
from sentinel.pipeline.stream import Pipeline, Step
from sentinel.records import Event, Saved
from sentinel.runtime.migration import identity_of, inherit, load_into, retained_changes, same_stream
from sentinel.storage.interface import Gap
from sentinel.telemetry.logs import log, log_events

# Called with a pipeline, its latest step, and whether that step may repeat one from before a crash.
Observer = Callable[[Pipeline, Step, bool], None]


class JudgingFailed(Exception):
    """The pipeline is now in no known state."""


class RuntimeState:
    def __init__(self, current: Settings, instance: str, saved: Saved | None = None) -> None:
        """A snapshot keeps the settings that it was taken under, so its commits lead to the same events."""
        self.settings = recalled(saved["settings"], current) if saved else current
        self.pipelines = {each.key: Pipeline(each, self.settings, instance) for each in self.settings.streams}
        # Entries that were skipped because judging them failed. Format 1 did not count them here.
        self.set_aside: int = saved.get("set_aside", 0) if saved else 0
        self._parked: list[Saved] = saved["parked"] if saved else []
        self._instance = instance
        if saved:
            for pipeline, own in zip(self.pipelines.values(), saved["streams"], strict=True):
                load_into(pipeline, own)

    def apply(
        self, stream: str, entries: Sequence[Entry], observers: Sequence[Observer], *, replayed: bool
    ) -> tuple[list[Publication], float]:
        """What they lead to, and the CPU seconds that it took. Raises `JudgingFailed`."""
        started, pipeline = time.thread_time(), self.pipelines[stream]
        try:
            step = pipeline.apply(entries)
        except Exception as error:
            raise JudgingFailed from error
        for observer in observers:
            try:
                observer(pipeline, step, replayed)
            except Exception:
                log.exception("observer_failed", stream=stream)
        if not replayed:
            log_events(stream, step.limits + step.events)
        return step.publications, time.thread_time() - started

    def pass_gap(self, gap: Gap) -> list[Publication]:
        """Blame no source for the missing entries, and tell of them in an event."""
        pipeline = self.pipelines[gap.stream]
        if gap.ends_ns:
            # The journal's clock may be behind arrival time, and must not take the engine back.
            pipeline.apply([Resume(max(gap.ends_ns, pipeline.engine.now_ns))])
        sequences = {"first_sequence": gap.first, "last_sequence": gap.last}
        event = Event("gap", gap.found_ns, "", None, {"summary": gap.summary, "active": True, **sequences})
        return list(pipeline.publisher.event(event)) if self.settings.publish.enabled else []

    def change_settings(self, settings: Settings, now_ns: int) -> list[Publication]:
        """Keep what was learned. Return what brings the broker's retained states in line."""
        if remembered(settings) == remembered(self.settings):
            return []
        before = list(self.retained())
        pipelines = {each.key: Pipeline(each, settings, self._instance) for each in settings.streams}
        self._parked = inherit(pipelines, self.pipelines, self._parked, now_ns)
        self.pipelines, self.settings = pipelines, settings
        return retained_changes(before, self.retained()) if settings.publish.enabled else []

    def holds(self, stream: StreamSettings) -> bool:
        """Whether something was learned, here or among the parked, that `put` would replace."""
        running = (each for each in self.pipelines.values() if each.has_state)
        return any(same_stream(stream, identity_of(each)) for each in running) or any(
            same_stream(stream, each) for each in self._parked
        )

    def put(self, pipeline: Pipeline) -> None:
        """Add a stream, in place of any that has its name or its filter. The others stay as they are."""
        stream = pipeline.settings
        others = [each for each in self.pipelines.values() if not same_stream(stream, identity_of(each))]
        self.pipelines = {each.name: each for each in (*others, pipeline)}
        self.settings = replace(
            self.settings, streams=tuple(each.settings for each in self.pipelines.values())
        )
        self._parked = [each for each in self._parked if not same_stream(stream, each)]

    def retained(self) -> Iterator[Publication]:
        """What the broker should retain, each as it is when it is yielded."""
        for pipeline in self.pipelines.values() if self.settings.publish.enabled else ():
            yield from pipeline.states()

    def save(self) -> Saved:
        """A copy, which later entries do not change."""
        return {
            "settings": remembered(self.settings),
            "streams": [pipeline.save() for pipeline in self.pipelines.values()],
            "parked": self._parked,
            "set_aside": self.set_aside,
        }

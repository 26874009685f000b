"""Carry what was learned across a change of settings, and say what cannot be carried."""

import msgspec
import numpy as np
from msgspec.structs import replace

from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings
from sentinel.core.snapshot import pack, unpack
from sentinel.pipeline.stream import Pipeline
from sentinel.records import DAY_NS, Saved
from sentinel.runtime.compiling import warm_up
from sentinel.runtime.outbox import Outbox
from sentinel.runtime.progress import Progress
from sentinel.telemetry.logs import log

# A stream that leaves the settings keeps its state this long, in case it was left out by mistake.
PARKED_DAYS = 30


def remembered(settings: Settings) -> Saved:
    """The settings on which the outcome of a journal depends. None of them is a secret."""
    limits = {"max_rate": settings.limits.max_rate}
    chosen = {"streams": settings.streams, "publish": settings.publish, "limits": limits}
    plain: Saved = msgspec.json.decode(msgspec.json.encode(chosen))
    return plain


def settings_of(saved: Saved | None, current: Settings) -> Settings:
    """The settings under which a snapshot was taken."""
    if saved is None:
        return current
    try:
        return msgspec.convert(saved["settings"], Settings)
    except msgspec.ValidationError:
        # An earlier release had a setting that this one lacks.
        known = {(stream.kind, stream.key): stream for stream in current.streams}
        bare = [_bare(stream) for stream in saved["settings"]["streams"]]
        return replace(current, streams=tuple(known.get((each.kind, each.key), each) for each in bare))


def _bare(fields: Saved) -> StreamSettings:
    kept = ("kind", "topic", "name", "message_time")
    return StreamSettings(**{name: fields[name] for name in kept})


def _heirs(earlier: list[Saved], streams: tuple[StreamSettings, ...]) -> dict[str, Saved]:
    """Take from `earlier` the state for each stream: that of its name, or else that of its filter.

    Arrival time and a recording's time are different clocks, so neither inherits from the other.
    """
    found: dict[str, Saved] = {}
    for field in ("key", "topic"):
        for stream in streams:
            wanted = (stream.kind, stream.message_time, getattr(stream, field))
            for index, each in enumerate(earlier):
                if stream.key not in found and (each["kind"], each["message_time"], each[field]) == wanted:
                    found[stream.key] = earlier.pop(index)
    return found


def migrate(
    running: dict[str, Pipeline],
    outbox: Outbox,
    applied: Progress,
    instance: str,
    before: Settings,
    settings: Settings,
    parked: list[Saved],
) -> tuple[dict[str, Pipeline], list[Saved]]:
    """The pipelines for the new settings, and the states that none of them takes up."""
    earlier = [
        {
            **{field: getattr(old.settings, field) for field in ("key", "kind", "topic", "message_time")},
            "parked_ns": applied.clock_ns,
            "state": np.frombuffer(pack(old.save()), np.uint8),
        }
        for old in running.values()
        if old.messages
    ] + parked
    heirs = _heirs(earlier, settings.streams)
    pipelines = {stream.key: Pipeline(stream, settings, instance) for stream in settings.streams}
    warm_up(pipeline.engine for pipeline in pipelines.values())
    for name, pipeline in pipelines.items():
        for loss in pipeline.load(unpack(heirs[name]["state"].tobytes())) if name in heirs else ():
            log.warning("state_not_kept", stream=name, what=loss)
    kept = [each for each in earlier if applied.clock_ns - each["parked_ns"] < PARKED_DAYS * DAY_NS]
    for each in kept:
        fix = f"to use it again, bring the stream back within {PARKED_DAYS} days, with the same message_time"
        log.warning("state_set_aside", stream=each["key"], topic=each["topic"], kind=each["kind"], fix=fix)
    _move_retained_states(running, outbox, applied.position + 1, before, settings, pipelines)
    return pipelines, kept


def _move_retained_states(
    running: dict[str, Pipeline],
    outbox: Outbox,
    position: int,
    before: Settings,
    settings: Settings,
    pipelines: dict[str, Pipeline],
) -> None:
    if not settings.publish.enabled:
        outbox.clear()
        return
    old = {each.topic: each for pipeline in running.values() for each in pipeline.states()}
    new = {each.topic: each for pipeline in pipelines.values() for each in pipeline.states()}
    if not before.publish.enabled:
        old = {}
    gone = [each._replace(payload=b"") for topic, each in old.items() if topic not in new]
    outbox.add(position, gone + [each for topic, each in new.items() if old.get(topic) != each])

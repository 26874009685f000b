"""Carry what was learned across a change of settings, and say what cannot be carried."""

from collections.abc import Iterable

import numpy as np

from sentinel.config.stream import StreamSettings
from sentinel.core.snapshot import pack, unpack
from sentinel.pipeline.publications import Publication
from sentinel.pipeline.stream import Pipeline
from sentinel.records import DAY_NS, Saved
from sentinel.telemetry.logs import log

# A stream that leaves the settings keeps its state this long, in case it was left out by mistake.
PARKED_DAYS = 30


def load_into(pipeline: Pipeline, saved: Saved) -> None:
    for loss in pipeline.load(saved):
        log.warning("state_not_kept", stream=pipeline.name, what=loss)


def identity_of(pipeline: Pipeline) -> Saved:
    """What decides which stream takes up a pipeline's state."""
    fields = {field: getattr(pipeline.settings, field) for field in ("key", "kind", "topic", "message_time")}
    return fields | {"only_taught": pipeline.only_taught}


def same_stream(stream: StreamSettings, other: Saved) -> bool:
    return bool(stream.key == other["key"] or (stream.kind, stream.topic) == (other["kind"], other["topic"]))


def _successors(earlier: list[Saved], streams: list[StreamSettings]) -> dict[str, Saved]:
    """Take from `earlier` the state for each stream: that of its name, or else that of its filter.

    Arrival time and a recording's time are different clocks, so neither inherits from the other.
    What was only taught from a file suits both.
    """
    found: dict[str, Saved] = {}
    for field in ("key", "topic"):
        for stream in streams:
            wanted = (stream.kind, getattr(stream, field))
            for index, each in enumerate(earlier):
                same_clock = each["message_time"] == stream.message_time or each.get("only_taught")
                if stream.key not in found and same_clock and (each["kind"], each[field]) == wanted:
                    found[stream.key] = earlier.pop(index)
    return found


def inherit(
    pipelines: dict[str, Pipeline], running: dict[str, Pipeline], parked: list[Saved], now_ns: int
) -> list[Saved]:
    """Load new pipelines from those that ran or are parked, and return the states that none takes up."""
    earlier = [
        {
            **identity_of(old),
            "parked_ns": now_ns,
            "state": np.frombuffer(pack(old.save()), np.uint8),
        }
        for old in running.values()
        if old.has_state
    ] + parked
    for name, successor in _successors(earlier, [each.settings for each in pipelines.values()]).items():
        load_into(pipelines[name], unpack(successor["state"].tobytes()))
    kept = [each for each in earlier if now_ns - each["parked_ns"] < PARKED_DAYS * DAY_NS]
    for each in kept:
        fix = f"to use it again, bring the stream back within {PARKED_DAYS} days, with the same message_time"
        log.warning("state_set_aside", stream=each["key"], topic=each["topic"], kind=each["kind"], fix=fix)
    return kept


def retained_changes(before: Iterable[Publication], after: Iterable[Publication]) -> list[Publication]:
    """Clear what is gone, and publish what is new or has changed."""
    old, new = {each.topic: each for each in before}, {each.topic: each for each in after}
    gone = [each._replace(payload=b"") for topic, each in old.items() if topic not in new]
    return gone + [each for topic, each in new.items() if old.get(topic) != each]

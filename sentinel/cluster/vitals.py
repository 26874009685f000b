"""A worker's own metrics. Those of a stream come from its owner only, so that they add up across workers."""

import time
from collections.abc import Iterable, Iterator

from sentinel.cluster.duty import Duty
from sentinel.cluster.owner import Owner
from sentinel.cluster.relay import Relay
from sentinel.records import SECOND_NS, Measure
from sentinel.runtime.vitals import intake_measures, outbox_measures


def duty_measures(duties: Iterable[Duty]) -> Iterator[Measure]:
    sessions, writable = [], True
    for duty in duties:
        writable &= not duty.refused
        sessions += [duty.link.session] if duty.link else []
        if isinstance(duty, Relay):
            yield Measure("journal_bytes", "Size of the journal.", duty.journal_bytes)
        if isinstance(duty, Relay) and duty.link:
            about = "Connections that the broker accepted for the intake."
            yield Measure("broker_connections_total", about, duty.link.session.connections)
        if isinstance(duty, Relay):
            yield from _relay_measures(duty)
        elif isinstance(duty, Owner):
            for measure in _owner_measures(duty):
                yield measure._replace(labels={"stream": duty.name, **measure.labels})
    yield Measure("journal_writable", "Whether JetStream accepts this worker's writes.", writable)
    refused = sum(len(session.refused) for session in sessions)
    yield Measure("subscriptions_refused", "Topic filters that the broker refuses.", refused)


def _relay_measures(relay: Relay) -> Iterator[Measure]:
    if (intake := relay.intake) is None or relay.clock is None:
        return
    about = "How far arrival time is ahead of a wall clock that stepped back."
    yield Measure("clock_ahead_seconds", about, round(relay.clock.ahead_ns / SECOND_NS, 3))
    yield from intake_measures(intake, relay.configured_streams)
    about = "Messages that the relay could not store."
    for reason, count in (("too_large", relay.too_large), ("too_many_streams", relay.admission.refused)):
        yield Measure("cluster_messages_dropped_total", about, count, {"reason": reason})
    about = "Messages that made no stream, since they held no record."
    yield Measure("cluster_messages_undecoded_total", about, relay.admission.undecoded)
    yield from relay.admission.refusals.measures(time.time_ns())


def _owner_measures(owner: Owner) -> Iterator[Measure]:
    yield Measure(
        "cluster_stream_running", "Whether the stream is restored and judged here.", bool(owner.state)
    )
    yield Measure("snapshots_total", "Snapshots written.", owner.snapshots)
    yield Measure("snapshot_failures_total", "Snapshots that could not be written.", owner.snapshot_failures)
    yield Measure(
        "state_damaged", "Snapshots that the last restore found damaged.", len(owner.archive.damaged)
    )
    if (state := owner.state) is None:
        return
    progress, tally = owner.progress(), state.tally
    yield Measure("snapshot_bytes", "Size of the newest snapshot.", owner.archive.bytes)
    yield Measure("snapshot_duration_seconds", "Time that the last snapshot took.", owner.snapshot_seconds)
    about = "When the newest snapshot was written or restored."
    yield Measure("snapshot_timestamp_seconds", about, owner.archive.stored_at)
    yield Measure(
        "cluster_behind_messages", "Messages in the journal that await judging.", progress.behind or 0
    )
    about = "Age of the message last judged, while others wait."
    yield Measure("cluster_behind_seconds", about, progress.behind_seconds or 0)
    yield Measure("cluster_gaps_total", "Times that retention removed unread messages.", tally.gaps)
    about = "When retention last removed unread messages, or 0."
    yield Measure("cluster_gap_timestamp_seconds", about, tally.gap_ns / SECOND_NS)
    yield Measure("journal_set_aside_total", "Entries skipped because judging them failed.", tally.set_aside)
    yield from outbox_measures(state.outbox)

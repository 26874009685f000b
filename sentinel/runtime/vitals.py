"""The daemon's own metrics: the broker, the queues and the disk."""

import contextlib
import shutil
from collections.abc import Iterable, Iterator

from sentinel.mqtt.drops import SCOPES
from sentinel.records import SECOND_NS, Measure
from sentinel.runtime.checkpoints import Checkpoints
from sentinel.runtime.flow import Flow
from sentinel.runtime.intake import Intake
from sentinel.runtime.outbox import Outbox


def outbox_measures(outbox: Outbox) -> Iterator[Measure]:
    yield Measure("publications_total", "Publications that the broker accepted.", outbox.published)
    yield Measure("publications_denied_total", "Publications that the broker denied.", outbox.denials)
    yield Measure("publications_waiting", "Publications that the broker has yet to accept.", len(outbox))
    for reason in ("denied", "outbox_full", "too_large"):
        about = "Publications given up."
        yield Measure("publications_dropped_total", about, outbox.dropped[reason], {"reason": reason})


def intake_measures(intake: Intake, streams: Iterable[str]) -> Iterator[Measure]:
    yield Measure("messages_waiting", "Messages received and not yet journaled.", len(intake.waiting))
    yield Measure("messages_redelivered_total", "Redeliveries recognised and skipped.", intake.redelivered)
    about = "Copies skipped of messages that match several filters."
    yield Measure("messages_copies_total", about, intake.copies)
    for stream in streams:
        about = "QoS 0 messages dropped because too many were waiting."
        yield Measure("messages_dropped_total", about, intake.dropped[stream], {"stream": stream})
    for scope in SCOPES:
        about = "Messages that the broker is known to have dropped."
        yield Measure("broker_dropped_total", about, intake.drops.counts[scope], {"scope": scope})
    yield Measure("broker_sessions_lost_total", "Sessions that the broker lost.", intake.drops.sessions_lost)


def flow_measures(flow: Flow, streams: Iterable[str]) -> Iterator[Measure]:
    session = flow.session
    yield Measure("broker_connected", "Whether the broker is connected.", session.connection is not None)
    yield Measure("broker_connections_total", "Connections that the broker accepted.", session.connections)
    yield Measure("subscriptions_refused", "Topic filters that the broker refuses.", len(session.refused))
    yield from intake_measures(flow.intake, streams)
    if flow.judging.ledger:
        yield from outbox_measures(flow.judging.ledger.outbox)
    about = "How far arrival time is ahead of a wall clock that stepped back."
    yield Measure("clock_ahead_seconds", about, round(flow.clock.ahead_ns / SECOND_NS, 3))


def disk_measures(flow: Flow) -> Iterator[Measure]:
    recorder = flow.recorder
    yield Measure(
        "journal_writable", "Whether the last write to the journal succeeded.", not flow.disk_problem
    )
    yield Measure("journal_failures_total", "Failed writes to the journal.", flow.journal_failures)
    yield Measure("journal_bytes", "Size of the commits in the journal.", recorder.commits.bytes)
    about = "Size of the commits that await judging."
    yield Measure("journal_unjudged_bytes", about, recorder.commits.unjudged_bytes)
    about = "Entries taken out of the journal because judging them failed."
    yield Measure("journal_set_aside_total", about, recorder.commits.entries_set_aside())
    about = "Snapshots and commits that the last restore found damaged."
    yield Measure("state_damaged", about, len(recorder.snapshots.damaged) + recorder.loss.commits)
    about = "Acknowledged messages that the last restore found missing from the journal."
    yield Measure("journal_lost_messages", about, recorder.loss.messages)
    yield Measure("snapshot_bytes", "Size of the newest snapshot.", recorder.snapshots.bytes)
    with contextlib.suppress(OSError):
        free = shutil.disk_usage(recorder.folder).free
        yield Measure("state_free_bytes", "Free space on the state folder's disk.", free)


def snapshot_measures(checkpoints: Checkpoints) -> Iterator[Measure]:
    yield Measure("snapshots_total", "Snapshots written.", checkpoints.taken)
    yield Measure("snapshot_failures_total", "Snapshots that could not be written.", checkpoints.failures)
    yield Measure("snapshot_duration_seconds", "Time that the last snapshot took.", checkpoints.seconds)
    about = "When the newest snapshot was written or restored."
    yield Measure("snapshot_timestamp_seconds", about, checkpoints.stored_at)

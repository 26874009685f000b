"""Metrics of the runtime's parts: the broker, the queues, the snapshots and the disk."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence

from sentinel.config.service import Settings
from sentinel.mqtt.drops import SCOPES
from sentinel.mqtt.session import Session
from sentinel.records import SECOND_NS, Measure
from sentinel.runtime.local_receiver import LocalReceiver
from sentinel.runtime.loop import ServiceLoop
from sentinel.runtime.receiver import Receiver


def loop_measures(loop: ServiceLoop, damaged_commits: int = 0) -> Iterator[Measure]:
    checkpoints, outbox = loop.checkpoints, loop.delivery.outbox
    yield Measure("snapshots_total", "Snapshots written.", checkpoints.taken)
    yield Measure("snapshot_failures_total", "Snapshots that could not be written.", checkpoints.failures)
    about = "Snapshots and commits that the last restore found damaged."
    yield Measure("state_damaged", about, checkpoints.store.damaged_count + damaged_commits)
    if not loop.restored:
        return
    yield Measure("snapshot_bytes", "Size of the newest snapshot.", checkpoints.store.bytes)
    yield Measure("snapshot_duration_seconds", "Time that the last snapshot took.", checkpoints.seconds)
    about = "When the newest snapshot was written or restored."
    yield Measure("snapshot_timestamp_seconds", about, checkpoints.stored_at)
    about = "Entries skipped because judging them failed."
    yield Measure("journal_set_aside_total", about, loop.state.set_aside)
    yield Measure("publications_total", "Publications that the broker accepted.", outbox.published)
    yield Measure("publications_denied_total", "Publications that the broker denied.", outbox.denials)
    yield Measure("publications_waiting", "Publications that the broker has yet to accept.", len(outbox))
    for reason in ("denied", "outbox_full", "too_large"):
        about = "Publications given up."
        yield Measure("publications_dropped_total", about, outbox.dropped[reason], {"reason": reason})
    if loop.notifier:
        yield from loop.notifier.measures()


def receiver_measures(receiver: Receiver, settings: Settings) -> Iterator[Measure]:
    intake, connections = receiver.intake, receiver.session.connections
    yield Measure(
        "broker_connections_total", "Subscribing connections that the broker accepted.", connections
    )
    about = "How far arrival time is ahead of a wall clock that stepped back."
    yield Measure("clock_ahead_seconds", about, round(receiver.clock.ahead_ns / SECOND_NS, 3))
    yield Measure("messages_waiting", "Messages received and not yet journaled.", len(intake.waiting))
    yield Measure("messages_redelivered_total", "Redeliveries recognised and skipped.", intake.redelivered)
    about = "Copies skipped of messages that match several filters."
    yield Measure("messages_copies_total", about, intake.copies)
    for stream in (each.key for each in settings.streams):
        about = "QoS 0 messages dropped because too many were waiting."
        yield Measure("messages_dropped_total", about, intake.dropped[stream], {"stream": stream})
    for scope in SCOPES:
        about = "Messages that the broker is known to have dropped."
        yield Measure("broker_dropped_total", about, intake.drops.counts[scope], {"scope": scope})
    yield Measure("broker_sessions_lost_total", "Sessions that the broker lost.", intake.drops.sessions_lost)


def session_measures(sessions: Sequence[Session]) -> Iterator[Measure]:
    yield Measure(
        "broker_connected", "Whether the broker is connected.", all(each.connection for each in sessions)
    )
    refused = sum(len(each.refused) for each in sessions)
    yield Measure("subscriptions_refused", "Topic filters that the broker refuses.", refused)


def disk_measures(receiver: LocalReceiver) -> Iterator[Measure]:
    journal, about = receiver.journal, "Whether the last write to the journal succeeded."
    yield Measure("journal_writable", about, not receiver.disk_problem)
    yield Measure("journal_failures_total", "Failed writes to the journal.", receiver.journal_failures)
    yield Measure("journal_bytes", "Size of the commits in the journal.", journal.commits.bytes)
    yield Measure("journal_unjudged_bytes", "Size of the commits that await judging.", journal.unjudged_bytes)
    about = "Acknowledged messages that the last restore found missing from the journal."
    yield Measure("journal_lost_messages", about, journal.loss.messages)
    with contextlib.suppress(OSError):
        free = shutil.disk_usage(journal.folder).free
        yield Measure("state_free_bytes", "Free space on the state folder's disk.", free)

"""The daemon's own metrics: the broker, the queues and the disk."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from sentinel.daemon.checkpoints import Checkpoints
from sentinel.daemon.flow import Flow
from sentinel.daemon.outbox import Outbox
from sentinel.records import SECOND_NS, Measure


def outbox_measures(outbox: Outbox) -> Iterator[Measure]:
    yield Measure("publications_total", "Publications that the broker accepted.", outbox.published)
    yield Measure("publications_denied_total", "Publications that the broker denied.", outbox.denials)
    yield Measure("publications_waiting", "Publications that the broker has yet to accept.", len(outbox))
    for reason in ("denied", "outbox_full", "too_large"):
        about = "Publications given up."
        yield Measure("publications_dropped_total", about, outbox.dropped[reason], {"reason": reason})


def flow_measures(flow: Flow) -> Iterator[Measure]:
    session, intake = flow.session, flow.intake
    yield Measure("broker_connected", "Whether the broker is connected.", session.connection is not None)
    yield Measure("broker_connections_total", "Connections that the broker accepted.", session.connections)
    yield Measure("subscriptions_refused", "Topic filters that the broker refuses.", len(session.refused))
    yield Measure("messages_waiting", "Messages received and not yet journaled.", len(intake.waiting))
    yield Measure("messages_redelivered_total", "Redeliveries recognised and skipped.", intake.redelivered)
    for stream in flow.ledger.pipelines:
        about = "QoS 0 messages dropped because too many were waiting."
        yield Measure("messages_dropped_total", about, intake.dropped[stream], {"stream": stream})
    yield from outbox_measures(flow.ledger.outbox)
    about = "How far arrival time is ahead of a wall clock that stepped back."
    yield Measure("clock_ahead_seconds", about, round(flow.clock.ahead_ns / SECOND_NS, 3))


def disk_measures(flow: Flow, checkpoints: Checkpoints, folder: Path) -> Iterator[Measure]:
    ledger = flow.ledger
    yield Measure(
        "journal_writable", "Whether the last write to the journal succeeded.", not flow.disk_problem
    )
    yield Measure("journal_failures_total", "Failed writes to the journal.", flow.journal_failures)
    yield Measure("journal_bytes", "Size of the commits in the journal.", ledger.commits.bytes)
    about = "Entries taken out of the journal because judging them failed."
    yield Measure("journal_set_aside_total", about, ledger.commits.entries_set_aside())
    about = "Snapshots and commits that the last restore found damaged."
    yield Measure("state_damaged", about, len(ledger.snapshots.damaged) + ledger.damaged_commits)
    yield Measure("snapshots_total", "Snapshots written.", checkpoints.taken)
    yield Measure("snapshot_failures_total", "Snapshots that could not be written.", checkpoints.failures)
    yield Measure("snapshot_bytes", "Size of the newest snapshot.", ledger.snapshots.bytes)
    yield Measure("snapshot_duration_seconds", "Time that the last snapshot took.", checkpoints.seconds)
    about = "When the newest snapshot was written or restored."
    yield Measure("snapshot_timestamp_seconds", about, checkpoints.stored_at)
    with contextlib.suppress(OSError):
        yield Measure(
            "state_free_bytes", "Free space on the state folder's disk.", shutil.disk_usage(folder).free
        )

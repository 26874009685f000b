"""A worker's own metrics. Those of a stream come from its owner only, so that they add up across workers."""

import time
from collections.abc import Collection, Iterator

from sentinel.cluster.lease_task import LeaseTask
from sentinel.cluster.owner import Owner
from sentinel.cluster.relay import Relay
from sentinel.config.service import Settings
from sentinel.records import SECOND_NS, Measure
from sentinel.runtime.metrics import loop_measures, receiver_measures


def lease_measures(tasks: Collection[LeaseTask], settings: Settings, now_ns: int) -> Iterator[Measure]:
    for task in tasks:
        if isinstance(task, Relay):
            yield from _relay_measures(task, settings)
        elif isinstance(task, Owner):
            for measure in _owner_measures(task, now_ns):
                yield measure._replace(labels={"stream": task.name, **measure.labels})
    writable = not any(task.refused for task in tasks)
    yield Measure("journal_writable", "Whether JetStream accepts this worker's writes.", writable)


def _relay_measures(relay: Relay, settings: Settings) -> Iterator[Measure]:
    yield Measure("journal_bytes", "Size of the journal.", relay.journal_bytes)
    if relay.receiver is None:
        return
    yield from receiver_measures(relay.receiver, settings)
    about = "Messages that the relay could not store."
    for reason, count in (("too_large", relay.too_large), ("too_many_streams", relay.admission.refused)):
        yield Measure("cluster_messages_dropped_total", about, count, {"reason": reason})
    about = "Messages that made no stream, since they held no record."
    yield Measure("cluster_messages_undecoded_total", about, relay.admission.undecoded)
    yield from relay.admission.refusals.measures(time.time_ns())


def _owner_measures(owner: Owner, now_ns: int) -> Iterator[Measure]:
    yield Measure(
        "cluster_stream_running", "Whether the stream is restored and judged here.", owner.loop.restored
    )
    yield from loop_measures(owner.loop)
    if not owner.loop.restored:
        return
    progress, offsets = owner.progress(now_ns), owner.journal.offsets
    about = "Messages in the journal that await judging."
    yield Measure("cluster_behind_messages", about, progress.behind or 0)
    about = "Age of the message last judged, while others wait."
    yield Measure("cluster_behind_seconds", about, progress.behind_seconds or 0)
    yield Measure("cluster_gaps_total", "Times that retention removed unread messages.", offsets.gaps)
    about = "When retention last removed unread messages, or 0."
    yield Measure("cluster_gap_timestamp_seconds", about, offsets.gap_ns / SECOND_NS)

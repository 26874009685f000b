"""Crash a daemon or a worker under load, and compare its end with that of an uninterrupted run."""

from itertools import pairwise

import numpy as np

from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings
from sentinel.core.snapshot import pack
from sentinel.pipeline.stream import Pipeline
from sentinel.storage.folder import read_identity
from sentinel.storage.local.snapshots import SnapshotFiles
from tests.support import traffic
from tests.support.daemon import Daemon
from tests.support.embedded import Embedded
from tests.support.waiting import wait_for
from tests.support.workers import Worker, saved_state, with_namespace

CONFIG = """
snapshot_seconds = {snapshot_seconds}
[cluster]
lease_seconds = 1
[broker]
protocol = "{protocol}"
[[streams]]
topic = "sensors/#"
message_time = true
"""


async def _instance(namespace):
    return namespace.instance


def survive(folder, broker, protocol, messages, points, snapshot_seconds=0.05, nats_url=None):
    """Queue the messages, and die at each point while draining them. Assert that no harm came of it.

    Over half wait for the first run. Each later one gets a share, however much the earlier ones took.
    With `nats_url`, each run is a worker.
    """
    text = CONFIG.format(snapshot_seconds=snapshot_seconds, protocol=protocol)
    with Embedded(folder, broker.url, text, nats_url) as first:
        config = first.state.with_suffix(".toml")
    instance = (
        with_namespace(config, nats_url, _instance) if nats_url else read_identity(first.state).instance
    )
    ends = np.linspace(len(messages) // 2, len(messages), len(points) + 1)[1:].astype(int)
    shares = [messages[start:end] for start, end in pairwise([0, *ends])]
    broker.publish(shares[0])
    sound = [each for each in messages if not each[0].endswith("/poison")]
    expected = Pipeline(StreamSettings(message_time=True), Settings(), instance)
    events = [expected.publisher.describe(each) for each in expected.apply(traffic.arriving(sound)).events]
    assert events

    environment = {"SENTINEL_TEST_FAILURES": " ".join(points)}
    process, flags = (Worker, ["--nats", nats_url]) if nats_url else (Daemon, [])
    daemon = process(
        folder, broker.url, config, *flags, environment=environment, module="tests.support.failing"
    )
    with broker.subscriber("sentinel/events/#") as watcher:
        try:
            daemon.start(ready=False)
            for kills, share in enumerate([*shares[1:], []], 1):
                daemon.wait_for(lambda kills=kills: len(daemon.logged("killed")) >= kills, "a kill", 400)
                broker.publish(share)
            daemon.wait_for_messages(len(sound), 200)
            # Whatever the broker sends again comes before a message that is published now.
            broker.publish([("sensors/end", b"")])
            daemon.wait_for(lambda: daemon.metric("sentinel_messages_refused_total") == 1, "the last message")
            wait_for(lambda: {each["id"] for each in watcher.payloads()} == {each["id"] for each in events})
            assert daemon.stop() == 0
        finally:
            daemon.kill()
    heard = {(each["id"], each["source"], each.get("state"), each["time"]) for each in watcher.payloads()}
    assert heard == {(each["id"], each["source"], each.get("state"), each["time"]) for each in events}
    newest = saved_state(config, nats_url, "readings") if nats_url else SnapshotFiles(daemon.state).peek()
    [saved] = newest["streams"]
    assert saved["messages"] == len(sound) + 1
    assert pack(saved["engine"]) == pack(expected.engine.save())
    return daemon, len(watcher.payloads()) - len(events)

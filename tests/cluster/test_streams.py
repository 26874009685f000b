"""Sharing streams out, and what a stream keeps when it moves."""

import asyncio
import json
import math
import socket
import tarfile
import threading
import time
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from structlog.testing import capture_logs

from sentinel.cluster import orders
from sentinel.cluster.leases import INTAKE, Lease, LeaseTable
from sentinel.cluster.sharing import surplus
from sentinel.config.remembered import remembered
from sentinel.core.snapshot import pack, unpack
from sentinel.pipeline.stream import Pipeline
from sentinel.records import HOUR_NS, SECOND_NS, Action, Message, State
from sentinel.storage.nats.jetstream import JetStreamError
from sentinel.storage.nats.snapshots import Stored
from sentinel.storage.nats.subjects import token_of
from tests.support import cluster, traffic
from tests.support.cluster import LIVE_READINGS, READINGS
from tests.support.mosquitto import Client
from tests.support.state_fixture import FIXTURES
from tests.support.workers import SITES, learned, undisturbed

pytestmark = pytest.mark.cluster
bench = cluster.bench


def site_messages(count):
    return [(f"site/s{site}/a", {"temperature": 20}) for site in range(count)]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from([None, "a", "b", "c", "d"]), max_size=20))
def test_the_shares_add_up_and_differ_by_one_at_most(holders):
    owners, held = dict(enumerate(holders)), Counter(holders)
    shares = [held[worker] - surplus(worker, list("abcd"), owners) for worker in "abcd"]

    assert sum(shares) == len(holders)
    assert max(shares) - min(shares) <= 1


async def test_workers_share_evenly_and_hand_over_when_one_joins_or_leaves(bench):
    bench.configure(SITES, lease_seconds=30)
    first = await bench.join()
    await bench.store(site_messages(5))
    await bench.until(lambda: len(bench.owners()) == 5)

    second = await bench.join()
    await bench.until(lambda: (len(first.owners), len(second.owners), len(bench.owners())) == (3, 2, 5))
    kept = set(second.owners.values())
    await bench.leave(first)
    await bench.until(lambda: len(bench.owners()) == 5)

    assert kept <= set(second.owners.values()), "a stream moved that need not have"
    for site in range(5):
        assert (await bench.judged(1, f"sites/s{site}")).pipeline.messages == 1


async def test_the_clock_and_orders_lead_the_next_owner_to_the_same_state(bench, monkeypatch):
    # No snapshot falls due however slow the judging is, and the observer sees the state after every entry.
    monkeypatch.setattr("sentinel.runtime.checkpoints._REPLAY_SECONDS", math.inf)
    monkeypatch.setattr("sentinel.runtime.loop._SMALLEST_BATCH", 1)
    monkeypatch.setattr("sentinel.runtime.loop._LARGEST_BATCH", 1)
    # The relay lets time pass only as far as it has heard the broker.
    bench.configure("[broker]\nkeepalive_seconds = 1\n" + LIVE_READINGS, relay=True)
    coordinator = await bench.join()
    await bench.until(lambda: bench.owners() and not any(coordinator.problems()))
    with Client(bench.nats.servers[0].mqtt_port) as client:
        for turn in range(3):
            await asyncio.to_thread(client.publish, traffic.readings(5, timed=False, first_round=5 * turn))
            owner = await bench.judged(60 * (turn + 1))
            await orders.send(
                coordinator.namespace, "readings", Action("quarantine", f"sensors/s{turn}", time.time_ns())
            )
        moved = owner.pipeline.last_message_ns
        await bench.until(lambda: owner.pipeline.engine.now_ns > moved, "time to pass with no message")
    async with coordinator.thread.lock:
        await bench.kill(coordinator)
    expected, number = pack(owner.loop.state.pipelines["readings"].save()), owner.journal.offsets.number
    assert owner.loop.checkpoints.taken == 1, "only the empty state is saved, so all the rest is replayed"

    seen = []
    await bench.join(lambda pipeline, *_: seen.append(pack(pipeline.save())))
    replayed = await bench.judged(180)

    assert expected in seen
    assert replayed.journal.offsets.number >= number
    assert (
        Counter(replayed.pipeline.engine.judge.tables["temperature"].trust["state"])[State.QUARANTINED] == 3
    )


async def test_an_order_waits_for_the_next_owner_and_is_carried_out_once(bench, monkeypatch):
    first = await bench.join()
    await bench.store(traffic.readings(3))
    await bench.judged(36)
    await bench.kill(first)
    second = await bench.join()
    monkeypatch.setattr(orders, "secrets", SimpleNamespace(token_hex=lambda _: "same"))
    order = Action("forget", "sensors/s1", time.time_ns())

    outcome = await orders.send(second.namespace, "readings", order)
    await bench.store(traffic.readings(1, first_round=3))
    owner = await bench.judged(48)
    repeated = await orders.send(second.namespace, "readings", order)
    monkeypatch.undo()
    unknown = await orders.send(second.namespace, "readings", Action("mute", "nobody", 0, None, HOUR_NS))

    assert (outcome.known, repeated.known, unknown.known) == (True, True, False)
    assert "sensors/s1" in owner.pipeline.engine.judge.tables["temperature"].rows


@pytest.mark.parametrize("ending", ["leave", "kill"])
async def test_retention_that_has_passed_a_snapshot_is_reported_loudly(bench, ending):
    bench.configure(retention_megabytes=0.1)
    messages = traffic.readings(300)
    coordinator = await bench.join()
    await bench.store(messages[:120])
    await bench.judged(120)
    await getattr(bench, ending)(coordinator)
    await bench.store(messages[120:])
    span = await coordinator.namespace.jet.span(coordinator.namespace.journal)
    assert span.first > 121

    with Client(bench.nats.servers[0].mqtt_port, ["sentinel/events/+/gap"]) as client, capture_logs() as logs:
        coordinator = await bench.join()
        owner = await bench.judged(span.last - span.first + 1)
        await bench.until(lambda: client.messages and coordinator.stream_owners()[0]["gaps"])

    assert client.payloads()[-1]["last_sequence"] == span.first - 1
    assert [entry["log_level"] for entry in logs if entry["event"] == "journal_gap"] == ["error"]
    assert [each.value for each in coordinator.measures() if each.name == "cluster_gaps_total"] == [1]
    assert owner.journal.offsets.gaps == 1


async def test_a_quiet_stream_is_not_said_to_have_lost_what_its_neighbours_sent(bench):
    bench.configure(
        READINGS + '[[streams]]\nname = "quiet"\ntopic = "quiet/#"\nmessage_time = true\n',
        # Room for two turns of messages.
        retention_megabytes=0.2,
    )
    coordinator = await bench.join()
    await bench.until(lambda: len(bench.owners()) == 2)
    for turn in range(4):
        await bench.store(traffic.readings(40, first_round=40 * turn))
        last = 480 * (turn + 1)
        await bench.judged(last)
        await bench.until(lambda last=last: bench.owners()["quiet"].journal.offsets.position == last)
    span = await coordinator.namespace.jet.span(coordinator.namespace.journal)
    assert span.first > 1
    await bench.until(
        lambda: all(
            owner.journal._saved[0] >= span.first and owner.loop.checkpoints._writing is None
            for owner in coordinator.owners.values()
        )
    )
    await bench.kill(coordinator)
    await bench.join()
    await bench.judged(last)
    await bench.until(
        lambda: "quiet" in bench.owners() and bench.owners()["quiet"].journal.offsets.position == last
    )

    assert [owner.journal.offsets.gaps for owner in bench.owners().values()] == [0, 0]


async def test_a_damaged_snapshot_falls_back_on_the_one_before_and_old_ones_are_cleared_away(bench):
    messages = traffic.readings(30)
    for start in range(0, 360, 120):
        coordinator = await bench.join()
        await bench.store(messages[start : start + 120])
        await bench.judged(start + 120)
        await bench.leave(coordinator)
    objects, snapshots = coordinator.namespace.objects, coordinator.table.leases["readings"].lease.snapshots
    assert sorted(await objects.names("*")) == sorted(each.name for each in snapshots)
    await objects.delete(snapshots[0].name)

    await bench.join()
    owner = await bench.judged(360)

    assert learned(owner.pipeline.save()) == learned(
        undisturbed(bench.config, "readings", traffic.arriving(messages))[0]
    )


class Death(BaseException):
    """Like a signal, it ends the worker with no word to JetStream."""


async def test_a_message_that_kills_its_owner_is_set_aside_and_no_other_streams_is(bench, monkeypatch):
    """Once live, once in a replay with others, and twice alone: the fifth owner goes on without it."""
    apply = Pipeline.apply

    def deadly(pipeline, entries):
        if any(isinstance(entry, Message) and entry.topic == "site/a/bad" for entry in entries):
            # No other stream of a dead worker gets another turn.
            coordinator.thread.turn.release = lambda: None
            raise Death
        return apply(pipeline, entries)

    monkeypatch.setattr(Pipeline, "apply", deadly)
    bench.configure(SITES, lease_seconds=1)
    sound = {site: [(f"site/{site}/{topic}", own) for topic, own in traffic.readings(10)] for site in "ab"}
    await bench.store([*sound["b"], *sound["a"][:50], ("site/a/bad", 1), *sound["a"][50:]])
    deaths = 0

    def recovered():
        return [owner.pipeline.messages for owner in bench.owners().values()] == [120, 120]

    with capture_logs() as logs:
        while not recovered():
            coordinator = await bench.join(wait=False)
            task = bench.tasks[coordinator]
            await cluster.until(lambda task=task: task.done() or recovered())
            if task.done():
                assert isinstance(bench.tasks.pop(coordinator).exception(), Death)
                deaths += 1
                assert deaths <= 4

    assert [entry["stream"] for entry in logs if entry["event"] == "entry_set_aside"] == ["sites/a"]
    await bench.kill(coordinator)
    await bench.join()
    for site, messages in sound.items():
        owner = await bench.judged(120, f"sites/{site}")
        expected, _ = undisturbed(bench.config, f"sites/{site}", traffic.arriving(messages))
        assert (learned(owner.pipeline.save()), owner.loop.state.set_aside) == (
            learned(expected),
            site == "a",
        )


async def test_heartbeats_go_on_during_a_long_step_until_it_counts_as_stuck(bench, monkeypatch):
    first, ended = await bench.join(), threading.Event()
    await bench.judged(0)
    second = await bench.join()
    bench.start(first.thread.run(ended.wait))
    bench.callback(ended.set)

    later_ns = second.table.now_ns + 2 * bench.settings.cluster.lease_seconds * SECOND_NS
    await bench.until(lambda: second.table.now_ns > later_ns, "two leases to pass")
    assert not second.owners

    monkeypatch.setattr(type(second.thread), "stuck", property(lambda thread: thread is first.thread))
    await bench.until(lambda: second.owners, "the stream to move")


async def test_a_snapshot_of_format_1_opens_and_goes_on(bench):
    """Its pipeline is the released fixture's. Its settings named the split stream, and not the one made."""
    bench.configure('[[streams]]\nname = "all"\ntopic = "+/#"\nstream_level = 1\n')
    with tarfile.open(FIXTURES / "format-1.tar.xz") as archive:
        daemons = unpack(archive.extractfile(max(n for n in archive.getnames() if "snapshot" in n)).read())
    namespace, pipeline = await bench.namespace(), daemons["streams"][0]
    journal_id = (await namespace.jet.span(namespace.journal)).description
    tally = {"journal_id": journal_id, "position": 0, "number": 7, "gaps": 2, "gap_ns": 1, "set_aside": 3}
    saved = {
        "settings": remembered(bench.settings),
        "tally": tally,
        "pipeline": pipeline,
        "outbox": daemons["outbox"],
    }
    await namespace.objects.put(name := f"{token_of('all/sensors')}.1-1", pack(saved))
    await LeaseTable(namespace, "").swap("all/sensors", Lease(snapshots=(Stored(name, 0),)), 0)

    await bench.join()
    owner = await bench.judged(pipeline["messages"], "all/sensors")
    await orders.send(namespace, "all/sensors", Action("quarantine", "sensors/s1", 0))

    assert (owner.journal.offsets.gaps, owner.loop.state.set_aside) == (2, 3)
    states = [owner.pipeline.engine.judge.explain("temperature", row)["state"] for row in range(3)]
    assert (states, owner.journal.judged > 7) == (["quarantined", "quarantined", "trusted"], True)


async def test_a_stream_goes_on_after_jetstream_refuses_a_commit_while_a_snapshot_is_written(
    bench, monkeypatch
):
    bench.configure("[publish]\nenabled = false\n" + READINGS)
    coordinator, messages, writing = await bench.join(), traffic.readings(10), asyncio.Event()
    await bench.store(messages[:60])
    owner = await bench.judged(60)

    async def endless(_):
        writing.set()
        await asyncio.Event().wait()

    async def refused(_):
        raise JetStreamError("insufficient resources")

    with monkeypatch.context() as patch:
        patch.setattr(owner.snapshots, "write", endless)
        patch.setattr(owner.loop.checkpoints, "replay_seconds", math.inf)
        await writing.wait()
        patch.setattr(owner.journal.chain, "append", refused)
        await bench.store(messages[60:])
        await bench.until(lambda: owner.refused)

    assert await bench.judged(120) is owner
    assert learned(owner.pipeline.save()) == learned(
        undisturbed(bench.config, "readings", traffic.arriving(messages))[0]
    )
    assert not any(each.problem() for each in coordinator.owners.values())


async def test_new_settings_keep_what_was_learned_unless_the_stream_has_become_another(bench):
    coordinator = await bench.join()
    await bench.store(traffic.readings(5))
    await bench.judged(60)
    await bench.leave(coordinator)

    bench.configure(LIVE_READINGS)
    coordinator = await bench.join()
    await bench.until(lambda: "another kind or message_time" in json.dumps(coordinator.problems()))
    await bench.leave(coordinator)
    bench.configure(READINGS + "sensitivity = 2\n")
    await bench.join()

    assert (await bench.judged(60)).pipeline.settings.sensitivity == 2


async def test_a_worker_that_cannot_reach_the_broker_lets_another_take_messages_in(bench):
    gateway = bench.broker_url
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        bench.broker_url = f"mqtt://127.0.0.1:{closed.getsockname()[1]}"
        bench.configure(relay=True)
        await bench.join()
        bench.broker_url = gateway
        bench.configure(relay=True)
        connected = await bench.join()

        await bench.until(
            lambda: INTAKE in connected.lease_tasks and not connected.lease_tasks[INTAKE].problem()
        )


async def test_a_journal_that_is_deleted_and_made_again_is_read_from_its_start_and_reported(bench):
    coordinator = await bench.join()
    await bench.store(traffic.readings(5))
    await bench.judged(60)
    await bench.leave(coordinator)
    coordinator = await bench.join()
    await bench.judged(60)

    await coordinator.namespace.jet.call(f"STREAM.DELETE.{coordinator.namespace.journal}")
    await bench.store(traffic.readings(1, first_round=5))

    assert (await bench.judged(72)).journal.offsets.gaps == 1

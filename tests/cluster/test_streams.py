"""Sharing streams out, and what a stream keeps when it moves."""

import asyncio
import json
import math
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from structlog.testing import capture_logs

from sentinel.cluster import orders
from sentinel.cluster.board import INTAKE
from sentinel.cluster.pulse import pulse
from sentinel.cluster.sharing import surplus
from sentinel.core.snapshot import pack
from sentinel.pipeline.stream import Pipeline
from sentinel.records import HOUR_NS, Action, Message, State
from tests.support import crews, traffic
from tests.support.crews import LIVE_READINGS, READINGS
from tests.support.mosquitto import Client
from tests.support.workers import SITES, learned, undisturbed, with_layout

pytestmark = pytest.mark.cluster
bench = crews.bench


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
    await bench.until(lambda: len(bench.states()) == 5)

    second = await bench.join()
    await bench.until(lambda: (len(first.owners), len(second.owners), len(bench.states())) == (3, 2, 5))
    kept = set(second.owners.values())
    await bench.leave(first)
    await bench.until(lambda: len(bench.states()) == 5)

    assert kept <= set(second.owners.values()), "a stream moved that need not have"
    for site in range(5):
        assert (await bench.judged(1, f"sites/s{site}")).pipeline.messages == 1


async def test_the_clock_and_orders_lead_the_next_owner_to_the_same_state(bench, monkeypatch):
    # No snapshot falls due however slow the judging is, and the observer sees the state after every entry.
    monkeypatch.setattr("sentinel.cluster.owner._REPLAY_SECONDS", math.inf)
    monkeypatch.setattr("sentinel.cluster.judging._SMALLEST_SLICE", 1)
    monkeypatch.setattr("sentinel.cluster.judging._LARGEST_SLICE", 1)
    # The relay lets time pass only as far as it has heard the broker.
    bench.configure("[broker]\nkeepalive_seconds = 1\n" + LIVE_READINGS, relay=True)
    crew = await bench.join()
    await bench.until(lambda: bench.states() and not any(crew.problems()))
    with Client(bench.nats.servers[0].mqtt_port) as client:
        for turn in range(3):
            await asyncio.to_thread(client.publish, traffic.readings(5, timed=False, first_round=5 * turn))
            state = await bench.judged(60 * (turn + 1))
            await orders.send(
                crew.layout, "readings", Action("quarantine", f"sensors/s{turn}", time.time_ns())
            )
        moved = state.pipeline.last_message_ns
        await bench.until(lambda: state.pipeline.engine.now_ns > moved, "time to pass with no message")
    owner = crew.owners["readings"]
    async with crew._turn:
        await bench.kill(crew)
    expected, number = pack(state.pipeline.save()), state.tally.number
    assert owner.snapshots == 1, "only the empty state is saved, so all the rest is replayed"

    seen = []
    await bench.join(lambda pipeline, *_: seen.append(pack(pipeline.save())))
    replayed = await bench.judged(180)

    assert expected in seen
    assert replayed.tally.number >= number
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

    outcome = await orders.send(second.layout, "readings", order)
    await bench.store(traffic.readings(1, first_round=3))
    state = await bench.judged(48)
    repeated = await orders.send(second.layout, "readings", order)
    monkeypatch.undo()
    unknown = await orders.send(second.layout, "readings", Action("mute", "nobody", 0, None, HOUR_NS))

    assert (outcome.known, repeated.known, unknown.known) == (True, True, False)
    assert "sensors/s1" in state.pipeline.engine.judge.tables["temperature"].rows


@pytest.mark.parametrize("ending", ["leave", "kill"])
async def test_retention_that_has_passed_a_snapshot_is_reported_loudly(bench, ending):
    bench.configure(retention_megabytes=0.1)
    messages = traffic.readings(300)
    crew = await bench.join()
    await bench.store(messages[:120])
    await bench.judged(120)
    await getattr(bench, ending)(crew)
    await bench.store(messages[120:])
    span = await crew.layout.jet.span(crew.layout.journal)
    assert span.first > 121

    with Client(bench.nats.servers[0].mqtt_port, ["sentinel/events/+/gap"]) as client, capture_logs() as logs:
        crew = await bench.join()
        state = await bench.judged(span.last - span.first + 1)
        await bench.until(lambda: client.messages and crew.table()[0]["gaps"])

    assert client.payloads()[-1]["last_sequence"] == span.first - 1
    assert [entry["log_level"] for entry in logs if entry["event"] == "journal_gap"] == ["error"]
    assert [each.value for each in crew.measures() if each.name == "cluster_gaps_total"] == [1]
    assert state.tally.gaps == 1


async def test_a_quiet_stream_is_not_said_to_have_lost_what_its_neighbours_sent(bench):
    bench.configure(
        READINGS + '[[streams]]\nname = "quiet"\ntopic = "quiet/#"\nmessage_time = true\n',
        # Room for two turns of messages.
        retention_megabytes=0.2,
    )
    crew = await bench.join()
    await bench.until(lambda: len(bench.states()) == 2)
    for turn in range(4):
        await bench.store(traffic.readings(40, first_round=40 * turn))
        last = 480 * (turn + 1)
        await bench.judged(last)
        await bench.until(lambda last=last: bench.states()["quiet"].tally.position == last)
    span = await crew.layout.jet.span(crew.layout.journal)
    assert span.first > 1
    await bench.until(
        lambda: all(
            owner._saved_position >= span.first and owner._saving is None for owner in crew.owners.values()
        )
    )
    await bench.kill(crew)
    await bench.join()
    await bench.judged(last)
    await bench.until(lambda: "quiet" in bench.states() and bench.states()["quiet"].tally.position == last)

    assert [state.tally.gaps for state in bench.states().values()] == [0, 0]


async def test_a_damaged_snapshot_falls_back_on_the_one_before_and_old_ones_are_cleared_away(bench):
    messages = traffic.readings(30)
    for start in range(0, 360, 120):
        crew = await bench.join()
        await bench.store(messages[start : start + 120])
        await bench.judged(start + 120)
        await bench.leave(crew)
    objects, snapshots = crew.layout.objects, crew.board.leases["readings"].lease.snapshots
    assert sorted(await objects.names("*")) == sorted(each.name for each in snapshots)
    await objects.delete(snapshots[0].name)

    await bench.join()
    state = await bench.judged(360)

    assert learned(state.pipeline.save()) == learned(
        undisturbed(bench.config, "readings", traffic.arriving(messages))[0]
    )


async def test_a_message_that_judging_fails_on_is_set_aside_and_loses_no_other(bench, monkeypatch):
    apply = Pipeline.apply

    def failing(pipeline, entries):
        step = apply(pipeline, entries)
        assert not any(isinstance(entry, Message) and entry.topic == "sensors/bad" for entry in entries)
        return step

    monkeypatch.setattr(Pipeline, "apply", failing)
    messages = traffic.readings(10)
    await bench.join()
    await bench.store([*messages[:50], ("sensors/bad", 1), *messages[50:]])
    state = await bench.until(
        lambda: (found := bench.states().get("readings")) and found.tally.set_aside and found
    )
    await bench.judged(120)

    assert learned(state.pipeline.save()) == learned(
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
            crew._turn.release = lambda: None
            raise Death
        return apply(pipeline, entries)

    monkeypatch.setattr(Pipeline, "apply", deadly)
    bench.configure(SITES, lease_seconds=1)
    sound = {site: [(f"site/{site}/{topic}", own) for topic, own in traffic.readings(10)] for site in "ab"}
    await bench.store([*sound["b"], *sound["a"][:50], ("site/a/bad", 1), *sound["a"][50:]])
    deaths = 0

    def recovered():
        return [state.pipeline.messages for state in bench.states().values()] == [120, 120]

    with capture_logs() as logs:
        while not recovered():
            crew = await bench.join(wait=False)
            task = bench.tasks[crew]
            await crews.until(lambda task=task: task.done() or recovered())
            if task.done():
                assert isinstance(bench.tasks.pop(crew).exception(), Death)
                deaths += 1
                assert deaths <= 4

    assert [entry["stream"] for entry in logs if entry["event"] == "entry_set_aside"] == ["sites/a"]
    await bench.kill(crew)
    await bench.join()
    for site, messages in sound.items():
        state = await bench.judged(120, f"sites/{site}")
        expected, _ = undisturbed(bench.config, f"sites/{site}", traffic.arriving(messages))
        assert (learned(state.pipeline.save()), state.tally.set_aside) == (learned(expected), site == "a")


async def test_heartbeats_go_on_while_one_step_holds_the_event_loop(bench):
    crew = await bench.join()

    async def three_beats(layout):
        seen = set()
        while len(seen) <= 3:
            seen.add((await layout.jet.last(layout.leases, crew.board.last_beat[0])).sequence)
            await asyncio.sleep(0.02)
        return True

    def watch(layout):
        return asyncio.wait_for(three_beats(layout), 100)

    with pulse(bench.settings.cluster, crew.board), ThreadPoolExecutor() as pool:
        # Waiting for the thread is the long step.
        assert pool.submit(with_layout, bench.config, bench.nats.url, watch).result()


async def test_new_settings_keep_what_was_learned_unless_the_stream_has_become_another(bench):
    crew = await bench.join()
    await bench.store(traffic.readings(5))
    await bench.judged(60)
    await bench.leave(crew)

    bench.configure(LIVE_READINGS)
    crew = await bench.join()
    await bench.until(lambda: "another kind or message_time" in json.dumps(crew.problems()))
    await bench.leave(crew)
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

        await bench.until(lambda: INTAKE in connected.duties and not connected.duties[INTAKE].problem())


async def test_a_journal_that_is_deleted_and_made_again_is_read_from_its_start_and_reported(bench):
    crew = await bench.join()
    await bench.store(traffic.readings(5))
    await bench.judged(60)
    await bench.leave(crew)
    crew = await bench.join()
    await bench.judged(60)

    await crew.layout.jet.call(f"STREAM.DELETE.{crew.layout.journal}")
    await bench.store(traffic.readings(1, first_round=5))

    assert (await bench.judged(72)).tally.gaps == 1

"""A worker that has lost its lease can change nothing, whatever it believes."""

import asyncio

import pytest

from sentinel.cluster import orders
from sentinel.cluster.broker_client import BrokerClient
from sentinel.cluster.leases import INTAKE, LeaseTable
from sentinel.cluster.owner import Owner
from sentinel.cluster.relay import Relay
from sentinel.records import Action
from sentinel.runtime.judging_thread import JudgingThread
from sentinel.storage.interface import Fenced
from sentinel.storage.nats.chain import Chain
from tests.support import cluster, traffic
from tests.support.cluster import until
from tests.support.mosquitto import Client, Mosquitto
from tests.support.nats import Nats

pytestmark = pytest.mark.cluster
bench = cluster.bench


async def unheard_lease(namespace, name):
    """Taken by a worker that sends no heartbeat and never looks at the leases again."""
    table = LeaseTable(namespace, "sleeper")
    await table.register(name, 0)
    return table, await table.take(name)


@pytest.mark.parametrize("whole", [False, True])
async def test_jetstream_refuses_an_earlier_writer_both_its_appends_and_its_claim(bench, whole):
    namespace = await bench.namespace()
    old, late, new = (
        Chain(namespace.jet, namespace.commits, namespace.subject("commits", "a"), epoch, whole=whole)
        for epoch in (1, 2, 3)
    )
    await old.claim()
    await old.append(b"first")
    await new.claim()

    with pytest.raises(Fenced):
        await old.append(b"second")
    with pytest.raises(Fenced):
        await late.claim()
    await new.append(b"second")


async def test_a_write_whose_answer_was_lost_is_stored_once_and_fences_nobody(bench):
    namespace = await bench.namespace()
    write = namespace.commits, namespace.subject("commits", "a"), b"mine", 0

    assert await namespace.jet.swap(*write) == await namespace.jet.swap(*write) == 1
    assert (await namespace.jet.span(namespace.commits)).last == 1


async def test_a_paused_owner_that_wakes_can_neither_save_nor_publish(bench, monkeypatch):
    monkeypatch.setattr(orders, "_HANDOVER_SECONDS", 120)
    namespace, thread = await bench.namespace(), JudgingThread()
    _, held = await unheard_lease(namespace, "readings")
    sleeper = Owner(namespace, held, thread, [])
    running, woken = bench.start(sleeper.run()), asyncio.Event()
    await until(lambda: sleeper.loop.delivery.connection)
    outbox, connection = sleeper.loop.delivery.outbox, sleeper.client.session.connection
    await bench.store(messages := traffic.readings(1))
    await until(lambda: sleeper.pipeline.messages == len(messages) and not len(outbox))
    published, sequence = outbox.published, sleeper.journal.chain.sequence

    # The worst moment: its commit of an order is accepted, and it has yet to carry it out and publish.
    async with thread.turn:
        # Like a stopped process, it does not come back to the broker, where it would evict its successor.
        sleeper.client.connecting = woken.wait
        order = bench.start(orders.send(namespace, "readings", Action("quarantine", "sensors/s1", 0)))
        await until(lambda: sleeper.journal.chain.sequence > sequence and thread.turn._waiters)
        successor = await bench.join()
        taken = await bench.judged(len(messages))
        await until(lambda: taken.loop.delivery.outbox.published and not connection.is_open)
    woken.set()
    await until(running.done, "the sleeper to notice")

    assert isinstance(running.exception(), Fenced)
    assert len(outbox) > 0, "it had something to publish"
    assert outbox.published == published
    assert (await order).known
    with pytest.raises(Fenced):
        await sleeper.snapshots.write(sleeper.loop.state.save() | sleeper.journal.bookmark())
    await bench.leave(successor)
    await bench.join()
    assert (await bench.judged(len(messages))).pipeline.messages == len(messages)


async def test_a_paused_relay_that_wakes_stores_nothing_twice(bench):
    with Mosquitto(bench.folder) as broker:
        bench.broker_url = broker.url
        bench.configure(relay=True)
        namespace = await bench.namespace()
        await LeaseTable(namespace, "").register("readings", 0)
        table, held = await unheard_lease(namespace, INTAKE)
        sleeper, woken = Relay(namespace, table, held), asyncio.Event()
        running = bench.start(sleeper.run())
        await until(lambda: sleeper.client and not sleeper.problem())
        publish = namespace.jet.publish

        async def stalled(*arguments):
            # Like a stopped process, it does not come back to the broker either.
            sleeper.client.connecting = woken.wait
            await woken.wait()
            return await publish(*arguments)

        namespace.jet.publish = stalled
        messages = traffic.readings(5)
        with Client(broker.port) as client:
            await asyncio.to_thread(client.publish, messages)
        await until(lambda: sleeper.receiver.intake.unacknowledged == len(messages))
        await bench.join()
        state = await bench.judged(len(messages))
        woken.set()
        await until(running.done, "the sleeper to notice")

        assert isinstance(running.exception(), Fenced)
        assert state.pipeline.messages == len(messages)


async def test_the_gateway_ends_a_connection_whose_id_is_taken_on_another_server(tmp_path):
    """The fence on late deliveries rests on it."""
    with Nats(tmp_path, 3) as nats:
        async with cluster.Bench(tmp_path, nats) as bench:
            links = []
            for server in nats.servers[:2]:
                bench.broker_url = f"mqtt://127.0.0.1:{server.mqtt_port}"
                bench.configure()
                links.append(link := BrokerClient(bench.settings, "one-id", subscribes=False))
                bench.start(link.keep_connected())
                await until(lambda link=link: link.session.connection)
                link.connecting = asyncio.Event().wait

            await until(lambda: links[0].session.connection is None)
            assert links[1].session.connection.is_open

"""A worker that has lost its lease can change nothing, whatever it believes."""

import asyncio

import pytest
from msgspec.structs import replace

from sentinel.cluster import orders
from sentinel.cluster.board import INTAKE, Board
from sentinel.cluster.judging import Judging
from sentinel.cluster.link import Link
from sentinel.cluster.owner import Owner
from sentinel.cluster.relay import Relay
from sentinel.records import Action
from sentinel.storage.nats.chain import Chain
from sentinel.storage.nats.jetstream import Fenced
from tests.support import crews, traffic
from tests.support.crews import until
from tests.support.mosquitto import Client, Mosquitto
from tests.support.nats import Nats

pytestmark = pytest.mark.cluster
bench = crews.bench


async def unheard_lease(layout, name):
    """Taken by a worker that sends no heartbeat and never looks at the leases again."""
    board = Board(layout, "sleeper")
    await board.register(name, 0)
    lease, revision = board.leases[name]
    return board, await board.swap(name, replace(lease, owner="sleeper"), revision)


@pytest.mark.parametrize("whole", [False, True])
async def test_jetstream_refuses_an_earlier_writer_both_its_appends_and_its_claim(bench, whole):
    layout = await bench.layout()
    old, late, new = (
        Chain(layout.jet, layout.commits, layout.subject("commits", "a"), epoch, whole=whole)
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
    layout = await bench.layout()
    write = layout.commits, layout.subject("commits", "a"), b"mine", 0

    assert await layout.jet.swap(*write) == await layout.jet.swap(*write) == 1
    assert (await layout.jet.span(layout.commits)).last == 1


async def test_a_paused_owner_that_wakes_can_neither_save_nor_publish(bench, monkeypatch):
    monkeypatch.setattr(orders, "_HANDOVER_SECONDS", 120)
    layout, turn = await bench.layout(), asyncio.Lock()
    board, held = await unheard_lease(layout, "readings")
    sleeper = Owner(layout, board, "readings", held, Judging(turn, []))
    running, woken = bench.start(sleeper.run()), asyncio.Event()
    await until(lambda: sleeper.link and sleeper.link.session.connection and not sleeper.link.unproven)
    state, connection = sleeper.state, sleeper.link.session.connection
    await bench.store(messages := traffic.readings(1))
    await until(lambda: state.pipeline.messages == len(messages) and not len(state.outbox))
    published, sequence = state.outbox.published, sleeper._chain.sequence

    # The worst moment: its commit of an order is accepted, and it has yet to carry it out and publish.
    async with turn:
        # Like a stopped process, it does not come back to the broker, where it would evict its successor.
        sleeper.link.connecting = woken.wait
        order = bench.start(orders.send(layout, "readings", Action("quarantine", "sensors/s1", 0)))
        await until(lambda: sleeper._chain.sequence > sequence and turn._waiters)
        successor = await bench.join()
        taken = await bench.judged(len(messages))
        await until(lambda: taken.outbox.published and not connection.is_open)
    woken.set()
    await until(running.done, "the sleeper to notice")

    assert isinstance(running.exception(), Fenced)
    assert len(state.outbox) > 0, "it had something to publish"
    assert state.outbox.published == published
    assert (await order).known
    with pytest.raises(Fenced):
        await sleeper.archive.write(state.save(), 0)
    await bench.leave(successor)
    await bench.join()
    assert (await bench.judged(len(messages))).pipeline.messages == len(messages)


async def test_a_paused_relay_that_wakes_stores_nothing_twice(bench):
    with Mosquitto(bench.folder) as broker:
        bench.broker_url = broker.url
        bench.configure(relay=True)
        layout = await bench.layout()
        await Board(layout, "").register("readings", 0)
        board, held = await unheard_lease(layout, INTAKE)
        sleeper, woken = Relay(layout, board, held), asyncio.Event()
        running = bench.start(sleeper.run())
        await until(lambda: sleeper.link and not sleeper.problem())
        publish = layout.jet.publish

        async def stalled(*arguments):
            # Like a stopped process, it does not come back to the broker either.
            sleeper.link.connecting = woken.wait
            await woken.wait()
            return await publish(*arguments)

        layout.jet.publish = stalled
        messages = traffic.readings(5)
        with Client(broker.port) as client:
            await asyncio.to_thread(client.publish, messages)
        await until(lambda: sleeper.intake.unacknowledged == len(messages))
        await bench.join()
        state = await bench.judged(len(messages))
        woken.set()
        await until(running.done, "the sleeper to notice")

        assert isinstance(running.exception(), Fenced)
        assert state.pipeline.messages == len(messages)


async def test_the_gateway_ends_a_connection_whose_id_is_taken_on_another_server(tmp_path):
    """The fence on late deliveries rests on it."""
    with Nats(tmp_path, 3) as nats:
        async with crews.Bench(tmp_path, nats) as bench:
            links = []
            for server in nats.servers[:2]:
                bench.broker_url = f"mqtt://127.0.0.1:{server.mqtt_port}"
                bench.configure()
                links.append(link := Link(bench.settings, "one-id", subscribes=False, announces=False))
                bench.start(link.keep_connected())
                await until(lambda link=link: link.session.connection)
                link.connecting = asyncio.Event().wait

            await until(lambda: links[0].session.connection is None)
            assert links[1].session.connection.is_open

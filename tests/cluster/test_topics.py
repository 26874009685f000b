"""Which topics the relay can carry, and that they keep their names."""

import asyncio

import pytest

from sentinel.cluster import orders
from sentinel.cluster.leases import INTAKE
from sentinel.config.mistakes import SettingsError
from sentinel.records import Action
from tests.support import cluster, traffic
from tests.support.cluster import until
from tests.support.mosquitto import Client, Mosquitto, recent_mosquitto
from tests.support.workers import SITES

pytestmark = pytest.mark.cluster
bench = cluster.bench

PLAIN = ["site/Köln/küche/温度", "site/Köln//a/", "site/Köln", "site//a", "site/Köln/50%20", "site/*/a"]
DOTTED = ["site/v1.0/.a./b..c", "site/Köln/./a.b"]
SPACED = ["site/New York/living room ", "site/Köln/a b"]


def sources(bench):
    tables = {
        name: owner.pipeline.engine.judge.tables.get("temperature") for name, owner in bench.owners().items()
    }
    return {(name, source) for name, table in tables.items() if table for source in table.rows}


async def carry(bench, port, topics):
    coordinator = await bench.join()
    await bench.until(lambda: not any(coordinator.problems()))
    with Client(port) as client:
        await asyncio.to_thread(
            client.publish, [(topic, {"temperature": 20, "time": 1.7e9}) for topic in topics]
        )
    await bench.until(lambda: len(sources(bench)) >= len(topics), "every source")
    assert sources(bench) == {(f"sites/{topic.split('/')[1]}", topic) for topic in topics}
    return coordinator


async def test_dots_spaces_and_non_ascii_text_keep_their_names_through_the_relay(bench):
    with Mosquitto(bench.folder) as broker, broker.subscriber("sentinel/sources/#") as subscriber:
        bench.broker_url = broker.url
        bench.configure(SITES, relay=True)
        coordinator = await carry(bench, broker.port, PLAIN + DOTTED + SPACED)
        await orders.send(coordinator.namespace, "sites/New York", Action("quarantine", SPACED[0], 0))
        await until(lambda: subscriber.messages)

    assert subscriber.messages[0].topic == f"sentinel/sources/sites%2FNew York/temperature/{SPACED[0]}"


async def test_every_topic_that_the_gateway_accepts_keeps_its_name(bench):
    bench.configure(SITES, relay=True)
    dots = "." not in (await bench.namespace()).refused_signs

    await carry(bench, bench.nats.servers[0].mqtt_port, PLAIN + DOTTED * dots)


async def test_the_gateway_hangs_up_on_the_characters_that_we_say_it_does(bench):
    for sign in (await bench.namespace()).refused_signs:
        with Client(bench.nats.servers[0].mqtt_port) as client:
            client._client.publish(f"sensors/a{sign}b", b"1")
            await until(client.hung_up_on.is_set)


async def test_a_name_that_the_gateway_would_refuse_is_escaped_in_the_topic_and_whole_in_the_payload(bench):
    bench.configure('[[streams]]\nname = "my v1.0"\ntopic = "sensors/#"\n')
    coordinator = await bench.join()
    await bench.store([("sensors/a", {"temperature": 20})])
    await bench.judged(1, "my v1.0")
    await orders.send(coordinator.namespace, "my v1.0", Action("quarantine", "sensors/a", 0))
    outbox = bench.owners()["my v1.0"].loop.delivery.outbox
    await bench.until(lambda: outbox.published and not len(outbox))

    with Client(bench.nats.servers[0].mqtt_port, ["sentinel/sources/#"]) as late:
        await until(lambda: late.messages)

    assert late.messages[0].retain
    assert late.messages[0].topic.startswith("sentinel/sources/my%20v1")
    assert late.payloads()[0]["stream"] == "my v1.0"


async def test_a_topic_with_a_tab_does_not_stop_its_stream(bench):
    if "." not in (await bench.namespace()).refused_signs:
        pytest.skip("only an old gateway lets a tab through")
    bench.configure(relay=True)
    await bench.join()
    await bench.publish(
        [(f"sensors/{name}", {"temperature": 20, "time": 1.7e9}) for name in ("a", "b\tc", "d")]
    )

    assert (await bench.judged(3)).pipeline.messages == 3


async def test_a_topic_goes_to_the_most_exact_filter_only(bench):
    bench.configure(
        SITES + '[[streams]]\nname = "hall"\ntopic = "site/a/hall/#"\nmessage_time = true\n', relay=True
    )
    await bench.join()
    await bench.publish(
        [
            (topic, {"temperature": 20, "time": 1.7e9})
            for topic in ("site/a/hall/1", "site/a/hall", "site/a/roof")
        ]
    )
    await bench.until(lambda: len(sources(bench)) >= 3)

    assert sources(bench) == {("hall", "site/a/hall/1"), ("hall", "site/a/hall"), ("sites/a", "site/a/roof")}


async def test_the_setting_for_direct_intake_relays(bench):
    bench.configure(SITES, relay=True, intake="direct")

    await carry(bench, bench.nats.servers[0].mqtt_port, PLAIN[:1])


async def test_a_journal_of_direct_intake_is_not_left_behind_unread(bench):
    await (await bench.namespace()).jet.call("STREAM.CREATE.sentinel-captured", {"name": "sentinel-captured"})

    with pytest.raises(SettingsError, match="delete the NATS stream sentinel-captured"):
        await bench.namespace()


async def test_a_worker_relays_while_it_compiles_and_tells_what_the_broker_drops(bench):
    with Mosquitto(bench.folder, binary=recent_mosquitto(), settings=["max_queued_messages 100"]) as broker:
        bench.broker_url = broker.url
        bench.configure(relay=True)
        first = await bench.join(compiling=True)
        await bench.until(lambda: [each for each in first.problems() if each] == ["compiling"])
        await asyncio.to_thread(broker.publish, traffic.readings(5))
        await bench.until(lambda: len(first.lease_tasks[INTAKE].receiver.intake._receipts) == 60)
        assert not first.owners
        await bench.leave(first)

        await asyncio.to_thread(broker.publish, traffic.readings(10, first_round=5))
        second = await bench.join()
        await bench.judged(160)
        await asyncio.to_thread(broker.publish, traffic.readings(1, first_round=15))
        await bench.until(
            lambda: any("dropped 20 messages that were meant" in each for each in second.warnings())
        )

"""A removed stream leaves nothing in JetStream, whatever its owner was writing just then."""

import asyncio

import pytest

from sentinel.cluster import leases
from sentinel.cluster.leases import LeaseTable
from sentinel.cluster.stream_admission import StreamAdmission
from sentinel.config.catalogue import Catalogue
from sentinel.storage.interface import Fenced
from sentinel.storage.nats.ledger import LedgerRecords
from tests.support import cluster

pytestmark = pytest.mark.cluster
bench = cluster.bench

NAME = "sites/old"


@pytest.fixture
async def worker(bench):
    bench.configure('[[streams]]\nname = "sites"\ntopic = "site/+/#"\nstream_level = 2\n')
    await bench.store([("site/old/log", "lorem ipsum")])
    coordinator = await bench.join()
    await bench.judged(1, NAME)
    return coordinator


async def remove(namespace):
    """As a relay on another worker does."""
    table = LeaseTable(namespace, "relay")
    await table.refresh()
    await StreamAdmission(namespace, table, Catalogue(namespace.settings))._remove(NAME, "a test")


async def left_in(namespace):
    streams = namespace.commits, "OBJ_sentinel-snapshots"
    return [subject for stream in streams for subject in await namespace.jet.subjects(stream, ">")]


def precede(monkeypatch, target, method, part, step):
    """Take the step just before the first call that has `part` in one of its strings."""
    original, steps = getattr(target, method), [step]

    async def call(*arguments, **options):
        if steps and any(isinstance(each, str) and part in each for each in arguments):
            await steps.pop()()
        return await original(*arguments, **options)

    monkeypatch.setattr(target, method, call)


def delay_news(monkeypatch, worker):
    """The worker ends no owner until the event is set."""
    news, send = asyncio.Event(), worker.table.send_heartbeat

    async def send_and_wait(heartbeat):
        await send(heartbeat)
        await news.wait()

    monkeypatch.setattr(worker.table, "send_heartbeat", send_and_wait)
    return news


async def test_a_commit_during_the_removal_is_deleted_and_is_the_owners_last(bench, worker, monkeypatch):
    delay_news(monkeypatch, worker)
    namespace, chain = await bench.namespace(), worker.owners[NAME].journal.chain
    precede(monkeypatch, namespace.jet, "purge", ".commits.", lambda: chain.append(b""))

    await remove(namespace)

    assert await left_in(namespace) == []
    with pytest.raises(Fenced):
        await chain.append(b"")


@pytest.mark.parametrize("part", ["-snapshots.C.", "-snapshots.M."], ids=["chunk", "description"])
async def test_what_the_owner_writes_before_it_hears_of_the_removal_is_deleted(
    bench, worker, monkeypatch, part
):
    news = delay_news(monkeypatch, worker)
    namespace, owner = await bench.namespace(), worker.owners[NAME]
    precede(monkeypatch, worker.namespace.jet, "publish", part, lambda: remove(namespace))

    with pytest.raises(Fenced):
        await owner.snapshots.write(await owner.snapshots.read())
    await owner.journal.write_note(b"{}")
    await LedgerRecords(namespace, NAME, owner.held.epoch).read()
    news.set()
    await bench.until(lambda: not worker.owners)
    await bench.leave(worker)

    assert await left_in(namespace) == []


async def test_a_removal_whose_relay_died_is_finished_later(bench, worker, monkeypatch):
    await bench.leave(worker)
    await worker.table.remove(NAME)
    assert await left_in(worker.namespace)

    monkeypatch.setattr(leases, "_REMOVAL_KEPT_NS", 0)
    await bench.leave(await bench.join())

    assert await left_in(worker.namespace) == []


async def test_a_late_removal_spares_a_later_stream_of_the_same_name(bench, worker, monkeypatch):
    await bench.leave(worker)
    namespace, kept = await bench.namespace(), []

    async def begin_afresh():
        await bench.store([("site/old/a", {"temperature": 20})])
        successor = await bench.join()
        owner = await bench.judged(1, NAME)
        await bench.leave(successor)
        await owner.journal.write_note(b"{}")
        kept.extend(await left_in(namespace))

    precede(monkeypatch, namespace.jet, "purge", ".commits.", begin_afresh)
    await remove(namespace)

    assert kept
    assert sorted(await left_in(namespace)) == sorted(kept)

"""Stray topics take neither `max_streams` nor connections at the broker, and room returns."""

import pytest
from structlog.testing import capture_logs

from sentinel.cluster import orders, stream_admission
from sentinel.cluster.leases import INTAKE, LeaseTable
from sentinel.records import Action
from tests.support import cluster

pytestmark = pytest.mark.cluster
bench = cluster.bench

SITES = '[[streams]]\nname = "sites"\ntopic = "site/+/#"\nstream_level = 2\n'


def readings(*sites):
    return [(f"site/{site}/a", {"temperature": 20}) for site in sites]


async def kept_of(coordinator, name):
    """Every snapshot in JetStream, and the stream's last commit."""
    namespace = coordinator.namespace
    commit = await namespace.jet.last(namespace.commits, namespace.subject("commits", name))
    return [*await namespace.objects.names("*"), *filter(None, [commit])]


async def test_topics_that_hold_no_record_make_no_stream(bench):
    bench.configure(SITES, relay=True, max_streams=2)
    coordinator = await bench.join()
    stray = [(f"site/x{number}/log", "lorem ipsum") for number in range(50)]

    await bench.publish([*stray, ("site/y/status", "online"), *readings("real")])
    await bench.judged(1, "sites/real")

    assert coordinator.streams() == ["sites/real"]
    assert [
        each.value for each in coordinator.measures() if each.name == "cluster_messages_undecoded_total"
    ] == [51]


async def test_what_a_site_announced_before_its_first_record_reaches_its_stream(bench):
    bench.configure(SITES, relay=True)
    coordinator = await bench.join()
    await bench.publish([("site/real/a/status", "online")])
    await bench.until(lambda: coordinator.lease_tasks[INTAKE].admission.undecoded)

    await bench.publish(readings("real"))

    assert (await bench.judged(2, "sites/real")).pipeline.messages == 2


async def test_a_stream_connects_to_the_broker_only_once_it_has_something_to_publish(bench):
    bench.configure(SITES, relay=True)
    coordinator = await bench.join()
    await bench.publish(readings("idle", "real"))
    await bench.judged(1, "sites/idle")
    owner = await bench.judged(1, "sites/real")

    await orders.send(coordinator.namespace, "sites/real", Action("quarantine", "site/real/a", 0))
    await bench.until(lambda: owner.loop.delivery.outbox.published)

    assert [name for name, owner in coordinator.owners.items() if owner.client] == ["sites/real"]


async def test_streams_past_the_limit_are_refused_aloud_on_every_worker(bench):
    bench.configure(SITES, relay=True, max_streams=2)
    with capture_logs() as logs:
        await bench.join()
        other = await bench.join()
        await bench.publish(readings("s0", "s1", "s2"))
        (limit,) = await bench.until(lambda: len(bench.owners()) == 2 and other.limits())

    assert [entry["stream"] for entry in logs if entry["event"] == "stream_refused"] == ["sites/s2"]
    assert [entry["limit"] for entry in logs if entry["event"] == "limit"] == ["cluster.max_streams"]
    assert (limit["spent_by"], limit["refused"]) == (["site/#", "site/s0/#", "site/s1/#"], 1)


async def test_an_abandoned_stream_gives_way_but_one_with_a_finding_does_not(bench, monkeypatch):
    monkeypatch.setattr(stream_admission, "_ABANDONED_NS", 0)
    bench.configure(SITES, relay=True, max_streams=2)
    coordinator = await bench.join()
    await bench.publish(readings("flagged", "stray"))
    await bench.judged(1, "sites/flagged")
    await orders.send(coordinator.namespace, "sites/flagged", Action("quarantine", "site/flagged/a", 0))
    await bench.until(
        lambda: (now := coordinator.table.progress_of("sites/flagged")).sources and not now.unproven
    )
    await bench.until(lambda: coordinator.table.progress_of("sites/stray").sources)

    await bench.publish(readings("new"))
    await bench.judged(1, "sites/new")
    await bench.until(lambda: "sites/stray" not in coordinator.lease_tasks)

    assert coordinator.streams() == ["sites/flagged", "sites/new"]
    assert [each.value for each in coordinator.measures() if each.name == "cluster_leases_lost_total"] == [0]


async def test_a_stream_with_no_source_is_removed_whole_and_begins_afresh(bench, monkeypatch):
    monkeypatch.setattr(stream_admission, "_TIDY_SECONDS", 0)
    bench.configure(SITES, relay=True)
    await bench.store([("site/old/log", "lorem ipsum")])
    with capture_logs() as logs:
        coordinator = await bench.join()
        await bench.until(
            lambda: "stream_removed" in [entry["event"] for entry in logs] and not coordinator.owners
        )
        await bench.leave(coordinator)
        left = await kept_of(coordinator, "sites/old")
        await bench.join()

        await bench.publish(readings("old"))
        owner = await bench.judged(1, "sites/old")

    assert left == []
    assert (owner.pipeline.messages, owner.journal.offsets.gaps) == (1, 0)


async def test_a_stream_that_a_paused_relay_removes_late_loses_no_message(bench):
    bench.configure(SITES, relay=True)
    coordinator = await bench.join()
    await bench.publish(readings("real", "real"))
    first = await bench.judged(2, "sites/real")
    sleeper = LeaseTable(coordinator.namespace, "sleeper")
    await sleeper.refresh()

    await sleeper.remove("sites/real")
    await bench.until(lambda: bench.owners().get("sites/real", first) is not first)

    assert (await bench.judged(2, "sites/real")).pipeline.messages == 2

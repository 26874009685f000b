"""Notifications from a running daemon and from workers, to real servers."""

import asyncio
import math
import os
import time
import zlib

import pytest

from sentinel.config.notify import NotifySettings
from sentinel.notify.queue import MOST_WAITING, Queue
from sentinel.notify.services import services_of
from sentinel.notify.wording import Notification
from sentinel.records import Action
from sentinel.runtime.offline import opened
from sentinel.storage.interface import Fenced
from sentinel.storage.local.backup import back_up
from sentinel.storage.local.ledger import LEDGER
from sentinel.tasks import together
from tests.support import nats
from tests.support.daemon import Daemon
from tests.support.embedded import Embedded
from tests.support.inboxes import SECRET, Mailbox, Webhook
from tests.support.learning import export, learn
from tests.support.mosquitto import Mosquitto
from tests.support.stage import ROUNDS, faulty_fleet
from tests.support.traffic import LIAR, arriving, readings

nats_url = nats.nats_url

STREAM = '[[streams]]\ntopic = "sensors/#"\nmessage_time = true\n'
ALARM = f"Sentinel: {LIAR} is quarantined"
SECOND_ALARM = "Sentinel: sensors/s1 is quarantined"


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as running:
        yield running


@pytest.fixture
def hook():
    with Webhook() as running:
        yield running


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    for name in ("_FIRST_RETRY_SECONDS", "_LONGEST_RETRY_SECONDS"):
        monkeypatch.setattr(f"sentinel.notify.queue.{name}", 0.1)


def config(*urls):
    return f"[notify]\nurls = {list(urls)}\ngather_seconds = 0.1\n{STREAM}"


def second_fault():
    """Its alarm comes after any other, so once it is there, nothing more was going to be sent."""
    messages = readings(40, liar_from=0, first_round=ROUNDS)
    for _, payload in messages[1::12]:
        payload["temperature"] -= 20
    return messages


def await_second_alarm(broker, service, hook):
    broker.publish(second_fault())
    service.wait_for(lambda: any("s1" in each["message"] for each in hook.received), "the second alarm")


def test_a_message_waits_through_a_restart_and_a_dead_service_delays_no_other(tmp_path, broker, nats_url):
    with (
        Webhook() as hanging,
        Webhook(503) as dead,
        Mailbox() as mail,
        Embedded(
            tmp_path, broker.url, config(f"{hanging.url}&rto=600", dead.url, mail.url), nats_url
        ) as service,
    ):
        hanging.awake.clear()
        broker.publish(faulty_fleet())
        service.wait_for(
            lambda: service.metric("sentinel_notifications_total") and hanging.attempts, "the mail"
        )
        service.wait_for(lambda: "json-2 are failing" in service.get("/api/v1/status")[1], "a warning")
        assert not hanging.received
        hanging.awake.set()
        service.wait_for(lambda: service.metric("sentinel_notifications_waiting") == 1, "one to be left")
        assert service.stop() is None

        dead.status = 200
        service.start()
        await_second_alarm(broker, service, dead)
        service.wait_for(lambda: service.metric("sentinel_notifications_waiting") == 0, "all to be sent")
    assert (
        dead.titles == hanging.titles == [each["Subject"] for each in mail.received] == [ALARM, SECOND_ALARM]
    )


def test_a_kill_repeats_nothing_and_no_url_is_kept_or_shown(tmp_path, broker, hook):
    with Webhook(401) as dead:
        flags = ["--topic", "sensors/#", "--message-time", "--log-level", "debug", "--notify", hook.url]
        environment = {"SENTINEL_NOTIFY_GATHER_SECONDS": "0.1"}
        with Daemon(tmp_path, broker.url, *flags, "--notify", dead.url, environment=environment) as daemon:
            broker.publish(faulty_fleet())
            # The second attempt follows a save of the ledger.
            daemon.wait_for(lambda: daemon.logged("notified") and dead.attempts, "the alarm")
            attempts = dead.attempts
            daemon.wait_for(lambda: dead.attempts > attempts, "another attempt")
            daemon.kill()

            dead.status = 200
            daemon.start()
            await_second_alarm(broker, daemon, dead)
            daemon.wait_for(lambda: daemon.metric("sentinel_notifications_waiting") == 0, "all to be sent")
            shown = [daemon.get(path)[1] for path in ("/metrics", "/api/v1/status", "/-/ready")]
            back_up(daemon.state, tmp_path / "backup")
    assert daemon.logged("journal_replayed")
    assert hook.titles == dead.titles == [ALARM, SECOND_ALARM]
    assert "password or token" in daemon.logged("notification_failed")[0]["cause"]
    assert SECRET not in "".join(shown + daemon.lines)
    files = {path.name: path.read_bytes() for path in daemon.state.iterdir() if path.is_file()}
    files[LEDGER] = zlib.decompress(files[LEDGER])
    assert [name for name, data in files.items() if SECRET.encode() in data] == []
    assert not (tmp_path / "backup" / LEDGER).exists()


@pytest.mark.parametrize("how", ["never notified", "damaged ledger"])
def test_what_a_state_already_holds_is_never_told(tmp_path, broker, hook, how):
    async def teach(settings, folder):
        async with opened(settings, folder) as (loop, _):
            loop.pipelines["readings"].apply(arriving(faulty_fleet()))
            assert await loop.checkpoints.take()

    with Embedded(tmp_path, broker.url, STREAM if how == "never notified" else config(hook.url)) as daemon:
        assert daemon.stop() is None
        asyncio.run(teach(daemon.daemon.settings, daemon.state))
        if how == "damaged ledger":
            (daemon.state / LEDGER).write_bytes(b"not a ledger")
        daemon.config = config(hook.url)
        daemon.start()
        assert len(daemon.json("/api/v1/sources?state=quarantined")["sources"]) == 1
        await_second_alarm(broker, daemon, hook)
    assert hook.titles == [SECOND_ALARM]


def test_learning_tells_nothing_of_its_past_and_loses_no_other_streams_news(tmp_path, broker):
    other = '[[streams]]\nname = "other"\ntopic = "other/#"\nmessage_time = true\n'
    path = export(tmp_path / "in.csv", lambda topic: topic.replace("sensors", "other"))
    with Webhook(503) as hook, Embedded(tmp_path, broker.url, config(hook.url) + other) as daemon:
        broker.publish(faulty_fleet())
        daemon.wait_for(lambda: hook.attempts, "the alarm")
        assert daemon.stop() is None
        assert "In quarantine: other/s0" in learn(tmp_path, path, "--stream", "other").stdout

        hook.status = 200
        daemon.start()
        daemon.act(Action("release", LIAR, time.time_ns()))
        daemon.wait_for(lambda: len(hook.received) > 1, "the recovery")
        assert daemon.stop() is None
    assert hook.titles == [ALARM, f"Sentinel: {LIAR} is out of quarantine"]


async def test_a_message_that_is_too_long_for_a_service_holds_up_no_other(hook):
    hook.most_bytes, queue = 1000, Queue(services_of(NotifySettings((hook.url,)))[0], "http://home.test/")
    queue.add([(time.time_ns(), Notification(*each)) for each in (("long", "x" * 1000), ("next", "whole"))])

    async def emptied():
        while queue.waiting and hook.attempts < 10:  # noqa: ASYNC110
            await asyncio.sleep(0.01)

    await together(emptied(), queue.keep_sending(lambda: asyncio.sleep(0)))
    assert (hook.titles, hook.received[1]["message"]) == (["long", "next"], "whole")


async def test_a_service_that_comes_back_gets_one_message_for_all_that_it_missed(hook):
    [service] = services_of(NotifySettings((hook.url,)))
    queue = Queue(service, "http://home.test/")
    queue.add([(number, Notification(f"number {number}", "body")) for number in range(MOST_WAITING + 5)])
    await together(queue.finish(math.inf), queue.keep_sending(lambda: asyncio.sleep(0)))
    assert hook.titles == [f"Sentinel: {MOST_WAITING} messages were held up"]
    assert f"number {MOST_WAITING + 4}" in hook.received[0]["message"]
    assert {each.name: each.value for each in queue.measures()}["notifications_dropped_total"] == 5

    # Those that only came at once, as several streams' digests do, keep their words.
    queue.add([(time.time_ns(), Notification(name, "body")) for name in "abcde"])
    await together(queue.finish(math.inf), queue.keep_sending(lambda: asyncio.sleep(0)))
    assert hook.titles[1:] == list("abcde")


@pytest.mark.cluster
def test_a_stream_that_moves_between_workers_is_told_of_once(tmp_path, broker, hook):
    for name in "ab":
        (tmp_path / name).mkdir()
    with (
        nats.Nats(tmp_path) as server,
        Embedded(tmp_path / "a", broker.url, config(hook.url), server.url) as first,
        Embedded(tmp_path / "b", broker.url, config(hook.url), server.url) as second,
    ):
        broker.publish(faulty_fleet())
        first.wait_for(lambda: hook.received, "the alarm")
        owner, other = (first, second) if first.daemon.pipelines else (second, first)
        assert owner.stop() is None
        await_second_alarm(broker, other, hook)
    assert hook.titles == [ALARM, SECOND_ALARM]


@pytest.mark.cluster
def test_a_worker_that_has_lost_its_stream_sends_nothing(tmp_path, hook):
    from sentinel.storage.nats.ledger import LedgerRecords
    from tests.support.workers import with_namespace

    async def job(namespace):
        former, latest = (LedgerRecords(namespace, "readings", epoch) for epoch in (1, 2))
        assert await former.read() is None
        await former.write(b"older")
        # More than one NATS message holds.
        await former.write(large := os.urandom(1_500_000))
        assert await latest.read() == large
        queue = Queue(services_of(namespace.settings.notify)[0], "")
        queue.add([(0, Notification("late", "late"))])
        with pytest.raises(Fenced):
            await queue.keep_sending(lambda: former.write(b"late"))

    (path := tmp_path / "sentinel.toml").write_text(config(hook.url))
    with nats.Nats(tmp_path) as server:
        with_namespace(path, server.url, job)
    assert hook.attempts == 0

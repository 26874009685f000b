"""The shipped Mosquitto config and ACL, on the real broker, started as the container starts it."""

import getpass
import json
import os
import subprocess
from pathlib import Path

import aiomqtt
import pytest

from tests.support.daemon import Daemon
from tests.support.environment import free_port, program
from tests.support.mosquitto import recent_mosquitto
from tests.support.shipped import DEPLOY, succeeds
from tests.support.waiting import is_listening, wait_for

PASSWORD = "for this test alone"


class Broker:
    def __init__(self, folder, binary):
        self.folder, self.port = folder, free_port()
        self._path = os.pathsep.join([str(Path(binary).parent), os.environ["PATH"]])
        for part in ("config", "data"):
            (folder / part).mkdir()
        for shipped in (DEPLOY / "mosquitto").iterdir():
            text = shipped.read_text().replace("/mosquitto/", f"{folder}/")
            text = text.replace("listener 1883", f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1")
            (folder / "config" / shipped.name).write_text(text)
        passwords = folder / "data" / "passwords"
        passwords.touch(0o600)
        for user in ("attic", "cellar", "ratings", "viewer"):
            succeeds(program("mosquitto_passwd"), "-b", passwords, user, PASSWORD)

    def start(self):
        environment = {"PATH": self._path, "SENTINEL_PASSWORD": PASSWORD, "SIMULATOR_PASSWORD": PASSWORD}
        with (log := self.folder / "log").open("a") as output:
            self._process = subprocess.Popen(
                ["sh", self.folder / "config/start.sh"], env=environment, stderr=output
            )
        wait_for(lambda: is_listening(self.port), log.read_text, 30)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def client(self, user, password=PASSWORD, **options):
        return aiomqtt.Client("127.0.0.1", self.port, username=user, password=password, timeout=60, **options)

    async def send(self, user, topic, *payloads, **options):
        async with self.client(user, **options) as client:
            for payload in payloads:
                await client.publish(topic, json.dumps(payload), qos=1)


@pytest.fixture(params=["packaged", "recent"])
def broker(request, tmp_path):
    broker = Broker(tmp_path, program("mosquitto") if request.param == "packaged" else recent_mosquitto())
    broker.start()
    yield broker
    broker.stop()


async def topics_until(client, last):
    topics = []
    while last not in topics:
        topics.append(str((await anext(client.messages)).topic))
    return topics


@pytest.mark.parametrize(("user", "password"), [(None, None), ("attic", "mistyped")])
async def test_a_client_needs_its_password(broker, user, password):
    with pytest.raises(aiomqtt.MqttError, match="Not authorized"):
        async with broker.client(user, password):
            pass


async def test_a_device_can_write_only_its_own_topic(broker):
    async with broker.client("sentinel") as daemon, broker.client("viewer") as viewer:
        await daemon.subscribe("#", qos=1)
        await viewer.subscribe("#", qos=1)
        for topic in ("sensors/cellar", "sensors/attic/2", "labellers/cellar", "ratings", "sentinel/status"):
            await broker.send("attic", topic, 1)
        await broker.send("simulator", "sensors/attic", 1)
        await broker.send("attic", "labellers/attic", 1)
        await broker.send("simulator", "sensors/simulated/1", 1)
        await broker.send("ratings", "ratings", 1)
        await broker.send("cellar", "sensors/cellar", 1)
        await broker.send("attic", "sensors/attic", 1)
        await daemon.publish("sentinel/events/last", qos=1)

        allowed = ["labellers/attic", "sensors/simulated/1", "ratings", "sensors/cellar", "sensors/attic"]
        assert await topics_until(daemon, "sensors/attic") == allowed
        assert await topics_until(viewer, "sentinel/events/last") == ["sentinel/events/last"]


async def test_a_device_reads_only_its_own_answers(broker):
    async with broker.client("sentinel") as daemon, broker.client("attic") as device:
        await device.subscribe("#", qos=1)
        await broker.send("cellar", "sensors/cellar", 1)
        for topic in ("sources/readings", "answers/labellers/cellar", "answers/labellers/attic"):
            await daemon.publish(f"sentinel/{topic}", qos=1)

        own = "sentinel/answers/labellers/attic"
        assert await topics_until(device, own) == [own]


async def test_a_long_queue_survives_a_restart_and_a_device_with_the_same_client_id(broker):
    session = {"identifier": "daemon", "clean_session": False}
    async with broker.client("sentinel", **session) as daemon:
        await daemon.subscribe("sensors/#", qos=1)
    await broker.send("attic", "sensors/attic", *range(1500), identifier="daemon")
    broker.stop()
    broker.start()
    await broker.send("cellar", "sensors/cellar", 1)

    async with broker.client("sentinel", **session) as daemon:
        await broker.send("cellar", "sensors/cellar", 1)
        assert len(await topics_until(daemon, "sensors/cellar")) == 1501


async def test_the_daemon_runs_on_the_shipped_settings_and_no_payload_speaks_for_another(broker, tmp_path):
    url, environment = f"mqtt://127.0.0.1:{broker.port}", {"SENTINEL_PASSWORD": PASSWORD}
    with Daemon(tmp_path, url, DEPLOY / "sentinel.toml", environment=environment) as daemon:
        senml = [{"bn": "sensors/cellar", "n": "/temperature", "v": 99}]
        await broker.send("attic", "sensors/attic", senml, {"temperature": 21.4})
        await broker.send("simulator", "sensors/simulated/1", {"temperature": 20})
        daemon.wait_for_messages(3)
        async with broker.client("viewer") as viewer:
            await viewer.subscribe("sentinel/status")
            status = await anext(viewer.messages)

        rows = {(row["source"], row["fleet"]) for row in daemon.sources()}
        assert {source for source, _ in rows} == {"sensors/attic", "sensors/simulated/1"}
        assert rows >= {("sensors/attic", "temperature"), ("sensors/simulated/1", "simulated/temperature")}
        assert status.payload == b"online"
        assert daemon.metric("sentinel_publications_denied_total") == 0

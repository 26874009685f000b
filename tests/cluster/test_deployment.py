"""The files in deploy/nats/, in the programs that read them."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from paho.mqtt import client as paho

from tests.support import traffic
from tests.support.environment import program
from tests.support.mosquitto import Mosquitto
from tests.support.nats import Nats
from tests.support.waiting import wait_for
from tests.support.workers import Workers

pytestmark = pytest.mark.cluster

DEPLOY = Path(__file__).parents[2] / "deploy" / "nats"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(DEPLOY, tmp_path / "deploy" / "nats", ignore=shutil.ignore_patterns(".env")))


def make_passwords(folder):
    run(folder / "make-passwords.sh", check=True)
    return dict(line.split("=") for line in (folder / ".env").read_text().split() if "PASSWORD" in line)


def deployed_servers(folder, passwords):
    """The shipped nats.conf, with loopback for the addresses that compose.yml gives it."""
    nats = Nats(folder, 3)
    password = passwords["NATS_ROUTE_PASSWORD"]
    routes = {
        f"NATS_ROUTE_{number}": f"nats://route:{password}@127.0.0.1:{each.route_port}"
        for number, each in enumerate(nats.servers, 1)
    }
    for server in nats.servers:
        server.config.write_text(
            f"{(DEPLOY / 'nats.conf').read_text()}\nhttp: 127.0.0.1:{server.http_port}\n"
        )
        ports = {
            "NATS_LISTEN": server.port,
            "NATS_MQTT_LISTEN": server.mqtt_port,
            "NATS_ROUTE_LISTEN": server.route_port,
        }
        server.environment = passwords | routes | {name: f"127.0.0.1:{port}" for name, port in ports.items()}
        server.environment |= {
            "NATS_NAME": server.name,
            "NATS_STORE": str(server.folder),
            "NATS_STORE_LIMIT": "20GB",
        }
    compose = yaml.safe_load((DEPLOY / "compose.yml").read_text())
    assert compose["services"]["nats1"]["environment"].keys() == server.environment.keys()
    return nats


def mqtt_user(port, name, password, topic_filter):
    """The client, which has asked for the filter, and what it hears."""
    heard, answers = [], []
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.username_pw_set(name, password)
    client.on_connect = lambda *_: client.subscribe(topic_filter, 1)
    client.on_subscribe = lambda *_: answers.append(True)
    client.on_message = lambda _, __, message: heard.append(message.topic)
    client.connect("127.0.0.1", port)
    client.loop_start()
    wait_for(lambda: answers)
    return client, heard


def test_a_bridged_mosquitto_feeds_a_worker_through_the_shipped_servers_and_users(folder):
    passwords = make_passwords(folder)
    secrets = dict.fromkeys(
        ["SENTINEL_PASSWORD", "SENTINEL_CLUSTER_PASSWORD"], passwords["NATS_WORKER_PASSWORD"]
    )
    with deployed_servers(folder, passwords) as nats:
        ports = [server.mqtt_port for server in nats.servers]
        bridge = (
            (DEPLOY / "bridge.conf").read_text().replace("DEVICE_PASSWORD", passwords["NATS_DEVICE_PASSWORD"])
        )
        for number, port in enumerate(ports, 1):
            bridge = bridge.replace(f"nats{number}:1883", f"127.0.0.1:{port}")
        with (
            Workers(folder, DEPLOY / "sentinel.toml", nats.url, f"mqtt://127.0.0.1:{ports[1]}") as workers,
            Mosquitto(folder, settings=bridge.splitlines()) as broker,
        ):
            # First, because a retained message takes a while to reach the other servers.
            reader, read = mqtt_user(ports[2], "reader", passwords["NATS_READER_PASSWORD"], "sentinel/#")
            worker = workers.add(environment=secrets)
            device, overheard = mqtt_user(ports[2], "device", passwords["NATS_DEVICE_PASSWORD"], "#")
            device.publish("sentinel/events/forged", b"{}", 1).wait_for_publish(60)
            broker.publish([*traffic.readings(5, timed=False), ("sensors/küche/温度", {"temperature": 20})])
            workers.wait_for_messages(61)
            wait_for(lambda: "sentinel/status" in read)
            for client in (reader, device):
                client.disconnect()
                client.loop_stop()

            assert workers.judged() == {"sites/berlin": 61}
            assert "site/berlin/sensors/küche/温度" in {row["source"] for row in worker.sources()}
            assert "sentinel/events/forged" not in read
            assert overheard == []
            leader = wait_for(lambda: nats.leader("sentinel-relayed"), "the journal's leader")
            assert len(leader.group("sentinel-relayed")["replicas"]) == 2


def test_compose_accepts_the_file_only_with_passwords_and_opens_ports_on_loopback_only(folder):
    command = [program("docker-compose"), "-f", folder / "compose.yml", "config"]
    assert run(*command).returncode
    make_passwords(folder)
    done = run(*command)

    assert done.returncode == 0, done.stderr
    services = yaml.safe_load((DEPLOY / "compose.yml").read_text())["services"].values()
    assert all(port.startswith("127.0.0.1:") for service in services for port in service.get("ports", []))
    mounts = [volume.partition(":")[0] for service in services for volume in service["volumes"]]
    assert all((DEPLOY / mount).is_file() for mount in mounts if mount.startswith("."))


@pytest.mark.parametrize("check", ["check config prometheus.yml", "test rules alerts_test.yml"])
def test_promtool_accepts_the_scrape_config_and_each_alerts_case(check):
    done = run(program("promtool"), *check.split(), cwd=DEPLOY)

    assert done.returncode == 0, done.stdout + done.stderr

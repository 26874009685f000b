"""Real NATS servers on loopback, each with JetStream and the MQTT gateway."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.daemon import http_get
from tests.support.environment import free_port, program
from tests.support.waiting import is_listening, wait_for


def nats_server():
    """SENTINEL_TEST_NATS_SERVER may name another release than the system's."""
    return os.environ.get("SENTINEL_TEST_NATS_SERVER") or program("nats-server")


class Server:
    def __init__(self, folder, name):
        self.name, self.folder = name, Path(folder, name)
        self.folder.mkdir(parents=True)
        self.port, self.mqtt_port, self.route_port, self.http_port = (free_port() for _ in range(4))
        self.config = self.folder / "nats.conf"
        self.environment = {}
        self.process = None

    def start(self):
        with (self.folder / "log").open("a") as log:
            command = [nats_server(), "-c", self.config]
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | self.environment)

    def kill(self):
        if self.process:
            self.process.send_signal(signal.SIGKILL)
            self.process.wait()

    def is_running(self):
        return self.process.poll() is None

    def is_listening(self):
        return is_listening(self.port) and is_listening(self.mqtt_port)

    def log(self):
        return (self.folder / "log").read_text()[-3000:]

    def group(self, stream=None):
        """The leader and replicas of a stream, or else of JetStream as a whole, as this server sees them."""
        status, text = http_get(f"http://127.0.0.1:{self.http_port}/jsz?streams=true")
        report = json.loads(text) if status == 200 else {}
        if stream is None:
            return report.get("meta_cluster", {})
        streams = (each for own in report.get("account_details", []) for each in own.get("stream_detail", []))
        return next((each.get("cluster", {}) for each in streams if each["name"] == stream), {})


class Nats:
    """Use it in a `with`. `settings` are more lines for every server's config."""

    def __init__(self, folder, count=1, settings=""):
        self.servers = [Server(folder, f"nats{number}") for number in range(count)]
        routes = [f"nats://127.0.0.1:{server.route_port}" for server in self.servers]
        for server in self.servers:
            cluster = f"cluster {{ name: test, listen: 127.0.0.1:{server.route_port}, routes: {routes} }}"
            lines = [
                f"server_name: {server.name}",
                f"listen: 127.0.0.1:{server.port}",
                f"http: 127.0.0.1:{server.http_port}",
                f'jetstream {{ store_dir: "{server.folder}", max_file_store: 100GB }}',
                f"mqtt {{ listen: 127.0.0.1:{server.mqtt_port}, max_ack_pending: 4096, ack_wait: 10s }}",
                cluster if count > 1 else "",
                settings,
            ]
            server.config.write_text("\n".join(lines) + "\n")
        self.url = ",".join(f"nats://127.0.0.1:{server.port}" for server in self.servers)

    def __enter__(self):
        try:
            for server in self.servers:
                server.start()
            for server in self.servers:
                wait_for(server.is_listening, server.log)
            if len(self.servers) > 1:
                wait_for(lambda: self.leader(), self.servers[0].log)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for server in self.servers:
            server.kill()

    def leader(self, stream=None):
        """The server that leads a stream, or else JetStream as a whole. None during an election."""
        return next((each for each in self.servers if each.group(stream).get("leader") == each.name), None)


@pytest.fixture(params=["sqlite", pytest.param("jetstream", marks=pytest.mark.cluster)])
def nats_url(request, tmp_path):
    """Runs a test against both stores: with None for the daemon, and with a server for a worker."""
    if request.param == "sqlite":
        yield None
    else:
        with Nats(tmp_path) as nats:
            yield nats.url

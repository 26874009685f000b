"""A real Mosquitto on loopback, and clients to talk to it."""

import getpass
import json
import os
import subprocess
import threading
from pathlib import Path

import trustme
from paho.mqtt import client as paho

from tests.support.environment import free_port, lacking, program
from tests.support.waiting import is_listening, wait_for

_WINDOW = 500


def recent_mosquitto():
    """Mosquitto 2.0.20, which keeps to its window of unacknowledged messages where 2.0.11 does not."""
    path = os.environ.get("SENTINEL_TEST_MOSQUITTO", "")
    return path if Path(path).is_file() else lacking("SENTINEL_TEST_MOSQUITTO does not name Mosquitto 2.0.20")


class Mosquitto:
    """Use it in a `with`. `port` is always plain and open to all, for the test's own clients.

    `url` is for the client under test. It is the same port, unless `users` (names and passwords), `acl`,
    `tls` (True, or "mutual") or `websockets` ask for a second listener. `settings` are more config lines.
    """

    def __init__(
        self, folder, *, binary=None, users=None, acl=None, tls=False, websockets=False, settings=()
    ):
        self.port = self.guarded_port = free_port()
        self.folder = Path(folder, f"mosquitto-{self.port}")
        self.folder.mkdir(parents=True)
        self.binary = binary or program("mosquitto")
        self.process = None
        lines = [
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {self.folder}/",
            "max_queued_messages 10000000",
            "set_tcp_nodelay true",
            *settings,
            f"listener {self.port} 127.0.0.1",
            "allow_anonymous true",
        ]
        if users or acl or tls or websockets:
            self.guarded_port = free_port()
            # Only here, because with it Mosquitto 2.0.20 queues nothing for a client that is away.
            lines.insert(0, "per_listener_settings true")
            lines += [f"listener {self.guarded_port} 127.0.0.1", f"allow_anonymous {str(not users).lower()}"]
            lines += ["protocol websockets", "socket_domain ipv4"] if websockets else []
            lines += self._passwords(users) if users else []
            lines += [f"acl_file {self.write('acl', acl)}"] if acl else []
            lines += self._certificates(mutual=tls == "mutual") if tls else []
        self.write("mosquitto.conf", "\n".join(lines) + "\n")
        scheme = ("ws" if websockets else "mqtt") + ("s" if tls else "")
        self.url = f"{scheme}://127.0.0.1:{self.guarded_port}"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen([self.binary, "-c", self.folder / "mosquitto.conf"], stderr=log)
        wait_for(lambda: is_listening(self.port) and is_listening(self.guarded_port), self.log, 30)
        return self

    def stop(self, *, forget=False):
        """With `forget`, the sessions and retained messages are lost."""
        self.process.terminate()
        self.process.wait(120)
        if forget:
            (self.folder / "mosquitto.db").unlink()

    def log(self):
        return (self.folder / "log").read_text()

    def write(self, name, text):
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o600)
        return path

    def publish(self, messages, qos=1, retain=False):
        with Client(self.port) as client:
            client.publish(messages, qos, retain)

    def subscriber(self, *filters, qos=1):
        return Client(self.port, filters, qos)

    def _passwords(self, users):
        path = self.write("passwords", "".join(f"{name}:{word}\n" for name, word in users.items()))
        subprocess.run([program("mosquitto_passwd"), "-U", path], check=True)
        return [f"password_file {path}"]

    def _certificates(self, mutual):
        authority = trustme.CA()
        server, client = authority.issue_cert("127.0.0.1"), authority.issue_cert("client")
        self.ca_file = self.write("ca.pem", authority.cert_pem.bytes().decode())
        self.cert_file = self.write("client.pem", client.cert_chain_pems[0].bytes().decode())
        self.key_file = self.write("client.key", client.private_key_pem.bytes().decode())
        both = self.write("server.pem", server.private_key_and_cert_chain_pem.bytes().decode())
        demand = f"require_certificate {str(mutual).lower()}"
        return [f"cafile {self.ca_file}", f"certfile {both}", f"keyfile {both}", demand]


class Client:
    """Use it in a `with`. `messages` holds all that has come on `filters`."""

    def __init__(self, port, filters=(), qos=1):
        self.messages = []
        self._room = threading.Semaphore(_WINDOW)
        self._client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self._client.max_inflight_messages = 0
        self._client.on_message = lambda _, __, message: self.messages.append(message)
        self._client.on_publish = lambda *_: self._room.release()
        self.hung_up_on = threading.Event()
        self._client.on_disconnect = lambda *_: self.hung_up_on.set()
        ready = threading.Event()
        self._client.on_subscribe = lambda *_: ready.set()
        subscriptions = [(each, qos) for each in filters]
        self._client.on_connect = lambda *_: self._client.subscribe(subscriptions) if filters else ready.set()
        self._client.connect("127.0.0.1", port)
        self._client.loop_start()
        assert ready.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, messages, qos=1, retain=False):
        """Send pairs of topic and payload, as JSON unless it is bytes, and wait until the broker has them."""
        for topic, payload in messages:
            assert self._room.acquire(timeout=60)
            self._client.publish(
                topic, payload if isinstance(payload, bytes) else json.dumps(payload), qos, retain
            )
        for _ in range(_WINDOW):
            assert self._room.acquire(timeout=60)
        self._room.release(_WINDOW)

    def payloads(self, prefix=""):
        """The JSON of the messages so far whose topics begin so."""
        return [
            json.loads(each.payload)
            for each in self.messages[:]
            if each.topic.startswith(prefix) and each.payload
        ]

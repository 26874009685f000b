"""HTTP clients that never finish a request."""

import contextlib
import resource
import socket

import psutil

from sentinel.web import listener
from tests.support import traffic
from tests.support.daemon import Daemon
from tests.support.embedded import Embedded
from tests.support.mosquitto import Mosquitto

HALF_A_HEAD = b"GET /metrics HTTP/1.1\r\nHost: local"
HALF_A_BODY = b"POST /api/v1/actions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n%s\r\n{"
MALFORMED = b"GET / HTTP/1.1\r\nAuthorization Bearer s3cret\r\n\r\n"


def sent(daemon, request):
    client = socket.create_connection(("127.0.0.1", daemon.port), timeout=60)
    client.sendall(request)
    return client


def test_half_sent_requests_use_up_no_descriptors_and_flood_no_log(tmp_path):
    with (
        Mosquitto(tmp_path) as broker,
        Daemon(tmp_path, broker.url, "--topic", "sensors/#") as daemon,
        contextlib.ExitStack() as clients,
    ):
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (256, 256))
        token = (daemon.state / "token").read_text().strip().encode()
        headers = b"Content-Type: application/json\r\nAuthorization: Bearer %s\r\n" % token
        before = len(daemon.lines)
        # More than the daemon has descriptors, yet few enough that paho can still `select` in this process.
        for request in [HALF_A_HEAD, HALF_A_BODY % headers, MALFORMED] * 150:
            clients.enter_context(sent(daemon, request))
        assert daemon.is_ready()
        assert psutil.Process(daemon.process.pid).num_fds() < listener.MOST_CONNECTIONS + 40
        assert len(daemon.lines) - before == len(daemon.logged("http_overloaded")) == 1

        broker.stop()
        broker.start()
        broker.publish(traffic.readings(1, timed=False))
        daemon.wait_for_messages(12)


def test_a_request_that_never_ends_is_closed(tmp_path, monkeypatch):
    monkeypatch.setattr(listener, "IDLE_SECONDS", 0.3)
    with (
        Mosquitto(tmp_path) as broker,
        Embedded(tmp_path, broker.url, readings=["#"]) as daemon,
        sent(daemon, HALF_A_HEAD) as client,
    ):
        assert client.recv(1) == b""

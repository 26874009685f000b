"""`sentinel run` as a real process."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.support.environment import free_port
from tests.support.waiting import wait_for

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_FIRST_COMPILE_SECONDS = 400


def http_get(url):
    """The status and the text, or 0 and nothing if no server answers."""
    try:
        with _DIRECT.open(url, timeout=60) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return 0, ""


def sentinel(*arguments, environment=None):
    """Run a command to its end."""
    command = [sys.executable, "-m", "sentinel", *map(str, arguments)]
    environment = os.environ | (environment or {})
    return subprocess.run(
        command, capture_output=True, text=True, env=environment, timeout=_FIRST_COMPILE_SECONDS
    )


class Daemon:
    """In a `with`, it is ready at the start and killed at the end. It can be started again after a stop.

    `module` is run in place of `sentinel`, for a test that injects a failure.
    """

    command = "run"

    def __init__(self, folder, broker_url, *flags, environment=None, module="sentinel"):
        self.state = Path(folder, "state")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.broker_url, self.flags, self.module = broker_url, flags, module
        self.environment = environment or {}
        self.process = None
        # Of every run so far.
        self.lines = []

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()

    def start(self, *, ready=True):
        places = ["--broker", self.broker_url, "--state", self.state, "--listen", f"127.0.0.1:{self.port}"]
        self.process = subprocess.Popen(
            [sys.executable, "-m", self.module, self.command, *map(str, [*places, *self.flags])],
            env=os.environ | self.environment,
            cwd=Path(__file__).parents[2],
            stderr=subprocess.PIPE,
            text=True,
        )
        self._reader = threading.Thread(target=self._read, args=[self.process.stderr], daemon=True)
        self._reader.start()
        if ready:
            self.wait_for(self.is_ready, "readiness", _FIRST_COMPILE_SECONDS)
        return self

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.wait()

    def kill(self):
        if self.process and self.is_running():
            with contextlib.suppress(psutil.NoSuchProcess):
                for child in psutil.Process(self.process.pid).children():
                    child.kill()
        return self.stop(signal.SIGKILL)

    def wait(self):
        """The exit status."""
        status = self.process.wait(_FIRST_COMPILE_SECONDS)
        self._reader.join()
        return status

    def is_running(self):
        return self.process.poll() is None

    def wait_for(self, condition, what="the condition", seconds=120):
        """Fails at once, with the log, if the daemon exits."""

        def check():
            assert self.is_running(), f"exit {self.wait()!r} before {what}:\n{self.log_tail()}"
            return condition()

        return wait_for(check, lambda: f"{what}:\n{self.log_tail()}", seconds)

    def wait_for_messages(self, count, seconds=120):
        self.wait_for(lambda: self.metric("sentinel_messages_total") >= count, f"{count} messages", seconds)

    def log_tail(self):
        return "".join(self.lines[-30:])

    def logged(self, event):
        entries = [json.loads(line) for line in self.lines[:] if line.startswith("{")]
        return [entry for entry in entries if entry["event"] == event]

    def get(self, path):
        return http_get(self.url + path)

    def json(self, path):
        status, text = self.get(path)
        assert status == 200, (status, text, self.log_tail())
        return json.loads(text)

    def is_ready(self):
        return self.get("/-/ready")[0] == 200

    def sources(self):
        return self.json("/api/v1/sources?limit=10000000")["sources"]

    def samples(self, name):
        lines = [
            line for line in self.get("/metrics")[1].split("\n") if line.startswith((name + "{", name + " "))
        ]
        return [
            each for family in text_string_to_metric_families("\n".join(lines)) for each in family.samples
        ]

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        return sum(each.value for each in self.samples(name) if labels.items() <= each.labels.items())

    def _read(self, stream):
        with stream:
            for line in stream:
                self.lines.append(line)

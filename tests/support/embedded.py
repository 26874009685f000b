"""The daemon, or a worker, in a thread of the test's process: it starts at once, but cannot be killed."""

import asyncio
import json
import threading

from structlog.testing import capture_logs

import sentinel.runtime.daemon
from sentinel.runtime.settings import load_settings
from sentinel.tasks import end_tasks
from tests.support.daemon import Daemon


class Embedded(Daemon):
    """`config` is the text of a config file. `error` is what ended the run, if anything did.

    With `nats_url`, it is a worker.
    """

    def __init__(self, folder, broker_url, config="", nats_url=None, **filters):
        super().__init__(folder, broker_url)
        self.nats_url = nats_url
        self.config, self.filters = config, filters
        self.error = None
        self._entries = []

    def start(self, *, ready=True):
        path = self.state.with_suffix(".toml")
        path.write_text(self.config)
        places = {"broker.url": self.broker_url, "state": str(self.state), "listen": f"127.0.0.1:{self.port}"}
        process = sentinel.runtime.daemon.Daemon
        if self.nats_url:
            # Imported here, so that the daemon's tests need no nats-py.
            from sentinel.cluster.worker import Worker as process

            places |= {"cluster.url": self.nats_url}
        self.daemon = process(load_settings(path, places, self.filters, environment={}))
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        if ready:
            self.wait_for(self.is_ready, "readiness", 400)
        return self

    def stop(self, number=None):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self.daemon.stopping.set)
        return self.wait()

    def wait(self):
        self._thread.join(400)
        assert not self._thread.is_alive()
        return self.error

    def is_running(self):
        return self._thread.is_alive()

    def act(self, action):
        return asyncio.run_coroutine_threadsafe(self.daemon.act(action), self._loop).result(60)

    def logged(self, event):
        return [entry for entry in self._entries[:] if entry["event"] == event]

    def log_tail(self):
        return "\n".join(json.dumps(entry, default=str) for entry in self._entries[-30:])

    def _run(self):
        with capture_logs() as self._entries, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            try:
                runner.run(self.daemon.run())
            except Exception as error:
                self.error = error
            # The runner would cancel nats-py's own tasks just once, and then wait for them for ever.
            runner.run(end_tasks(asyncio.all_tasks(self._loop)))

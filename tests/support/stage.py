"""The real HTTP server, pipelines and history in a thread, fed by the test in place of a broker."""

import asyncio
import http.client
import json
import threading
from pathlib import Path
from urllib.parse import urlencode

from click.testing import CliRunner

from sentinel.cli import main
from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings
from sentinel.pipeline.entries import Order
from sentinel.pipeline.stream import Pipeline
from sentinel.storage.history import History
from sentinel.web import server
from sentinel.web.access import read_token
from tests.support.environment import free_port
from tests.support.traffic import arriving, readings

SENSORS = StreamSettings(kind="readings", topic="sensors/#", compile_at_start=False)
LIE_FROM, ROUNDS = 150, 220
# The last honest reading is at 00:42 UTC, and the first lie at 00:43.
LIE_TIME = "00:4[23]"

HOSTILE_NAMES = [
    "<img src=x onerror=document.title=1>",
    "</script><script>document.title=1</script><!--",
    "\"'&amp; &fleet=x?%41 {0} {{7*7}} ${x} \\",
    "right\u202eto-left",
    "名前 🌡️ שלום",
    "W" * 240,
    "__proto__",
]


def faulty_fleet(names=()):
    """Twelve thermometers, of which the first lies. The first few take `names`."""
    renamed = {f"sensors/s{number}": f"sensors/{name}" for number, name in enumerate(names)}
    return [(renamed.get(topic, topic), payload) for topic, payload in readings(ROUNDS, liar_from=LIE_FROM)]


class Stage:
    """A `Service`; use it in a `with`. `extra` is added to its status, and `trouble` is raised by `act`."""

    def __init__(self, folder, streams=(SENSORS,), **settings):
        self.folder, self.port = Path(folder), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = Settings(listen=f"127.0.0.1:{self.port}", streams=tuple(streams), **settings)
        self.pipelines = {stream.key: Pipeline(stream, self.settings, "test") for stream in streams}
        self.pipelines_lock, self.stuck = asyncio.Lock(), False
        self.orders, self.extra, self.causes, self.trouble = [], {}, [], None

    def __enter__(self):
        self.folder.mkdir(exist_ok=True)
        self.history = History(self.folder, self.settings).__enter__()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._serving = server.serving(self, self.folder, self.history)
        self._run(self._serving.__aenter__())
        self.token = read_token(self.folder)
        return self

    def __exit__(self, *_):
        self._run(self._serving.__aexit__(None, None, None))
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self.history.__exit__()

    def problems(self):
        return self.causes

    def measures(self):
        return self.history.measures()

    def status(self):
        return self.extra

    async def act(self, action, stream=None):
        if self.trouble:
            raise self.trouble
        self.orders.append(action)
        for name in self.pipelines if stream is None else [stream]:
            await self._apply(name, [Order(action)])

    def feed(self, messages, stream="readings"):
        """Pairs of topic and payload."""
        return self.apply(arriving(messages), stream)

    def apply(self, entries, stream="readings"):
        self._run(self._apply(stream, entries))
        return self

    def ask(self, path, body=None, headers=None, method=None):
        """The status, the headers and the text. A body makes it a POST."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        body = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request(method or ("GET" if body is None else "POST"), path, body, headers or {})
        with connection.getresponse() as response:
            answer = response.status, response.headers, response.read().decode()
        connection.close()
        return answer

    @property
    def bearer(self):
        return {"Authorization": f"Bearer {self.token}"}

    def read(self, path, **query):
        status, _, text = self.ask(f"/api/v1/{path}?{urlencode(query)}", headers=self.bearer)
        assert status == 200, text
        return json.loads(text)

    def order(self, verb, source, **more):
        status, _, text = self.ask("/api/v1/actions", {"verb": verb, "source": source, **more}, self.bearer)
        return status, json.loads(text)

    def command(self, *arguments):
        return CliRunner().invoke(main, [*arguments, "--state", str(self.folder)], catch_exceptions=False)

    async def _apply(self, stream, entries):
        pipeline = self.pipelines[stream]
        self.history.observe(pipeline, pipeline.apply(entries), False)

    def _run(self, job):
        return asyncio.run_coroutine_threadsafe(job, self._loop).result(500)

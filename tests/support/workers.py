"""Workers as real processes, and a look at what they keep in JetStream through nats-py's own clients."""

import asyncio
import contextlib
import json
import time
from pathlib import Path

import msgspec

from sentinel.cluster.leases import LeaseTable
from sentinel.config.catalogue import Catalogue
from sentinel.core.snapshot import pack, unpack
from sentinel.formats.topics import Router
from sentinel.pipeline.stream import Pipeline
from sentinel.records import Message
from sentinel.runtime.settings import load_settings
from sentinel.storage.nats.chain import Chain
from sentinel.storage.nats.connection import connect
from sentinel.storage.nats.jetstream import JetStream
from sentinel.storage.nats.namespace import Namespace
from sentinel.storage.nats.reader import Relayed
from sentinel.storage.nats.subjects import token_of
from sentinel.tasks import end_tasks
from tests.support.daemon import Daemon
from tests.support.waiting import wait_for

SITES = '[[streams]]\nname = "sites"\ntopic = "site/+/#"\nstream_level = 2\nmessage_time = true\n'


def write_config(folder, streams=SITES, **cluster):
    path = Path(folder, "sentinel.toml")
    path.write_text(
        "[cluster]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in cluster.items()) + streams
    )
    return path


class Worker(Daemon):
    command = "worker"

    def await_readiness(self):
        self.wait_for(self.is_ready, "readiness", 400)
        return self

    def owners(self):
        return {row["stream"]: row["owner"] for row in self.json("/api/v1/status")["cluster"]}

    def judged(self):
        """Messages so far, for each stream that runs here."""
        return {each.labels["stream"]: int(each.value) for each in self.samples("sentinel_messages_total")}


class Workers(contextlib.ExitStack):
    """Use it in a `with`. `running` holds those that are expected to answer."""

    def __init__(self, folder, config, nats_url, broker_url):
        super().__init__()
        self.running, self.all = [], []
        self._folder, self._config, self._nats_url, self._broker_url = folder, config, nats_url, broker_url

    def add(self, count=1, **options):
        for _ in range(count):
            folder = Path(self._folder, f"worker{len(self.all)}")
            worker = Worker(folder, self._broker_url, self._config, "--nats", self._nats_url, **options)
            self.callback(worker.start(ready=False).kill)
            self.running.append(worker)
            self.all.append(worker)
        return [worker.await_readiness() for worker in self.running[-count:]][-1]

    def stop(self):
        for worker in self.running:
            worker.process.terminate()
        while self.running:
            worker = self.running.pop()
            assert worker.wait() == 0, worker.log_tail()

    def judged(self):
        return {stream: count for worker in self.running for stream, count in worker.judged().items()}

    def metric(self, name):
        return sum(worker.metric(name) for worker in self.running)

    def shares(self):
        return sorted(len(worker.judged()) for worker in self.running)

    def wait_for(self, condition, what, seconds=120):
        def check():
            assert all(worker.is_running() for worker in self.running), self.logs()
            return condition()

        return wait_for(check, lambda: f"{what}; judged {self.judged()}\n{self.logs()}", seconds)

    def wait_for_messages(self, count):
        self.wait_for(lambda: sum(self.judged().values()) >= count, f"{count} messages")

    def logged(self, event):
        return [entry for worker in self.all for entry in worker.logged(event)]

    def logs(self):
        return "\n".join(worker.log_tail() for worker in self.all)


def with_namespace(config, url, job):
    """Run `job(namespace)`, with everything that workers keep in JetStream made."""

    async def run():
        settings = load_settings(config, {"cluster.url": url})
        client = await connect(settings.cluster, "test")
        try:
            await (namespace := Namespace(JetStream(client), settings)).open()
            return await job(namespace)
        finally:
            await client.close()

    return asyncio.run(run())


async def store(namespace, messages):
    """Journal pairs of topic and payload as a relay would, but one in each record. No relay may run."""
    catalogue, table = Catalogue(namespace.settings), LeaseTable(namespace, "")
    router = Router({each.topic: each.key for each in namespace.settings.streams}, "sentinel")
    chain = Chain(namespace.jet, namespace.journal, "", 0, whole=True)
    chain.sequence = (await namespace.jet.span(namespace.journal)).last
    for topic, payload in messages:
        name = catalogue.within(router.stream_of(topic), topic)
        await table.register(name, chain.sequence)
        record = Relayed([Message(topic, json.dumps(payload).encode(), time.time_ns())], [])
        await chain.append(msgspec.msgpack.encode(record), namespace.subject("relayed", name))


def saved_state(config, url, stream):
    """The stream's newest snapshot."""

    async def read(namespace):
        js = namespace.jet.client.jetstream(timeout=30)
        lease = json.loads(
            (await (await js.key_value("sentinel-leases")).get(f"lease.{token_of(stream)}")).value
        )
        snapshots = await js.object_store("sentinel-snapshots")
        name = lease["snapshots"][0]["name"]
        # The consumer that fetches it may be placed on a server that the test has killed.
        for seconds in range(2, 22):
            fetching = asyncio.create_task(snapshots.get(name))
            await asyncio.wait([fetching], timeout=seconds)
            if fetching.done() and not isinstance(fetching.exception(), TimeoutError):
                return unpack(fetching.result().data)
            await end_tasks([fetching])
        raise AssertionError(f"cannot fetch {name}")

    return with_namespace(config, url, read)


def undisturbed(config, stream, entries):
    """What the single daemon's pipeline makes of a stream's entries: its saved state and its step."""
    settings = load_settings(config)
    pipeline = Pipeline(Catalogue(settings).settings_of(stream), settings, "")
    step = pipeline.apply(entries)
    return pipeline.save(), step


def learned(saved_pipeline):
    """As bytes, all of a pipeline's state but when its last message happened to arrive."""
    return pack(saved_pipeline | {"last_message_ns": 0})


def without_instance(event):
    return event | {"id": event["id"].partition("-")[2]}

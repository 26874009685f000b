"""Three servers and three workers under load, while one fault after another strikes them."""

import asyncio
import contextlib
import json
import signal
import threading
import time
from itertools import count

from paho.mqtt import client as paho

from sentinel.records import Message
from sentinel.storage.nats.chain import body_of
from sentinel.storage.nats.reader import decode_relayed
from tests.support import traffic
from tests.support.mosquitto import Client, Mosquitto
from tests.support.nats import Nats
from tests.support.waiting import wait_for
from tests.support.workers import Workers, with_namespace, write_config

SITES = [f"site{number}" for number in range(6)]
JOURNAL = "sentinel-relayed"
_ROUND_SECONDS = 0.1
# Messages of one site: however soon the faults are over, a liar has been quarantined by then.
_PAST_A_LIE = 12 * 150


def site_round(site, turn):
    """One source lies for a while, again and again, so that events never stop."""
    lying = turn % 200 >= 120
    messages = traffic.readings(1, liar_from=turn if lying else None, first_round=turn)
    return [(f"site/{site}/{topic}", payload) for topic, payload in messages]


class Load(threading.Thread):
    """Use it in a `with`. It sends each site's rounds in order; `sent` holds what was acknowledged."""

    def __init__(self):
        super().__init__(daemon=True)
        self.sent = {f"sites/{site}": [] for site in SITES}
        self._ending = threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        self.join(120)
        assert not self.is_alive()

    def counts(self):
        return {stream: len(messages) for stream, messages in self.sent.items()}

    def run(self):
        asyncio.run(self._run())

    async def _run(self):
        async with self.sender() as send:

            async def feed(site):
                for turn in count():
                    if self._ending.is_set():
                        return
                    for topic, payload in site_round(site, turn):
                        message = Message(topic, json.dumps(payload).encode(), 0)
                        await send(message)
                        self.sent[f"sites/{site}"].append(message)
                    await asyncio.sleep(_ROUND_SECONDS)

            await asyncio.gather(*map(feed, SITES))


class MqttLoad(Load):
    """A message counts once the broker has acknowledged it at QoS 1."""

    def __init__(self, port):
        super().__init__()
        self._port = port

    @contextlib.asynccontextmanager
    async def sender(self):
        loop, waiting = asyncio.get_running_loop(), {}
        client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.reconnect_delay_set(1, 1)
        client.on_publish = lambda _, __, mid, *___: loop.call_soon_threadsafe(lambda: waiting.pop(mid).set())
        client.connect("127.0.0.1", self._port)
        client.loop_start()

        async def send(message):
            waiting[client.publish(message.topic, message.payload, 1).mid] = done = asyncio.Event()
            await done.wait()

        yield send
        client.disconnect()
        client.loop_stop()


class Failover(contextlib.ExitStack):
    """Use it in a `with`. Each fault returns the seconds until every stream had judged something newer."""

    def __init__(self, folder, *, gateway=False, **cluster):
        """With `gateway`, devices use NATS's MQTT gateway. Otherwise Mosquitto."""
        super().__init__()
        self.folder, self.gateway = folder, gateway
        self.config = write_config(folder, **cluster)

    def begin(self):
        self.nats = self.enter_context(Nats(self.folder, 3))
        port = (
            self._gateway_that_survives() if self.gateway else self.enter_context(Mosquitto(self.folder)).port
        )
        self.workers = self.enter_context(
            Workers(self.folder, self.config, self.nats.url, f"mqtt://127.0.0.1:{port}")
        )
        self.workers.add(3)
        self.subscriber = self.enter_context(Client(port, ["sentinel/events/#"]))
        self.load = MqttLoad(port)
        self.enter_context(self.load)
        self.settle()

    def journaled(self):
        """Every message in the journal."""

        async def read(namespace):
            messages, after = [], 0
            while record := await namespace.jet.following(namespace.journal, ">", after):
                after = record.sequence
                if body := body_of(record):
                    messages += [entry._replace(arrived_ns=0) for entry in decode_relayed(body).entries]
            return messages

        return with_namespace(self.config, self.nats.url, read)

    def _gateway_that_survives(self):
        with_namespace(self.config, self.nats.url, lambda _: asyncio.sleep(0))
        leader = wait_for(lambda: self.nats.leader(JOURNAL), "a leader")
        return next(server for server in self.nats.servers if server is not leader).mqtt_port

    def settle(self):
        workers = self.workers
        workers.wait_for(lambda: workers.shares() == [2, 2, 2], "even shares")
        self._await_progress(time.monotonic())

    def kill_worker(self):
        victim = self._busiest()
        started = time.monotonic()
        victim.kill()
        seconds = self._await_progress(started)
        self.workers.add()
        return seconds

    def pause_worker(self):
        victim = self._busiest()
        started = time.monotonic()
        victim.process.send_signal(signal.SIGSTOP)
        seconds = self._await_progress(started)
        lost = len(victim.logged("lease_lost"))
        victim.process.send_signal(signal.SIGCONT)
        self.workers.running.append(victim)
        victim.wait_for(lambda: len(victim.logged("lease_lost")) > lost, "the sleeper to notice")
        return seconds

    def kill_nats_leader(self):
        """The journal's."""
        leader = wait_for(lambda: self.nats.leader(JOURNAL), "a leader")
        started = time.monotonic()
        leader.kill()
        wait_for(lambda: self.nats.leader(JOURNAL), "a new leader")
        return self._await_progress(started)

    def finish(self):
        """Stop the load, let the workers catch up, and stop them, so that all is in their snapshots."""
        workers = self.workers
        workers.wait_for(lambda: min(self.load.counts().values()) >= _PAST_A_LIE, "a lie at every site", 300)
        self.load.__exit__()
        sent = self.load.counts()
        workers.wait_for(lambda: self._has_judged(sent), f"all of {sent}")
        workers.wait_for(lambda: not workers.metric("sentinel_publications_waiting"), "the publications")
        workers.stop()

    def _busiest(self):
        """The worker that also holds the intake."""
        running = self.workers.running
        victim = max(running, key=lambda worker: worker.metric("sentinel_cluster_intake_held"))
        running.remove(victim)
        return victim

    def _has_judged(self, counts):
        judged = self.workers.judged()
        return all(judged.get(stream, 0) >= number for stream, number in counts.items())

    def _await_progress(self, started):
        # Past anything that was stored before the fault, acknowledged or not.
        newer = {stream: number + 2 for stream, number in self.load.counts().items()}
        self.workers.wait_for(lambda: time.sleep(0.2) or self._has_judged(newer), "judging to resume")
        return time.monotonic() - started

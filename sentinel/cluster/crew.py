"""One worker's share of the leases: taking, giving back and losing them, and running a duty for each."""

import asyncio
import contextlib
import hashlib
import random
import time
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import msgspec
from msgspec.structs import replace

from sentinel.cluster.board import INTAKE, Board, Heartbeat, Held
from sentinel.cluster.catalogue import Catalogue
from sentinel.cluster.duty import Duty
from sentinel.cluster.judging import Judging
from sentinel.cluster.layout import Layout
from sentinel.cluster.owner import Owner
from sentinel.cluster.relay import Relay
from sentinel.cluster.sharing import surplus
from sentinel.cluster.vitals import duty_measures
from sentinel.records import Measure
from sentinel.runtime.ledger import Observer
from sentinel.runtime.migration import remembered
from sentinel.storage.nats.jetstream import Fenced
from sentinel.tasks import end_tasks
from sentinel.telemetry.logs import log

_MOST_WARNINGS = 5


class Crew:
    def __init__(self, layout: Layout, worker: str, url: str, observers: list[Observer]) -> None:
        self.layout = layout
        self.board = Board(layout, worker)
        self.duties: dict[str, Duty] = {}
        self.leaving = self.compiling = False
        self._worker = worker
        self._url = url
        self._observers = observers
        self._catalogue = Catalogue(layout.settings)
        self._fingerprint = hashlib.sha256(msgspec.json.encode(remembered(layout.settings))).hexdigest()[:16]
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._turn = asyncio.Lock()
        self._taken = self._lost = 0
        self._intake_worked_at = self._shun_intake_until = 0.0

    @property
    def owners(self) -> dict[str, Owner]:
        return {name: duty for name, duty in self.duties.items() if isinstance(duty, Owner)}

    @property
    def broker_connected(self) -> bool:
        return all(duty.link.session.connection for duty in self.duties.values() if duty.link)

    def problems(self) -> list[str | None]:
        """Nobody is ready while no worker takes messages in, so that none is sent too early."""
        taking = self.board.owner_of(INTAKE)
        listening = INTAKE in self.duties or (taking and self.board.heartbeats[taking].listening)
        waiting = None if listening else "no worker is subscribed at the broker"
        compiling = "compiling" if self.compiling else None
        return [compiling, *(duty.problem() for duty in self.duties.values()), waiting]

    def streams(self) -> list[str]:
        """All that these settings make, wherever they run."""
        return sorted(name for name in self.board.leases if self._catalogue.settings_of(name))

    async def join(self) -> None:
        await self.board.refresh()
        first = (await self.layout.jet.span(self.layout.journal)).first
        for name in (INTAKE, *self._catalogue.whole):
            await self.board.register(name, first - 1)
        await self._beat()

    async def run(self) -> None:
        """Until `leaving` is set and every lease is given back."""
        try:
            while not self.leaving or self.duties:
                await self._beat()
                self._reap()
                await self._share()
                await asyncio.sleep(self.board.beat_seconds / (5 if self.leaving else 1))
            await self._beat()
        finally:
            await end_tasks(self._tasks.values())

    def table(self) -> list[dict[str, Any]]:
        """Who owns each stream, and how far behind it is."""
        rows = []
        for name in self.streams():
            owner = self.board.owner_of(name)
            url, progress = self.board.heartbeats[owner].url if owner else "", self.board.progress_of(name)
            shown = {key: getattr(progress, key) for key in ("behind", "behind_seconds", "gaps")}
            rows.append({"stream": name, "owner": owner, **shown, "url": url or None})
        return rows

    def limits(self) -> list[dict[str, Any]]:
        """The limits of the intake that have acted of late, whichever worker holds it."""
        relaying = self.board.owner_of(INTAKE)
        return self.board.heartbeats[relaying].limits if relaying else []

    def warnings(self) -> list[str]:
        """Those of every live worker."""
        return sorted({warning for each in self._live().values() for warning in each.warnings})

    def measures(self) -> Iterator[Measure]:
        board, streams = self.board, self.streams()
        unowned = sum(board.owner_of(name) is None for name in streams)
        yield Measure("cluster_workers", "Live workers, as this one sees them.", len(self._live()))
        yield Measure("cluster_streams_owned", "Streams that this worker holds.", len(self.owners))
        yield Measure("cluster_intake_held", "Whether this worker holds the intake.", INTAKE in self.duties)
        yield Measure("cluster_streams_unowned", "Streams that no live worker holds.", unowned)
        yield Measure("cluster_leases_taken_total", "Leases that this worker took.", self._taken)
        yield Measure("cluster_leases_lost_total", "Leases that were taken from this worker.", self._lost)
        about = "Times that a new stream was refused for cluster.max_streams."
        yield Measure("cluster_streams_refused_total", about, board.streams_refused)
        yield Measure("broker_connected", "Whether the broker is connected.", self.broker_connected)
        yield from duty_measures(self.duties.values())

    def _live(self) -> dict[str, Heartbeat]:
        heartbeats = self.board.heartbeats.items()
        return {
            worker: each for worker, each in heartbeats if self.board.is_alive(worker) and not each.leaving
        }

    async def _beat(self) -> None:
        progress = {name: owner.progress() for name, owner in self.owners.items()}
        relay = self.duties.get(INTAKE)
        listening = relay is not None and not relay.problem()
        limits = relay.admission.refusals.recent(time.time_ns()) if isinstance(relay, Relay) else []
        drops = relay.intake.drops.warnings() if isinstance(relay, Relay) and relay.intake else ()
        refusals = (each.state.outbox.warnings() for each in self.owners.values() if each.state)
        warnings = list(islice(chain(drops, *refusals), _MOST_WARNINGS))
        heartbeat = Heartbeat(self._fingerprint, self._url, self.leaving, listening, progress, limits)
        await self.board.beat(replace(heartbeat, warnings=warnings, compiling=self.compiling))

    def _reap(self) -> None:
        for name, task in list(self._tasks.items()):
            if task.done():
                del self._tasks[name], self.duties[name]
                if not task.cancelled():
                    task.result()
            elif name not in self.board.leases:
                task.cancel()
            elif self.board.leases[name].lease.owner not in (self._worker, ""):
                if not (self.duties[name].stopping.is_set() or task.cancelling()):
                    self._note_loss(name)
                # At each beat, since nats-py can drop a cancellation.
                task.cancel()

    async def _share(self) -> None:
        board = self.board
        if self.leaving:
            for duty in self.duties.values():
                duty.stopping.set()
            return
        await self._tend_intake()
        if self.compiling:
            return
        able = {worker: each for worker, each in self._live().items() if not each.compiling}
        peers = {worker for worker, each in able.items() if each.fingerprint == self._fingerprint}
        owners = {name: board.owner_of(name) for name in self.streams()}
        # A lease in this worker's name with nothing running was left by a write that had no clear outcome.
        owners |= {
            name: None for name, owner in owners.items() if owner == self._worker and name not in self.duties
        }
        extra = surplus(self._worker, peers | {self._worker}, owners)
        free = [name for name, owner in owners.items() if owner is None and name not in self.duties]
        # In a random order, so that workers seldom reach for the same one.
        for name in random.sample(free, len(free)):
            if extra < 0:
                extra += await self._take(name)
        # Those that are on their way out count first, and then the smallest states move.
        held = sorted(
            self.owners.values(), key=lambda owner: (not owner.stopping.is_set(), owner.archive.bytes)
        )
        for owner in held[: max(extra, 0)]:
            owner.stopping.set()

    async def _tend_intake(self) -> None:
        """Take it when it is free. One who cannot reach the broker lets another try."""
        now, patience = time.monotonic(), self.layout.settings.cluster.lease_seconds
        if (duty := self.duties.get(INTAKE)) is None:
            free = self.board.owner_of(INTAKE) in (None, self._worker)
            if free and now >= self._shun_intake_until and await self._take(INTAKE):
                self._intake_worked_at = now
        elif duty.link is None or duty.link.session.connection:
            self._intake_worked_at = now
        elif now - self._intake_worked_at > patience and len(self._live()) > 1:
            self._shun_intake_until = now + patience
            duty.stopping.set()

    async def _take(self, name: str) -> bool:
        if name not in self.board.leases:
            return False
        lease, revision = self.board.leases[name]
        try:
            held = await self.board.swap(name, replace(lease, owner=self._worker), revision)
        except Fenced:
            return False
        self._taken += 1
        self.duties[name] = duty = self._duty(name, held)
        self._tasks[name] = asyncio.create_task(self._hold(duty), name=f"lease {name}")
        return True

    def _duty(self, name: str, held: Held) -> Duty:
        if name == INTAKE:
            return Relay(self.layout, self.board, held)
        return Owner(self.layout, self.board, name, held, Judging(self._turn, self._observers))

    async def _hold(self, duty: Duty) -> None:
        try:
            await duty.run()
        except Fenced:
            # The relay fences out the owner of a stream that it removes, which is no loss.
            await self.board.refresh()
            if duty.name in self.board.leases:
                self._note_loss(duty.name)
            return
        with contextlib.suppress(Fenced):
            await self.board.swap(duty.name, replace(duty.held.lease, owner=""), duty.held.revision)
            log.info("lease_given_back", stream=duty.name.lstrip("\0"))

    def _note_loss(self, name: str) -> None:
        self._lost += 1
        log.warning("lease_lost", stream=name.lstrip("\0"), cause="this worker was not heard in time")

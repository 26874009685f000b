"""When to take a snapshot, and taking it without holding up the messages."""

import asyncio
import time

from sentinel.config.service import Settings
from sentinel.runtime.ledger import Ledger
from sentinel.storage.folder import DiskTrouble
from sentinel.telemetry.logs import log

# A replay after a crash takes about this long at most, unless snapshots would then cost over 5%.
_REPLAY_SECONDS = 2.0
_JUDGING_PER_SNAPSHOT = 20
_RETRY_SECONDS = 2.0


class Checkpoints:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self.taken = self.failures = 0
        self.problem: str | None = None
        self.stored_at = time.time()
        self.seconds = 0.0
        self._settings = settings
        self._ledger = ledger
        self._tried_at = time.monotonic()
        self._replace_damaged = bool(ledger.snapshots.damaged or ledger.recorder.loss.commits)

    def due(self) -> bool:
        ledger, waited = self._ledger, time.monotonic() - self._tried_at
        most_bytes = self._settings.limits.max_journal_megabytes * 1e6
        if self.problem:
            return waited >= max(_RETRY_SECONDS, _JUDGING_PER_SNAPSHOT * self.seconds)
        return (
            self._replace_damaged
            or (ledger.commits.bytes - ledger.commits.unjudged_bytes > most_bytes / 3)
            or ledger.unstored_bytes > most_bytes / 8
            or ledger.unstored_seconds > max(_REPLAY_SECONDS, _JUDGING_PER_SNAPSHOT * self.seconds)
            or (waited >= self._settings.snapshot_seconds and ledger.judged > ledger.stored)
        )

    async def take(self) -> None:
        """One at a time. A failure is logged and counted, and the journal goes on covering for it."""
        ledger = self._ledger
        self._tried_at = time.monotonic()
        ledger.unstored_seconds, ledger.unstored_bytes = 0.0, 0
        try:
            captured = ledger.capture_judged()
            await asyncio.to_thread(ledger.store, captured)
            ledger.prune(captured["position"])
        except Exception as error:
            self.failures += 1
            if self.problem is None:
                log.error("snapshot_failed", cause=str(error), exc_info=not isinstance(error, DiskTrouble))
            self.problem = str(error)
        else:
            if self.problem:
                log.info("snapshot_recovered")
            self.taken += 1
            self.problem, self.stored_at, self._replace_damaged = None, time.time(), False
        self.seconds = time.monotonic() - self._tried_at

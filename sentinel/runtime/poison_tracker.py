"""Finds the entries that judging fails on, so that none can cause a crash loop.

A replay notes in the journal what it is about to judge, and then that it has survived. Whoever finds the
first note without the second judges those entries one by one. An entry that raises when it is replayed
alone, or in which two processes running die, is set aside.
"""

import asyncio
import contextlib
import hashlib
from collections.abc import AsyncIterator

import msgspec

from sentinel.storage.interface import Journal, Placed
from sentinel.telemetry.logs import log

_MOST_DEATHS = 2
# Whatever else kills each process just after its start then does so in this wait, and no entry is blamed.
_LAST_TRY_DELAY_SECONDS = 2.0


class _Step(msgspec.Struct, frozen=True):
    """Entries by their first and last positions, and by a digest if there is only one."""

    first: int
    last: int
    digest: str = ""


class _Note(msgspec.Struct):
    suspects: list[_Step] = []
    set_aside: set[_Step] = set()
    # What is being judged, and how many processes have begun it.
    step: _Step | None = None
    attempts: int = 0


def _step_of(stream: str, some: list[Placed]) -> _Step:
    if len(some) > 1:
        return _Step(some[0][0], some[-1][0])
    [(position, entry)] = some
    return _Step(position, position, hashlib.sha256(msgspec.msgpack.encode((stream, entry))).hexdigest()[:16])


class PoisonTracker:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._known = _Note()

    async def load(self) -> None:
        """Learn what the last process knew, and where it died."""
        with contextlib.suppress(msgspec.DecodeError):
            self._known = msgspec.json.decode(await self._journal.read_note(), type=_Note)
        if step := self._known.step:
            log.warning("replay_interrupted", first_position=step.first, last_position=step.last)
            self._suspect(step)

    async def clear(self) -> None:
        """Call it once a replay has ended, and a snapshot holds whatever it skipped."""
        await self._journal.write_note(b"")
        self._known = _Note()

    def is_suspect(self, placed: Placed) -> bool:
        return any(each.first <= placed[0] <= each.last for each in self._known.suspects)

    def cut(self, some: list[Placed]) -> list[Placed]:
        """The first of them if it is under suspicion, or else all those before any that is."""
        for index, placed in enumerate(some if self._known.suspects else ()):
            if self.is_suspect(placed):
                return some[: index or 1]
        return some

    def skips(self, stream: str, some: list[Placed]) -> bool:
        known = self._known
        if len(some) > 1 or not known.suspects:
            return False
        step = _step_of(stream, some)
        if step == known.step and known.attempts >= _MOST_DEATHS and step not in known.set_aside:
            self._set_aside(stream, some, "two processes died while judging it")
        return step in known.set_aside

    @contextlib.asynccontextmanager
    async def noting(self, stream: str, some: list[Placed]) -> AsyncIterator[None]:
        known, step = self._known, _step_of(stream, some)
        if step == known.step and step.digest:
            await asyncio.sleep(_LAST_TRY_DELAY_SECONDS)
        await self._write(step, 1 + known.attempts * (known.step == step))
        yield
        await self._write(None, 0)

    async def blame(self, stream: str, some: list[Placed], *, replayed: bool) -> None:
        """Call it while handling the error that judging these has raised."""
        self._suspect(_step_of(stream, some))
        if replayed and len(some) == 1:
            self._set_aside(stream, some, "judging it raises an error", exc_info=True)
        else:
            log.exception("judging_failed", stream=stream, fix="restoring from the snapshot and the journal")
        await self._write(None, 0)

    def _suspect(self, step: _Step) -> None:
        if not any(each.first <= step.first and step.last <= each.last for each in self._known.suspects):
            self._known.suspects.append(step)

    def _set_aside(self, stream: str, some: list[Placed], cause: str, *, exc_info: bool = False) -> None:
        self._known.set_aside.add(_step_of(stream, some))
        [(position, entry)] = some
        fields = {"stream": stream, "position": position, "topic": getattr(entry, "topic", None)}
        log.error(
            "entry_set_aside", **fields, cause=cause, fix="please report this as a bug", exc_info=exc_info
        )

    async def _write(self, step: _Step | None, attempts: int) -> None:
        note = _Note(self._known.suspects, self._known.set_aside, step, attempts)
        await self._journal.write_note(msgspec.json.encode(note))

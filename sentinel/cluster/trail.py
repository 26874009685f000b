"""What owners have found out about entries that judging fails on, so that none ends each owner in turn.

In a replay, an owner notes in JetStream what it is about to judge, and then that it has survived. The next
owner who finds the first note without the second judges those entries one by one. An entry that raises when
it is judged alone, or in which two owners running die, is set aside.
"""

import contextlib
import hashlib
from collections.abc import AsyncIterator

import msgspec

from sentinel.cluster.layout import Layout
from sentinel.pipeline.entries import Entry
from sentinel.telemetry.logs import log

Placed = tuple[int, Entry]

_MOST_DEATHS = 2


class _Step(msgspec.Struct, frozen=True):
    """Entries by their first and last sequences, and by a digest if there is only one."""

    first: int
    last: int
    digest: str = ""


class _Note(msgspec.Struct):
    suspects: list[_Step] = []
    set_aside: list[_Step] = []
    # What is being judged, and how many owners have begun it.
    step: _Step | None = None
    attempts: int = 0


def _step_of(some: list[Placed]) -> _Step:
    digest = hashlib.sha256(msgspec.msgpack.encode(some[0][1])).hexdigest()[:16] if len(some) == 1 else ""
    return _Step(some[0][0], some[-1][0], digest)


class Trail:
    def __init__(self, layout: Layout, name: str) -> None:
        self._layout = layout
        self._name = name
        # No stream has a name with a NUL.
        self._subject = layout.subject("commits", f"\0{name}")
        self._known = _Note()

    async def pick_up(self) -> None:
        """Learn what the last owner knew, and where it died. Call it before a replay."""
        record = await self._layout.jet.last(self._layout.commits, self._subject)
        self._known = known = msgspec.json.decode(record.data, type=_Note) if record else _Note()
        if known.step and known.step not in known.set_aside:
            self._suspect(known.step)
            if known.step.digest and known.attempts >= _MOST_DEATHS:
                self._set_aside(known.step, "two workers died while judging it")

    async def erase(self) -> None:
        """Call it once a replay has ended, and a snapshot holds whatever it skipped."""
        await self._layout.jet.purge(self._layout.commits, self._subject)
        self._known = _Note()

    def cut(self, some: list[Placed]) -> list[Placed]:
        """The first of them if it is under suspicion, or else all those before any that is."""
        for index, (sequence, _) in enumerate(some if self._known.suspects else ()):
            if any(each.first <= sequence <= each.last for each in self._known.suspects):
                return some[: index or 1]
        return some

    def skips(self, some: list[Placed]) -> bool:
        return bool(self._known.set_aside) and _step_of(some) in self._known.set_aside

    @contextlib.asynccontextmanager
    async def noting(self, some: list[Placed]) -> AsyncIterator[None]:
        known, step = self._known, _step_of(some)
        await self._write(step, 1 + known.attempts * (known.step == step))
        yield
        await self._write(None, 0)

    async def blame(self, some: list[Placed]) -> None:
        """Judging these has raised an error."""
        self._suspect(step := _step_of(some))
        if step.digest:
            self._set_aside(step, "judging it raises an error")
        await self._write(None, 0)

    def _suspect(self, step: _Step) -> None:
        if not any(each.first <= step.first and step.last <= each.last for each in self._known.suspects):
            self._known.suspects.append(step)

    def _set_aside(self, step: _Step, cause: str) -> None:
        self._known.set_aside.append(step)
        fix = "please report this as a bug"
        log.error("entry_set_aside", stream=self._name, sequence=step.first, cause=cause, fix=fix)

    async def _write(self, step: _Step | None, attempts: int) -> None:
        note = _Note(self._known.suspects, self._known.set_aside, step, attempts)
        await self._layout.jet.publish(self._subject, msgspec.json.encode(note))

"""Replay of the journal, in a way that no entry can turn into a crash loop.

Commits are replayed many at a time. If that raises or kills the process, those commits are replayed entry
by entry. An entry that then raises, or in which the process dies twice running, is taken out of the
journal, and the restore begins again. A marker file tells the next process where this one was.
"""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from sentinel.pipeline.entries import Entry
from sentinel.storage.journal import Commit, Journal
from sentinel.telemetry.logs import log

Apply = Callable[[int, str, list[Entry]], None]

_CHUNK_ENTRIES = 4096
_MARKER_BYTES = 160


class _Marker(msgspec.Struct, frozen=True):
    """The commits under suspicion; and within them, an entry's position and number, and its strikes."""

    first: int = 0
    last: int = -1
    entry: tuple[int, int] | None = None
    strikes: int = 0


def merged(commits: list[Commit]) -> dict[str, list[Entry]]:
    entries: dict[str, list[Entry]] = {}
    for commit in commits:
        for stream, own in commit.entries.items():
            entries.setdefault(stream, []).extend(own)
    return entries


class Replay:
    def __init__(self, folder: Path, journal: Journal) -> None:
        self._path = folder / "replaying"
        self._journal = journal
        try:
            self._suspect = msgspec.json.decode(self._path.read_bytes(), type=_Marker)
        except (OSError, msgspec.DecodeError):
            self._suspect = _Marker()

    def run(self, commits: Iterator[tuple[int, Commit]], cut: int, apply: Apply) -> bool:
        """Apply the commits, with no chunk reaching across `cut`. False means: restore and run again."""
        chunk: list[tuple[int, Commit]] = []
        count, sound = 0, True
        for position, commit in commits:
            suspected = self._suspect.first <= position <= self._suspect.last
            if chunk and (suspected or count >= _CHUNK_ENTRIES or chunk[0][0] <= cut < position):
                if not (sound and self._together(chunk, apply)):
                    return False
                chunk, count = [], 0
            if suspected:
                sound &= self._singly(position, commit, apply)
            else:
                chunk.append((position, commit))
                count += sum(map(len, commit.entries.values()))
        if not sound or (chunk and not self._together(chunk, apply)):
            return False
        with contextlib.suppress(OSError):
            self._path.unlink()
        return True

    def _together(self, chunk: list[tuple[int, Commit]], apply: Apply) -> bool:
        marker = _Marker(chunk[0][0], chunk[-1][0])
        self._mark(marker)
        try:
            for stream, entries in merged([commit for _, commit in chunk]).items():
                apply(marker.first, stream, entries)
        except Exception:
            # Earlier suspects stay so: their failure may be one that only shows in a batch.
            earlier = self._suspect if self._suspect.last >= 0 else marker
            self._suspect = _Marker(min(earlier.first, marker.first), max(earlier.last, marker.last))
            return False
        return True

    def _singly(self, position: int, commit: Commit, apply: Apply) -> bool:
        suspect = self._suspect
        entries = [(stream, entry) for stream, own in commit.entries.items() for entry in own]
        failed = []
        commit.entries = {}
        for number, (stream, entry) in enumerate(entries):
            strikes = suspect.strikes if suspect.entry == (position, number) else 0
            self._mark(_Marker(suspect.first, suspect.last, (position, number), strikes + 1))
            try:
                if strikes >= 2:
                    raise RuntimeError("the process died twice while judging this entry")
                apply(position, stream, [entry])
            except Exception:
                topic = getattr(entry, "topic", None)
                log.exception(
                    "entry_set_aside", stream=stream, topic=topic, fix="please report this as a bug"
                )
                failed.append((stream, entry))
            else:
                commit.entries.setdefault(stream, []).append(entry)
        if failed:
            # Its entries are about to be numbered anew, and no other may inherit the strikes.
            self._suspect = _Marker(suspect.first, suspect.last)
            self._mark(self._suspect)
            self._journal.set_aside(position, commit, failed)
        return not failed

    def _mark(self, marker: _Marker) -> None:
        # It need only outlive the process, not the machine, and a full disk must not stop a replay.
        with contextlib.suppress(OSError), self._path.open("r+b" if self._path.exists() else "wb") as file:
            file.write(msgspec.json.encode(marker).ljust(_MARKER_BYTES))

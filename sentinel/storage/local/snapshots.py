"""Snapshot files. The newest two are kept, with the journal since the older, so either one is enough."""

from pathlib import Path

from sentinel.core.snapshot import DamagedSnapshot, NewerSnapshot, packed_parts, unpack
from sentinel.records import HOUR_NS, Saved
from sentinel.storage.folder import StateError, newer_state, write_atomically, writing
from sentinel.tasks import in_thread


def snapshot_files(folder: Path) -> list[Path]:
    """Newest first."""
    return sorted(folder.glob("snapshot-" + "[0-9]" * 12 + ".bin"), reverse=True)


def _upgraded(saved: Saved, path: Path) -> Saved:
    """Format 1 counted no messages, and kept no record of the clock's steps."""
    if "skipped_ns" in saved:
        return saved
    # Arrival time that was ahead of the file's own time had followed a wall clock that has since come back.
    written_ns, clock_ns = path.stat().st_mtime_ns, saved["clock_ns"]
    skipped_ns = [written_ns, clock_ns] if clock_ns - written_ns > HOUR_NS else [0, 0]
    return {**saved, "messages": 0, "skipped_ns": skipped_ns}


class SnapshotFiles:
    """A `SnapshotStore`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # The files that the last `read` passed over, and why.
        self.damaged: dict[Path, str] = {}
        self.bytes = 0
        self.writing = False
        self._newest: Saved | None = None

    @property
    def damaged_count(self) -> int:
        return len(self.damaged)

    def peek(self) -> Saved | None:
        """What `read` will return, which then need not read it again. It changes no file."""
        self._newest = self._read()
        return self._newest

    async def read(self) -> Saved | None:
        saved, self._newest = self._newest, None
        return saved or await in_thread(self._read)

    async def write(self, saved: Saved) -> None:
        self.writing = True
        try:
            await in_thread(lambda: self._write(saved))
        finally:
            self.writing = False

    def _read(self) -> Saved | None:
        self.damaged = {}
        for path in snapshot_files(self._folder):
            try:
                data = path.read_bytes()
                saved = _upgraded(unpack(data), path)
            except NewerSnapshot as error:
                raise newer_state(path, error) from None
            except PermissionError:
                raise StateError(f"cannot read {path}: run as the folder's owner") from None
            except (DamagedSnapshot, OSError) as error:
                self.damaged[path] = str(error)
            else:
                self.bytes = len(data)
                return saved
        if self.damaged:
            fix = "restore a backup, or use an empty --state folder to learn again"
            raise StateError(f"every snapshot in {self._folder} is damaged: {fix}")
        return None

    def _write(self, saved: Saved) -> None:
        parts = packed_parts(saved)
        with writing():
            earlier = snapshot_files(self._folder)
            number = int(earlier[0].stem.partition("-")[2]) + 1 if earlier else 1
            write_atomically(self._folder / f"snapshot-{number:012}.bin", *parts)
            fallback = next((path for path in earlier if path not in self.damaged), None)
            if fallback is None:
                write_atomically(self._folder / f"snapshot-{number + 1:012}.bin", *parts)
            for path in earlier:
                if path != fallback:
                    path.unlink()
        self.bytes = sum(map(len, parts))

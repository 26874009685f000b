"""The daemon's ledger of notifications. A backup leaves it out, so a restored one sends nothing again."""

from pathlib import Path

from sentinel.storage.folder import write_atomically, writing
from sentinel.tasks import in_thread

LEDGER = "notifications"


class LedgerFile:
    """A `LedgerStore`."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / LEDGER

    async def read(self) -> bytes | None:
        with writing():
            return await in_thread(lambda: self._path.read_bytes() if self._path.exists() else None)

    async def write(self, ledger: bytes) -> None:
        await in_thread(lambda: write_atomically(self._path, ledger))

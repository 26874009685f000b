"""The demo's temporary folder, and how the commands find it."""

import contextlib
import os
import stat
import tempfile
from pathlib import Path

from sentinel.storage.folder import StateError
from sentinel.web.access import read_address

PREFIX, STATE = "sentinel-demo-", "state"


def running_demo() -> Path | None:
    """The state folder of a demo that this user is running."""
    for folder in sorted(Path(tempfile.gettempdir()).glob(f"{PREFIX}*")):
        with contextlib.suppress(OSError, StateError):
            # Anyone can make a folder of this name, and would then be sent the commands.
            found = folder.lstat()
            own = stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077
            if own and read_address(folder / STATE):
                return folder / STATE
    return None

"""What the tests need from the machine. A lack skips on a user's machine, and fails in CI."""

import os
import shutil
import socket
from pathlib import Path

import pytest


def lacking(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    """The path of a real program, such as mosquitto."""
    search = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/usr/local/sbin"])
    return shutil.which(name, path=search) or lacking(f"{name} is not installed")


def public_data(*parts):
    """A path below the folder of public data sets that SENTINEL_DATA names."""
    folder = os.environ.get("SENTINEL_DATA")
    if not folder:
        lacking("SENTINEL_DATA does not name a folder of public data sets (see docs/benchmarks.md)")
    path = Path(folder, *parts)
    return path if path.exists() else lacking(f"{path} is missing")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]

"""What the tests need from the machine. A lack skips on a user's machine, and fails in CI."""

import errno
import os
import random
import shutil
import socket
from collections import deque
from pathlib import Path

import pytest

_PORTS = range(12_000, 32_000)
_MOST_CLAIMS = 100
_claims = deque()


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
    """A port that nothing will take before the caller does, nor while the caller's server restarts.

    The system gives none of these to a client. Test processes keep off each other's by holding the same
    number for UDP.
    """
    while True:
        address = "127.0.0.1", random.SystemRandom().choice(_PORTS)
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(address)
            with socket.socket() as probe:
                probe.bind(address)
        except OSError as error:
            claim.close()
            if error.errno != errno.EADDRINUSE:
                raise
        else:
            _claims.append(claim)
            if len(_claims) > _MOST_CLAIMS:
                _claims.popleft().close()
            return address[1]

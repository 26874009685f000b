"""Poll, so that tests hold on a loaded machine and are quick on an idle one."""

import socket
import time


def wait_for(condition, what="the condition", seconds=120):
    """Return the condition's first true value. `what` may be a function, called only on failure."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {seconds} s for {what() if callable(what) else what}")
        time.sleep(0.03)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

"""`sentinel`, killed with SIGKILL at each point that SENTINEL_TEST_FAILURES names, and then left to run.

Each doomed run is a fork of this process, so that a restart costs no imports. The points:

    before:STEP, after:STEP   at a step of a commit, which `STEPS` names
    in:SECONDS                that long after the run's first commit
    poison                    whenever a message on a topic that ends in /poison is judged, in every run
"""

import inspect
import itertools
import os
import signal
import sys
import threading
from pathlib import Path

from sentinel.cli import main
from sentinel.cluster.leases import HeldLease
from sentinel.cluster.relay import _RelayReceiver
from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.mqtt.connection import Connection
from sentinel.pipeline.stream import Pipeline
from sentinel.runtime import loop
from sentinel.runtime.intake import Intake
from sentinel.runtime.local_receiver import LocalReceiver
from sentinel.runtime.outbox import Outbox
from sentinel.runtime.state import RuntimeState
from sentinel.storage.local.journal import SqliteJournal
from sentinel.storage.nats.journal import JetStreamJournal

_commits = itertools.count()
_IS_WORKER = "worker" in sys.argv[1:2]
_RECEIVER = _RelayReceiver if _IS_WORKER else LocalReceiver

# The class of each step, its method, and which of its calls is the fatal one.
STEPS = {
    "publish": (Connection, "publish", lambda _, publication: "/events/" in publication.topic),
    "delivered": (Outbox, "answered", lambda outbox, *_: outbox.published >= 2),
    "journal": (_RECEIVER, "write", lambda receiver: receiver.intake.waiting and next(_commits) >= 2),
    "acknowledge": (Intake, "acknowledge", lambda _, count: count and next(_commits) >= 2),
    "judge": (RuntimeState, "apply", lambda *_, replayed: not replayed),
    "snapshot": (HeldLease, "name_snapshots", lambda *_: True)
    if _IS_WORKER
    else (Path, "replace", lambda path, _: path.name.startswith("snapshot")),
    "prune": (JetStreamJournal if _IS_WORKER else SqliteJournal, "prune", lambda *_: True),
}


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _wrap(owner, name, fatal, before=_die, after=_die):
    original = getattr(owner, name)

    def wrapper(*arguments, **options):
        if chosen := fatal(*arguments, **options):
            before()
        result = original(*arguments, **options)
        if chosen:
            after()
        return result

    async def awaiting_wrapper(*arguments):
        if chosen := fatal(*arguments):
            before()
        result = await original(*arguments)
        if chosen:
            after()
        return result

    setattr(owner, name, awaiting_wrapper if inspect.iscoroutinefunction(original) else wrapper)


def _arm(point):
    when, _, what = point.partition(":")
    if when == "poison":
        _wrap(
            Pipeline,
            "apply",
            lambda _, entries: any(getattr(e, "topic", "").endswith("/poison") for e in entries),
        )
    elif when == "in":
        timer = threading.Timer(float(what), _die)
        _wrap(
            _RECEIVER,
            "write",
            lambda each: each.intake.waiting and next(_commits) == 0,
            timer.start,
            lambda: None,
        )
    else:
        # Small commits leave messages for the runs to come.
        _RECEIVER.commit_entries = loop._LARGEST_BATCH = loop._SMALLEST_BATCH
        _wrap(*STEPS[what], before=_die if when == "before" else lambda: None)


if __name__ == "__main__":
    Engine(StreamSettings()).warm_up()
    points = os.environ["SENTINEL_TEST_FAILURES"].split()
    for point in points:
        if (child := os.fork()) == 0:
            # A run that never reaches its point must not outlive the test.
            signal.alarm(120)
            _arm(point)
            main()
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
            sys.exit(f"the run was not killed at {point}")
        print(f'{{"event": "killed", "at": "{point}"}}', file=sys.stderr, flush=True)
    if "poison" in points:
        _arm("poison")
    main()

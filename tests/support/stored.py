"""A daemon's state folder with no daemon: the real journal and service loop, driven by plain calls."""

import asyncio
import contextlib

from sentinel.runtime import offline
from sentinel.storage.folder import locked
from sentinel.storage.local.commits import Commit


class Stored(contextlib.ExitStack):
    """Use it in a `with`. Leaving it takes no snapshot, just as a crash does not."""

    def __init__(self, folder, settings):
        super().__init__()
        self._folder = folder
        self._opening = offline.opened(settings, folder)

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.enter_context(locked(self._folder))
            self.run = stack.enter_context(asyncio.Runner()).run
            self.loop, self.journal = self.run(self._opening.__aenter__())
            stack.callback(lambda: self.run(self._opening.__aexit__(None, None, None)))
            self.push(stack.pop_all())
        return self

    @property
    def pipelines(self):
        return self.loop.pipelines

    @property
    def unpublished(self):
        return [publication for _, publication in self.loop.delivery.outbox.queued()]

    def append(self, entries, clock_ns=0, receipts=()):
        """`entries` are by stream."""
        self.run(self.journal.append(Commit(entries, list(receipts)), clock_ns))

    def judge(self):
        self.run(self.loop.catch_up())

    def checkpoint(self):
        self.judge()
        assert self.run(self.loop.checkpoints.take())

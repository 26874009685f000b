"""What the commits up to a position add up to, apart from their effect on the streams."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from sentinel.records import HOUR_NS, Saved
from sentinel.storage.local.commits import Commit

# A step of arrival time beyond this is remembered, so that it can be undone.
LARGE_STEP_NS = HOUR_NS
# At least what a broker can have unacknowledged, and less than the 65,535 after which packet ids repeat.
RECEIPTS_KEPT = 32_768


@dataclass
class Progress:
    position: int = 0
    messages: int = 0
    clock_ns: int = 0
    # The last large span that arrival time went forward over, in an outage or with the wall clock.
    skipped_ns: tuple[int, int] = (0, 0)
    receipts: deque[int] = field(default_factory=lambda: deque(maxlen=RECEIPTS_KEPT))

    def add(self, position: int, commit: Commit) -> None:
        if self.clock_ns and commit.clock_ns - self.clock_ns > LARGE_STEP_NS:
            self.skipped_ns = self.clock_ns, commit.clock_ns
        elif commit.clock_ns < self.skipped_ns[1]:
            self.skipped_ns = 0, 0
        self.position, self.clock_ns = position, commit.clock_ns
        self.messages = commit.messages_before + commit.messages
        self.receipts.extend(commit.receipts)

    def save(self) -> Saved:
        return {
            "position": self.position,
            "messages": self.messages,
            "clock_ns": self.clock_ns,
            "skipped_ns": list(self.skipped_ns),
            "receipts": np.array(self.receipts, np.int64),
        }

    @classmethod
    def of(cls, saved: Saved | None) -> "Progress":
        if saved is None:
            return cls()
        receipts = deque(saved["receipts"].tolist(), maxlen=RECEIPTS_KEPT)
        start_ns, end_ns = saved["skipped_ns"]
        return cls(saved["position"], saved["messages"], saved["clock_ns"], (start_ns, end_ns), receipts)

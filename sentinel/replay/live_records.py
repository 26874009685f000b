"""A file's records as one of the daemon's streams would have heard them, and what is left out."""

from collections.abc import Sequence

import numpy as np

from sentinel.config.stream import StreamSettings
from sentinel.formats.topics import Router
from sentinel.quantities.vocabulary import Vocabulary
from sentinel.records import SECOND_NS
from sentinel.replay.live_names import LiveNames, Place, Rename
from sentinel.tables.block import Block, Column
from sentinel.tables.cells import Cells
from sentinel.tables.loading import Loaded


class LiveRecords:
    """A `BatchRun`'s `adapt`."""

    def __init__(
        self,
        loaded: Loaded,
        stream: StreamSettings,
        router: Router,
        names: LiveNames | None,
        renames: Sequence[Rename],
        now_ns: int,
    ) -> None:
        """With no `names`, every source is the stream's."""
        # By the file's name for each source.
        self.places: dict[str, Place] = {}
        # What was left out: records that are dated later than now, and metrics with the reason.
        self.future = 0
        self.skipped_metrics: dict[str, str] = {}
        self.used_renames: set[Rename] = set()
        self._loaded, self._stream, self._router = loaded, stream, router
        self.names, self._renames = names, renames
        self._vocabulary = Vocabulary(stream.decoding)
        self._role = "user" if stream.kind == "ratings" else "source"
        # A recording may be of any time, but one stray date in a live stream would expire every source.
        self._latest_ns = np.iinfo(np.int64).max if stream.message_time else now_ns
        # Rows with no times are a second apart, and end now.
        self._shift_ns = 0 if loaded.timed else now_ns - loaded.spool.count * SECOND_NS

    def __call__(self, block: Block) -> Block:
        block = block | {"time_ns": block["time_ns"] + self._shift_ns}
        future = block["sound"] & (block["time_ns"] > self._latest_ns)
        self.future += int(future.sum())
        block["sound"] = block["sound"] & ~future
        # A capture's messages have been through the stream's own decoder.
        if self._loaded.decoder is not None:
            topics, codes = self._cells(block, "topic")
            block["sound"] &= _flags([self._router.stream_of(each) == self._stream.key for each in topics])[
                codes
            ]
            return block
        if "metric" in block:
            metrics, codes = self._cells(block, "metric")
            block["sound"] &= _flags(list(map(self._is_judged, metrics)))[codes]
        sources, codes = self._cells(block, self._role)
        places = list(map(self._place, sources))
        block["sound"] &= _flags([each.streams == (self._stream.key,) for each in places])[codes]
        block[self._role] = self._loaded.names.codes(Cells([each.source for each in places], codes))
        # Fleets may be split by topic.
        block["topic"] = self._loaded.names.codes(Cells([each.topic for each in places], codes))
        return block

    def _cells(self, block: Block, column: str) -> tuple[list[str], Column]:
        """Only the names of sound records. The others have the empty one."""
        used, codes = np.unique(block[column] * block["sound"], return_inverse=True)
        return [self._loaded.names[code] for code in used.tolist()], codes

    def _is_judged(self, metric: str) -> bool:
        if why := metric and self._vocabulary.field(metric).skipped:
            self.skipped_metrics[metric] = why
        return not why

    def _place(self, name: str) -> Place:
        if not name:
            return Place((), "", "")
        if name not in self.places:
            rename = next((each for each in self._renames if each.apply(name)), None)
            self.used_renames.update([rename] if rename else [])
            live = self._stream.decoding.alias_of((rename and rename.apply(name)) or name)
            self.places[name] = (
                self.names.place(live) if self.names else Place((self._stream.key,), live, live)
            )
        return self.places[name]


def _flags(flags: list[bool]) -> Column:
    return np.array(flags, bool)

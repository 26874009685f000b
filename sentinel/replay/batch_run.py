"""The one batch run: judge loaded records in time order, and then look back at them.

`sentinel replay`, `sentinel learn` and the Python API differ only in what they load and what they keep.
"""

from collections.abc import Callable, Iterator, Sequence

from sentinel.core.engine import Engine
from sentinel.core.health import Period
from sentinel.records import SECOND_NS, Batch, Judged, Rows
from sentinel.replay.findings import Findings
from sentinel.replay.history import History
from sentinel.replay.input import batch_of
from sentinel.tables.block import Block, length, rows_of
from sentinel.tables.loading import Loaded
from sentinel.tables.problems import FileError
from sentinel.tables.times import readable
from sentinel.tables.verdicts import RESULT, Verdicts

# Sees every batch with its verdicts and events, in the order of judging.
Observer = Callable[[Batch, Judged], None]
# Called with the name of a pass and the share of it that is done.
Progress = Callable[[str, float], None]


def unwatched(stage: str, share: float) -> None:
    """The `Progress` of a run that shows none."""


class BatchRun:
    """Each record's result is left in the spool. Call `judge`, perhaps `look_back`, and then `close`."""

    def __init__(
        self, loaded: Loaded, engine: Engine, progress: Progress = unwatched, *, looks_back: bool
    ) -> None:
        self.findings = Findings()
        self.verdicts = Verdicts(loaded.settings.kind, engine.reasons, loaded.names, timed=loaded.timed)
        self._loaded, self._engine, self._progress = loaded, engine, progress
        engine.judge.episodes.bounded = False
        self._earlier = engine.judge.episodes.ended()
        self._history = History(engine.judge) if looks_back else None

    def close(self) -> None:
        if self._history:
            self._history.close()

    def judge(self, observers: Sequence[Observer] = (), adapt: Callable[[Block], Block] = dict) -> None:
        """`adapt` may change a block's columns before it is judged, but not the order of its times."""
        loaded, engine = self._loaded, self._engine
        resumed_ns = engine.now_ns if engine.verdicts.any() else None
        # Rows with no times carry on from the last run's.
        shift_ns = 0 if loaded.timed or resumed_ns is None else resumed_ns + SECOND_NS
        done = 0
        for block in map(adapt, filter(length, loaded.spool.in_time_order())):
            sound, judged = block["sound"], None
            if sound.any():
                batch = batch_of(block if sound.all() else rows_of(block, sound), loaded, shift_ns)
                _check_later(batch, resumed_ns)
                judged = engine.process(batch)
                self.findings(batch, judged)
                for observer in observers:
                    observer(batch, judged)
            results = self.verdicts.results(judged, sound)
            loaded.spool.keep(block["slot"], results)
            if self._history and judged:
                own = results if sound.all() else results[sound]
                self._history.add(batch, judged, block["slot"][sound], own)
            done += length(block)
            self._progress("Judging", done / loaded.spool.count)

    def look_back(self, period: Period, *, revise: bool) -> Iterator[Rows]:
        """Complete the findings, and yield the revised records. With `revise` they replace the spool's."""
        if self._history is None:
            return
        spool = self._loaded.spool
        for rows in self.findings.look_back(self._history, self._engine, self._earlier, period):
            if revise:
                spool.keep(rows["slot"], rows[list(RESULT.names or ())].astype(RESULT))
            yield rows
            self._progress("Looking back", self.findings.verdicts.sum() / spool.count)


def _check_later(batch: Batch, resumed_ns: int | None) -> None:
    if resumed_ns is not None and batch.time_ns[0] < resumed_ns:
        begins, ends = readable(int(batch.time_ns[0])), readable(resumed_ns)
        raise FileError(
            f"the file begins at {begins}, but the saved state has seen records up to {ends}. "
            "Replay only later records, or give --state another folder."
        )

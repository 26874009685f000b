"""What an owner hands to the next: a snapshot of the stream, and the commits since."""

from dataclasses import dataclass, field
from heapq import merge
from operator import itemgetter

import msgspec

from sentinel.cluster.catalogue import Catalogue
from sentinel.config.service import Settings
from sentinel.pipeline.entries import Advance, Entry, Order, Resume
from sentinel.pipeline.stream import Pipeline
from sentinel.records import Saved
from sentinel.runtime.migration import remembered, settings_of
from sentinel.runtime.outbox import Outbox
from sentinel.storage.folder import StateError
from sentinel.telemetry.logs import log

# What an owner adds to the journal's entries, and the sequence after which it takes effect. Only
# commits of release 0.1 hold ticks of the clock.
Mark = tuple[int, Advance | Resume | Order]


class Commit(msgspec.Struct, frozen=True, omit_defaults=True):
    """One turn of an owner's. It is stored before it is applied, so that every later owner does the same."""

    number: int
    up_to: int
    # The broker has everything that the commits up to this number led to.
    delivered: int
    marks: list[Mark] = []
    order_ids: list[str] = []


def interleaved(entries: list[tuple[int, Entry]], marks: list[Mark]) -> list[tuple[int, Entry]]:
    return list(merge(entries, marks, key=itemgetter(0))) if marks else entries


class Tally(msgspec.Struct):
    """What an owner keeps beside the pipeline."""

    journal_id: str
    # Of the last journal record and the last commit that are applied.
    position: int
    number: int = 0
    gaps: int = 0
    gap_ns: int = 0
    set_aside: int = 0
    # An order that is sent again, because its answer was lost, is not carried out again.
    order_ids: list[str] = []


@dataclass
class StreamState:
    name: str
    settings: Settings
    instance: str
    tally: Tally
    outbox: Outbox = field(default_factory=Outbox)

    def __post_init__(self) -> None:
        catalogue = Catalogue(self.settings)
        stream = catalogue.settings_of(self.name)
        assert stream
        # Whether `stream_level` made it.
        self.split = self.name not in catalogue.whole
        self.pipeline = Pipeline(stream, self.settings, self.instance)

    @classmethod
    def restored(cls, name: str, current: Settings, instance: str, saved: Saved) -> "StreamState":
        """Under the settings that it was saved under, so that its commits lead to the same events again."""
        earlier = settings_of(saved, current)
        settings = earlier if Catalogue(earlier).settings_of(name) else current
        state = cls(name, settings, instance, msgspec.convert(saved["tally"], Tally))
        state.take_up(saved["pipeline"])
        state.outbox.load(saved["outbox"])
        return state

    def under(self, settings: Settings) -> "StreamState":
        """Raises `StateError` if the stream has become something else."""
        if remembered(settings) == remembered(self.settings):
            return self
        state = StreamState(self.name, settings, self.instance, self.tally, self.outbox)
        before, now = self.pipeline.settings, state.pipeline.settings
        if (before.kind, before.message_time) != (now.kind, now.message_time):
            fix = "change them back, or give the stream a new name to learn afresh"
            raise StateError(f"the stream {self.name} was learned with another kind or message_time: {fix}")
        state.take_up(self.pipeline.save())
        if not settings.publish.enabled:
            state.outbox.clear()
        return state

    def has_findings(self) -> bool:
        """Whether it has anything to publish, or a source that is past learning."""
        tables = self.pipeline.engine.judge.tables.values()
        return bool(len(self.outbox)) or any(table.trust["announced"].any() for table in tables)

    def take_up(self, saved_pipeline: Saved) -> None:
        for loss in self.pipeline.load(saved_pipeline):
            log.warning("state_not_kept", stream=self.name, what=loss)

    def save(self) -> Saved:
        return {
            "settings": remembered(self.settings),
            "tally": msgspec.json.decode(msgspec.json.encode(self.tally)),
            "pipeline": self.pipeline.save(),
            "outbox": self.outbox.save(),
        }

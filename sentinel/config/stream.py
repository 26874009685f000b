"""Settings of one stream."""

from typing import Annotated, Literal

import msgspec

from sentinel.config.base import Count, Positive, Section
from sentinel.config.decoding import DecodingSettings
from sentinel.config.items import ItemsSettings
from sentinel.config.ratings import RatingsSettings
from sentinel.config.readings import ReadingsSettings

Kind = Literal["readings", "items", "ratings"]


class StreamSettings(Section, frozen=True):
    """A topic filter of one kind. Of `readings`, `items` and `ratings`, only the kind's own applies."""

    kind: Kind = "readings"
    topic: str = "#"
    # The state is kept under this name. Empty means the kind.
    name: str = ""
    # Workers make one stream for each value of this topic level, counted from 1. 0 makes one stream.
    stream_level: Annotated[int, msgspec.Meta(ge=0)] = 0
    # Let the payloads' own times drive the engine: for trusted recordings only.
    message_time: bool = False
    # Above 1 flags smaller faults and more honest sources; below 1, the reverse.
    sensitivity: Annotated[float, msgspec.Meta(ge=0.25, le=4)] = 1.0
    # Rows of the stream's source tables together. A source has a row in each of its fleets.
    max_sources: Count = 1_000_000
    # An established source that has sent nothing for this long is forgotten.
    expiry_days: Positive = 90.0
    # Off, the daemon is ready sooner, and this stream's first record waits for the compiler instead.
    compile_at_start: bool = True
    decoding: DecodingSettings = DecodingSettings()
    readings: ReadingsSettings = ReadingsSettings()
    items: ItemsSettings = ItemsSettings()
    ratings: RatingsSettings = RatingsSettings()

    @property
    def key(self) -> str:
        return self.name or self.kind

"""The events file: each line is what the daemon would have published."""

from typing import IO

from sentinel.config.service import PublishSettings
from sentinel.core.engine import Engine
from sentinel.pipeline.publications import Publisher, to_json
from sentinel.records import Batch, Judged


class EventWriter:
    """An observer of a replay."""

    def __init__(self, out: IO[bytes], engine: Engine) -> None:
        self._out = out
        self._publisher = Publisher(PublishSettings(), engine.settings.key, "replay", engine.reasons)

    def __call__(self, batch: Batch, judged: Judged) -> None:
        for event in judged.events:
            self._out.write(to_json(self._publisher.describe(event)) + b"\n")

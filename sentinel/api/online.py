"""Judge one record at a time, under river's verbs."""

import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC
from typing import Any, Unpack
from zoneinfo import ZoneInfo

import numpy as np

from sentinel.api.columns import verdict_columns
from sentinel.api.options import RecordOptions, read_options, stream_settings, value_errors
from sentinel.config.stream import Kind
from sentinel.core.engine import Engine
from sentinel.replay.input import batch_of
from sentinel.tables.block import Column
from sentinel.tables.frames import text_of
from sentinel.tables.single_record import RecordReader
from sentinel.tables.verdicts import Verdicts

_ANSWERS = {"items": "label", "ratings": "rating"}
_MOST_LABELS = 100_000


class OnlineJudge:
    """Judges each record by those before it, and then learns from it.

    A record is a mapping with the keys of replay's columns. Given a frame's rows in the order of judging,
    it gives the verdicts of `sentinel.judge`. A record with no `time` comes a second after the last one.

    >>> judge = OnlineJudge("readings")
    >>> verdict = judge.judge_one({"source": "hall", "metric": "humidity", "value": 250})
    >>> verdict["verdict"], verdict["state"]
    ('unknown', 'learning')
    """

    def __init__(self, kind: Kind = "readings", **options: Unpack[RecordOptions]) -> None:
        reading, settings = read_options(options, RecordOptions), stream_settings(options, kind)
        if not reading.spelling.zone and (zone := settings.decoding.timezone):
            reading = replace(reading, spelling=replace(reading.spelling, zone=ZoneInfo(zone)))
        self._reader = RecordReader(settings, reading)
        self._engine = Engine(settings)
        # Labels that came as numbers or truths are predicted as such. Past the limit, as text.
        self._labels: dict[str, Any] = {}

    def judge_one(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """A row of the verdicts, with None for an empty cell. Raises `ValueError` for a missing key."""
        reader, engine = self._reader, self._engine
        with value_errors():
            block, problems = reader.read(record)
        judged = None if problems else engine.process(batch_of(block, reader, 0))
        verdicts = Verdicts(engine.settings.kind, engine.reasons, reader.names, timed=reader.timed)
        results = verdicts.results(judged, np.array([not problems]))
        columns = verdict_columns(engine, reader.names, block, results, problems, timed=reader.timed)
        row = {name: _value(column) for name, column in columns.items()}
        for name, key in reader.columns.items():
            value = record.get(key)
            if isinstance(value, int | float | np.number | np.bool_) and row.get(name) == text_of(value):
                row[name] = value
                if name == "label" and len(self._labels) < _MOST_LABELS:
                    self._labels[text_of(value)] = value
        return row | {"predicted": self._labels.get(row["predicted"], row["predicted"])}

    def learn_one(self, x: Mapping[str, Any], y: Any = None) -> None:
        """As `judge_one`, with no answer. `y` is an item's label or a rating, unless `x` holds it."""
        self.judge_one(x if y is None else {**x, self._answer_key("y"): y})

    def predict_one(self, x: Mapping[str, Any]) -> Any:
        """An item's label or a rating, or None while there is nothing to go by. It teaches nothing."""
        return self.judge_one({**x, self._answer_key("predict_one"): None})["predicted"]

    def _answer_key(self, asker: str) -> str:
        if (kind := self._engine.settings.kind) not in _ANSWERS:
            raise TypeError(f"{asker} is for items and ratings. For readings, use judge_one.")
        return _ANSWERS[kind]


def _value(column: Column) -> Any:
    if column.dtype.kind == "M":
        moment = column.astype("M8[us]").item()
        return moment and moment.replace(tzinfo=UTC)
    value = column.item()
    return None if isinstance(value, float) and math.isnan(value) else value

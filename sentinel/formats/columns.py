"""Records gathered one by one, and handed on as a batch of columns."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from sentinel.config.stream import Kind
from sentinel.records import Batch, Items, Ratings, Readings


@dataclass(frozen=True, slots=True)
class Decoded:
    """`origin` and `ids` give each row's message index, and the `id` in its payload or None.

    `refused` pairs a message's index with one of `reasons.REFUSALS`, and `ignored` with one of
    `reasons.IGNORED`. A message that is refused in part may still have rows.
    """

    batch: Batch
    origin: list[int]
    ids: list[Any]
    refused: list[tuple[int, str]]
    ignored: list[tuple[int, str]]


class Columns:
    def __init__(self) -> None:
        # Readings that differ only in metric and value form a group, which ends with their number:
        # (origin, time_ns, taken_ns, signal, source, topic, gateway, id, count).
        self.groups: list[tuple[int, int, int, int, str, str, str, Any, int]] = []
        self.metrics: list[str] = []
        self.values: list[float] = []
        # By row, for the readings that are channels of a device.
        self.devices: dict[int, str] = {}
        # By row, as in `Readings`.
        self.unconverted: dict[int, float] = {}
        # Items and ratings: (origin, time_ns, topic, record).
        self.records: list[tuple[int, int, str, Any]] = []
        self.refused: list[tuple[int, str]] = []
        self.ignored: list[tuple[int, str]] = []

    def finish(self, kind: Kind) -> Decoded:
        batch: Batch
        if kind == "readings":
            groups = self.groups
            if len(groups) < len(self.values):
                groups = [group for group in groups for _ in range(group[8])]
            origin, time_ns, taken_ns, signal, source, topic, gateway, ids = _transposed(groups, 8)
            device = [""] * len(source)
            for row, name in self.devices.items():
                device[row] = name
            unconverted = np.full(len(source), np.nan)
            if self.unconverted:
                unconverted[list(self.unconverted)] = list(self.unconverted.values())
            batch = Readings(
                np.fromiter(time_ns, np.int64, len(source)),
                source,
                self.metrics,
                np.fromiter(self.values, np.float64, len(source)),
                np.fromiter(taken_ns, np.int64, len(source)),
                np.frombuffer(bytearray(signal), np.uint8),
                topic,
                gateway,
                device,
                unconverted,
            )
        else:
            origin, time_ns, topic, records = _transposed(self.records, 4)
            who, what, answer, _, ids = _transposed(records, 5)
            times = np.array(time_ns, np.int64)
            if kind == "items":
                batch = Items(times, who, what, answer, item=[each.item for each in records], topic=topic)
            else:
                batch = Ratings(times, who, what, np.array(answer, np.float64), topic=topic)
        return Decoded(batch, origin, ids, self.refused, self.ignored)


def _transposed(rows: list[Any], width: int) -> list[list[Any]]:
    """The first `width` columns."""
    return [list(column) for column in islice(zip(*rows, strict=True), width)] or [[] for _ in range(width)]

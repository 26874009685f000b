"""Records as MQTT messages, in Sentinel's native payloads."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from sentinel_sim.model import Block, Kind
from sentinel_sim.tables import cells, iso_times

RATINGS_TOPIC = "ratings"
# A topic cannot hold wildcards or control characters, and brokers keep those that begin with $.
_ESCAPES = {code: f"%{code:02X}" for code in (*b"+#", *range(0x20), *range(0x7F, 0xA0))}
# As a payload's field, these would not be read as a metric of that name.
_RESERVED = frozenset({"time", "id", "value"})


class Message(NamedTuple):
    """`time_ns` sets the pace, and is None for a record with no time."""

    time_ns: int | None
    topic: str
    payload: bytes


def encode(kind: Kind, record: dict[str, Any], time: str | None, prefix: str) -> tuple[str, bytes]:
    """The topic and payload of a row of a replay file, whose empty cells are None."""
    body = {name: cell for name, cell in record.items() if cell is not None}
    if kind == "ratings":
        topic = RATINGS_TOPIC
    elif kind == "items":
        topic, label = body.pop("source"), body.pop("label", None)
        body = {"features": body} if label is None else {"features": body, "label": label}
    elif body["metric"].lower() in _RESERVED:
        topic, body = f"{body['source']}/{body['metric']}", {"value": body["value"]}
    else:
        topic, body = body["source"], {body["metric"]: body["value"]}
    if time is not None:
        body["time"] = time
    topic = topic.translate(_ESCAPES)
    if prefix:
        topic = f"{prefix}/{topic}"
    elif topic.startswith("$"):
        topic = f"%24{topic[1:]}"
    return topic, msgspec.json.encode(body)


def messages_of(kind: Kind, blocks: Iterable[Block], prefix: str = "") -> Iterator[Message]:
    for block in blocks:
        rows = zip(*map(cells, block.columns.values()), strict=True)
        for time_ns, time, row in zip(block.time_ns.tolist(), iso_times(block.time_ns), rows, strict=True):
            yield Message(time_ns, *encode(kind, dict(zip(block.columns, row, strict=True)), time, prefix))

"""CPU time to decode a message, beside `json.loads` of the same payloads in the same run."""

import json
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from sentinel.config.stream import Kind, StreamSettings
from sentinel.formats.decoder import Decoder
from sentinel.records import SECOND_NS, Message

MESSAGES, SOURCES, BATCH, ROUNDS = 30_000, 1000, 500, 5
START = 1_800_000_000

# The kind, the topic, and the payload for a value and a time.
SHAPES: dict[str, tuple[Kind, str, Callable[[float, int], Any]]] = {
    "native object": ("readings", "site/{}", lambda value, _: {"temperature": value}),
    "native bare value": ("readings", "site/{}/temperature", lambda value, _: value),
    "native with a time": ("readings", "site/{}", lambda value, at: {"temperature": value, "time": at}),
    "rating": ("ratings", "stars/{}", lambda value, at: {"user": "u", "item": at, "rating": value}),
    "item of 16 features": (
        "items",
        "labels/{}",
        lambda value, _: {"features": {f"f{number}": value for number in range(16)}, "label": "x"},
    ),
    "Zigbee2MQTT": (
        "readings",
        "zigbee2mqtt/{}",
        lambda value, _: {"temperature": value, "humidity": value, "battery": 90, "linkquality": 80},
    ),
    "Tasmota": (
        "readings",
        "tele/{}/SENSOR",
        lambda value, at: {"Time": at, "SHT3X": {"Temperature": value, "Humidity": value}, "TempUnit": "C"},
    ),
}


def decode(kind: Kind, messages: list[Message]) -> None:
    decoder = Decoder(StreamSettings(kind=kind))
    for start in range(0, len(messages), BATCH):
        decoded = decoder.decode(messages[start : start + BATCH])
        assert not decoded.refused and not decoded.ignored


def parse(messages: list[Message]) -> None:
    for message in messages:
        json.loads(message.payload)


def microseconds(work: Callable[[], None]) -> float:
    before = time.process_time()
    work()
    return (time.process_time() - before) * 1e6 / MESSAGES


def main() -> None:
    print(f"{MESSAGES:,} messages from {SOURCES:,} sources, best of {ROUNDS}, in µs of CPU a message")
    print(f"{'':22}{'decoder':>9}{'json.loads':>12}{'ratio':>7}")
    for name, (kind, topic, payload) in SHAPES.items():
        messages = []
        for number in range(MESSAGES):
            at = START + number // SOURCES * 60
            data = json.dumps(payload(round(20 + number % 997 / 100, 2), at)).encode()
            messages.append(Message(topic.format(number % SOURCES), data, at * SECOND_NS))
        both = partial(decode, kind, messages), partial(parse, messages)
        rounds = [[microseconds(work) for work in both] for _ in range(ROUNDS)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        print(f"{name:22}{ours:9.1f}{theirs:12.1f}{ours / theirs:7.1f}")


if __name__ == "__main__":
    main()

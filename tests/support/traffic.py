"""Seeded messages for tests of the service: pairs of topic and payload."""

import json

import numpy as np

from sentinel.records import SECOND_NS, Message

START_SECONDS = 1_700_000_000
CADENCE_SECONDS = 60
LIAR = "sensors/s0"


def readings(rounds, sources=12, *, liar_from=None, timed=True, first_round=0):
    """A fleet of thermometers. `LIAR` reads 25 degrees too high from a round on."""
    messages = []
    for turn in range(first_round, first_round + rounds):
        values = 20 + np.sin(turn / 50) + np.random.default_rng(turn).normal(0, 0.2, sources)
        values[0] += 25 * (liar_from is not None and turn >= liar_from)
        for source, value in enumerate(values.round(3).tolist()):
            time = START_SECONDS + CADENCE_SECONDS * (turn + source / sources)
            messages.append(
                (f"sensors/s{source}", {"temperature": value} | ({"time": time} if timed else {}))
            )
    return messages


def items(count):
    points = np.random.default_rng(0).normal(size=(count, 2)).round(3).tolist()
    return [
        (f"labels/l{number % 5}", {"features": {"x": x, "y": y}, "label": "left" if x < 0 else "right"})
        for number, (x, y) in enumerate(points)
    ]


def ratings(count, users=20, things=30):
    draws = np.random.default_rng(0).integers(0, [users, things], size=(count, 2)).tolist()
    return [
        ("ratings", {"user": f"u{user}", "item": f"i{item}", "rating": 1 + item % 5}) for user, item in draws
    ]


def arriving(messages, every_seconds=5):
    """As the journal holds them: at the payload's time, or else evenly spaced."""
    return [
        Message(
            topic,
            json.dumps(payload).encode(),
            round(payload.get("time", START_SECONDS + number * every_seconds) * SECOND_NS),
        )
        for number, (topic, payload) in enumerate(messages)
    ]

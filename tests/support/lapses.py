"""Fleets in which some trusted thermometers are no longer checked, each as the entries of a journal."""

from typing import NamedTuple

from sentinel.pipeline.entries import Advance
from sentinel.records import SECOND_NS
from tests.support.traffic import arriving, readings

SOUND_ROUNDS = 150
HALF = {f"sensors/s{number}" for number in range(6)}
EVERY = {f"sensors/s{number}" for number in range(12)}


class Lapse(NamedTuple):
    entries: list
    unchecked: set[str]


def _ended(entries, unchecked):
    return Lapse([*entries, Advance(entries[-1].arrived_ns + SECOND_NS)], unchecked)


def _later(rounds=60):
    return readings(rounds, first_round=SOUND_ROUNDS)


def too_few_peers():
    messages = readings(SOUND_ROUNDS, sources=2)
    for _, payload in messages[::2]:
        payload["temperature"] += 15
    return _ended(arriving(messages), {"sensors/s0", "sensors/s1"})


def fleet_silent():
    return _ended(arriving(readings(SOUND_ROUNDS) + [each for each in _later() if each[0] not in HALF]), HALF)


def fleet_frozen():
    sound = readings(SOUND_ROUNDS)
    last = {topic: {"temperature": payload["temperature"]} for topic, payload in sound if topic in HALF}
    return _ended(arriving(sound + [(topic, own | last.get(topic, {})) for topic, own in _later()]), HALF)


def fleet_split():
    later = [
        (topic, own | {"temperature": own["temperature"] + 9 * (topic in HALF)}) for topic, own in _later()
    ]
    return _ended(arriving(readings(SOUND_ROUNDS) + later), EVERY)


def unreadable():
    """It is found long before the sources' silence could be."""
    later = [
        each._replace(payload=b"\x00\xff") if each.topic in HALF else each for each in arriving(_later(3))
    ]
    return _ended(arriving(readings(SOUND_ROUNDS)) + later, HALF)


LAPSES = {
    each.__name__: each for each in (too_few_peers, fleet_silent, fleet_frozen, fleet_split, unreadable)
}

"""What holds for every decoder, on damaged versions of every producer's messages."""

import dataclasses
import json
import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sentinel.config.decoding import Mapping
from sentinel.core.snapshot import pack, unpack
from sentinel.formats import reasons
from sentinel.formats.explanation import explanation, sentences
from sentinel.records import Signal
from tests.support.decoding import NOW, decoder, message
from tests.support.devices import MESSAGES

ODD = [
    None,
    True,
    "",
    "x",
    "x" * 300,
    "7",
    "nan",
    -127,
    0,
    1e308,
    10**40,
    NOW,
    [],
    {},
    [[]],
    [None],
    {"value": {}},
]
SEEDS = [
    *MESSAGES,
    message("t", {"features": {"a": 1, "b": ["x"]}, "label": "y", "time": NOW, "id": 1}),
    message("t", {"user": "u", "item": "i", "rating": 1, "time": NOW, "id": 1}),
    message("mapped/a", {"rows": [{"k": "ph", "v": 7, "features": [1], "user": 1, "item": 2}], "at": NOW}),
]
MAPPING = Mapping(topic="mapped/#", each="$.rows", source="{2}/{@.k}", metric="@.k", value="@.v", time="$.at")


def replaced(document, chance):
    """The document with one value, at any depth, of another type or size."""
    if not document or not isinstance(document, dict | list) or chance.random() < 0.1:
        return chance.choice(ODD)
    key = chance.choice(list(document) if isinstance(document, dict) else range(len(document)))
    document[key] = replaced(document[key], chance)
    return document


def damaged(chance):
    seed = chance.choice(SEEDS)
    payload, way = bytearray(seed.payload), chance.randrange(6)
    if way < 3 and payload.startswith((b"{", b"[")) and b"nan" not in payload and b"\0" not in payload:
        payload = json.dumps(replaced(json.loads(payload), chance)).encode()
    elif way == 3:
        payload = chance.choice(SEEDS).payload
    elif way == 4:
        place = chance.randrange(len(payload))
        payload[place : place + chance.randrange(3)] = chance.randbytes(chance.randrange(3))
    return message(seed.topic, bytes(payload), chance.randrange(20), retain=chance.random() < 0.1)


def rows(decoded):
    """As text, so that NaN equals itself."""
    columns = [getattr(decoded.batch, field.name) for field in dataclasses.fields(decoded.batch)]
    lists = [
        np.asarray(each).tolist() if isinstance(each, np.ndarray) else each
        for each in columns
        if each is not True
    ]
    return [repr(row) for row in zip(*lists, decoded.ids, strict=True)]


@pytest.mark.parametrize("message_time", [False, True])
@pytest.mark.parametrize(("kind", "count"), [("readings", 12_000), ("items", 3000), ("ratings", 3000)])
def test_no_message_breaks_a_decoder_or_goes_unaccounted_for(kind, count, message_time):
    chance = random.Random(count + message_time)
    messages = [damaged(chance) for _ in range(count)]
    decoded = decoder(kind, message_time, mappings=(MAPPING,)).decode(messages)
    assert [messages[index] for index, reason in decoded.refused if reason == reasons.DECODER_ERROR] == []
    assert {*decoded.origin, *dict(decoded.refused), *dict(decoded.ignored)} == set(range(count))
    assert len(rows(decoded)) == len(decoded.origin) > 0
    if kind == "readings":
        batch = decoded.batch
        assert (np.isfinite(batch.value) == (batch.signal <= Signal.BAD_CLOCK)).all()
        assert (batch.taken_ns <= batch.time_ns).all()
        assert all(0 < len(name) <= 256 for name in batch.source)
        assert [bool(name) for name in batch.metric] == (batch.signal < Signal.ONLINE).tolist()


def test_every_message_can_be_explained_in_strict_json_and_in_words():
    chance, taking = random.Random(1), decoder()
    for _ in range(3000):
        explained = explanation(taking.explain(damaged(chance)))
        assert json.loads(json.dumps(explained, allow_nan=False)) == explained
        assert len(sentences(explained)) > 1


@pytest.mark.parametrize("kind", ["readings", "items", "ratings"])
@pytest.mark.parametrize("size", [1, 7, 100])
def test_batching_and_restarts_change_nothing(kind, size):
    chance = random.Random(size)
    messages = [damaged(chance) for _ in range(300)]
    whole, split = (decoder(kind, max_remembered=16) for _ in range(2))
    expected, actual = rows(whole.decode(messages)), []
    for start in range(0, len(messages), size):
        actual += rows(split.decode(messages[start : start + size]))
        saved, split = unpack(pack(split.save())), decoder(kind, max_remembered=16)
        split.load(saved)
    assert actual == expected
    assert pack(split.save()) == pack(whole.save())


KEYS = [
    "temp",
    "temperature",
    "tF",
    "rh",
    "x",
    "voltage",
    "battery",
    "rssi",
    "id",
    "time",
    "TS",
    "value",
    "unit",
    "temp_unit",
    "valid",
    "power_kW",
    "air_temp",
    "usUnits",
    "",
]
LEAVES = st.sampled_from([1, 2.5, NOW, NOW - 1]) | st.sampled_from([*ODD, math.inf, "°F", False])
PAYLOADS = st.dictionaries(st.sampled_from(KEYS), LEAVES, max_size=3) | LEAVES
TOPICS = st.sampled_from(
    ["a", "a/temp", "a/temp_f", "a/rssi", "a/b/value", "a/status", "a/temp/unit", "/a", "old/x"]
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.builds(message, TOPICS, PAYLOADS), min_size=4, max_size=12), st.booleans())
def test_the_quick_path_gives_what_the_general_one_does(messages, message_time):
    quick, general = (decoder(message_time=message_time, aliases={"old": "a"}) for _ in range(2))
    general._quick = lambda *_: False
    fast, slow = quick.decode(messages * 2), general.decode(messages * 2)
    assert (rows(fast), fast.refused, fast.ignored) == (rows(slow), slow.refused, slow.ignored)
    assert pack(quick.save()) == pack(general.save())

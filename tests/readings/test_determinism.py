"""The same records give the same verdicts, events and state, however they arrive."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sentinel.config.readings import ReadingsSettings
from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.core.snapshot import pack, unpack
from sentinel.records import SECOND_NS, Readings, Signal
from tests.support.fleets import START_NS, honest, part, readings

# Tight enough for refusals and expiries to happen.
SETTINGS = StreamSettings(max_sources=60, expiry_days=0.3)
seeded = settings(derandomize=True, deadline=None, max_examples=15)


@pytest.fixture(scope="module")
def records():
    """Two fleets with faults, a group, a silence, strangers and signals."""
    table = honest(420, sources=44)
    table[200:, :4] += 3
    table[150:, 5] = 19
    table[100:, 6] = np.nan
    table[250:300, 30] += 9
    batch = readings(table)
    random = np.random.default_rng(1)
    chance = random.random(len(batch.source))
    signal = np.select([chance < 0.001, chance < 0.002], [Signal.OFFLINE, Signal.BAD_READING]).astype(
        np.uint8
    )
    return replace(
        batch,
        source=[f"stranger{n}" if chance[n] > 0.995 else source for n, source in enumerate(batch.source)],
        metric=["temperature" if source < "s022" else "dewpoint" for source in batch.source],
        value=np.where(signal > 0, np.nan, batch.value),
        signal=signal,
    )


def outcome(parts):
    columns = ("verdict", "reason", "state", "certainty", "predicted", "tolerance")
    rows = [np.concatenate([getattr(judged, column) for judged in parts]).tobytes() for column in columns]
    return rows, [event for judged in parts for event in judged.events]


@pytest.fixture(scope="module")
def whole(records):
    engine = Engine(SETTINGS)
    expected = outcome([engine.process(records)])
    assert {"source", "expired", "batch_assumption"} <= {event.kind for event in expected[1]}
    return expected, pack(engine.save())


def test_one_record_at_a_time_changes_nothing(records, whole):
    engine = Engine(SETTINGS)

    parts = [engine.process(part(records, start, start + 1)) for start in range(len(records.source))]

    assert (outcome(parts), pack(engine.save())) == whole


@seeded
@given(cuts=st.lists(st.integers(0, 18_000), max_size=12))
def test_batching_and_restarts_change_nothing(records, whole, cuts):
    engine, parts = Engine(SETTINGS), []
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        parts.append(engine.process(part(records, start, stop)))
        if start % 2:
            saved, engine = unpack(pack(engine.save())), Engine(SETTINGS)
            assert engine.load(saved) == []

    assert (outcome(parts), pack(engine.save())) == whole


def test_looking_changes_nothing(records, whole):
    engine = Engine(SETTINGS)
    engine.process(records)

    engine.judge.fleets()
    list(engine.judge.measures())
    engine.judge.explain("temperature", 0)

    assert pack(engine.save()) == whole[1]


@settings(seeded, max_examples=60)
@given(
    values=st.lists(st.floats() | st.sampled_from([0.0, 100.0, 1e15, -1e15, 5e-324]), min_size=1, max_size=6),
    gaps=st.lists(st.sampled_from([0, 1, SECOND_NS, 10**12, 10**14]), min_size=1, max_size=3),
    sources=st.integers(1, 30),
    seed=st.integers(0, 9),
)
@example(values=[0.0, 0.0, 16385.0, 1e15 + 1], gaps=[0], sources=7, seed=9)
def test_no_numbers_can_spoil_a_verdict_or_a_view(values, gaps, sources, seed):
    random = np.random.default_rng(seed)
    names = [f"s{number}" for number in random.integers(sources, size=3000)]
    value = np.where(random.random(3000) < seed / 9, random.choice(values, 3000), random.normal(size=3000))
    batch = Readings(START_NS + random.choice(gaps, 3000).cumsum(), names, ["x"] * 3000, value)
    engine = Engine(StreamSettings(readings=ReadingsSettings(max_fleets=1)))

    judged = engine.process(batch)

    assert ((judged.certainty >= 0) & (judged.certainty <= 1)).all()
    rows = [
        engine.judge.explain(fleet, row)
        for fleet, table in engine.judge.tables.items()
        for row in table.rows.values()
    ]
    json.dumps([engine.judge.fleets(), rows, [event.details for event in judged.events]], allow_nan=False)

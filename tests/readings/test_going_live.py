"""A fleet that was taught from a file, whose live traffic comes days later and at another cadence."""

from dataclasses import replace

import numpy as np
import pytest

from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.records import DAY_NS, HOUR_NS, SECOND_NS, Verdict
from tests.support.fleets import START_NS, name, readings

MINUTE_NS = 60 * SECOND_NS
LIVE_NS = 35 * DAY_NS + 7 * HOUR_NS
OFFSETS = np.random.default_rng(0).normal(0, 0.5, 10)


def rounds(start_ns, span_ns, cadence_ns):
    hours = np.arange(start_ns, start_ns + span_ns, cadence_ns) / HOUR_NS
    noise = np.random.default_rng(cadence_ns).normal(0, 0.05, (len(hours), len(OFFSETS)))
    return 20 + 3 * np.sin(hours * np.pi / 12)[:, None] + OFFSETS + noise


def go_live(taught_ns, table, live_ns, taught_rounds=700):
    """The verdicts and events of the live table, which begins at another time of day."""
    engine = Engine(StreamSettings())
    engine.process(readings(rounds(0, taught_rounds * taught_ns, taught_ns), round_ns=taught_ns, decimals=1))
    engine.judge.go_live()
    engine.resume(START_NS + LIVE_NS)
    batch = readings(table, round_ns=live_ns, decimals=1)
    return engine.process(replace(batch, time_ns=batch.time_ns + LIVE_NS))


@pytest.mark.parametrize(("taught", "live"), [(60, 1), (5, 5), (5, 60), (2, 180)])
def test_another_cadence_raises_no_alarm(taught, live):
    table = rounds(LIVE_NS, 300 * live * MINUTE_NS, live * MINUTE_NS)
    judged = go_live(taught * MINUTE_NS, table, live * MINUTE_NS)
    assert [(event.kind, event.details["summary"]) for event in judged.events] == []
    assert (judged.verdict == Verdict.GOOD).mean() > 0.97
    assert not (judged.verdict == Verdict.BAD).any()


@pytest.mark.parametrize("export", ["changes", "means"])
def test_a_file_that_hides_repeats_and_steps_raises_no_alarm(export):
    table = rounds(0, 16 * DAY_NS, 5 * MINUTE_NS)
    if export == "means":
        # Coarse sensors in rooms that hardly change.
        table = (table * 0.3).round() / 2
    else:
        # Fine sensors in rooms that are still for a while each night.
        table.reshape(16, 288, -1)[:, 51:59] = table[50::288, None]
    past, live = table[: 14 * 288].copy(), table[14 * 288 :]
    engine = Engine(StreamSettings())
    if export == "means":
        engine.process(readings(past.reshape(-1, 12, 10).mean(axis=1), round_ns=HOUR_NS))
    else:
        past[1:][past[1:] == past[:-1]] = np.nan
        engine.process(readings(past))
    engine.judge.go_live()
    engine.resume(START_NS + 20 * DAY_NS)

    judged = engine.process(readings(live, first_round=20 * 288))

    assert [(event.kind, event.details["summary"]) for event in judged.events] == []
    assert not (judged.verdict == Verdict.BAD).any()


def test_the_first_to_report_are_not_held_to_the_level_at_which_the_file_ended():
    table = rounds(4000 * 5 * MINUTE_NS, 5 * MINUTE_NS, MINUTE_NS) - 6
    assert not (go_live(5 * MINUTE_NS, table, MINUTE_NS, 4000).verdict == Verdict.BAD).any()


def test_silence_goes_by_the_live_cadence_and_one_never_heard_is_missed_after_a_day():
    table = rounds(LIVE_NS, 26 * HOUR_NS, MINUTE_NS)
    table[:, 1] = table[60:, 2] = np.nan
    events = go_live(HOUR_NS, table, MINUTE_NS).events
    hours = {event.source: (event.time_ns - START_NS - LIVE_NS) / HOUR_NS for event in events}
    assert {event.details["state"] for event in events} == {"silent"}
    assert hours == {name(1): pytest.approx(24, abs=1), name(2): pytest.approx(4.5, abs=1)}

"""Each part alone: what all must keep to, and then what each is for."""

import numpy as np
import pytest

from sentinel.streams.readings.features import parts
from sentinel.streams.readings.features.parts import FEATURES, PARTS
from tests.support.parts import features_after

QUIET = np.random.default_rng(1).normal(0, 0.1, 200)
SWING = 20 + 5 * np.sin(np.arange(300) / 10)
each_part = pytest.mark.parametrize("part", PARTS, ids=lambda part: part.name)


def then(*later):
    return np.r_[QUIET, *later]


def test_no_two_features_share_a_name():
    assert len(set(FEATURES)) == len(FEATURES)


@each_part
def test_features_have_no_units(part):
    residuals = then(3 + QUIET[:100])

    small, large = (features_after(part, residuals, SWING, unit=unit) for unit in (2.0**-10, 2.0**20))

    assert np.isfinite(small).all()
    assert small == pytest.approx(large)


@each_part
def test_up_and_down_look_alike(part):
    residuals = then(3 + QUIET[:100])

    assert features_after(part, residuals, SWING) == pytest.approx(features_after(part, -residuals, -SWING))


def test_a_spike_is_measured_against_the_largest_jump_so_far():
    first = features_after(parts.OUTLIERS, then(8))
    again = features_after(parts.OUTLIERS, then(8, QUIET, 8))

    assert first.leap_over_record > 10
    assert again.leap_over_record == pytest.approx(1, abs=0.1)


def test_bias_is_averaged_over_short_spans_and_long():
    found = features_after(parts.BIAS, then(np.full(40, 2.0)))

    assert 2 > found.bias_in_units > found.hours_in_units
    assert found.medium_in_scales > found.days_in_scales > 0


def test_an_onset_tells_a_step_in_noise_from_a_ramp():
    step = features_after(parts.ONSET, 8 * then(0.5 + QUIET[:100]))
    ramp = features_after(parts.ONSET, 8 * then(np.linspace(0, 0.5, 100) + QUIET[:100]))

    assert step.steepest_in_units > 2 * ramp.steepest_in_units > 0


def test_a_step_that_has_held_for_long_outlasts_a_larger_peak():
    later = np.r_[np.full(500, 4.0), 4 + 6 * 0.8 ** np.arange(100)]

    assert features_after(parts.STEP, then(later), np.full(800, 20.0)).step_in_units == pytest.approx(
        4, abs=0.2
    )


@pytest.mark.parametrize(
    ("later", "height"),
    [
        (np.full(50, 4.0), 4),
        (np.linspace(0, 4, 50), 0),
        (np.r_[4, np.zeros(9)], 0),
        (np.r_[np.full(50, 4.0), np.zeros(4)], 0),
    ],
    ids=["step", "ramp", "spike", "step taken back"],
)
def test_only_a_step_that_holds_stands(later, height):
    assert features_after(parts.STEP, then(later)).step_in_units == pytest.approx(height, abs=0.2)


def test_a_drift_of_months_is_measured_from_the_first_weeks():
    day = 144
    found = features_after(parts.ANCHOR, np.r_[np.zeros(20 * day), np.linspace(0, 3, 90 * day)])

    assert found.moved_in_units == pytest.approx(3, abs=0.4)


def test_noise_zigzags_and_a_step_does_not():
    noise = features_after(parts.ROUGHNESS, then(30 * QUIET[:30]))
    step = features_after(parts.ROUGHNESS, then(5 + QUIET[:30]))

    assert noise.zigzag_in_units > 10 * step.zigzag_in_units
    assert noise.zigzag_excess > 10 > step.zigzag_excess


def test_a_run_counts_how_far_its_peers_moved_meanwhile():
    found = features_after(parts.REPEATS, then(20 - SWING[200:]), SWING)

    assert np.expm1(found.run_votes) == pytest.approx(99)
    assert found.missed_range_in_units == pytest.approx(10, abs=0.1)


def test_a_value_that_comes_back_among_others_is_noticed():
    found = features_after(parts.RECURRENCE, then(np.where(QUIET > 0, QUIET, -9.0), -9.0))

    assert found.recurring_share == pytest.approx(1 / 2, abs=0.15)
    assert found.recurs > 0


@pytest.mark.parametrize("gain", [1, -1, 2])
def test_agreement_finds_the_gain(gain):
    found = features_after(parts.AGREEMENT, (gain - 1) * (SWING - 20), SWING)

    assert 1 + found.present_gain == pytest.approx(gain, abs=0.05)


def test_a_source_that_comes_in_from_beyond_its_fleet_is_told_from_one_that_leaves():
    coming, leaving = (features_after(parts.COMPANY, then(np.full(50, by)), place=5) for by in (-5.0, 5.0))

    assert (coming.was_beyond_all, leaving.is_beyond_all) == pytest.approx((5, 10), abs=0.1)
    assert leaving.was_beyond_all < 0


def test_errors_are_not_learned_from_an_accused_source():
    free, accused = (features_after(parts.CHARACTER, 20 * QUIET, accused=each) for each in (False, True))

    assert free.error_over_scale > 1 > accused.error_over_scale

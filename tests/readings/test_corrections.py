"""Each bad reading's estimate, as it is made live."""

import numpy as np
import pytest

from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.records import CORRECTION_NAMES, Verdict
from tests.support.fleets import honest, readings

LATE = slice(900, 1100)


class Corrected:
    def __init__(self, table, **options):
        judged = Engine(StreamSettings()).process(readings(table, **options))
        for field in ("verdict", "predicted", "corrected", "uncertainty", "correction"):
            setattr(self, field, getattr(judged, field).reshape(table.shape))
        self.bad = self.verdict == Verdict.BAD

    def ways(self, rounds, column):
        return {CORRECTION_NAMES[code] for code in self.correction[rounds, column]}


@pytest.mark.parametrize(
    ("fault", "way"),
    [
        (lambda true: true + 6, "offset"),
        (lambda true: true + np.linspace(0, 12, len(true)), "drift"),
        (lambda true: 1.6 * true, "gain"),
        (lambda true: 1.8 * true + 32, "unit"),
    ],
)
def test_a_shift_is_undone_and_the_sensors_own_detail_is_kept(fault, way):
    true = honest(1100)
    table = true.copy()
    table[600:, 3] = fault(true[600:, 3])

    found = Corrected(table)

    error = found.corrected[LATE, 3] - true[LATE, 3]
    assert found.bad[LATE, 3].all()
    assert found.ways(LATE, 3) == {way}
    assert np.abs(error).mean() < 0.2
    # Its peers cannot know its own noise of 0.1.
    assert np.diff(error).std() < 0.03


@pytest.mark.parametrize("size", [24, 48, -48])
def test_a_drift_as_quick_as_a_thaw_is_caught_once_it_fails_to_level_off(size):
    table = honest(1100)
    table[600:, 3] += np.linspace(0, size, 500)

    found = Corrected(table)

    assert (found.verdict[760:, 3] != Verdict.GOOD).all()
    assert found.bad[LATE, 3].all()


def test_a_reading_that_is_not_bad_stands_as_it_was_sent():
    table = honest(800)
    table[600:, 3] += 6

    found = Corrected(table)

    assert (found.corrected == table.round(2))[~found.bad].all()
    assert np.isnan(found.uncertainty[~found.bad]).all()


@pytest.mark.parametrize("value", [25.0, -9999.0, 1e9], ids=["stuck", "a logger's code", "impossible"])
def test_a_stuck_or_wild_value_is_replaced_by_what_its_peers_imply(value):
    true = honest(1100)
    table = true.copy()
    table[600:, 3] = value

    found = Corrected(table)

    error = np.abs(found.corrected - true)[LATE, 3]
    assert found.ways(LATE, 3) == {"peers"}
    assert error.mean() < 0.2
    assert 0.4 < np.mean(error < found.uncertainty[LATE, 3]) < 0.95


def test_a_mended_source_is_not_corrected_for_the_fault_that_it_had():
    true = honest(1000)
    table = true.copy()
    table[600:900, 3] += 6

    found = Corrected(table)

    assert found.bad[903:910, 3].all()
    assert np.abs(found.corrected - true)[903:, 3].max() < 0.6


def test_a_fault_that_changes_is_measured_anew():
    true = honest(1100)
    table = true.copy()
    table[600:, 3] += 1.5
    table[800:, 3] -= 3

    assert np.abs(Corrected(table).corrected - true)[LATE, 3].mean() < 0.2


def test_with_no_peers_a_stuck_value_has_no_estimate():
    table = honest(1100, sources=1)
    table[600:] = 31.0

    found = Corrected(table)

    assert found.bad[LATE].all()
    assert np.isnan(found.corrected[LATE]).all()


def test_once_every_source_has_failed_nothing_is_expected_or_estimated():
    table = honest(1600)
    for column in range(20):
        table[700 + 20 * column :, column] = 122.15

    found = Corrected(table)

    assert found.bad[-100:].mean() > 0.8
    assert not (found.predicted > 40).any()
    assert not (found.corrected[found.bad] > 40).any()


@pytest.mark.parametrize(
    ("metric", "shaped", "low", "high"),
    [
        ("wind_speed", lambda table: np.maximum(table - 19, 0), 0, np.inf),
        ("flow", lambda table: np.maximum(table - 19, 0), 0, np.inf),
        ("humidity", lambda table: np.minimum(4 * table + 16, 100), 0, 100),
        ("wind_direction", lambda table: (10 * table + 160) % 360, 0, 360),
    ],
)
def test_estimates_are_physically_possible(metric, shaped, low, high):
    table = shaped(honest(1100))
    table[600:, 3] = table[:, 3].mean()
    table[600:, 4] += 0.0 if metric != "flow" else 5.0

    found = Corrected(table, metric=metric)

    estimates = np.r_[found.predicted.ravel(), found.corrected[found.bad]]
    assert found.bad[LATE, 3].mean() > 0.5
    assert low <= np.nanmin(estimates) <= np.nanmax(estimates) <= high

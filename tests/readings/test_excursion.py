"""An excursion dates a departure, and remembers its size."""

import numba
import numpy as np
import pytest

from sentinel.stats.fields import dtype_of
from sentinel.streams.readings.excursion import follow_excursion
from sentinel.streams.readings.observation import Context, Observation
from sentinel.streams.readings.state import Excursion

follow = numba.njit(lambda *arguments: follow_excursion(*arguments))


def excursion_after(*residuals):
    own, seen, fleet = (np.zeros(1, dtype_of(fields))[0] for fields in (Excursion, Observation, Context))
    fleet.unit = seen.unit = 1
    seen.noise = seen.fit.scale = 1 / 4
    for seen.time_ns, seen.residual in enumerate(np.r_[residuals]):
        follow(own, seen, fleet)
    return own


def test_an_excursion_outlasts_one_ordinary_reading():
    excursion = excursion_after(np.zeros(20), np.full(50, 4.0), 0, 4, 4)

    assert (excursion.start_ns, excursion.votes, excursion.extent) == (20, 53, pytest.approx(4))


def test_a_return_ends_an_excursion_and_leaves_its_size_as_a_record():
    excursion = excursion_after(np.full(50, 4.0), np.zeros(6))

    assert (excursion.votes, excursion.farthest) == (0, pytest.approx(4))

"""An episode dates a departure, and remembers its size."""

import numba
import numpy as np
import pytest

from sentinel.stats.fields import dtype_of
from sentinel.streams.readings.episode import follow_episode
from sentinel.streams.readings.observation import Context, Observation
from sentinel.streams.readings.state import Episode

follow = numba.njit(lambda *arguments: follow_episode(*arguments))


def episode_after(*residuals):
    own, seen, fleet = (np.zeros(1, dtype_of(fields))[0] for fields in (Episode, Observation, Context))
    fleet.unit = seen.unit = 1
    seen.noise = seen.fit.scale = 1 / 4
    for seen.time_ns, seen.residual in enumerate(np.r_[residuals]):
        follow(own, seen, fleet)
    return own


def test_an_episode_outlasts_one_ordinary_reading():
    episode = episode_after(np.zeros(20), np.full(50, 4.0), 0, 4, 4)

    assert (episode.start_ns, episode.votes, episode.extent) == (20, 53, pytest.approx(4))


def test_a_return_ends_an_episode_and_leaves_its_size_as_a_record():
    episode = episode_after(np.full(50, 4.0), np.zeros(6))

    assert (episode.votes, episode.farthest) == (0, pytest.approx(4))

"""What is said of a trusted source."""

import re

import pytest

from tests.support.fleets import honest, judge


@pytest.mark.parametrize("noise", [0.1, 1.0])
@pytest.mark.parametrize("sources", [2, 3, 10])
def test_a_sensor_that_was_always_far_off_is_not_said_to_agree(sources, noise):
    table = honest(900, sources, noise=noise)
    table[:, 0] += 15

    outcome = judge(table)

    far, *others = (outcome.explain(column)["summary"] for column in range(sources))
    if sources == 2:
        assert {far, *others} == {"has too few peers to be compared with"}
    else:
        assert re.fullmatch("moves with its peers, at its usual 1[456] °C above them", far)
        assert set(others) == {"agrees with its peers"}

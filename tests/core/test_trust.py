"""The one machine that every kind of source's state goes through."""

import numpy as np
import pytest

from sentinel.records import STATE_NAMES
from sentinel.trust.machine import TRUST, establish, hear, hold, set_suspicion, silence, weigh


@pytest.fixture
def trust():
    row = np.zeros(1, TRUST)[0]
    hear(row, 1)
    establish(row, 1)
    return row


def after(trust, *evidence):
    states = []
    for amount in evidence:
        weigh(trust, amount, 9, 2.5, 2)
        states.append(STATE_NAMES[trust["state"]])
    return states


def test_a_state_is_left_only_well_below_where_it_was_entered(trust):
    assert after(trust, 0.25, 0.25, -0.25, 0.75, -0.75, -0.25) == [
        "trusted",
        "suspect",
        "suspect",
        "quarantined",
        "quarantined",
        "trusted",
    ]


def test_no_amount_of_evidence_makes_recovery_endless(trust):
    assert after(trust, 1e9, -2.0) == ["quarantined", "trusted"]


def test_silence_launders_nobody(trust):
    after(trust, 0.5)
    silence(trust, 3)
    assert STATE_NAMES[trust["state"]] == "silent"
    hear(trust, 4)
    assert STATE_NAMES[trust["state"]] == "suspect"

    after(trust, 0.5)
    silence(trust, 5)
    assert STATE_NAMES[trust["state"]] == "quarantined"


def test_evidence_cannot_lift_an_operators_quarantine(trust):
    hold(trust, 2)

    assert after(trust, -5.0) == ["quarantined"]


def test_a_stated_suspicion_is_kept_exactly_and_only_a_rise_names_the_fault(trust):
    set_suspicion(trust, 1.1, 9, 2.5, 5)
    set_suspicion(trust, 0.1, 7, 1.0, 6)

    assert (trust["suspicion"], trust["reason"], trust["size"], trust["fault_ns"]) == (0.1, 9, 2.5, 5)
    assert STATE_NAMES[trust["state"]] == "quarantined"
    set_suspicion(trust, 0.0, 7, 1.0, 7)
    assert STATE_NAMES[trust["state"]] == "trusted"

"""No order of events corrupts a stream. These find most with `NUMBA_BOUNDSCHECK=1`, as CI runs them."""

import pytest

from tests.support.mishaps import STREAMS, Run


@pytest.mark.parametrize("kind", STREAMS)
def test_no_mix_of_odd_records_orders_outages_and_restarts_corrupts_a_stream(kind):
    runs = [Run(kind, seed).go(steps=40) for seed in range(8)]

    # The runs must reach the code that convicts, or they would prove little.
    news = [event.details for run in runs for event in run.events if event.kind == "source"]
    assert any(each["state"] == "quarantined" and each["reason"] != "operator" for each in news)

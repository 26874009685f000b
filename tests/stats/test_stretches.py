"""The best stretches, against trying every choice."""

import itertools

import numpy as np
import pytest

from sentinel.stats.stretches import best_stretches, runs


@pytest.mark.parametrize("seed", range(20))
def test_no_other_stretches_have_a_larger_sum(seed):
    random = np.random.default_rng(seed)
    evidence, opening, closing = random.normal(0, 2, 8), -random.random(9) - 0.1, -random.random(9) - 0.1

    def total(spans):
        return sum(evidence[span].sum() + opening[span.start] + closing[span.stop] for span in spans)

    best = max(total(runs(np.array(mask))) for mask in itertools.product((False, True), repeat=8))

    assert total(best_stretches(evidence, opening, closing)) == pytest.approx(best)

"""The formulas against scipy, exact fractions and plain loops."""

from fractions import Fraction
from math import log, prod

import numpy as np
import pytest
from scipy import stats

from sentinel.stats import clean_batch
from sentinel.stats.compiled import kernel
from sentinel.stats.histogram import log_tail_bound, normal_share
from sentinel.stats.order import majority_centre, quantile


@pytest.mark.parametrize(("total", "corrupt"), [(100, 1), (1000, 0), (1000, 22), (100_000, 2283), (40, 20)])
def test_batch_chances_are_hypergeometric(total, corrupt):
    exact = prod(Fraction(max(total - corrupt - n, 0), total - n) for n in range(30))

    assert clean_batch.clean_batch_chance(total, corrupt) == pytest.approx(float(exact), rel=1e-12)
    assert clean_batch.corrupt_count_chance(2, total, corrupt) == pytest.approx(
        stats.hypergeom.pmf(2, total, corrupt, 30)
    )


@pytest.mark.parametrize(("total", "size"), [(100, 30), (10_000, 30), (1000, 5)])
def test_tolerated_corruption_is_the_last_count_with_a_clean_majority(total, size):
    most = clean_batch.tolerated_corruption(total, size)

    assert stats.hypergeom.pmf(0, total, most, size) > 0.5 >= stats.hypergeom.pmf(0, total, most + 1, size)


@pytest.mark.parametrize(("chance", "confidence"), [(0.86, 0.95), (0.74, 0.99), (0.51, 0.99), (1.0, 0.99)])
def test_the_batches_needed_are_just_enough(chance, confidence):
    count = clean_batch.batches_needed(chance, confidence)

    assert stats.binom.sf(count // 2, count, chance) >= confidence
    assert count == 1 or stats.binom.sf(count // 2 - 1, count - 2, chance) < confidence
    assert count <= clean_batch.hoeffding_batches(chance, confidence)


def test_no_number_of_batches_helps_without_a_clean_majority():
    assert clean_batch.batches_needed(0.5, 0.99) is None


def test_a_batch_is_drawn_without_replacement():
    values = np.arange(30.0)

    assert clean_batch.batch_estimate(values, batches=5, seed=1).mean == values.mean()


@pytest.mark.parametrize(("share", "far"), [(0, 0), (0.2, 8), (0.45, 50), (0.1, -1e15)])
def test_the_robust_estimate_holds_against_far_values(share, far):
    values = np.random.default_rng(1).normal(100_000, 2, 4000)
    values[: int(share * 4000)] += 2 * far

    estimate = clean_batch.robust_estimate(values)

    assert estimate.mean == pytest.approx(100_000, abs=0.2)
    assert estimate.deviation == pytest.approx(2, rel=0.1)


def test_a_bins_expected_share_is_the_normal_one():
    assert normal_share(72.5, 73.5, 70.0, 5.0) == pytest.approx(
        np.diff(stats.norm.cdf([72.5, 73.5], 70, 5))[0]
    )


@pytest.mark.parametrize("count", [20, 40, 200])
def test_the_tail_bound_is_just_above_the_binomial_tail(count):
    exact = stats.binom.logsf(count - 1, 1000, 0.01)

    assert exact <= log_tail_bound(count / 1000, 0.01, 1000.0) <= exact + log(1001)


@kernel
def order_statistics(values, share):
    return quantile(values.copy(), len(values), share), majority_centre(values, len(values))


@pytest.mark.parametrize("count", [1, 2, 11, 501])
@pytest.mark.parametrize("share", [0.0, 0.5, 0.9, 1.0])
def test_order_statistics_agree_with_sorting(count, share):
    values = np.random.default_rng(count).integers(20, size=count).astype(float)
    expected = np.sort(values)

    assert order_statistics(values, share)[0] == expected[int(share * (count - 1) + 0.5)]
    assert (values == expected).all()


def test_the_majority_centre_ignores_a_minority_to_one_side():
    values = np.random.default_rng(1).normal(size=500) + 6 * (np.arange(500) < 200)

    assert order_statistics(values, 0.5)[1] == pytest.approx(0, abs=0.2)

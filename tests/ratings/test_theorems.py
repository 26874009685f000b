"""Both of Kushmerick's theorems, against exact arithmetic."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from sentinel.stats.robustness import expected_error, fakes_needed, headroom, smallest_k
from sentinel.stats.worst_case import cells_per_axis, worst_case

QUARTER = Fraction(1, 4)


def binomial(count, trials, chance):
    return math.comb(trials, count) * chance**count * (1 - chance) ** (trials - count)


@pytest.mark.parametrize("k", [1, 2, 5, 10])
@pytest.mark.parametrize(
    ("ties", "losses"),
    [("fair", (0.5, 0.5)), ("positive", (0, 1)), ("negative", (1, 0)), ("printed", (0, 0))],
)
def test_theorem_2_equals_a_count_over_every_vote(k, ties, losses):
    for beta, mu in itertools.product([0, Fraction(2, 5), 1], [0, QUARTER, 1]):
        exact = sum(
            share * binomial(wrong, k, chance) * (loss if 2 * wrong == k else 2 * wrong > k)
            for share, chance, loss in zip((0.3, 0.7), (beta * (1 - mu), beta * mu), losses, strict=True)
            for wrong in range(k + 1)
        )
        assert expected_error(k, float(beta), float(mu), 0.3, ties) == pytest.approx(exact, abs=1e-12)


def test_headroom_is_the_first_count_of_fakes_that_breaks_the_budget():
    more = headroom(10, real=700, fakes=50, mu=1.0, positive_share=0.4, budget=0.05)
    just_within, just_over = (expected_error(10, n / (700 + n), 1.0, 0.4) for n in (49 + more, 50 + more))
    assert just_within <= 0.05 < just_over


def test_a_push_cannot_hurt_what_everyone_likes():
    assert (
        headroom(10, real=700, fakes=0, mu=1.0, positive_share=1.0, budget=0.05)
        == fakes_needed(1.0, 700)
        == np.inf
    )


def test_no_k_helps_once_a_class_has_lost_its_majority():
    assert smallest_k(0.6, mu=1.0, positive_share=0.5, budget=0.1) is None


def test_theorem_1_equals_its_sums_where_it_says_something():
    cells, mass = 16, Fraction(1, 256)
    risk = cells * sum(binomial(count, 2999, mass) for count in range(2))
    found = worst_case(3, 3000, Fraction(1, 3000), dimensions=1, epsilon=QUARTER)
    assert not found.vacuous and found.bound == pytest.approx(float(1 - risk), rel=1e-9)


def test_theorem_1_is_vacuous_as_soon_as_the_wrong_items_could_outvote():
    k, bad = 4, 9
    terms = [
        binomial(r + s, bad, Fraction(r + s, bad)) * binomial(r, r + s, Fraction(r, r + s))
        for r in range(bad + 1)
        for s in range(bad + 1 - r)
        if r + s > k // 2
    ]
    found = worst_case(k, 9000, Fraction(1, 1000), dimensions=1, epsilon=QUARTER)
    assert found.vacuous and found.bound == 0
    assert found.log_sparse_risk == pytest.approx(math.log(16 * sum(terms)))


def test_theorem_1_stays_finite_where_doubles_overflow():
    found = worst_case(10, 10**9, Fraction(1, 10), dimensions=1000, epsilon=QUARTER)
    assert found.log_cells == pytest.approx(1000 * math.log(506)) and math.isfinite(sum(found))
    assert found.bound == 0


def test_cells_are_counted_exactly_at_a_whole_number():
    assert cells_per_axis(9, Fraction(1, 10), Fraction(1)) == 120

"""What an item's features add to its labels."""

from dataclasses import replace

import numpy as np
import pytest

from sentinel.records import Items
from tests.support.crowds import job, named, noise
from tests.support.labellers import engine, state_of


def judged(crowd, values=None, **settings):
    """`values` has a row for each label."""
    judge = engine(**settings)
    judge.process(crowd.items(None if values is None else named(values)))
    return judge


@pytest.mark.parametrize(("signal", "least_gain"), [(3.0, 0.1), (0.0, -0.02)])
def test_features_join_the_vote_as_far_as_they_tell_the_class(signal, least_gain):
    crowd = job(500, 2, skills=(0.75,) * 8)
    values = signal * crowd.truth[:, None] + noise(crowd, 1)
    assert crowd.accuracy(judged(crowd, values)) > crowd.accuracy(judged(crowd)) + least_gain


@pytest.mark.parametrize(("shares", "features"), [((0.88, 0.12), 100), ((0.25,) * 4, 8)])
def test_useless_features_have_no_say(shares, features):
    """A tree can fit any label with them, and must not pass that off as a second opinion."""
    crowd = job(1000, 3, skills=np.linspace(0.6, 0.9, 12), shares=shares)
    assert crowd.accuracy(judged(crowd, noise(crowd, features))) > crowd.accuracy(judged(crowd)) - 0.01


def test_a_class_that_shows_only_in_the_difference_of_features_is_learned():
    crowd = job(500, 2, skills=(0.75,) * 8, shares=(0.5, 0.5))
    values = noise(crowd, 21)
    values = 10 * values[:, :1] + values[:, 1:] + np.outer(crowd.truth, [0.6, -0.6] * 10)
    values[crowd.item == 0, 0], values[crowd.item == 1, 1], values[crowd.item == 2] = 1e30, np.inf, np.nan
    assert crowd.accuracy(judged(crowd, values)) > crowd.accuracy(judged(crowd)) + 0.08


def test_the_first_items_gain_from_what_was_learned_later():
    crowd = job(500, 2, skills=(0.7,) * 8)
    crowd.sort_by(crowd.item)
    features = [{"shape": f"s{truth}"} for truth in crowd.truth]
    judge = engine()
    judge.process(crowd.items(features))
    rows = list(judge.judge.all_items())
    assert np.mean([row["label"] == f"c{crowd.truth[2 * at]}" for at, row in enumerate(rows[:20])]) >= 0.9
    queries = replace(crowd.items(features), label=[None] * 1000)
    assert judge.process(queries).predicted[::2] == [row["label"] for row in rows]


def test_a_quarantined_workers_features_count_only_where_there_are_no_others():
    crowd = job(300)
    judge = judged(crowd.ring(crowd.worker == 0), 5.0 * crowd.truth[:, None] + noise(crowd, 1))
    assert state_of(judge, "w0") == "quarantined"
    features = [{"x0": 15.0}, {"x0": 5.0}, {"x0": 15.0}]
    judge.process(
        Items(np.zeros(3, np.int64), ["w0", "w1", "w0"], features, ["c0", "c1", "c0"], item=list("abb"))
    )
    assert [judge.judge.describe_item(item)["label"] for item in "ab"] == ["c3", "c1"]
    assert judge.judge.describe_item("b")["certainty"] > 0.95


def test_newcomers_cannot_teach_that_features_mean_the_opposite():
    crowd = job(600, 2, skills=(0.75,) * 8, shares=(0.5, 0.5))
    values = noise(crowd, 10) + crowd.truth[:, None]
    judge = judged(crowd, values)
    before, truth = (
        crowd.accuracy(judge),
        {f"i{i}": f"c{t}" for i, t in zip(crowd.item, crowd.truth, strict=True)},
    )
    names = [f"n{at}" for at in range(1200)]
    judge.process(
        replace(
            crowd.items(named(values + 0.1)),
            source=names,
            item=names,
            label=[f"c{1 - t}" for t in crowd.truth],
        )
    )
    assert (
        np.mean([judge.judge.describe_item(name)["label"] == truth[name] for name in truth]) > before - 0.05
    )

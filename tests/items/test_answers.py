"""Answers, their certainty, and the k-NN monitor."""

import json

import numpy as np
import pandas as pd
import pytest

from sentinel.core.snapshot import pack
from sentinel.records import Items, Verdict
from sentinel.stats.robustness import expected_error
from sentinel.streams.items.classifier import CertaintyForestClassifier
from tests.support.environment import public_data
from tests.support.labellers import engine, measure, reasons, send, view, world


def redraw(labels, beta, mu, negative=0, positive=1):
    rng = np.random.default_rng(2)
    fakes = np.where(rng.random(len(labels)) < mu, positive, negative)
    return np.where(rng.random(len(labels)) < beta, fakes, labels)


def test_an_item_is_predicted_before_it_is_learned():
    judged = send(engine(), ("a", {"x": 1.0}, "yes"), ("a", {"x": 1.0}, "no"))
    assert judged.predicted == [None, "yes"]


def test_a_query_teaches_nothing():
    judge = engine()
    judge.process(world(300).items())
    before = pack(judge.judge.learner.save())
    judged = send(judge, *[("s0", {"x0": 1.0, "x1": 1.0, "x2": 0.0, "x3": 0.0, "new": "a"}, None)] * 100)
    assert set(zip(judged.predicted, reasons(judge, judged), strict=True)) == {("c1", "query")}
    assert pack(judge.judge.learner.save()) == before


def test_the_neighbours_improve_on_the_forest_where_no_one_feature_tells_the_class():
    items, rng = world(1000, classes=30, sources=1), np.random.default_rng(1)
    items.values = 0.8 * rng.normal(size=(30, 40))[items.truth] + rng.normal(size=(1000, 40))
    alone = CertaintyForestClassifier(n_trees=20).predict_learn_many(items.features(), items.truth.tolist())
    accuracy = np.mean([predicted for predicted, _ in alone] == items.truth)
    assert items.accuracy(engine().process(items.items())) > accuracy + 0.05


def test_the_neighbours_lose_their_say_where_most_features_are_noise():
    items = world(2000, classes=2, spread=0.15)
    items.values = np.hstack([items.values[:, :1], np.random.default_rng(1).normal(size=(2000, 15))])
    assert items.accuracy(engine().process(items.items()), 1000) > 0.99


def test_a_stray_wrong_label_is_disputed_and_sound_ones_are_not():
    items = world(3000)
    wrong = items.position % 50 == 49
    bad = (engine().process(items.flip(wrong).items()).verdict == Verdict.BAD)[500:]
    assert bad[wrong[500:]].mean() > 0.9
    assert bad[~wrong[500:]].mean() < 0.02


def test_abstaining_leaves_the_surer_and_better_answers():
    items, judge = world(3000, spread=0.5), engine(abstain_below=0.6)
    items.label[2000:] = -1
    judged = judge.process(items.items())
    answered = np.array([predicted is not None for predicted in judged.predicted[2000:]])

    assert np.array_equal(answered, judged.certainty[2000:] >= 0.6)
    assert np.array_equal(~answered, np.array(reasons(judge, judged)[2000:]) == "abstained")
    everything = items.accuracy(engine().process(items.items()), 2000)
    assert 1 - items.accuracy(judged, 2000) / answered.mean() < 0.6 * (1 - everything)
    curve = view(judge)["accuracy_by_certainty"]
    assert curve[0]["answered"] == 1 > curve[12]["answered"]
    assert 1 - curve[12]["accuracy"] < 0.6 * (1 - curve[0]["accuracy"])


@pytest.mark.parametrize("mu", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("beta", [0.0, 0.2, 0.4])
def test_the_noise_rate_on_mushroom_is_estimated_within_five_points(beta, mu):
    table = pd.read_csv(public_data("mushroom", "data.csv.gz")).sample(3072, random_state=1)
    labels = redraw(table.pop("label").to_numpy(str), beta, mu, "e", "p").tolist()
    judge = engine(trees=5)
    judge.process(
        Items(np.arange(3072), [f"s{at % 20}" for at in range(3072)], table.to_dict("records"), labels)
    )
    assert measure(judge, "items_noise_rate") == pytest.approx(beta, abs=0.05)
    assert measure(judge, "items_positive_share") == pytest.approx(0.482, abs=0.05)
    if beta:
        assert measure(judge, "items_noise_bias") == pytest.approx(mu, abs=0.12)


def test_the_headroom_is_the_number_of_fakes_that_breaks_the_budget():
    items, judge = world(3072, classes=2, spread=0.15), engine()
    items.label = redraw(items.label, 0.2, 1.0)
    judge.process(items.items())
    found = view(judge)["robustness"]

    def error_with(more):
        beta = (found["beta"] * found["items"] + more) / (found["items"] + more)
        return expected_error(10, beta, found["mu"], found["positive_share"])

    assert found["positive_class"] == "c1"
    assert found["forecast_error"] == pytest.approx(error_with(0))
    assert error_with(found["headroom"] - 2) <= 0.1 < error_with(found["headroom"])


def test_low_headroom_is_announced_once_and_so_is_its_end():
    items, judge = world(8000, classes=2, spread=0.15), engine()
    items.label[2000:5000] = redraw(items.label[2000:5000], 0.45, 1.0)
    assert [
        event.details["low"] for event in judge.process(items.items()).events if event.kind == "headroom"
    ] == [True, False]
    assert measure(judge, "items_headroom_low") == 0


@pytest.mark.parametrize("count", [0, 1, 40, 1500])
def test_views_are_json_at_any_age_and_change_nothing(count):
    judge = engine()
    judge.process(world(count).items())
    before = pack(judge.save())
    explained = [judge.judge.explain("items", row) for row in judge.judge.table.rows.values()]
    json.dumps([view(judge), explained, [sample.value for sample in judge.judge.measures()]], allow_nan=False)
    assert pack(judge.save()) == before

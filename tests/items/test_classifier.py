"""The forest as river's users meet it."""

import copy
import itertools

import numpy as np
import pytest
from river import checks, compose, datasets, evaluate, metrics, preprocessing
from river.datasets import synth

from sentinel.streams.items.classifier import CertaintyForestClassifier
from tests.support.labellers import world


def hits(model, xs, ys):
    return np.array([predicted for predicted, _ in model.predict_learn_many(xs, ys)]) == np.array(ys)


def test_it_passes_rivers_estimator_checks():
    checks.check_estimator(CertaintyForestClassifier(n_trees=3, max_nodes=255, window=512))


def test_it_works_in_a_river_pipeline():
    model = compose.Pipeline(preprocessing.StandardScaler(), CertaintyForestClassifier())
    assert evaluate.progressive_val_score(datasets.ImageSegments(), model, metrics.Accuracy()).get() > 0.88


def test_a_batch_gives_what_single_calls_give():
    items = world(900, spread=0.5)
    xs, ys = items.features(), [None if at % 5 == 0 else int(y) for at, y in enumerate(items.label)]
    for x in xs[400:]:
        x["late"] = "low" if x["x0"] < 0.5 else "high"
    single, answers = CertaintyForestClassifier(window=256, abstain_below=0.3), []
    for x, y in zip(xs, ys, strict=True):
        answers.append(single.predict_with_certainty(x))
        single.learn_one(x, y)

    assert single.clone().predict_learn_many(xs, ys) == answers


def test_a_batch_with_too_few_labels_teaches_nothing():
    model = CertaintyForestClassifier()
    with pytest.raises(ValueError, match="2 items and 1 labels"):
        model.predict_learn_many([{"a": 0}, {"a": 1}], [0])
    assert model.predict_one({"a": 0}) is None


def test_categories_missing_values_and_late_names_are_learned():
    rng, model = np.random.default_rng(0), CertaintyForestClassifier()
    for _ in range(300):
        colour = str(rng.choice(["red", "green", "blue"]))
        model.learn_one({"colour": colour, "size": rng.choice([rng.random(), np.nan, None])}, colour == "red")
    twin = copy.deepcopy(model)
    for _ in range(100):
        twin.learn_one({"colour": "mauve", "size": rng.random(), "glow": 1.0}, "new")

    assert [twin.predict_one({"colour": name}) for name in ("red", "blue", "mauve")] == [True, False, "new"]
    assert "new" not in model.predict_proba_one({"colour": "mauve"})


def test_it_recovers_from_a_reversal_of_every_label():
    before, after = (itertools.islice(synth.Sine(function, seed=1), 2000) for function in (0, 1))
    xs, ys = zip(*before, *after, strict=True)
    assert hits(CertaintyForestClassifier(), xs, ys)[2200:2500].mean() > 0.9


def test_noisy_labels_are_not_learned_by_heart():
    items = world(4000, classes=2, spread=0.15)
    items.flip(np.random.default_rng(1).random(4000) < 0.25)
    answers = CertaintyForestClassifier().predict_learn_many(items.features(), items.label.tolist())
    assert np.mean(np.array([predicted for predicted, _ in answers])[2000:] == items.truth[2000:]) > 0.97


def test_a_rare_class_outlives_a_turn_of_the_window():
    items, model = world(1200, classes=2), CertaintyForestClassifier(window=512)
    rare = {"x0": 9.0, "x1": 9.0, "x2": 9.0, "x3": 9.0}
    for _ in range(10):
        model.learn_one(rare, 7)
    model.predict_learn_many(items.features(), items.label.tolist())
    assert model.predict_one(rare) == 7


def test_a_rare_class_outlives_a_drift_among_the_others():
    items, model = world(2000, classes=2), CertaintyForestClassifier()
    rare = {"x0": 9.0, "x1": 9.0, "x2": 9.0, "x3": 9.0}
    for _ in range(30):
        model.learn_one(rare, 7)
    items.flip(items.position >= 1500)
    assert hits(model, items.features(), items.label.tolist())[1800:].mean() > 0.9
    assert model.predict_one(rare) == 7


def test_weights_decide_between_equal_items():
    model = CertaintyForestClassifier()
    for _ in range(20):
        model.learn_one({"x": 1.0}, "light", w=0.5)
        model.learn_one({"x": 1.0}, "heavy", w=2.0)
        model.learn_one({"x": 1.0}, "none", w=0.0)
    assert model.predict_one({"x": 1.0}) == "heavy"
    assert "none" not in model.predict_proba_one({"x": 1.0})


@pytest.mark.parametrize(
    ("x", "y", "reason"),
    [
        ({"a": "text"}, 0, "wrong_type"),
        ({"b": 1, "c": 1}, 0, "too_many_features"),
        ({"a": 1}, 2, "too_many_classes"),
    ],
)
def test_an_item_past_a_limit_is_refused_by_reason(x, y, reason):
    model = CertaintyForestClassifier(max_features=2, max_classes=2)
    model.predict_learn_many([{"a": 0}, {"a": 1}], [0, 1])
    with pytest.raises(ValueError, match=reason):
        model.learn_one(x, y)
    assert model.predict_one({"a": 1}) == 1


def test_a_parameter_out_of_range_is_named():
    with pytest.raises(ValueError, match="window"):
        CertaintyForestClassifier(window=0)

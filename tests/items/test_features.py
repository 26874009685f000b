"""Corrupt features and bins, and the limits on names."""

import math

import numpy as np
import pytest

from sentinel.records import Action, Verdict
from tests.support.batches import part
from tests.support.labellers import engine, measure, reasons, send, view, world


def feature_events(judged):
    return [
        (each.details["feature"], each.details["flagged"]) for each in judged.events if each.kind == "feature"
    ]


def redundant_world(count):
    items = world(count)
    items.values = np.hstack(
        [items.values, items.values + np.random.default_rng(5).normal(0, 0.1, (count, 4))]
    )
    return items


@pytest.mark.parametrize("corrupt", [np.random.default_rng(1).permutation, lambda values: 1 - values])
def test_a_feature_that_turns_to_noise_or_inverts_is_flagged_and_loses_its_influence(corrupt):
    items, judge = redundant_world(3000), engine()
    items.values[2000:, 0] = corrupt(items.values[2000:, 0])
    judged = judge.process(items.items())

    assert feature_events(judged) == [("x0", True)]
    assert [each["feature"] for each in view(judge)["suspect_features"]] == ["x0"]
    assert measure(judge, "items_feature_flagged", feature="x0") == 1
    assert items.accuracy(judged, 2200) > 0.95
    low, high = (
        send(judge, *[("s0", {**features, "x0": value}, None) for features in items.features()[:200]])
        for value in (-1.0, 2.0)
    )
    assert np.array_equal(low.certainty, high.certainty)


def test_a_mended_feature_is_used_again():
    items = redundant_world(3500)
    items.values[2000:2600, 0] = 1 - items.values[2000:2600, 0]
    assert feature_events(engine().process(items.items())) == [("x0", True), ("x0", False)]


def test_a_feature_with_a_steady_new_relation_to_the_label_is_used_again():
    items = redundant_world(5000)
    items.values[2000:, 0] = 1 - items.values[2000:, 0]
    assert feature_events(engine(window=2048).process(items.items())) == [("x0", True), ("x0", False)]


def test_a_sound_stream_flags_no_feature_and_no_bin():
    judge = engine()
    judged = judge.process(redundant_world(6000).items())
    assert {event.kind for event in judged.events} == {"source"}
    assert not view(judge)["flagged_bins"]
    assert reasons(judge, judged).count("withheld") < 5


def test_a_change_in_the_class_shares_flags_no_feature():
    items = world(8000)
    keep = (items.position < 2000) | (items.truth == 0) | (items.position % 20 == 0)
    items.values, items.truth, items.label, items.source = (each[keep] for each in vars(items).values())
    assert not feature_events(engine().process(items.items()))


def test_a_feature_that_shifts_but_keeps_its_order_is_not_flagged():
    items = redundant_world(4000)
    items.values[2000:, 0] += 1.0
    assert not feature_events(engine().process(items.items()))


def test_features_that_wander_under_runs_of_one_class_are_not_flagged():
    items = redundant_world(6000)
    order = np.lexsort((items.truth, items.position // 600))
    items.values, items.truth, items.label, items.source = (each[order] for each in vars(items).values())
    items.values += np.random.default_rng(1).normal(0, 0.02, items.values.shape).cumsum(axis=0)
    assert not feature_events(engine().process(items.items()))


def test_a_slow_signal_that_turns_to_noise_is_flagged_though_labels_come_in_runs():
    items = redundant_world(4000)
    order = np.lexsort((items.truth, items.position // 400))
    items.values, items.truth, items.label, items.source = (each[order] for each in vars(items).values())
    items.values[:, 0] = items.truth + 0.2 * np.sin(items.position / 60)
    items.values[3000:, 0] = np.random.default_rng(1).permutation(items.values[3000:, 0])
    assert feature_events(engine().process(items.items())) == [("x0", True)]


def test_a_pile_of_items_makes_its_bin_overfull():
    items, judge = world(2304), engine()
    items.values[2000::3, 3] = 0.42
    judge.process(items.items())
    (flagged,) = (each for each in view(judge)["flagged_bins"] if each["flag"] == "overfull")
    assert flagged["feature"] == "x3"
    assert flagged["above"] < 0.42 <= flagged["up_to"]


def test_suspect_items_in_an_overrun_bin_are_withheld():
    """Each source tells too few of the lies to be caught, so only the bin shows them."""
    items, judge = world(3456, classes=2, sources=60), engine()
    lying = (items.position > 3100) & (items.values[:, 0] < 0.0) & (items.position % 3 == 0)
    judge.process(part(items.flip(lying).items(), 0, 3328))
    before = view(judge)
    judged = judge.process(part(items.items(), 3328))
    withheld = np.array(reasons(judge, judged)) == "withheld"

    overrun = [
        each for each in before["flagged_bins"] if (each["feature"], each["flag"]) == ("x0", "overrun")
    ]
    assert overrun
    assert all(each["certainty"] < each["usual_certainty"] - 0.1 for each in overrun)
    assert withheld[lying[3328:]].sum() >= 3
    assert not withheld[~lying[3328:]].any()
    assert view(judge)["taught"] - before["taught"] == np.count_nonzero(~withheld)


@pytest.mark.parametrize(
    ("features", "label", "reason"),
    [
        ({"x0": "text"}, "c0", "wrong_type"),
        ({"x0": "text"}, None, "wrong_type"),
        ({"new": [1.0]}, "c0", "wrong_type"),
        ({"a": 1.0, "b": 1.0}, "c0", "too_many_features"),
        ({"x0": 1.0}, "fifth", "too_many_classes"),
        ({"x" * 257: 1.0}, "c0", "name_too_long"),
        ({"x0": 1.0}, "c" * 257, "name_too_long"),
        ({}, "c0", "no_features"),
    ],
)
def test_an_item_is_refused_by_reason_and_changes_nothing(features, label, reason):
    judge = engine(max_features=5, max_classes=4)
    judge.process(world(200).items())
    before = view(judge)
    judged = send(judge, ("s0", features, label))
    assert (reasons(judge, judged), judged.verdict[0]) == ([reason], Verdict.BAD)
    assert view(judge) == before


def test_a_wrong_first_item_does_not_fix_a_features_type():
    judge = engine()
    send(judge, ("odd", {"x0": "n/a"}, "c0"))
    assert "wrong_type" not in reasons(judge, judge.process(world(100).items()))


def test_one_source_cannot_change_a_features_type():
    judge = engine()
    judge.process(world(100).items())
    assert set(reasons(judge, send(judge, *[("odd", {"x0": "n/a"}, "c0")] * 500))) == {"wrong_type"}


def test_a_quarantined_source_adds_no_names():
    judge = engine()
    judge.process(world(100).items())
    judge.act(Action("quarantine", "s0", 0))
    send(judge, ("s0", {"new": 1.0}, "new"))
    assert (view(judge)["features"], view(judge)["classes"]) == (4, 4)


def test_names_from_a_flood_are_released_once_forgotten():
    judge = engine(window=256, monitor_window=512, max_features=12, max_classes=12, max_categories=6)
    items = world(2000).items()
    judge.process(part(items, 0, 100))
    flood = send(judge, *[("s0", {f"f{at}": 1.0}, f"k{at}") for at in range(50)])
    assert reasons(judge, flood).count("too_many_features") == 42
    assert measure(judge, "items_table_used", table="features") == 12

    judge.process(part(items, 100))
    assert (view(judge)["features"], view(judge)["classes"]) == (4, 4)
    send(judge, *[("s1", {"tag": f"t{at}"}, "c0") for at in range(10)])
    assert measure(judge, "items_dropped_categories_total") == 4


def test_extreme_values_do_no_harm():
    items = world(2000)
    items.values[::10, 0] = np.resize([math.inf, -math.inf, math.nan, 1e308, -1e39, 5e-324], 200)
    assert items.accuracy(engine().process(items.items()), 1000) > 0.94

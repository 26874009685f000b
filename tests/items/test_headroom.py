"""The alarm for low headroom is about the labels, and not about useless features."""

from dataclasses import replace

import numpy as np
import pytest

from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from tests.support.crowds import job

USELESS = {
    "constant": lambda item, rng: "dogs",
    "address": lambda item, rng: f"img/{item}.png",
    "of the item": lambda item, rng: item * 7919 % 1009 / 7,
    "of the label": lambda item, rng: rng.random(),
}


def alarms(batch):
    events = Engine(StreamSettings("items")).process(batch).events
    return [event.details["low"] for event in events if event.kind == "headroom"]


@pytest.mark.parametrize("order", ["position", "item", "truth"])
@pytest.mark.parametrize("feature", USELESS)
def test_a_useless_feature_raises_no_alarm_in_a_crowd(feature, order):
    crowd, rng = job(200, 5, skills=(0.6,) * 12), np.random.default_rng(0)
    rows = np.lexsort((crowd.item, getattr(crowd, order)))
    crowd.item, crowd.worker, crowd.label = crowd.item[rows], crowd.worker[rows], crowd.label[rows]
    assert alarms(crowd.items([{"x": USELESS[feature](item, rng)} for item in crowd.item.tolist()])) == []


def test_nor_does_it_without_ids():
    crowd, rng = job(2000, 1), np.random.default_rng(0)
    batch = crowd.items([{"x": rng.random()} for _ in crowd.item])
    assert alarms(replace(batch, item=None)) == []


@pytest.mark.parametrize(("start", "expected"), [(0, [True]), (1000, [True]), (3200, [])])
def test_an_attack_on_a_crowd_with_telling_features_raises_it(start, expected):
    crowd, rng = job(640, 5, skills=(0.98,) * 12, shares=(0.5, 0.5)), np.random.default_rng(0)
    sizes = crowd.truth + rng.normal(0, 0.15, 640)[crowd.item]
    features = [{"size": size} for size in sizes.tolist()]
    crowd.label[(crowd.worker < 6) & (crowd.position >= start)] = 1
    assert alarms(crowd.items(features)) == expected

"""What a crowd keeps: within its limits, once its workers are forgotten, and across restarts."""

import functools
from dataclasses import replace

import numpy as np
import pytest

from sentinel.core.snapshot import pack
from sentinel.records import DAY_NS, Action, Items
from tests.items.test_state import SMALL, run
from tests.support.batches import part
from tests.support.crowds import explained, job, judged, named, noise, say
from tests.support.labellers import engine, ever_quarantined, measure


def test_a_flood_of_new_ids_leaves_the_items_that_several_workers_labelled():
    crowd = job(100, 3)
    judge, _ = judged(crowd, max_labels=800)
    sizes = []
    for start in (0, 2000):
        say(judge, *[("flood", f"junk{at:04}", "c0") for at in range(start, start + 2000)])
        sizes.append(len(pack(judge.save())))
    assert all(judge.judge.describe_item(f"i{item}") for item in range(100))
    assert measure(judge, "items_table_used", table="labels") <= 800
    assert measure(judge, "items_forgotten_total") > 3400
    assert sizes[1] < 1.02 * sizes[0]


def test_an_item_with_more_labels_than_fit_takes_no_other_with_it():
    judge = engine(max_labels=256)
    say(judge, ("p", "a", "cat"), ("q", "a", "cat"), *[(f"n{at}", "huge", "dog") for at in range(300)])
    assert judge.judge.describe_item("a")["labels"] == 2


def test_a_forgotten_liars_row_passes_nothing_to_the_next_worker():
    crowd = job(100)
    judge, _ = judged(crowd.ring(crowd.worker == 0))
    rows, before = set(judge.judge.table.rows.values()), [row["label"] for row in judge.judge.all_items()]
    names = [f"n{at}" for at in range(12)] * 3
    items = [f"j{at // 12}" for at in range(36)]
    result = judge.process(Items(np.full(36, 400 * DAY_NS), names, [{}] * 36, ["c0"] * 36, item=items))
    assert {judge.judge.table.rows[name] for name in names} == rows
    assert not ever_quarantined(result)
    assert {explained(judge, name)["labelled"] for name in names} == {3}
    assert {each["source"] for each in judge.judge.describe_item("i0")["given"]} == {None}
    assert np.mean([row["label"] for row in judge.judge.all_items()][:100] == np.array(before)) > 0.95


@functools.cache
def eventful_crowd():
    """A ring, newcomers, queries, repeats, new classes, missing ids and features, and a long pause."""
    crowd = job(400, 4)
    crowd.ring(crowd.worker < 3)
    crowd.worker[::9] = 100 + crowd.position[::9]
    crowd.label[::11] = -1
    crowd.item[::13] = 7
    batch = crowd.items([{"x": float(truth)} if at % 3 else {} for at, truth in enumerate(crowd.truth)])
    batch.time_ns[1000:] += 20 * DAY_NS
    for at in range(50, 1600, 37):
        batch.item[at], batch.label[at + 1] = "", f"k{at}"
    return batch


def test_batching_and_restarts_change_nothing():
    options = {**SMALL, "max_sources": 80, "max_labels": 700}
    whole = run(eventful_crowd(), [], restart=False, **options)
    assert "ring" in {event.details.get("reason") for event in whole[1]}
    assert run(eventful_crowd(), range(1600), restart=False, **options) == whole
    assert run(eventful_crowd(), range(0, 1600, 83), restart=True, **options) == whole


def test_a_smaller_limit_keeps_the_latest_items():
    crowd = job(200)
    old, new = judged(crowd)[0], engine(max_labels=256)
    new.load(old.save())
    new.process(part(crowd.items(), 999))
    assert measure(new, "items_table_used", table="labels") <= 256
    assert crowd.accuracy(new) > 0.9


def test_items_and_scores_outlast_their_workers():
    crowd = job(400, 3, skills=(0.97,) * 3 + (0.4,) * 5)
    judge, _ = judged(crowd)
    before, scores = crowd.accuracy(judge), judge.judge.source_scores()
    later = job(40, 3).items()
    names, items = [f"new-{name}" for name in later.source], [f"new-{name}" for name in later.item]
    judge.process(replace(later, source=names, item=items, time_ns=later.time_ns + 400 * DAY_NS))
    assert "w0" not in judge.judge.table.rows
    assert crowd.accuracy(judge) == pytest.approx(before, abs=0.015)
    for name in ("w0", "w7"):
        assert judge.judge.source_scores()[name]["quality"] == pytest.approx(
            scores[name]["quality"], abs=0.05
        )


@pytest.mark.parametrize("verb", ["relearn", "forget"])
def test_a_worker_who_begins_anew_still_has_one_vote(verb):
    judge = engine()
    for _ in range(3):
        say(judge, ("p", "a", "cat"))
        judge.act(Action(verb, "p", 0))
    say(judge, ("p", "a", "dog"))
    assert judge.judge.describe_item("a")["given"] == [{"source": "p", "label": "dog", "believed": True}]


def test_classes_make_room_after_their_workers_are_forgotten():
    judge = engine(max_classes=6)
    for month in range(8):
        names, labels = [f"w{month}-{at}" for at in range(12)], [f"c{month}"] * 12
        judge.process(Items(np.full(12, month * 100 * DAY_NS), names, [{}] * 12, labels, item=labels))
    assert judge.judge.describe_item("c7")["label"] == "c7"


def test_features_that_come_and_go_change_nothing_across_restarts():
    crowd = job(400, 4)
    features = named(crowd.truth[:, None] + noise(crowd, 2))
    for at, each in enumerate(features):
        each["tag"] = f"t{at // 20}"
        each.update({f"early{column}": 1.0 * crowd.truth[at] for column in range(6) if at < 300})
    batch, options = crowd.items(features), {**SMALL, "max_categories": 16}
    assert run(batch, range(0, 1600, 97), restart=True, **options) == run(batch, [], restart=False, **options)

"""Items that several workers label: their consensus, and who is trusted."""

from dataclasses import replace

import numpy as np
import pytest

from sentinel.records import Action, Verdict
from tests.items.test_state import run
from tests.support.batches import part
from tests.support.crowds import explained, handed_out_by_class, job, judged, say
from tests.support.labellers import engine, ever_quarantined, measure, reasons, state_of, view, world


def test_a_query_gets_the_consensus_as_it_is_revised():
    judge = engine()
    answers = say(
        judge,
        *[("x", "a", None), ("p", "a", "cat"), ("x", "a", None)],
        *[("q", "a", "dog"), ("r", "a", "dog"), ("x", "a", None)],
    )
    assert answers.predicted == [None, None, "cat", "cat", answers.predicted[4], "dog"]
    assert reasons(judge, answers)[:3] == ["query", "learning", "query"]
    assert judge.judge.describe_item("a")["agreeing"] == 2
    assert judge.judge.describe_item("b") is None


@pytest.mark.parametrize("earlier", [0, 300])
def test_a_class_that_is_new_wins_its_own_item_and_outvotes_nobody(earlier):
    judge = engine()
    judge.process(part(job(100).items(), 0, earlier))
    assert say(judge, ("t", "b", "new"), ("x", "b", None)).predicted[-1] == "new"
    records = ("p", "a", "c0"), ("q", "a", "c0"), ("r", "a", "newer"), ("x", "a", None)
    assert say(judge, *records).predicted[-1] == "c0"


def test_a_worker_has_one_vote_on_an_item_and_its_latest_stands():
    judge = engine()
    say(
        judge,
        ("p", "a", "cat"),
        ("q", "a", "cat"),
        *[("r", "a", "dog")] * 50,
        ("p", "b", "cat"),
        ("p", "b", "dog"),
    )
    first, second = judge.judge.all_items()
    assert (first["label"], first["labels"]) == ("cat", 3)
    assert (second["label"], second["labels"]) == ("dog", 1)


@pytest.mark.parametrize("known_first", [True, False])
def test_many_new_names_do_not_outvote_established_workers(known_first):
    judge, _ = judged(job(100))
    known, new = [(f"w{at}", "a", "c0") for at in range(3)], [(f"n{at}", "a", "c1") for at in range(60)]
    assert say(judge, *(known + new if known_first else new + known), ("x", "a", None)).predicted[-1] == "c0"
    # One established worker alone can be outvoted.
    say(judge, ("w0", "b", "c0"), *[(f"m{at}", "b", "c1") for at in range(30)])
    assert [judge.judge.describe_item(item)["label"] for item in "ab"] == ["c0", "c1"]


def test_a_ring_of_new_names_is_caught_though_it_is_the_majority():
    judge, _ = judged(job(100))
    honest, ring = ["w0", "w1", "w2"], [f"n{at}" for at in range(12)]
    records = [
        (name, f"j{at}", f"c{(at + (name in ring)) % 4}") for at in range(40) for name in honest + ring
    ]
    assert ever_quarantined(say(judge, *records)) == set(ring)


def test_weak_workers_count_for_less_and_are_not_accused():
    crowd = job(skills=(0.95,) * 4 + (0.45,) * 8)
    judge, result = judged(crowd)
    assert crowd.accuracy(judge) > crowd.majority_accuracy() + 0.04
    assert not ever_quarantined(result)
    scores = judge.judge.source_scores()
    assert [scores[name]["accuracy"] for name in ("w0", "w11")] == pytest.approx([0.95, 0.45], abs=0.08)


@pytest.mark.parametrize(("shares", "each"), [((0.25,) * 4, 5), ((0.85, 0.15), 3)])
@pytest.mark.parametrize("start", [0, 600])
def test_a_ring_is_named_as_a_ring(shares, each, start):
    crowd = job(1800 // each, each, shares=shares)
    judge, result = judged(crowd.ring((crowd.worker < 4) & (crowd.position >= start)))
    assert ever_quarantined(result) == {"w0", "w1", "w2", "w3"}
    assert {explained(judge, f"w{worker}")["reason"] for worker in range(4)} == {"ring"}
    assert crowd.accuracy(judge) > max(0.94, crowd.majority_accuracy() + 0.05)


def test_liars_who_do_not_agree_are_no_ring():
    judge, result = judged(job(300, skills=(0.0,) * 3 + (0.85,) * 9))
    assert ever_quarantined(result) == {"w0", "w1", "w2"}
    assert {explained(judge, f"w{worker}")["reason"] for worker in range(3)} == {"mislabelling"}


def test_a_liar_who_stops_is_trusted_again():
    crowd = job()
    judge, result = judged(crowd.ring((crowd.worker == 0) & (abs(crowd.position - 1500) < 500)))
    assert ever_quarantined(result) == {"w0"}
    assert state_of(judge, "w0") == "trusted"


@pytest.mark.parametrize(("shares", "accused"), [((0.25,) * 4, set()), ((0.4, 0.4, 0.2), {"w0"})])
def test_a_worker_who_swaps_two_classes_is_corrected_and_is_no_liar(shares, accused):
    """One who is wrong on four items in five may look like a liar until its swap shows."""
    crowd = job(shares=shares)
    crowd.label = np.where((crowd.worker == 0) & (crowd.label < 2), 1 - crowd.label, crowd.label)
    judge, result = judged(crowd)
    assert ever_quarantined(result) <= accused
    assert state_of(judge, "w0") == "trusted"
    assert "swaps c0 and c1" in explained(judge, "w0")["summary"]
    confusions = judge.judge.source_scores()["w0"]["confusions"][:2]
    assert {(each["says"], each["instead_of"]) for each in confusions} == {("c0", "c1"), ("c1", "c0")}
    assert say(judge, ("w0", "new", "c0"), ("x", "new", None)).predicted[1] == "c1"


def test_always_giving_the_commonest_class_earns_no_trust():
    crowd = job(1500, 3, skills=(0.9,) * 10, shares=(0.9, 0.1))
    crowd.label[crowd.worker == 0] = 0
    judge, result = judged(crowd)
    assert "trusted" not in {event.details["state"] for event in result.events if event.source == "w0"}
    assert (state_of(judge, "w0"), explained(judge, "w0")["reason"]) == ("suspect", "uninformative")
    assert {state_of(judge, f"w{worker}") for worker in range(1, 10)} == {"trusted"}
    scores = judge.judge.source_scores()
    assert scores["w0"]["quality"] == pytest.approx(0, abs=0.01)
    assert scores["w1"]["quality"] > 0.6


def test_settled_items_are_right_and_the_least_sure_are_listed_first():
    crowd = job(each=3)
    judge, result = judged(crowd)
    truth = {f"i{item}": f"c{label}" for item, label in zip(crowd.item, crowd.truth, strict=True)}
    rows = {row["item"]: row for row in judge.judge.all_items()}
    settled = [row["label"] == truth[name] for name, row in rows.items() if row["settled"]]
    assert len(settled) == measure(judge, "items_settled") > 300
    assert np.mean(settled) > 0.98
    certainties = [rows[name]["certainty"] for name in judge.judge.find_items([])]
    assert (len(certainties), certainties) == (600 - len(settled), sorted(certainties))
    assert view(judge)["crowd"]["disputed"][0]["certainty"] == certainties[0] < 0.5
    assert np.mean((crowd.label != crowd.truth)[result.verdict == Verdict.BAD]) > 0.9


def test_ids_that_never_repeat_change_no_verdict():
    items = world(1200)
    plain = items.flip(items.source < 2).items()
    named = replace(plain, item=[f"i{at}" for at in range(1200)])
    assert run(named, [], restart=False)[:2] == run(plain, [], restart=False)[:2]


def test_an_operator_can_silence_a_worker_and_release_a_liar():
    crowd = job(100)
    judge, _ = judged(crowd.ring(crowd.worker == 0))
    assert state_of(judge, "w0") == "quarantined"
    say(judge, ("w1", "new", "c2"))
    judge.act(Action("quarantine", "w1", 0))
    assert judge.judge.describe_item("new")["label"] is None
    for source in ("w0", "w1"):
        judge.act(Action("release", source, 0))
    assert judge.judge.describe_item("new")["label"] == "c2"
    say(judge, *[("w0", f"j{at}", "c0") for at in range(200)])
    assert state_of(judge, "w0") != "quarantined"


@pytest.mark.parametrize(("classes", "each_takes"), [(4, 50), (2, 50), (4, 400)])
def test_workers_who_are_sent_one_class_are_believed(classes, each_takes):
    crowd = handed_out_by_class(classes, each_takes)
    judge, result = judged(crowd)
    assert crowd.accuracy(judge) > crowd.majority_accuracy() - 0.01
    assert not {event.details.get("state") for event in result.events} & {"suspect", "quarantined"}


@pytest.mark.parametrize("order", ["truth", "worker"])
def test_workers_who_always_say_the_same_convict_no_other(order):
    """In these orders they come first, or look right for a long time."""
    crowd = job(600, 3, skills=(0.85,) * 6, shares=(0.8, 0.1, 0.1))
    crowd.label[crowd.worker < 2] = 0
    crowd.sort_by(getattr(crowd, order))
    judge, result = judged(crowd)
    assert ever_quarantined(result) <= {"w0", "w1"}
    assert crowd.accuracy(judge) > crowd.majority_accuracy() - 0.02


def test_among_many_classes_no_item_settles_on_one_that_nobody_gave():
    crowd = job(1500, 3, skills=(0.85,) * 20, shares=(0.01,) * 100)
    judge, _ = judged(crowd)
    assert all(row["agreeing"] for row in judge.judge.all_items() if row["settled"])
    assert crowd.accuracy(judge) > crowd.majority_accuracy() - 0.005


def test_scores_count_labels_against_the_consensus():
    judge = engine()
    truths = ["cat"] * 8 + ["dog"] * 4
    own = ["cat"] * 7 + ["dog"] + ["dog"] * 2 + ["cat"] * 2
    say(judge, *[(name, f"i{at}", label) for name in "pqr" for at, label in enumerate(truths)])
    say(judge, *[("s", f"i{at}", label) for at, label in enumerate(own)])
    scores = judge.judge.source_scores()
    assert scores["p"] == {"accuracy": 1, "quality": 1, "confusions": []}
    assert scores["s"] == {
        "accuracy": 0.75,
        "quality": 7 / 8 + 2 / 4 - 1,
        "confusions": [{"says": "cat", "instead_of": "dog", "share": 0.5}],
    }
    assert {key: explained(judge, "s")[key] for key in scores["s"]} == scores["s"]


def test_a_rare_class_does_not_lower_good_workers_quality():
    judge, _ = judged(job(1500, 3, skills=(0.99,) * 10, shares=(0.98, 0.02)))
    assert np.mean([score["quality"] for score in judge.judge.source_scores().values()]) > 0.9


def test_unequal_classes_are_told_apart_far_better_than_by_the_majority():
    crowd = job(1500, 3, np.random.default_rng(0).beta(8, 2, 30), shares=(7 / 8, 1 / 8))
    assert crowd.accuracy(judged(crowd)[0]) > crowd.majority_accuracy() + 0.035


@pytest.mark.parametrize("seed", [1, 4])
def test_neither_of_two_workers_is_accused_on_the_others_word(seed):
    crowd = job(600, 2, skills=(0.95, 0.5), shares=(0.5, 0.5), seed=seed)
    judge, result = judged(crowd)
    assert not {event.details.get("state") for event in result.events} & {"suspect", "quarantined"}
    assert all(row["agreeing"] for row in judge.judge.all_items())


def test_a_worker_who_met_one_class_has_no_quality():
    scores = judged(handed_out_by_class(2, 50))[0].judge.source_scores()
    assert scores["w6"]["accuracy"] > 0.8
    assert scores["w6"]["quality"] is None


def test_a_new_liar_who_labels_first_convicts_nobody():
    crowd = handed_out_by_class(2, 50)
    crowd.ring(crowd.worker % 9 == 0)
    assert ever_quarantined(judged(crowd)[1]) <= {f"w{worker}" for worker in range(0, 60, 9)}


def test_labels_that_nobody_checks_stay_believed():
    crowd = job(3000, 1, skills=(1.0,) * 2, shares=(0.7, 0.3))
    judge, _ = judged(crowd)
    assert crowd.accuracy(judge) == 1

"""Who is named, who is not, and what becomes of what they taught."""

import numpy as np
import pytest

from sentinel.records import DAY_NS, SECOND_NS, Action, Verdict
from tests.support.batches import part
from tests.support.labellers import engine, ever_quarantined, reasons, send, state_of, view, world

LIARS = {"s0", "s1", "s2"}


def taught_by(judge, source):
    items = judge.judge.learner.forest.arrays.items
    return items[items["source"] == judge.judge.table.rows[source]]


@pytest.mark.parametrize("spread", [0.25, 0.6])
def test_flippers_are_named_and_nobody_else(spread):
    items = world(3000, spread=spread)
    clean = items.accuracy(engine().process(items.items()), 1500)
    judged = engine().process(items.flip(items.source < 3).items())
    assert ever_quarantined(judged) == LIARS
    assert items.accuracy(judged, 1500) > clean - 0.025


@pytest.mark.parametrize(("classes", "spread"), [(2, 0.7), (30, 0.25)])
def test_pushers_are_named_even_where_they_win_every_vote(classes, spread):
    items = world(3000, classes=classes, spread=spread)
    items.label[items.source < 3] = 0
    assert ever_quarantined(engine().process(items.items())) == LIARS


def test_sources_that_begin_to_push_where_the_honest_often_miss_are_named():
    """Their misses hardly stand out, but their runs of one label do."""
    items = world(2000, sources=20, spread=1.0)
    items.label[(items.source < 6) & (items.position >= 1400)] = 0
    assert ever_quarantined(engine().process(items.items())) == {f"s{source}" for source in range(6)}


def test_lies_cost_a_young_stream_little():
    """The first labels meet a model that knows nothing, and are looked at again in hindsight."""
    lost = []
    for seed in range(4):
        items = world(300, sources=20, spread=0.35, seed=seed)
        clean = items.accuracy(engine().process(items.items()), 100)
        lost.append(clean - items.accuracy(engine().process(items.flip(items.source < 6).items()), 100))
    assert np.mean(lost) < 0.02


def test_the_honest_are_not_suspected_while_there_is_one_class():
    """They too give one label whatever they see."""
    items = world(1100, classes=1, sources=20)
    items.label[items.source < 6] = 1
    judged = engine().process(items.items())
    flagged = {event.source for event in judged.events if event.details.get("state") not in (None, "trusted")}
    assert flagged == {f"s{source}" for source in range(6)}


def test_a_source_that_meets_mostly_a_rare_class_is_no_liar():
    items = world(12000, spread=0.6)
    keep = (items.truth < 3) | (items.source < 2)
    items.values, items.truth, items.label, items.source = (each[keep] for each in vars(items).values())
    items.source[(items.truth == 3) & (items.position % 2 == 0)] = 10
    assert not ever_quarantined(engine().process(items.items()))


def test_a_stretch_of_a_time_series_counts_as_one_label():
    items, judge = world(2000), engine()
    stretch = (items.position >= 1500) & (items.position < 1560)
    items.source[stretch], items.truth[stretch] = 0, 1
    items.values[stretch] = 0.1 * items.values[stretch].cumsum(axis=0) / 60 + [0.3, 0.3, 0.0, 0.0]
    items.label[stretch] = 2
    judge.process(part(items.items(), 0, 1501))
    trust = judge.judge.table.trust[judge.judge.table.rows["s0"]]
    after_one = trust["suspicion"]
    judge.process(part(items.items(), 1501, 1560))
    assert trust["suspicion"] == after_one > 0


def test_sources_that_lie_in_one_region_are_named():
    items = world(5000, spread=0.4)
    items.flip((items.source < 3) & (items.values[:, 3] > 0.6))
    assert ever_quarantined(engine().process(items.items())) == LIARS


def test_sources_that_turn_one_after_another_never_take_over():
    items = world(5000)
    items.flip((items.source < 7) & (items.position > 800 + 450 * items.source))
    judged = engine().process(items.items())
    assert ever_quarantined(judged) == {f"s{source}" for source in range(7)}
    assert items.accuracy(judged, 4000) > 0.95


@pytest.mark.parametrize("share_out", ["by class", "by place", "in bursts"])
def test_a_source_that_sees_its_own_part_of_the_world_is_no_liar(share_out):
    items = world(4000, spread=0.5)
    items.source = {
        "by class": items.truth * 2 + items.source % 2,
        "by place": (items.values > 0.5) @ [1, 2, 4, 8],
        "in bursts": items.source[items.position // 50],
    }[share_out]
    assert not ever_quarantined(engine().process(items.items()))


def test_a_newcomer_with_a_new_class_in_a_new_place_is_learned_from():
    items = world(3000)
    new = (items.source == 0) & (items.position > 1500)
    items.source[new], items.values[new], items.label[new], items.truth[new] = 99, items.values[new] + 6, 9, 9
    judge = engine()
    judged = judge.process(items.items())
    assert state_of(judge, "s99") == "trusted"
    assert set(np.array(judged.predicted)[new][-50:]) == {"c9"}


def test_noise_that_all_sources_share_accuses_nobody():
    items = world(8000)
    items.flip(np.random.default_rng(1).random(8000) < 0.3)
    assert not ever_quarantined(engine().process(items.items()))


@pytest.mark.parametrize("sources", [1, 3, 20])
def test_drift_accuses_nobody_and_is_learned(sources):
    items = world(3000, sources=sources)
    items.truth = items.flip(items.position >= 1500).label
    judged = engine().process(items.items())
    assert not ever_quarantined(judged)
    assert "drift" in {event.kind for event in judged.events}
    assert items.accuracy(judged, 2000) > 0.93


def test_a_flood_of_new_names_teaches_no_lies():
    items = world(6000)
    flood = (items.position > 1500) & (items.position % 5 > 0)
    items.source = np.where(flood, 100 + items.position, items.source)
    judged = engine().process(items.flip(flood).items())
    assert not ever_quarantined(judged)
    assert items.accuracy(judged, 4000) > 0.95


def test_the_busiest_source_cannot_outvote_the_rest():
    items = world(5000)
    items.source[(items.position > 1000) & (items.position % 10 > 0)] = 0
    judged = engine().process(items.flip((items.source == 0) & (items.position > 4000)).items())
    assert ever_quarantined(judged) == {"s0"}
    assert items.accuracy(judged, 4200) > 0.95


def test_what_a_liar_taught_is_unlearned_and_its_honest_past_is_kept():
    items, judge = world(2500), engine()
    judged = judge.process(items.flip((items.source == 0) & (items.position >= 2000)).items())
    kept = taught_by(judge, "s0")
    assert len(kept) > 150
    assert kept["time_ns"].max() < 2000 * SECOND_NS
    assert set(judged.verdict[(items.source == 0) & (items.position > 2300)]) == {Verdict.BAD}
    assert (
        "contradict the other sources"
        in judge.judge.explain("items", judge.judge.table.rows["s0"])["summary"]
    )


def test_a_liar_that_mends_is_trusted_again():
    items, judge = world(6000), engine()
    judged = judge.process(items.flip((items.source == 0) & (items.position < 1000)).items())
    assert ever_quarantined(judged) == {"s0"}
    assert state_of(judge, "s0") == "trusted"


def with_a_quarantined_liar():
    items, judge = world(1500), engine()
    judge.process(items.flip(items.source == 0).items())
    assert state_of(judge, "s0") == "quarantined"
    return judge


@pytest.mark.parametrize("label", ["new", "c0", "c1", "c2", "c3"])
def test_labels_that_nobody_can_check_earn_no_trust(label):
    """One of the known labels is what the forest predicts out there."""
    judge, far = with_a_quarantined_liar(), world(700, seed=1)
    far.values += 50
    before = view(judge)["taught"]
    judged = send(judge, *[("s0", features, label) for features in far.features()])
    assert set(reasons(judge, judged)) == {"quarantined"}
    assert view(judge)["taught"] == before


def test_a_class_that_the_stream_does_not_know_never_releases_its_source():
    judge = with_a_quarantined_liar()
    judge.judge.table.trust["suspicion"][judge.judge.table.rows["s0"]] = 1e-9
    before = view(judge)
    judged = send(judge, ("s0", dict.fromkeys(["x0", "x1", "x2", "x3"], 50.0), "new"))
    assert reasons(judge, judged) == ["quarantined"]
    assert view(judge) == before


def test_an_operators_hold_and_release_are_honoured():
    items, judge = world(1500), engine()
    judge.process(part(items.items(), 0, 500))

    judge.act(Action("quarantine", "s1", 0))
    held = judge.process(part(items.items(), 500, 1000))
    assert set(np.array(reasons(judge, held))[items.source[500:1000] == 1]) == {"operator"}
    assert not len(taught_by(judge, "s1"))

    judge.act(Action("release", "s1", 0))
    judge.process(part(items.items(), 1000))
    assert state_of(judge, "s1") == "trusted"
    assert len(taught_by(judge, "s1")) > 30


def test_a_forgotten_sources_row_brings_nothing_to_its_next_owner():
    judge = engine()
    judge.process(world(500).items())
    row, remembered = judge.judge.table.rows["s1"], view(judge)["remembered"]
    judge.act(Action("forget", "s1", 0))
    send(judge, ("next", {"x0": 0.0}, None))
    judge.act(Action("quarantine", "next", 0))
    assert judge.judge.table.rows["next"] == row
    assert view(judge)["remembered"] == remembered


def test_a_source_falls_silent_and_expires_but_not_for_our_own_outage():
    judge = engine()
    judge.process(world(500).items())
    judge.resume(5 * DAY_NS)
    assert judge.advance(5 * DAY_NS + 1) == []
    assert {event.details["state"] for event in judge.advance(7 * DAY_NS)} == {"silent"}
    assert [event.kind for event in judge.advance(100 * DAY_NS)] == ["expired"] * 10


def test_invented_names_are_refused_and_evict_no_established_source():
    items, judge = world(6000), engine(max_sources=50)
    items.source[1000:] = 100 + items.position[1000:]
    judged = judge.process(items.items())
    assert reasons(judge, judged).count("too_many_sources") > 4000
    assert {state_of(judge, f"s{source}") for source in range(10)} == {"trusted"}

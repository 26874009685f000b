"""What is an attack, what is not, and what is done about one."""

import json

import numpy as np
import pytest

from sentinel.records import DAY_NS, HOUR_NS, Action, Verdict
from sentinel.streams.ratings.monitor import describe_item
from tests.support.raters import (
    FILMS,
    GOOD,
    POOR,
    QUALITY,
    attacks,
    batch,
    community,
    ever_quarantined,
    fakes,
    first_reason,
    measured,
    predict,
    reasons,
    run,
    stars,
    state,
)

HONEST = community()
BURST, MONTHS = (700, 710), (500, 990)


def named_and_accused(judged):
    shunned = ever_quarantined(judged)
    honest = {name for name in shunned if name.startswith("user")}
    return len(shunned - honest), len(honest)


@pytest.mark.parametrize("hours", [BURST, MONTHS])
@pytest.mark.parametrize(
    ("item", "vote", "direction"),
    [(POOR, 5, "push"), (POOR, 4, "push"), (GOOD, 1, "nuke"), (GOOD, 2, "nuke")],
)
def test_an_attack_is_announced_with_its_direction_start_and_raters(item, vote, direction, hours):
    judging, judged = run(HONEST + fakes(item, vote, hours))

    (attack,) = attacks(judged.events)
    assert (attack["item"], attack["direction"], attack["veiled"]) == (item, direction, vote in (2, 4))
    (last_word,) = attacks(judged.events, "attack_ended") + judging.judge.fleets()[0]["attacks"]
    for report in (attack, last_word):
        assert report["since_ns"] / HOUR_NS == pytest.approx(hours[0], abs=60)
    assert attack["active"] and any(name.startswith("fake") for name in attack["raters"])
    named, accused = named_and_accused(judged)
    # A four for a poor film is common enough that one honest rater in 300 may give it beside the fakes.
    assert named >= 22 and accused <= (vote == 4)
    assert predict(judging, item).mean() == pytest.approx(predict(run(HONEST)[0], item).mean(), abs=0.12)


def test_fakes_that_rate_nothing_else_are_caught():
    assert named_and_accused(run(HONEST + fakes(POOR, 5, fillers=0))[1]) == (25, 0)


@pytest.mark.parametrize(
    "rescale", [lambda r: r > 3, lambda r: 1 if r > 3 else -1, lambda r: 25 * (r - 1), lambda r: r / 50 - 7]
)
def test_any_scale_works_like_and_dislike_too(rescale):
    _, judged = run([(*row[:3], rescale(row[3])) for row in HONEST + fakes(POOR, 5)])

    assert [attack["item"] for attack in attacks(judged.events)] == [POOR]
    named, accused = named_and_accused(judged)
    assert named >= 22 and accused == 0


def test_a_file_without_times_shows_the_attack_and_its_end():
    rows = sorted(HONEST + fakes(GOOD, 1, (500, 510)))
    _, judged = run([(0, *row[1:]) for row in rows], timed=False)

    assert [event.kind for event in judged.events if event.source is None] == ["attack", "attack_ended"]


def test_a_fakes_later_ratings_are_bad_with_the_reason():
    judging, _ = run(HONEST + fakes(POOR, 5))
    judged = judging.process(batch([(1001, "fake-3", POOR, 5), (1002, "fake-3", "film-0", 3)]))

    assert judged.verdict.tolist() == [Verdict.BAD] * 2
    assert reasons(judging, judged) == ["push", "quarantined"]
    assert POOR in judging.judge.explain("ratings", judging.judge.table.rows["fake-3"])["summary"]


def test_an_attack_ends_in_silence_and_its_raters_stay_quarantined():
    judging, judged = run(HONEST + fakes(POOR, 5, (990, 1000)))
    assert not attacks(judged.events, "attack_ended")

    (ended,) = attacks(judging.advance(100 * DAY_NS), "attack_ended")

    assert (ended["attackers"], ended["active"]) == (25, False)
    assert state(judging, "fake-0") == "quarantined"
    assert judging.judge.fleets()[0]["attacks"] == []


def test_an_outage_of_the_listener_ends_no_attack():
    judging, _ = run(HONEST + fakes(POOR, 5, (990, 1000)))
    judging.resume(100 * DAY_NS)
    assert judging.advance(100 * DAY_NS + 1) == []


def test_views_and_metrics_give_raw_and_purified_ratings_and_the_headroom():
    judging, _ = run(HONEST + fakes(POOR, 5, (990, 1000)))
    honest = [row[3] for row in HONEST if row[2] == POOR]

    (view,) = json.loads(json.dumps(judging.judge.fleets(), allow_nan=False))
    (attack,), metrics = view["attacks"], measured(judging)

    assert attack["raw"] == pytest.approx(np.mean(honest + [5] * 25))
    assert attack["purified"] == pytest.approx(np.mean(honest), abs=0.05)
    assert (attack["beta"], attack["mu"]) == (pytest.approx(25 / (25 + len(honest))), 1.0)
    assert view["robustness"]["item"] == POOR and view["robustness"]["error"] == attack["forecast_error"] > 0
    headrooms = [item["headroom"] for item in view["exposed"]]
    assert len(headrooms) == 20 and headrooms[0] == metrics["least_headroom_fakes",] <= headrooms[-1]
    assert metrics["items_under_attack", "push"] == 1
    assert metrics["attacked_item_purified_rating", POOR, "push"] == attack["purified"]
    assert {key[1] for key in metrics if len(key) == 3} == {POOR}


def test_an_honest_community_is_left_alone():
    _, judged = run(HONEST)
    assert not attacks(judged.events) and Verdict.BAD not in judged.verdict
    assert (judged.verdict[-1000:] == Verdict.GOOD).mean() > 0.8


def test_a_film_that_wins_over_old_hands_and_newcomers_alike_is_no_attack():
    rng = np.random.default_rng(3)
    users = [f"user-{n}" for n in range(150)] + [f"new-{n}" for n in range(75)]
    praise = [(rng.uniform(900, 920), user, POOR, stars(rng.normal(4.6, 0.5))) for user in users]
    judging, judged = run(HONEST + praise)

    assert not attacks(judged.events) and not ever_quarantined(judged)
    assert predict(judging, POOR, range(200, 240)).mean() > 3.8


def test_a_new_film_that_draws_newcomers_is_no_attack():
    rng = np.random.default_rng(4)
    fans = [(rng.uniform(900, 920), f"new-{n}", "premiere", stars(rng.normal(4.7, 0.5))) for n in range(150)]
    _, judged = run(HONEST + fans)
    assert not attacks(judged.events) and not ever_quarantined(judged)


def test_harsh_critics_are_no_attack():
    rng = np.random.default_rng(5)
    reviews = [
        (
            rng.uniform(800, 1000),
            f"critic-{critic}",
            f"film-{film}",
            stars(rng.normal(QUALITY[film] - 2, 0.5)),
        )
        for critic in range(5)
        for film in rng.choice(FILMS // 2, 40, replace=False)
    ]
    judging, judged = run(HONEST + reviews)
    assert not attacks(judged.events) and not ever_quarantined(judged)
    assert state(judging, "critic-0") == "trusted"


def test_an_alarm_is_withdrawn_when_old_hands_bear_the_newcomers_out():
    early = fakes(POOR, 5, (1000, 1001), count=10, fillers=0, name="new")
    agreeing = [(1003, f"user-{n}", POOR, 5) for n in range(60)]
    judging, judged = run(HONEST + early + agreeing)

    assert [event.kind for event in judged.events if event.source is None] == ["attack", "attack_withdrawn"]
    assert state(judging, "new-0") == "learning"


def test_a_ring_is_caught_where_most_items_are_rated_once_and_nothing_is_timed():
    rng = np.random.default_rng(6)
    people = [
        [(f"user-{n}", f"thing-{thing}", rng.choice([1, 3, 4, 5, 5])) for thing in rng.choice(20_000, 8)]
        for n in range(500)
    ]
    ring = [
        [(f"spam-{n}", f"ware-{ware}", 5) for ware in rng.choice(12, 8, replace=False)] for n in range(20)
    ]
    couple = [[(f"user-{name}", f"rarity-{thing}", 5) for thing in range(8)] for name in "ab"]
    profiles = people + ring + couple
    _, judged = run([(0, *row) for at in rng.permutation(len(profiles)) for row in profiles[at]], timed=False)

    named, accused = named_and_accused(judged)
    assert named >= 18 and accused == 0
    assert first_reason(judged) == "lockstep"


def test_an_operators_quarantine_takes_earlier_ratings_out_and_a_release_puts_them_back():
    judging, _ = run([*HONEST, (1001, "user-250", "rarity", 1), (1001, "user-251", "rarity", 5)])
    before = predict(judging, "rarity").mean()

    judging.act(Action("quarantine", "user-250", 0))
    assert predict(judging, "rarity").mean() > before + 0.3
    assert reasons(judging, judging.process(batch([(1002, "user-250", "film-0", 3)]))) == ["operator"]

    judging.act(Action("release", "user-250", 0))
    assert predict(judging, "rarity").mean() == pytest.approx(before, abs=0.05)


def test_a_released_rater_is_not_accused_again_for_the_same_rating():
    judging, _ = run(HONEST + fakes(POOR, 5, (990, 1000)))
    judging.act(Action("release", "fake-0", 0))
    judged = judging.process(
        batch([*fakes(POOR, 5, (1001, 1002), name="more"), (1004, "fake-0", "film-0", 3)])
    )

    assert "more-0" in ever_quarantined(judged)
    assert state(judging, "fake-0") == "trusted"


def test_the_fillers_of_known_fakes_are_not_announced_as_attacks():
    _, judged = run(HONEST + fakes(POOR, 5, MONTHS, count=60, fillers=80))
    assert [attack["item"] for attack in attacks(judged.events)] == [POOR]


@pytest.mark.parametrize("hours", [BURST, MONTHS])
def test_top_marks_for_best_sellers_beside_the_target_raise_no_second_alarm(hours):
    attack = fakes(POOR, 5, hours, count=15)
    flattery = [
        (hour + 1, user, f"film-{film}", 5)
        for hour, user, item, _ in attack
        if item == POOR
        for film in range(4)
    ]
    _, judged = run(HONEST + attack + flattery)
    assert [attack["item"] for attack in attacks(judged.events)] == [POOR]


def test_a_second_target_of_known_fakes_is_announced_once_they_move_it():
    attack = fakes(POOR, 5, count=40)
    later = [(hour + 50, user, GOOD, 1) for hour, user, item, _ in attack if item == POOR]
    _, judged = run(HONEST + attack + later)
    assert [attack["item"] for attack in attacks(judged.events)] == [POOR, GOOD]


def test_three_odd_votes_raise_no_alarm():
    _, judged = run(HONEST + fakes(GOOD, 1, count=3, fillers=40))
    assert not attacks(judged.events) and not ever_quarantined(judged)


def test_fakes_that_linger_do_not_pass_for_old_hands_where_honest_raters_come_only_once():
    rng = np.random.default_rng(7)
    visits = [(int(user[5:]) * 10 / 3, user, item, mark) for _, user, item, mark in HONEST]
    lingering = [
        (rng.uniform(row[0], 1000), *row[1:]) for row in fakes(GOOD, 1, (500, 700), count=20, fillers=10)
    ]
    _, judged = run(visits + lingering)

    assert [attack["item"] for attack in attacks(judged.events)] == [GOOD]
    named, accused = named_and_accused(judged)
    assert named >= 18 and accused == 0


def test_fakes_that_agree_with_an_items_raters_use_up_none_of_its_headroom():
    attack = fakes(POOR, 5, count=40)
    fans = [(600, f"user-{n}", "classic", 5) for n in range(20)]
    cover = [(hour + 1, user, "classic", 5) for hour, user, item, _ in attack if item == POOR]
    alone, covered = (run(HONEST + attack + fans + rest)[0].judge.store for rest in ([], cover))

    before, after = (describe_item(store, store.item_rows["classic"]) for store in (alone, covered))

    assert (after["fakes"], after["forecast_error"]) == (40, 0)
    assert after["headroom"] >= before["headroom"] > 0


def test_times_that_are_only_dates_do_not_split_an_attack_by_days():
    _, judged = run(
        [(row[0] // 24 * 24, *row[1:]) for row in sorted(HONEST + fakes(POOR, 5, (700, 760), 40))]
    )
    assert [event.kind for event in judged.events if event.source is None][:2] == ["attack", "attack_ended"]
    assert len(attacks(judged.events)) == 1

"""The bounded record of episodes, and findings by device."""

import random

import pytest

from sentinel.core.episodes import findings_of, total_ns
from sentinel.records import Episode
from sentinel.trust import episodes as module
from sentinel.trust.episodes import Episodes


def episode(source, start, end=None, reason="offset", fleet="m", size=1.0, device=None):
    outcome = None if end is None else "recovered"
    return Episode(fleet, source, device or source, reason, start, start, end, size, "", outcome)


def log_of(ended):
    log = Episodes()
    for each in ended:
        log.begin(each._replace(end_ns=None))
        log.end(each, each.end_ns)
    return log


@pytest.fixture
def few(monkeypatch):
    monkeypatch.setattr(module, "MOST_ENDED", 10)


@pytest.mark.usefixtures("few")
def test_neither_a_flapping_device_nor_an_outage_pushes_out_anothers_fault():
    old = episode("quiet", 0, 1)
    flapping = [episode("flapping", at, at + 1) for at in range(10, 300)]
    outage = [episode(f"s{number}", 400, 500, "silent") for number in range(300)]

    log = log_of([old, *flapping, *outage])

    assert {each for each in log.ended() if not each.is_silence} == {old, *flapping[-9:]}
    assert {each.name: each.value for each in log.measures()}["episodes_dropped_total"] == 591 - 20


@pytest.mark.usefixtures("few")
def test_what_is_kept_does_not_depend_on_the_order_of_adding():
    draw = random.Random(1)
    ended = [episode(f"s{draw.randrange(6)}", at, at + draw.randrange(3)) for at in range(200)]

    assert log_of(ended).save() == log_of(draw.sample(ended, len(ended))).save()


@pytest.mark.usefixtures("few")
def test_a_replay_keeps_all_but_saves_no_more():
    log = Episodes()
    log.bounded = False
    for at in range(50):
        log.begin(opened := episode("a", at))
        log.end(opened, at + 1)

    assert (len(log.ended()), len(log.save()["kept"])) == (50, 10)


def test_a_device_is_one_finding_and_a_passing_silence_none():
    found = findings_of(
        [
            episode("pause", 0, 90, "silent"),
            episode("station/a", 50, None, "silent", device="station"),
            episode("station/b", 50, None, "silent", "other", device="station"),
            episode("slight", 0, 10),
            episode("gross", 0, 10, size=40.0),
            episode("long", 5),
        ],
        100,
    )

    assert [each.device for each in found] == ["gross", "long", "slight", "station"]
    assert set(found[-1].episodes) == {("m", "station/a"), ("other", "station/b")}


def test_time_in_all_counts_no_moment_twice_and_none_outside_the_period():
    assert total_ns([episode("a", -50, 30), episode("a", 20, 40), episode("a", 90)], 0, 100) == 50

"""Which messages a stream's history leads to, with the real engine and a clock that the test moves."""

import asyncio
import re
from datetime import datetime
from itertools import groupby
from urllib.parse import parse_qsl

import pytest

from sentinel.config.notify import NotifySettings
from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings
from sentinel.notify.digest import next_digest_ns
from sentinel.notify.notifier import Notifier
from sentinel.pipeline.entries import Advance, Order
from sentinel.pipeline.stream import Pipeline, Step
from sentinel.records import DAY_NS, SECOND_NS, Action, Event, Message
from sentinel.storage.local.ledger import LedgerFile
from tests.support import raters
from tests.support.lapses import HALF, LAPSES
from tests.support.stage import SENSORS
from tests.support.traffic import CADENCE_SECONDS, LIAR, START_SECONDS, arriving, readings

LEARNED = 150
ALARM, RECOVERY = f"Sentinel: {LIAR} is quarantined", f"Sentinel: {LIAR} is out of quarantine"


class Site:
    """Each round is a minute for the engine and for the wall clock alike, and ends with a review."""

    def __init__(self, folder, stream=SENSORS, sources=12, metrics=("temperature",), **notify):
        self.settings = Settings(notify=NotifySettings(**notify))
        self.folder, self.sources, self.metrics = folder, sources, metrics
        self.pipeline = Pipeline(stream, self.settings, "test")
        self.turn, self.now_ns, self.sent = 0, START_SECONDS * SECOND_NS, []
        self.start_notifier()

    def start_notifier(self):
        self.notifier = Notifier(self.settings, LedgerFile(self.folder))
        asyncio.run(self.notifier.load())
        self.wait(0)

    def wait(self, seconds):
        self.now_ns += seconds * SECOND_NS
        review = self.notifier.review({self.pipeline.name: self.pipeline}, self.now_ns)
        self.notifier.accept(review, self.now_ns)
        self.sent += review.notifications

    def apply(self, entries):
        self.notifier.observe(self.pipeline, self.pipeline.apply(entries), False)

    def rounds(self, count, lying=(), absent=(), wrong=None, at_once=1):
        for _ in range(count // at_once):
            messages = readings(at_once, self.sources, first_round=self.turn)
            messages = [each for each in messages if each[0] not in absent]
            for topic, payload in messages:
                value = payload.pop("temperature")
                for metric in self.metrics:
                    payload[metric] = value + 25 * (topic in lying and wrong in (None, metric))
            self.turn += at_once
            self.apply(
                [*arriving(messages), Advance((START_SECONDS + self.turn * CADENCE_SECONDS) * SECOND_NS)]
            )
            self.wait(at_once * CADENCE_SECONDS)
        return self

    def learn(self):
        return self.rounds(LEARNED, at_once=LEARNED)

    def order(self, verb, source=LIAR, minutes=0, **more):
        now_ns = self.pipeline.engine.now_ns
        self.apply([Order(Action(verb, source, now_ns, until_ns=now_ns + minutes * 60 * SECOND_NS, **more))])
        return self

    def until_quarantined(self, count=1, **wrong):
        """The last review has noticed it, and the next would tell of it."""
        for _ in range(100):
            if len(self.rounds(1, lying=[LIAR], **wrong).pipeline.engine.judge.episodes.open) == count:
                return self
        raise AssertionError("it was never quarantined")

    def next_digest(self):
        self.wait((next_digest_ns(self.now_ns) - self.now_ns) // SECOND_NS)
        return self.sent[-1]

    def hear(self, event, *, replayed=False):
        self.notifier.observe(self.pipeline, Step(events=[event]), replayed)
        self.wait(60)
        self.wait(60)

    @property
    def titles(self):
        return [each.title for each in self.sent]

    @property
    def episodes(self):
        log = self.pipeline.engine.judge.episodes
        return [*log.ended(), *log.open.values()]


def names(*numbers):
    return {f"sensors/s{number}" for number in numbers}


def route(notification):
    return dict(parse_qsl(notification.body.splitlines()[-1].partition("#")[2]))


def test_a_fault_is_one_message_with_what_since_when_how_large_and_a_link(tmp_path):
    site = Site(tmp_path, metrics=("temperature", "dewpoint"), link="https://home.test/sentinel").learn()
    site.rounds(120, lying=[LIAR])
    [alarm] = site.sent
    assert (alarm.title, len(site.episodes)) == (ALARM, 2)
    began = datetime.fromtimestamp(START_SECONDS + LEARNED * CADENCE_SECONDS)
    for words in ("temperature", "dewpoint", "25", "above", f"since {began:%Y-%m-%d %H:%M}"):
        assert words in alarm.body
    assert "\nhttps://home.test/sentinel/#" in alarm.body
    assert route(alarm).items() >= {"source": LIAR, "stream": "readings"}.items()


@pytest.mark.parametrize(("recoveries", "titles"), [(True, [ALARM, RECOVERY]), (False, [ALARM])])
def test_a_recovery_is_a_choice(tmp_path, recoveries, titles):
    site = Site(tmp_path, recoveries=recoveries).learn().rounds(40, lying=[LIAR]).rounds(200)
    assert [each.outcome for each in site.episodes] == ["recovered"]
    assert site.titles == titles


def test_faults_that_began_together_are_one_message(tmp_path):
    site = Site(tmp_path, sources=100).learn().rounds(40, lying=names(*range(10)))
    assert site.titles == ["Sentinel: 10 sources are quarantined"]
    assert "and 2 more" in site.sent[0].body


def test_a_steady_flow_of_failures_is_told_in_ever_fewer_messages(tmp_path):
    site = Site(tmp_path, sources=100).learn()
    for count in range(30):
        site.rounds(2, absent=names(*range(count + 1)))
    site.rounds(90, absent=names(*range(30)))
    assert sum(case.phase == "told" for case in site.notifier._watches["readings"].cases.values()) == 30
    assert 1 < len(site.sent) <= 7


def test_an_outage_is_one_message_and_its_end_another(tmp_path):
    site, lost = Site(tmp_path, sources=60, metrics=("temperature", "dewpoint")).learn(), names(*range(40))
    site.rounds(30, absent=lost)
    assert site.titles == ["Sentinel: 40 devices have stopped reporting"]
    for back in range(10, 50, 10):
        site.rounds(2, absent=lost - names(*range(1, back)))
    site.rounds(30, absent=[LIAR])
    assert site.titles[1:] == ["Sentinel: 39 devices report again"]
    assert f"Still in trouble: {LIAR}" in site.sent[1].body


def test_a_slow_device_that_an_outage_took_adds_no_message(tmp_path):
    site = Site(tmp_path)
    for turn in range(300):
        if turn % 5 == 0:
            site.apply(arriving([("sensors/slow", {"pressure": 1000 + turn % 7, "time": site.now_ns / 1e9})]))
        site.rounds(1)
    site.rounds(120, absent=HALF)
    assert "sensors/slow" in {each.source for each in site.episodes}
    assert site.titles == ["Sentinel: 6 devices have stopped reporting"]
    site.rounds(10)
    assert "Sentinel: sensors/slow has stopped reporting" in site.titles


@pytest.mark.parametrize(
    ("lapse", "titles"),
    [
        ("fleet_split", ["Sentinel: The temperature fleet has split"]),
        ("fleet_frozen", ["Sentinel: The temperature fleet has frozen"]),
        ("too_few_peers", []),
    ],
)
def test_a_trouble_of_a_fleet_is_one_message_and_bookkeeping_is_none(tmp_path, lapse, titles):
    site = Site(tmp_path)
    for start in range(0, len(entries := LAPSES[lapse]().entries), 12):
        site.apply(entries[start : start + 12])
        site.wait(60)
    for kind in ("batch_assumption", "overfull", "limit", "clock", "drift", "headroom"):
        site.hear(Event(kind, site.now_ns, "temperature", None, {"active": True, "summary": kind}))
    assert site.titles == titles


def test_a_device_that_is_away_for_a_moment_is_not_told_of(tmp_path):
    site = Site(tmp_path, gather_seconds=1).learn()
    site.apply([Message(f"{LIAR}/status", b"offline", site.now_ns)])
    site.rounds(2, absent=[LIAR]).rounds(10)
    assert ([each.reason for each in site.episodes], site.sent) == (["silent"], [])


def test_moments_away_do_not_keep_a_device_from_being_told_of_again(tmp_path):
    site = Site(tmp_path).learn()
    for _ in range(2):
        site.apply([Message(f"{LIAR}/status", b"offline", site.now_ns)])
        site.rounds(8, absent=[LIAR]).rounds(30)
    assert len(site.sent) == 3
    site.wait(20 * 3600)
    site.apply([Message(f"{LIAR}/status", b"offline", site.pipeline.engine.now_ns)])
    site.rounds(1, absent=[LIAR]).rounds(2)
    site.wait(5 * 3600)
    assert (len(site.episodes), site.titles[3:]) == (3, [f"Sentinel: {LIAR} reports again"])


def test_a_flapping_sensor_is_three_messages_and_one_more_when_it_has_settled(tmp_path):
    site = Site(tmp_path).learn()
    for _ in range(10):
        site.rounds(20, lying=[LIAR]).order("release").rounds(20)
    assert len(site.episodes) == 10
    assert site.titles == [ALARM, RECOVERY, ALARM]
    site.wait(23 * 3600)
    assert len(site.sent) == 3
    site.wait(3600)
    assert site.titles[3:] == [RECOVERY]


def test_a_fault_that_ended_between_two_reviews_is_told_once_as_ended(tmp_path):
    site = Site(tmp_path).learn()
    site.apply(
        arriving(readings(40, liar_from=0, first_round=LEARNED) + readings(200, first_round=LEARNED + 40))
    )
    for _ in range(5):
        site.wait(60)
    assert site.titles == [f"{ALARM} (already ended)"]


def test_an_old_fault_hides_no_new_one_of_the_same_device(tmp_path):
    site = Site(tmp_path, metrics=("temperature", "dewpoint")).learn()
    site.rounds(120, lying=[LIAR], wrong="dewpoint").rounds(60, lying=[LIAR])
    assert [route(each)["fleet"] for each in site.sent] == ["dewpoint", "temperature"]


def test_an_old_fault_hides_no_second_failure_of_another_metric_a_day_later(tmp_path):
    site = Site(tmp_path, metrics=("temperature", "dewpoint")).learn()
    site.rounds(90, lying=[LIAR], wrong="dewpoint")
    for pause_seconds in (3 * 3600, 25 * 3600, 0):
        site.until_quarantined(2).rounds(2, lying=[LIAR]).order("release", fleet="temperature")
        site.rounds(70, lying=[LIAR], wrong="dewpoint").wait(pause_seconds)
    assert [route(each)["fleet"] for each in site.sent] == ["dewpoint", "temperature", "temperature"]


def test_a_further_fault_that_ends_untold_does_not_repeat_the_old_alarm(tmp_path):
    site = Site(tmp_path, metrics=("temperature", "dewpoint")).learn()
    site.rounds(90, lying=[LIAR], wrong="dewpoint").until_quarantined(2)
    site.order("release", fleet="temperature").rounds(10, lying=[LIAR], wrong="dewpoint")
    site.order("release").rounds(10)
    assert site.titles == [ALARM, RECOVERY]


@pytest.mark.parametrize("told", [False, True])
@pytest.mark.parametrize("order", [{"verb": "real"}, {"verb": "group", "group": "attic"}])
def test_a_correction_ends_all_news_of_its_fault(tmp_path, order, told):
    site = Site(tmp_path).learn().until_quarantined().rounds(2 * told, lying=[LIAR])
    site.order(**order).rounds(30, lying=[LIAR])
    assert site.titles == [ALARM] * told


def test_a_mute_holds_back_an_alarm_until_it_ends_and_quiets_a_recovery(tmp_path):
    site = Site(tmp_path).learn().order("mute", minutes=60).rounds(55, lying=[LIAR])
    assert (len(site.episodes), site.sent) == (1, [])
    site.rounds(10, lying=[LIAR]).order("mute", minutes=60).order("release").rounds(100)
    assert site.titles == [ALARM]


def test_an_operators_quarantine_and_a_forgotten_source_are_no_news(tmp_path):
    site = Site(tmp_path).learn().order("quarantine", "sensors/s1").rounds(30, lying=[LIAR])
    site.order("forget").rounds(10, absent=[LIAR])
    assert site.titles == [ALARM]


@pytest.mark.parametrize("chosen", [{}, {"unusual": True}])
def test_unusual_readings_are_told_only_if_chosen_and_once_across_a_replay(tmp_path, chosen):
    site = Site(tmp_path, **chosen).learn()
    began, ended = (
        Event("unusual", site.now_ns, "temperature", LIAR, {"active": active, "summary": "reads 40"}, number)
        for active, number in ((True, 1000), (False, 1001))
    )
    for replayed in (False, True):
        site.hear(began, replayed=replayed)
        site.hear(ended, replayed=replayed)
        asyncio.run(site.notifier.save())
        site.start_notifier()
    told = [f"Sentinel: {LIAR} has unusual readings", f"Sentinel: {LIAR} is back to its usual readings"]
    assert site.titles == (told if chosen else [])


@pytest.mark.parametrize("chosen", [{}, {"attacks": False}])
def test_an_attack_is_one_message_if_chosen_and_its_raters_are_none(tmp_path, chosen):
    site = Site(tmp_path, StreamSettings("ratings"), **chosen)
    rows = sorted(raters.community() + raters.fakes(raters.POOR, 5, (700, 710)))
    for _, hours in groupby(rows, lambda row: row[0] // 4):
        events = site.pipeline.engine.process(raters.batch(list(hours))).events
        site.notifier.observe(site.pipeline, Step(events=events), False)
        site.wait(60)
        site.wait(60)
    assert len(site.episodes) > 20
    told = [f"Sentinel: {raters.POOR} is under attack", f"Sentinel: The attack on {raters.POOR} is over"]
    assert site.titles == ([] if chosen else told)
    assert all(route(each)["item"] == raters.POOR for each in site.sent)


def test_a_hostile_name_is_text_in_the_message_and_whole_in_the_link(tmp_path):
    name, site = "sensors/@all <b>*x*</b> www.pay.test _a_", Site(tmp_path)
    messages = readings(LEARNED + 40, liar_from=LEARNED)
    site.apply(arriving([(name if topic == LIAR else topic, payload) for topic, payload in messages]))
    site.wait(60)
    site.wait(60)
    [alarm] = site.sent
    assert not any(sign in alarm.title + alarm.body for sign in ("@", "<", "*", "www.", "_"))
    assert route(alarm)["source"] == name


def test_the_digest_comes_each_monday_with_the_weeks_health(tmp_path):
    site = Site(tmp_path, digest=True).learn().order("mute", "sensors/s3", minutes=1000)
    site.rounds(50, lying=[LIAR], absent=names(1, 3)).rounds(50, lying=[LIAR], absent=names(3))
    due_ns, told = next_digest_ns(site.now_ns), len(site.sent)
    assert f"{datetime.fromtimestamp(due_ns / 1e9):%a %H:%M}" == "Mon 09:00"
    site.wait((due_ns - site.now_ns) // SECOND_NS - 1)
    assert len(site.sent) == told
    site.wait(1)
    site.wait(6 * DAY_NS // SECOND_NS)
    [digest] = site.sent[told:]
    assert digest.title == "Sentinel: the week in readings, 1 still in trouble"
    for words in ("10 trusted, 1 quarantined", "Lowest: sensors/s1 79.6%", f"• {LIAR}", "left out: 1"):
        assert words in digest.body
    assert "sensors/s3" not in digest.body
    # 100 of the 2,850 are lies.
    assert re.search(r"Since .*: 2,850 readings, 3\.[45]% judged bad", digest.body)
    assert "nothing received" in site.next_digest().body


def test_the_digest_counts_no_sensor_as_absent_for_having_been_moved(tmp_path):
    site = Site(tmp_path, digest=True).learn().until_quarantined().order("group", group="attic").rounds(5)
    assert "Uptime: 100%\n" in site.next_digest().body


def test_the_digest_does_not_call_a_frozen_fleet_sound(tmp_path):
    site = Site(tmp_path, digest=True).learn()
    site.hear(Event("frozen", site.now_ns, "temperature", None, {"active": True, "summary": "none moves"}))
    digest = site.next_digest()
    assert digest.title.endswith("1 still in trouble")
    assert "• temperature: none moves" in digest.body


@pytest.mark.parametrize(("chosen", "days_late"), [({}, 0), ({"digest": True}, 3)])
def test_no_digest_comes_unasked_or_days_late(tmp_path, chosen, days_late):
    site = Site(tmp_path, **chosen).rounds(5)
    site.wait((next_digest_ns(site.now_ns) - site.now_ns + days_late * DAY_NS) // SECOND_NS)
    assert site.sent == []

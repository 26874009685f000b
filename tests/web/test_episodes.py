"""A running daemon's episodes, findings and health, in the API, the terminal and the page."""

import json
import re
from collections import Counter
from datetime import datetime

import pytest
from playwright.sync_api import expect

from sentinel.config.service import HistorySettings
from sentinel.config.stream import StreamSettings
from sentinel.core.dates import iso_time
from sentinel.records import SECOND_NS, Episode
from sentinel.storage import history
from tests.support.browser import PHONE, chromium, overflows, visit  # noqa: F401
from tests.support.replaying import replay_file, table_of, write_rows
from tests.support.stage import Stage, faulty_fleet
from tests.support.traffic import CADENCE_SECONDS, LIAR, START_SECONDS, items, readings

# ruff: noqa: F811

MENDED, DEAD, NAPPER = "sensors/s3", "sensors/s5", "sensors/s7"
ROUNDS = 900


def at(turn):
    return iso_time((START_SECONDS + turn * CADENCE_SECONDS) * SECOND_NS)


def turn_of(time):
    return (datetime.fromisoformat(time).timestamp() - START_SECONDS) / CADENCE_SECONDS


def stations():
    """Twelve of two metrics. One is wrong for a while, one pauses, one dies, and one ends by lying."""
    messages = []
    for number, (topic, own) in enumerate(readings(ROUNDS)):
        turn = number // 12
        if (topic == DEAD and turn >= 600) or (topic == NAPPER and 400 <= turn < 490):
            continue
        wrong = (topic == MENDED and 200 <= turn < 290) or (topic == LIAR and turn >= 810)
        values = {"temperature": own["temperature"] + 25 * wrong, "humidity": 2 * own["temperature"]}
        messages.append((topic, own | values))
    return messages


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Stage(tmp_path_factory.mktemp("site")) as running:
        yield running.feed(stations())


def test_episodes_come_newest_first_and_can_be_narrowed_and_paged(site):
    def sources(**query):
        return [each["source"] for each in site.read("episodes", **query)["episodes"]]

    assert sources() == [LIAR, DEAD, DEAD, NAPPER, NAPPER, MENDED]
    assert sources(open="true") == [LIAR, DEAD, DEAD]
    assert sources(open="false", fleet="humidity") == [NAPPER]
    assert sources(device=DEAD) == sources(source=DEAD) == [DEAD, DEAD]
    assert sources(stream="another") == []
    pages = [site.read("episodes", limit=2, offset=offset) for offset in (0, 2, 4)]
    assert [each for page in pages for each in page["episodes"]] == site.read("episodes")["episodes"]
    assert {page["total"] for page in pages} == {6}
    assert [site.ask(f"/api/v1/episodes?{query}")[0] for query in ("open=yes", "limit=-1")] == [400, 400]

    (fault,) = site.read("source", source=MENDED, fleet="temperature")["episodes"]
    assert [turn_of(fault[end]) for end in ("start", "end")] == pytest.approx([200, 290], abs=2)
    assert fault["size"] == pytest.approx(25, abs=1)


def test_a_dead_station_is_one_finding_and_those_that_last_come_first(site):
    answer = site.read("findings")

    assert [(each["device"], each["lasts"], each["source_count"]) for each in answer["findings"]] == [
        (LIAR, True, 1),
        (DEAD, True, 2),
        (MENDED, False, 1),
    ]
    assert [answer[key] for key in ("total", "faulty", "still_faulty")] == [3, 2, 1]
    assert site.read("findings", limit=1, offset=1)["findings"] == answer["findings"][1:2]
    assert json.loads(site.command("episodes", "--json").stdout)["findings"] == answer["findings"]
    out = site.command("episodes").stdout
    assert "had a fault: 2. Still faulty: 1. Others that stopped reporting: 1." in out
    assert re.search(rf"^{DEAD} +humidity +silent .* now .*\n +temperature +silent ", out, re.MULTILINE)
    assert MENDED not in site.command("episodes", "--open").stdout
    assert "2 more" in site.command("episodes", "--limit=1").stdout
    assert re.search(r"episodes .* to .* 2[45].* °C above its peers", site.command("explain", MENDED).stdout)


def test_only_the_page_that_is_asked_for_is_revised(tmp_path, monkeypatch):
    with Stage(tmp_path) as stage:
        judge, revised = stage.feed(readings(2)).pipelines["readings"].engine.judge, []
        for number in range(100_000):
            name = f"n{number:06}"
            judge.episodes.begin(Episode("temperature", name, name, "silent", number, number, None, None, ""))
        monkeypatch.setattr(judge, "revised", lambda episode: revised.append(episode.source) or episode)

        totals = [stage.read(path, limit=2, offset=1)["total"] for path in ("episodes", "findings")]

    assert (totals, revised) == ([100_000] * 2, ["n099998", "n099997", "n000001", "n000002"])


def test_a_daemon_and_a_replay_give_the_same_health(site, tmp_path):
    rows = [
        (own["time"], topic, metric, own[metric])
        for topic, own in stations()
        for metric in ("temperature", "humidity")
    ]
    path = write_rows(tmp_path / "in.csv", "time,source,metric,value", rows)
    since, until = (at(turn).replace(".000Z", "+00:00") for turn in (180, 720))
    run = replay_file(
        path, "--health", tmp_path / "out.csv", "--health-since", since, "--health-until", until
    )

    live = table_of(site.command("health", "--csv", "--since", since, "--until", until).stdout)

    replayed = {(row["source"], row["fleet"]): row for row in table_of((tmp_path / "out.csv").read_text())}
    bad_verdicts = Counter(
        (each["source"], each["metric"])
        for each in run.verdicts
        if each["verdict"] == "bad" and 180 <= turn_of(each["time"]) < 720
    )
    assert bad_verdicts[MENDED, "temperature"] >= 90
    assert len(live) == len(replayed) == 24
    for row in live:
        other = replayed[row["source"], row["fleet"]]
        assert (list(row), row["open_faults"]) == (list(other), other["open_faults"])
        assert float(row["bias"]) == pytest.approx(float(other["bias"]), abs=0.15)
        assert row["records"] == other["records"]
        assert float(row["uptime"]) == pytest.approx(float(other["uptime"]), abs=0.001)
        # The replay's table has hindsight, which its verdicts and the daemon lack.
        bad = bad_verdicts[row["source"], row["fleet"]]
        assert float(row["bad_share"]) == pytest.approx(bad / int(row["records"]), abs=0.0001)
    assert (live[0]["source"], float(live[0]["uptime"])) == (DEAD, pytest.approx(420 / 540, abs=0.003))
    assert re.search(
        rf"^{LIAR} +temperature +900 +100% +(9\.\d|10\.0)% +[+-]0\.\d\d +\w+$",
        site.command("health").stdout,
        re.MULTILINE,
    )


def test_a_period_that_cannot_be_is_refused_or_empty(site):
    for query in ("since=yesterday", "since=2024-02-01&until=2024-01-01"):
        assert site.ask(f"/api/v1/health?{query}")[0] == 400
    assert (
        site.read("health", since="9999-01-01")["rows"]
        == site.read("health", until="0001-01-02")["rows"]
        == []
    )
    assert site.read("health", fleet="humidity")["total"] == 12


def test_health_gives_no_number_that_history_does_not_hold(tmp_path):
    with Stage(tmp_path / "off", history=HistorySettings(max_megabytes=0)) as stage:
        worst = stage.feed(faulty_fleet()).read("health")["rows"][0]
        assert [worst[key] for key in ("source", "records", "bad_share", "uptime")] == [LIAR, None, None, 1]
    labels = StreamSettings(kind="items", topic="labels/#", compile_at_start=False)
    with Stage(tmp_path / "items", [labels]) as stage:
        rows = stage.feed(items(200), "items").read("health")["rows"]
        assert [(row["records"], row["bad_share"], row["uptime"]) for row in rows] == [(None,) * 3] * 5


def test_a_source_that_expired_stays_in_the_findings_and_the_health(tmp_path):
    brief = StreamSettings(kind="readings", topic="sensors/#", compile_at_start=False, expiry_days=0.1)
    with Stage(tmp_path, [brief]) as stage:
        stage.feed(faulty_fleet() + [each for each in readings(220, first_round=220) if each[0] != LIAR])
        assert stage.ask(f"/api/v1/source?source={LIAR}")[0] == 404

        assert re.search(
            rf"^{LIAR} .*\(expired\) .*above its peers", stage.command("episodes").stdout, re.MULTILINE
        )
        worst = stage.read("health")["rows"][0]
        assert [worst[key] for key in ("source", "records", "open_faults")] == [LIAR, 220, ["silent"]]
        assert worst["uptime"] == pytest.approx(0.5, abs=0.01)


def test_the_page_leads_from_findings_and_health_to_an_episode_on_the_chart(site, visit):
    page = visit(site.url)
    page.get_by_role("link", name="Findings").click()
    expect(page.locator("#findings h3")).to_have_text([LIAR, DEAD, MENDED])
    expect(page.locator("#findings > li").nth(1)).to_contain_text(
        "2 metricsSent nothinghumidity, temperature"
    )
    page.locator("#findings a").last.click()
    expect(page.locator("#subject")).to_have_text(f"{MENDED} Trusted")
    expect(page.locator(".episodes")).to_contain_text(re.compile(r"Quarantined at .*typical size \+2[45]"))
    expect(page.locator(".episodes [data-do=zoom]")).to_have_text(
        re.compile(r"01:33 to 03:0\d \((89|9\d)\sminutes\)")
    )
    zoomed = page.locator("#series .stretch").bounding_box()["width"]
    page.get_by_role("button", name="All", exact=True).click()
    assert page.locator("#series .stretch").bounding_box()["width"] < zoomed / 2
    page.locator(".episodes [data-do=zoom]").click()
    assert page.locator("#series .stretch").bounding_box()["width"] == zoomed

    page.set_viewport_size(PHONE["viewport"])
    page.get_by_role("link", name="Health").click()
    page.get_by_role("link", name="24 h").click()
    by_bad = page.get_by_role("link", name="Bad", exact=True)
    # The earlier table stays until the period's has come.
    expect(by_bad).to_have_attribute("href", re.compile("period=24.h"))
    by_bad.click()
    expect(page).to_have_url(re.compile("period=24.h&sort=bad_share"))
    expect(page.locator("#health th")).to_have_text(
        ["Source", "Fleet", "Open faults", "Uptime", "Bad", "Bias", "Records"]
    )
    expect(page.locator("#health tbody tr").first).to_contain_text(
        re.compile(f"({LIAR}|{MENDED})temperature")
    )
    assert not overflows(page)


def test_the_headline_counts_a_dead_station_once_and_a_cut_history_says_so(tmp_path, visit, monkeypatch):
    monkeypatch.setattr(history, "_SHOWN_NOTES", 2)
    with Stage(tmp_path) as stage:
        stage.feed(
            each
            for each in stations()[: 12 * 190]
            if each[0] != DEAD or each[1]["time"] < START_SECONDS + 9000
        )
        for _ in range(3):
            stage.order("mute", NAPPER, seconds=0)
        page = visit(f"{stage.url}/#source={NAPPER}")
        expect(page.locator("h1")).to_have_text("1 device is silent, in 2 metrics")
        expect(page.locator(".detail")).to_contain_text("The latest 2 of 3 events are shown.")

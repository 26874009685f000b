"""No view gives an all-clear for what was not checked, or an old or partial figure for the whole."""

import re

import pytest
from playwright.sync_api import expect

from sentinel.config.stream import StreamSettings
from sentinel.pipeline.entries import Advance
from sentinel.records import DAY_NS, HOUR_NS, SECOND_NS, Message
from sentinel.streams.unchecked import SENTENCES, UNCHECKED_NAMES
from sentinel.web.page import live_page
from tests.support import raters
from tests.support.browser import PHONE, chromium, visit  # noqa: F401
from tests.support.lapses import LAPSES, SOUND_ROUNDS
from tests.support.stage import Stage, faulty_fleet
from tests.support.traffic import LIAR, START_SECONDS, readings

# ruff: noqa: F811

RATINGS = StreamSettings(kind="ratings", topic="ratings", compile_at_start=False)


@pytest.mark.parametrize("reason", LAPSES)
def test_what_is_not_checked_is_named_and_never_green(tmp_path, visit, reason):
    entries, affected = LAPSES[reason]()
    with Stage(tmp_path) as stage:
        rows = stage.apply(entries).read("sources", checked="false")["sources"]
        assert {row["source"]: row["unchecked"] for row in rows} == dict.fromkeys(affected, reason)

        status, explained = stage.command("status").stdout, stage.command("explain", LIAR).stdout
        assert set(re.findall(r"^(\S+) +temperature +○ not checked", status, re.MULTILINE)) == affected
        assert f"{LIAR} in temperature: ○ not checked" in explained
        assert not re.search("✓|No source needs|agrees", status + explained)

        page = visit(stage.url)
        expect(page.locator(".card")).to_contain_text(f"{len(affected)} not checked")
        expect(page.locator("h1 .trusted")).to_have_count(0)
        assert set(page.locator("#sources a:has(.unchecked) b").all_text_contents()) == affected
        assert (
            set(page.locator(".detail section", has_text="not checked").locator("a").all_text_contents())
            == affected
        )
        page.locator("#sources a").first.click()
        expect(page.locator("#subject")).to_have_text(f"{LIAR} Not checked")
        expect(page.locator(".finding.trusted")).to_have_count(0)


def test_the_page_has_words_for_every_reason():
    words = re.search(r"const UNCHECKED = \{(.*?)\n\};", live_page().html, re.DOTALL)[1]
    assert set(re.findall(r"^  (\w+):", words, re.MULTILINE)) == {UNCHECKED_NAMES[code] for code in SENTENCES}


def test_each_check_is_named_in_words(tmp_path, visit):
    with Stage(tmp_path) as stage:
        page = visit(stage.feed(faulty_fleet()).url)
        expect(page.locator(".meter").first).to_contain_text("Reading after reading looks faulty")


def test_a_fleet_that_is_still_learning_gets_no_all_clear(tmp_path):
    with Stage(tmp_path) as stage:
        assert "No source is checked yet" in stage.feed(readings(3)).command("status").stdout
        assert stage.ask("/api/v1/sources?checked=no")[0] == 400


def test_corrupt_votes_are_those_found_and_not_the_setting(tmp_path, visit):
    with Stage(tmp_path) as stage:
        page = visit(f"{stage.feed(readings(SOUND_ROUNDS)).url}/#fleet=temperature")
        expect(page.locator(".figures")).to_contain_text("Votes found corrupt0%")
        stage.feed(readings(200, liar_from=0, first_round=SOUND_ROUNDS))
        # One sensor in twelve.
        expect(page.locator(".figures")).to_contain_text(re.compile(r"Votes found corrupt8\.\d%"))


def test_the_rest_of_a_list_is_a_link_to_them_all(tmp_path, visit):
    dead = [each for each in readings(60, 60, first_round=40) if int(each[0].removeprefix("sensors/s")) >= 30]
    with Stage(tmp_path) as stage:
        page = visit(f"{stage.feed(readings(40, 60) + dead).url}/#fleet=temperature", **PHONE)
        page.get_by_role("link", name="and 18 more").tap()
        for each in (page, visit(page.url, **PHONE)):
            expect(each.locator("#total")).to_have_text("30 sources")
            expect(each.locator("#sources a").first).to_be_in_viewport()
        page.get_by_role("button", name="Show all").tap()
        expect(page.locator("#total")).to_have_text("1–50 of 60")
        assert "20 more" in stage.command("status", "--group=unchecked:fleet_silent", "--limit=10").stdout


def test_an_attacked_item_is_found_by_name_with_its_present_rating_and_all_its_fakes(tmp_path, visit):
    def rate(rows):
        payload = b'{"user": "%s", "item": "%s", "rating": %d}'
        messages = [
            Message("ratings", payload % (user.encode(), item.encode(), mark), start_ns + int(hour * HOUR_NS))
            for hour, user, item, mark in sorted(rows)
        ]
        stage.apply([*messages, Advance(messages[-1].arrived_ns + 10 * DAY_NS)], "ratings")
        return stage.read("item", item=raters.POOR)

    start_ns = START_SECONDS * SECOND_NS
    with Stage(tmp_path, [RATINGS]) as stage:
        then = rate(raters.community() + raters.fakes(raters.POOR, 5))
        now = rate([(2000 + 9 * user, f"user-{user}", raters.POOR, 2) for user in range(0, 300, 2)])
        assert now["raw"] < then["raw"] - 0.2
        assert now["attacks"] == []
        assert now["fakes"] >= 20

        page = visit(f"{stage.url}/#fleet=ratings")
        ended = page.locator(".attack", has_text=raters.POOR)
        expect(ended.locator(".figures")).to_contain_text(f"With them{round(now['raw'], 2):g}now")
        expect(ended).to_contain_text("When it was over")
        expect(page.locator("summary")).to_contain_text(["12 more"])
        page.get_by_label("Search sources").press_sequentially(f"{raters.POOR}\n")
        expect(page.locator("#subject")).to_have_text(raters.POOR)
        expect(page.locator(".timeline")).to_contain_text("Attack ended")
        page.get_by_role("link", name="quarantined raters").click()
        expect(page.locator("#total")).to_have_text(f"{now['fakes']} sources")
        assert all(name.startswith("fake-") for name in page.locator("#sources b").all_text_contents())

        found = stage.command("status", "--search", "FILM-3").stdout
        assert re.search(
            rf"purified *\nfilm-3 .*\n{raters.POOR} +{now['ratings']} +{now['fakes']} ", found
        ), found
        assert "6 more items" in found
        assert stage.ask("/api/v1/item?item=nothing")[0] == 404

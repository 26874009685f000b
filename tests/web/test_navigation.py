"""What is on show is what was asked for: searches, addresses, Back, and orders that are under way."""

import re

import pytest
from playwright.sync_api import expect

from sentinel.records import SECOND_NS, Message
from tests.support.browser import PHONE, chromium, overflows, visit  # noqa: F401
from tests.support.stage import Stage, faulty_fleet
from tests.support.traffic import LIAR, START_SECONDS

# ruff: noqa: F811

CUT_SHORT = "name => name.scrollHeight > name.clientHeight + 1 || name.scrollWidth > name.clientWidth + 1"


def held_back(page, pattern):
    """The requests that fit, which wait until the test lets them go on."""
    routes = []
    page.route(pattern, lambda route: routes.append(route))
    return routes


def wait_for_routes(page, routes, count):
    while len(routes) < count:
        page.wait_for_timeout(20)


def chart_span(page):
    return tuple(re.findall(r"\d\d:\d\d", page.locator("#series").get_attribute("aria-label")))


@pytest.mark.parametrize(("typed", "state"), [("sensors/s1", ""), ("S1", ""), ("s1", "quarantined")])
def test_enter_opens_the_name_that_was_typed_though_a_longer_one_is_worse_off(stage, visit, typed, state):
    stage.order("quarantine", "sensors/s10")
    page = visit(stage.url)
    page.get_by_label("State").select_option(state)
    page.get_by_label("Search sources").press_sequentially(f"{typed}\n")
    expect(page.locator("main.chosen #subject")).to_have_text("sensors/s1 Trusted")


def test_enter_waits_for_the_answer_to_what_was_typed(stage, visit):
    page = visit(stage.url)
    expect(page.locator("#subject")).to_contain_text(LIAR)
    searches = held_back(page, re.compile(r"/sources\?.*q=s7"))
    page.get_by_label("Search sources").press_sequentially("s7\n")
    # The last is that of the pause in typing, which overtakes Enter's own.
    wait_for_routes(page, searches, 4)
    assert "source=" not in page.url
    page.unroute_all()
    expect(page.locator("main.chosen #subject")).to_contain_text("sensors/s7")


def test_enter_opens_nothing_when_nothing_matches(stage, visit):
    page = visit(stage.url)
    page.get_by_label("Search sources").press_sequentially("s77\n")
    expect(page.locator("#total")).to_have_text("No source matches.")
    assert page.url == f"{stage.url}/#q=s77"


def test_the_address_holds_the_zoom_and_the_search_and_back_undoes_one_step(stage, visit):
    page = visit(f"{stage.url}/#source={LIAR}")
    pressed, spans = page.locator("[aria-pressed=true]"), []
    page.get_by_label("Search sources").fill("s0")
    expect(page.locator("#total")).to_have_text("1 source")
    spans.append(chart_span(page))
    page.get_by_role("button", name="1 h", exact=True).click()
    spans.append(chart_span(page))
    expect(visit(page.url).locator("[aria-pressed=true]")).to_have_text("1 h")
    page.locator(".timeline button").first.click()
    spans.append(chart_span(page))
    assert len(set(spans)) == 3

    shared = visit(page.url)
    assert chart_span(shared) == spans[2]
    expect(shared.get_by_label("Search sources")).to_have_value("s0")
    for name, span in (("1 h", spans[1]), ("Fault", spans[0])):
        page.go_back()
        expect(pressed).to_have_text(name)
        assert chart_span(page) == span
        expect(page.locator("#subject")).to_contain_text(LIAR)


def test_no_zoom_is_empty_and_an_unsound_one_is_ignored(stage, visit):
    page = visit(f"{stage.url}/#source={LIAR}")
    page.locator(".timeline li", has_text="First heard").get_by_role("button").click()
    start, end = chart_span(page)
    assert start == "22:13"
    assert "22:30" < end < "23:00"
    assert page.locator("#series .value").first.bounding_box()["width"] > 400
    for view in ("zoom=x_1", "zoom=2_1", "zoom=0_9e99", "range=constructor", "state=odd"):
        page.goto(f"{stage.url}/#source={LIAR}&{view}")
        expect(page.locator("[aria-pressed=true]")).to_have_text("Fault")


def test_an_order_that_is_sent_cannot_seem_to_be_cancelled(stage, visit):
    page = visit(f"{stage.url}/#token={stage.token}&source={LIAR}")
    orders, dialog = held_back(page, "**/actions"), page.get_by_role("dialog")
    page.get_by_role("button", name="Forget").click()
    dialog.get_by_role("button", name="Forget").click()
    wait_for_routes(page, orders, 1)
    expect(dialog.get_by_role("button", name="Cancel")).to_be_disabled()
    dialog.get_by_role("button", name="Cancel").click(force=True)
    page.keyboard.press("Escape")
    expect(dialog).to_contain_text("can no longer be cancelled")
    # As a browser may when Escape is pressed again and again.
    dialog.evaluate("dialog => dialog.close()")
    expect(page.locator("#toast")).to_contain_text("is not cancelled")
    orders[0].continue_()
    expect(page.locator("#toast")).to_have_text(f"Forgot {LIAR}.")
    expect(page.locator("#total")).to_have_text("11 sources")


def test_with_the_daemon_down_the_list_and_the_panel_never_differ(tmp_path, visit):
    with Stage(tmp_path) as stage:
        page = visit(stage.feed(faulty_fleet()).url)
        expect(page.locator("#subject")).to_contain_text(LIAR)
    expect(page.get_by_role("alert")).to_contain_text("The daemon does not answer")
    page.locator("#sources").get_by_text("sensors/s5").click()
    expect(page.locator("#sources [aria-current] b")).to_have_text("sensors/s5")
    expect(page.locator("#subject")).to_have_text("sensors/s5")
    expect(page.locator(".detail")).to_contain_text("cannot be fetched")
    expect(page.locator(".detail button")).to_have_count(0)
    page.get_by_label("Search sources").fill("s5")
    expect(page.locator(".list")).to_contain_text("cannot be fetched")
    with stage:
        expect(page.locator("#subject")).to_have_text("sensors/s5 Trusted")
        expect(page.locator("#total")).to_have_text("1 source")


def test_while_a_source_is_awaited_the_last_ones_buttons_are_gone(stage, visit):
    page = visit(stage.url)
    expect(page.get_by_role("button", name="Forget")).to_be_visible()
    held_back(page, re.compile(r"/source\?.*s5"))
    page.locator("#sources").get_by_text("sensors/s5").click()
    expect(page.locator("#subject")).to_have_text("sensors/s5")
    expect(page.locator(".detail button")).to_have_count(0)
    page.unroute_all()


def test_on_a_phone_long_topics_are_whole_and_going_back_keeps_the_place_in_the_list(tmp_path, visit):
    site = "sensors/europe/north/campus-2/building-17/floor-03/east-wing/laboratory"
    topics = [f"{site}/{number:03}/bench/environment/probe" for number in range(120)]
    with Stage(tmp_path) as stage:
        stage.apply([Message(topic, b'{"temperature":20}', START_SECONDS * SECOND_NS) for topic in topics])
        page = visit(stage.url, **PHONE)
        page.get_by_role("button", name="Next").tap()
        row = page.locator("#sources a", has_text=topics[80])
        assert not row.locator("b").evaluate(CUT_SHORT)
        assert not overflows(page)
        for leave in (page.go_back, page.get_by_role("link", name="All sources").tap):
            row.scroll_into_view_if_needed()
            top = row.bounding_box()["y"]
            row.tap()
            expect(page.locator("#sentence")).to_be_in_viewport()
            leave()
            expect(row).to_be_focused()
            assert row.bounding_box()["y"] == pytest.approx(top, abs=2)

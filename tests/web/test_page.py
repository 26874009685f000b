"""The live page, in Chromium."""

import functools
import http.server
import re
import threading

import pytest
from playwright.sync_api import expect

from sentinel.records import SECOND_NS, Message
from sentinel.web import server
from tests.support.browser import PHONE, chromium, overflows, visit  # noqa: F401
from tests.support.stage import HOSTILE_NAMES, LIE_FROM, LIE_TIME, ROUNDS, Stage, faulty_fleet
from tests.support.traffic import LIAR, START_SECONDS, readings

# ruff: noqa: F811

# The least contrast of any text against what lies behind it, as WCAG measures it.
LEAST_CONTRAST = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) =>
    node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : [];
  const hasText = (node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim());
  return Math.min(...[...document.querySelectorAll("#app :not(title)")].filter(hasText).map((node) => {
    const style = getComputedStyle(node);
    const ink = node instanceof SVGElement ? style.fill : style.color;
    const pair = [luminance(behind(node)), luminance([...behind(node), ink])];
    return Math.max(...pair) / Math.min(...pair);
  }));
}"""


def test_the_first_screen_says_which_sensor_is_wrong_how_and_why(stage, visit):
    page = visit(stage.url)
    expect(page.locator("h1")).to_have_text("1 sensor is quarantined")
    expect(page.locator("#subject")).to_have_text(f"{LIAR} Quarantined")
    expect(page.locator("#sentence")).to_have_text(
        re.compile(f"^2[45].* °C above its peers since {LIE_TIME}$")
    )
    expect(page.locator("#sources a").first).to_contain_text(LIAR)
    for part in ("#series .band", "#series .value.bad", "#series .stretch", ".meter", ".peers a"):
        expect(page.locator(part).first).to_be_in_viewport()
    band, lie, stretch = (
        page.locator(f"#series .{name}").bounding_box() for name in ("band", "bad", "stretch")
    )
    assert lie["y"] + lie["height"] < band["y"]
    assert stretch["x"] == pytest.approx(lie["x"], abs=15)
    expect(page.locator(".timeline")).to_contain_text("Quarantined")
    assert all(url.startswith(stage.url) for url in page.requests)

    page.locator(".card").click()
    expect(page.get_by_role("img", name="Histogram of recent votes")).to_contain_text("Clean mean 19")


def test_rows_do_not_swap_under_the_pointer(stage, visit):
    def lie(first_round, offset):
        messages = readings(20, liar_from=0, first_round=first_round)
        for _, payload in messages[3::12]:
            payload["temperature"] += offset
        stage.feed(messages)

    lie(ROUNDS, 12)
    page = visit(stage.url)
    rows = page.locator("#sources a")
    rows.nth(1).hover()
    lie(ROUNDS + 20, 90)
    expect(rows.nth(1)).to_contain_text(re.compile(r"sensors/s3.*[5-9]\d(\.\d)? °C"))
    page.mouse.move(0, 0)
    expect(rows.first).to_contain_text("sensors/s3")


def test_a_silent_sensor_is_not_set_against_todays_fleet(stage, visit):
    stage.feed([each for each in readings(120, first_round=ROUNDS) if each[0] != "sensors/s4"])
    page = visit(f"{stage.url}/#source=sensors/s4")
    expect(page.locator("#sentence")).to_contain_text("last heard at 01:52")
    expect(page.locator("#series .stretch.silent")).to_be_visible()
    # The fleet has since warmed by more than a degree.
    expect(page.locator(".figures")).to_contain_text(re.compile(r"Difference[+−]?0\.\d"))


def test_times_are_the_readers_own(stage, visit):
    expect(visit(stage.url, timezone_id="Asia/Kolkata").locator("#sentence")).to_contain_text(
        re.compile("since 06:1[23]")
    )


def test_it_says_what_it_is_waiting_for_and_follows_the_daemon_without_a_reload(tmp_path, visit):
    with Stage(tmp_path) as stage:
        page = visit(stage.url)
        main = page.locator("main")
        expect(main).to_contain_text("Waiting for the first message on sensors/#")
        stage.apply([Message("sensors/s0", b"\x00\xff", START_SECONDS * SECOND_NS)])
        expect(main).to_contain_text(re.compile("1 message came on sensors/#, with nothing to judge"))
        stage.feed(readings(6))
        expect(main).to_contain_text(re.compile(r"Learning what is normal.*Waiting for .* rounds"))

        page.get_by_label("Search sources").focus()
        stage.feed(faulty_fleet()[6 * 12 : LIE_FROM * 12])
        expect(page.locator("h1")).to_have_text("No source needs attention")
        stage.feed(faulty_fleet()[LIE_FROM * 12 :])
        expect(page.locator("#subject")).to_contain_text(LIAR)
        expect(page).to_have_title("1 sensor is quarantined · Sentinel")
        expect(page.get_by_label("Search sources")).to_be_focused()
    expect(page.get_by_role("alert")).to_contain_text("The daemon does not answer")
    with stage:
        expect(page.get_by_role("alert")).to_have_count(0)


def test_a_source_can_be_found_read_and_acted_on_by_keyboard_alone(stage, visit):
    page = visit(f"{stage.url}/#token={stage.token}")
    expect(page.locator("#sources a")).to_have_count(12)
    assert stage.token not in page.url
    keys = page.keyboard

    def tab_to(locator):
        for _ in range(12):
            keys.press("Tab")
            if locator.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {locator}")

    keys.press("/")
    keys.type("S1")
    expect(page.locator("#sources a")).to_have_count(3)
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        keys.press(key)
    expect(page.locator("#subject")).to_have_text("sensors/s10 Trusted")
    tab_to(page.get_by_role("button", name="Quarantine"))
    keys.press("Enter")
    tab_to(page.get_by_role("dialog").get_by_role("button", name="Quarantine"))
    keys.press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.locator("#subject")).to_have_text("sensors/s10 Quarantined")
    tab_to(page.locator("#series"))
    for key in ("End", "ArrowLeft"):
        keys.press(key)
    value = readings(1, first_round=ROUNDS - 2)[10][1]["temperature"]
    expect(page.locator("#readout")).to_contain_text(re.compile(f"^01:52:10: {str(value)[:2]}.*, expected"))


def test_each_action_is_confirmed_and_needs_the_token(stage, visit):
    page = visit(stage.url)
    dialog = page.get_by_role("dialog")

    def give(verb):
        page.locator(".subject").get_by_role("button", name=verb, exact=True).click()
        dialog.get_by_role("button", name=verb).click()

    page.get_by_role("button", name="Forget").click()
    dialog.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Mute").click()
    dialog.get_by_role("combobox").select_option("8 hours")
    for token in ("not the token é", f" {stage.token} "):
        assert stage.orders == []
        dialog.get_by_label("Token").fill(token)
        dialog.get_by_role("button", name="Mute").click()
        if "not" in token:
            expect(dialog).to_contain_text("That is not this daemon's token.")
    expect(page.locator(".detail")).to_contain_text("Muted for 8 hours by an operator")
    expect(page.locator("h1")).not_to_contain_text("quarantined")
    give("Unmute")
    expect(page.locator("h1")).to_have_text("1 sensor is quarantined")
    for verb, state in (
        ("Release", "Trusted"),
        ("Quarantine", "Quarantined"),
        ("Relearn", "Quarantined"),
        ("Release", "Learning"),
    ):
        give(verb)
        expect(dialog).to_be_hidden()
        expect(page.locator("#subject")).to_have_text(f"{LIAR} {state}")
    give("Forget")
    expect(page.locator("#total")).to_have_text("11 sources")
    assert [order.verb for order in stage.orders] == [
        "mute",
        "mute",
        "release",
        "quarantine",
        "relearn",
        "release",
        "forget",
    ]
    assert {(order.source, order.fleet) for order in stage.orders} == {(LIAR, "temperature")}


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_hostile_names_stay_text_and_break_no_layout(tmp_path, visit, device):
    fleet = "<svg onload=document.title=1>" + "w" * 100
    messages = [
        (topic, {fleet: own["temperature"], "time": own["time"]})
        for topic, own in faulty_fleet(HOSTILE_NAMES)
    ]
    with Stage(tmp_path) as stage:
        page = visit(f"{stage.feed(messages).url}/#token={stage.token}", **device)
        for name in HOSTILE_NAMES:
            shown = f"sensors/{name}".replace("\u202e", "\\u202e")
            page.locator("#sources").get_by_text(shown, exact=True).click()
            expect(page.locator("main.chosen #subject .name")).to_have_text(shown)
            assert not overflows(page)
            page.go_back()
            # The page scrolls as it changes, which would move the next row from under the click.
            expect(page.locator("main.chosen")).to_have_count(0)
        page.locator("#sources").get_by_text("&fleet=").click()
        expect(page.locator("#subject")).to_contain_text("&fleet=")
        page.get_by_role("button", name="Quarantine").click()
        page.get_by_role("dialog").get_by_role("button", name="Quarantine").click()
        expect(page.locator("#subject")).to_contain_text("Quarantined")
        assert [order.source for order in stage.orders] == [f"sensors/{HOSTILE_NAMES[2]}"]
        page.locator(".kicker a").click()
        expect(page.locator("#subject")).to_have_text(fleet)
        assert not overflows(page)
        assert page.locator("img, #app script, [onload]").count() == 0


def test_on_a_phone_the_list_and_the_source_take_turns(stage, visit):
    page = visit(stage.url, **PHONE)
    expect(page.locator("#sources a").first).to_be_in_viewport()
    expect(page.locator("#sources a").first).to_contain_text("above its peers since")
    page.locator("#sources a").first.tap()
    for part in ("#sentence", "#series"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    expect(page.locator("#sources")).to_be_hidden()
    assert not overflows(page)
    page.get_by_role("link", name="All sources").tap()
    expect(page.locator("#sources")).to_be_visible()


def test_text_is_legible_in_light_and_dark(stage, visit):
    page, grounds = visit(stage.url), set()
    for place, part in (("", "#series"), ("#fleet=temperature", ".estimate")):
        page.goto(f"{stage.url}/{place}")
        expect(page.locator(part)).to_be_attached()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(LEAST_CONTRAST) >= 4.5
            grounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(grounds) == 2


def test_a_hundred_thousand_sources_are_searched_and_paged_by_the_daemon(tmp_path, visit):
    start_ns = START_SECONDS * SECOND_NS
    with Stage(tmp_path) as stage:
        stage.apply(
            [Message(f"sensors/n{at}", b'{"temperature":20}', start_ns + at) for at in range(100_000)]
        )
        stage.order("quarantine", "sensors/n98765")
        page = visit(stage.url)
        expect(page.locator("#total")).to_have_text("1–50 of 100,000")
        expect(page.locator("#sources a")).to_have_count(50)
        expect(page.locator("#sources a").first).to_contain_text("n98765")
        page.get_by_role("button", name="Next").click()
        expect(page.locator("#total")).to_have_text("51–100 of 100,000")
        page.get_by_label("Search sources").fill("N4242 sensors")
        expect(page.locator("#total")).to_have_text("11 sources")
        page.get_by_label("State").select_option("quarantined")
        expect(page.locator("#total")).to_have_text("No source matches.")


def test_beyond_loopback_the_page_asks_for_the_token_first(tmp_path, visit, monkeypatch):
    monkeypatch.setattr(server, "is_loopback", lambda _: False)
    with Stage(tmp_path) as stage:
        page = visit(f"{stage.feed(faulty_fleet()).url}/#source=sensors/s3")
        page.get_by_label("Token").fill(stage.token)
        page.keyboard.press("Enter")
        expect(page.locator("#subject")).to_contain_text("sensors/s3")
        page.reload()
        expect(page.locator("#subject")).to_contain_text("sensors/s3")


def test_another_web_page_can_neither_read_nor_drive_the_api(stage, visit, tmp_path):
    (tmp_path / "site").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page = visit(f"http://127.0.0.1:{other.server_port}/", ours=False)
        outcomes = page.evaluate(
            """async ([url, headers, body]) => (await Promise.allSettled([
                fetch(`${url}/api/v1/sources`),
                fetch(`${url}/api/v1/sources`, { mode: "no-cors" }),
                fetch(`${url}/api/v1/actions`, { method: "POST", body, mode: "no-cors" }),
                fetch(`${url}/api/v1/actions`, { method: "POST", body, headers }),
            ])).map((outcome) => outcome.status)""",
            [stage.url, stage.bearer, f'{{"verb": "release", "source": "{LIAR}"}}'],
        )
        other.shutdown()
    assert (outcomes, stage.orders) == (["rejected"] * 4, [])

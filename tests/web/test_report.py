"""`sentinel replay --report`, opened from disk in Chromium."""

import csv
import re

from click.testing import CliRunner
from playwright.sync_api import expect

from sentinel.cli import main
from sentinel.replay import report as module
from sentinel_sim.cli import main as simulator
from tests.support.browser import PHONE, chromium, overflows, visit  # noqa: F401
from tests.support.crowds import job
from tests.support.stage import HOSTILE_NAMES, LIE_TIME, faulty_fleet
from tests.support.traffic import LIAR, ratings, readings

# ruff: noqa: F811


def table(folder, header, rows):
    with (folder / "data.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(","), *rows])


def sensors(folder, messages):
    rows = [(round(own["time"]), topic, "temperature", own["temperature"]) for topic, own in messages]
    table(folder, "time,source,metric,value", rows)


def simulated(folder, *arguments):
    assert (
        CliRunner().invoke(simulator, ["run", *arguments, "--out", str(folder / "data.csv")]).exit_code == 0
    )


def replay(folder, out="out.html"):
    return CliRunner().invoke(main, ["replay", str(folder / "data.csv"), "--report", str(folder / out)])


def report(folder):
    result = replay(folder)
    assert result.exit_code == 0, (result.output, result.exception)
    return (folder / "out.html").as_uri()


def test_a_report_is_one_file_with_the_pages_views_and_hostile_names_as_text(tmp_path, visit):
    sensors(tmp_path, faulty_fleet(HOSTILE_NAMES))
    url = report(tmp_path)
    page = visit(url, offline=True, timezone_id="Asia/Kolkata")
    expect(page.locator("#findings h3")).to_have_text(f"sensors/{HOSTILE_NAMES[0]}")
    page.locator("#findings a").click()
    expect(page.locator("#subject .name")).to_have_text(f"sensors/{HOSTILE_NAMES[0]}")
    expect(page.locator("#sentence")).to_contain_text(
        re.compile(rf"above its peers since 15\sNov\s{LIE_TIME}")
    )
    expect(page.locator("#series .band")).to_be_visible()
    expect(page.get_by_role("button", name="Forget")).to_have_count(0)
    page.get_by_label("Search sources").fill("<SCRIPT>")
    page.keyboard.press("Enter")
    expect(page.locator("#subject .name")).to_have_text(f"sensors/{HOSTILE_NAMES[1]}")
    page.locator(".card").click()
    expect(page.get_by_role("img", name="Histogram of recent votes")).to_be_visible()
    assert (page.requests, page.title()) == ([url], "1 of 12 devices had a fault · data.csv · Sentinel")
    assert tmp_path.name not in (tmp_path / "out.html").read_text()


def test_a_fault_that_has_ended_still_comes_first(tmp_path, visit):
    sensors(tmp_path, faulty_fleet() + readings(1500, first_round=220))
    page = visit(report(tmp_path))
    page.locator("#sources a").first.click()
    expect(page.locator("#subject")).to_have_text(f"{LIAR} Trusted")
    expect(page.locator("#sentence")).to_contain_text(
        re.compile(rf"above its peers, from 15\sNov\s{LIE_TIME} to")
    )
    expect(page.locator("#series .stretch")).to_be_visible()


def test_overfull_bins_are_marked_and_listed(tmp_path, visit):
    simulated(tmp_path, "concentrated", "--sources=400", "--rounds=120", "--share=0.1")
    page = visit(f"{report(tmp_path)}#fleet=temperature")
    expect(page.locator("rect.column.flagged").first).to_be_visible()
    expect(page.locator("section", has_text="Flagged bins")).to_contain_text(re.compile(r"an excess of \d"))


def test_items_show_accuracy_certainty_and_the_suspect_labellers_and_features(tmp_path, visit):
    simulated(tmp_path, "labellers-mixed", "--rounds=400")
    page = visit(f"{report(tmp_path)}#fleet=items", **PHONE)
    expect(page.locator(".figures")).to_contain_text(re.compile(r"Accuracy\d\d.*Certainty\d\d"))
    expect(page.locator("section", has_text="Suspect features")).to_contain_text("is ignored")
    expect(page.locator(".today")).to_be_attached()
    assert not overflows(page)
    page.locator("section", has_text="Suspect labellers").get_by_role("link").first.click()
    expect(page.locator("#sentence")).to_contain_text("contradict")
    expect(page.locator("#series .value")).to_be_visible()


def test_a_crowd_shows_its_disputed_items_and_who_gave_each_label(tmp_path, visit):
    crowd = job(200, 3)
    batch = crowd.ring(crowd.worker < 2).items()
    table(tmp_path, "worker,item,label", zip(batch.source, batch.item, batch.label, strict=True))
    page = visit(f"{report(tmp_path)}#fleet=items", **PHONE)
    link = page.locator("section", has_text="Disputed items").get_by_role("link").first
    name = link.text_content()
    cell = page.locator("section", has_text="Disputed items").get_by_role("cell").nth(1)
    consensus, certainty = cell.text_content().split(", ")
    assert not overflows(page)
    link.click()
    expect(page.locator("#sentence")).to_contain_text(
        re.compile(rf"Not settled. Most likely {consensus}: \d of 3 labels, {certainty}")
    )
    expect(page.get_by_role("table").get_by_role("link")).to_have_count(3)
    page.set_viewport_size({"width": 1200, "height": 800})
    page.get_by_label("Search sources").fill(name)
    expect(page.locator("#sources a").first).to_contain_text("Not settled")


def test_a_worker_shows_its_scores(tmp_path, visit):
    crowd = job(300)
    crowd.label[(crowd.worker == 0) & (crowd.truth == 1)] = 2
    batch = crowd.items()
    labels = [f"<b>{label}" for label in batch.label]
    table(tmp_path, "worker,item,label", zip(batch.source, batch.item, labels, strict=True))
    page = visit(f"{report(tmp_path)}#source=w0", **PHONE)
    evidence = page.locator("section", has_text="Evidence at the end")
    expect(evidence).to_contain_text(re.compile(r"Quality0\.[4-6]\d"))
    expect(evidence.get_by_role("row").nth(1)).to_have_text(re.compile(r"<b>c1<b>c2(9\d|100)%"))
    assert not overflows(page)


def test_ratings_show_the_attack_and_todays_place_on_the_robustness_curve(tmp_path, visit):
    simulated(tmp_path, "push-random", "--sources=600", "--rounds=30")
    page = visit(report(tmp_path))
    attack = page.locator(".attack").first
    expect(attack).to_contain_text(re.compile(r"film-\d+ (is|was) pushed up by \d\d raters"))
    expect(attack.locator("rect.flagged").first).to_be_visible()
    expect(page.get_by_role("img", name="Error against the share")).to_contain_text("Today:")
    film = attack.locator("h4 a").text_content()
    page.get_by_label("Search sources").press_sequentially(f"{film}\n")
    expect(page.locator("#subject")).to_have_text(film)
    link = page.get_by_role("link", name="quarantined raters")
    fakes = re.search(r"\d+", link.text_content())[0]
    link.click()
    expect(page.locator("#total")).to_have_text(f"{fakes} sources")
    page.locator("#sources a").first.click()
    expect(page.locator("#subject")).to_contain_text("Quarantined")
    expect(page.locator("#series")).to_be_visible()


def test_a_file_with_no_times_is_charted_by_row(tmp_path, visit):
    table(tmp_path, "user,item,rating", [own.values() for _, own in ratings(300)])
    page = visit(f"{report(tmp_path)}#source={ratings(1)[0][1]['user']}")
    expect(page.locator(".timeline li").last).to_contain_text("row 1First heard")
    expect(page.locator("body")).not_to_contain_text("1970")


def test_a_report_of_many_sources_is_bounded_and_says_so(tmp_path, visit, monkeypatch):
    for name, limit in (("MOST_LISTED", 5), ("MOST_CHARTED", 2), ("_KEPT_POINTS", 1200)):
        monkeypatch.setattr(module, name, limit)
    sensors(tmp_path, faulty_fleet())
    page = visit(report(tmp_path))
    expect(page.locator(".list")).to_contain_text("The report holds the worst 5.")
    page.locator("#sources a").first.click()
    expect(page.locator("#series .value.bad")).to_be_visible()
    page.locator("#sources a").last.click()
    expect(page.locator(".detail")).to_contain_text("No history is kept")


def test_a_file_that_is_too_short_gets_no_clean_bill(tmp_path, visit):
    sensors(tmp_path, readings(1))
    expect(visit(report(tmp_path)).locator("h1")).to_have_text("There was too little to judge by")


def test_two_sensors_far_apart_get_no_clean_bill(tmp_path, visit):
    messages = readings(150, sources=2)
    for _, payload in messages[::2]:
        payload["temperature"] += 15
    sensors(tmp_path, messages)
    page = visit(report(tmp_path))
    expect(page.locator("h1")).to_have_text("2 sensors are not checked")
    expect(page.locator(".icon.trusted")).to_have_count(0)
    page.get_by_label("State").select_option("trusted")
    expect(page.locator("#total")).to_have_text("No source matches.")


def test_a_report_never_overwrites_its_input(tmp_path):
    sensors(tmp_path, readings(2))
    before = (tmp_path / "data.csv").read_bytes()
    assert "would overwrite the input" in replay(tmp_path, "data.csv").stderr
    assert (tmp_path / "data.csv").read_bytes() == before

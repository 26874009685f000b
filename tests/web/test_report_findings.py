"""A report tells what the terminal's summary of the same run tells."""

import re

import numpy as np
from playwright.sync_api import expect

from sentinel.replay import report
from sentinel.replay.hindsight import Hindsight
from tests.support.browser import PHONE, chromium, overflows, visit  # noqa: F401
from tests.support.fleets import honest, name
from tests.support.replaying import replay_fleet

# ruff: noqa: F811


def reported(folder, visit, table, *flags, **options):
    run = replay_fleet(folder, table, "--report", folder / "out.html", *flags, **options)
    return run, visit((folder / "out.html").as_uri())


def assert_agreement(run, page):
    faulty, devices, still = re.search(r"Faulty: (\d+) of (\d+) devices, (\d+) still", run.out).groups()
    expect(page.locator("h1")).to_have_text(f"{faulty} of {devices} devices had a fault")
    expect(page.locator("#sheet")).to_contain_text(f"and {still} still had one at the end")
    rows = re.findall(
        r"^  (s\d+)? +\w+ +\d{4}-\S+ (\d\d:\d\d)  .+?  +(\S.*?)(?: \(\d+ episodes.*)?$", run.out, re.MULTILINE
    )
    expect(page.locator("#findings h3")).to_have_text([device for device, _, _ in rows if device])
    expect(page.locator("#findings ul > li")).to_have_text(
        [re.compile(f"{re.escape(text)}.*{start}", re.IGNORECASE) for _, start, text in rows]
    )
    return len(rows)


def test_the_findings_are_the_terminals_with_an_expired_source_and_in_a_later_file(tmp_path, visit):
    (tmp_path / "config.toml").write_text("[[streams]]\ntopic = '#'\nexpiry_days = 1")
    flags = ("--config", tmp_path / "config.toml", "--state", tmp_path / "state")
    table = honest(1900, 12)
    table[600:800, 3] += 6
    table[800:, 3] = np.nan
    table[600:, 4] -= 6
    table[1400:, 5] = np.nan
    table[600:700, 6] += 8

    first, page = reported(tmp_path, visit, table[:1500], *flags)
    assert assert_agreement(first, page) == 5
    page.locator("#findings > li", has_text=name(3)).get_by_role("link").first.click()
    expect(page.locator(".finding")).to_contain_text(re.compile("above its peers, from.*expired"))
    for part in (".stretch.quarantined", ".corrected"):
        expect(page.locator(f"#series {part}")).to_be_visible()

    second, page = reported(tmp_path, visit, table[1500:], *flags, first_round=1500)
    assert assert_agreement(second, page) == 2


def test_a_fault_that_only_hindsight_found_was_never_quarantined(tmp_path, visit, monkeypatch):
    found = Hindsight.episodes
    monkeypatch.setattr(
        Hindsight, "episodes", lambda own: [each._replace(detected_ns=None) for each in found(own)]
    )
    table = honest(1300, 12)
    table[600:700, 3] += 6

    _, page = reported(tmp_path, visit, table)
    page.locator("#sources a").first.click()

    expect(page.locator(".episodes")).to_contain_text("Found only in hindsight")
    for part in ("h1", "#sources", ".finding", ".episodes"):
        expect(page.locator(part)).not_to_contain_text("quarantine", ignore_case=True)


def test_health_is_of_the_chosen_period_and_sorts_and_links_and_says_when_it_is_cut(
    tmp_path, visit, monkeypatch
):
    monkeypatch.setattr(report, "MOST_LISTED", 5)
    table = honest(1000, 12)
    table[600:, 3] += 6
    table[700:800, 5] = np.nan

    run, page = reported(tmp_path, visit, table, "--health-since", "2023-11-17")
    page.set_viewport_size(PHONE["viewport"])
    expect(page.locator("#findings")).to_be_in_viewport()
    page.get_by_role("link", name="Health").click()

    rows = page.locator("#health tbody tr")
    expect(page.locator("#sheet")).to_contain_text(
        re.compile(r"From 17\sNov\s2023\s00:00.*worst 5 rows of 12")
    )
    expect(rows.first.locator("td").last).to_have_text(run.health[3]["records"])
    assert not overflows(page)
    page.get_by_role("link", name="Uptime").click()
    expect(rows.first).to_contain_text(name(5))
    page.get_by_role("link", name="Uptime").click()
    expect(rows.last).to_contain_text(name(5))
    rows.last.get_by_role("link").click()
    expect(page.locator("#subject")).to_contain_text(name(5))

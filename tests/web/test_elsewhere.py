"""The live page behind a proxy with TLS, and in Firefox."""

from playwright.sync_api import expect

from tests.support.browser import chromium, visit  # noqa: F401
from tests.support.firefox import ENTER, Firefox
from tests.support.nginx import tls_proxy
from tests.support.stage import Stage, faulty_fleet
from tests.support.traffic import LIAR

# ruff: noqa: F811


def test_behind_a_tls_proxy_it_needs_the_token_and_then_works_below_the_proxys_path(tmp_path, visit):
    stage = Stage(tmp_path)
    with tls_proxy(tmp_path, stage.url) as url:
        with stage:
            stage.feed(faulty_fleet())
            page = visit(f"{url}#source=sensors/s3", ignore_https_errors=True)
            assert page.request.get(f"{url}api/v1/sources").status == 401
            page.get_by_label("Token").fill(stage.token)
            page.keyboard.press("Enter")
            page.get_by_role("button", name="Quarantine").click()
            page.get_by_role("dialog").get_by_role("button", name="Quarantine").click()
            expect(page.locator("#subject")).to_have_text("sensors/s3 Quarantined")
            page.get_by_role("link", name="Sentinel").click()
            expect(page).to_have_url(url)
        # The proxy now answers in the daemon's place, with a 502.
        expect(page.get_by_role("alert")).to_contain_text("The daemon does not answer")
    assert all(each.startswith(url) for each in page.requests)


def test_in_firefox_a_source_can_be_read_found_zoomed_and_acted_on(tmp_path):
    with Stage(tmp_path) as stage, Firefox(tmp_path) as firefox:
        firefox.visit(f"{stage.feed(faulty_fleet()).url}/#token={stage.token}")
        firefox.wait_for_text("#subject", f"{LIAR} Quarantined")
        assert firefox.evaluate("document.querySelector('#series .band').getBBox().width")["value"] > 100
        firefox.click("#search")
        firefox.type(f"s1{ENTER}")
        firefox.wait_for_text("#subject", "sensors/s1 Trusted")
        firefox.click("[data-range='1 h']")
        firefox.wait_for_text("[aria-pressed=true]", "1 h")
        firefox.back()
        firefox.wait_for_text("[aria-pressed=true]", "All")
        firefox.click("[data-verb=quarantine]")
        firefox.click("dialog .primary")
        firefox.wait_for_text("#subject", "sensors/s1 Quarantined")
        firefox.click(".card")
        firefox.wait_for_text(".detail", "Clean mean")
        assert firefox.errors == []

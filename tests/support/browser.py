"""The Chromium on PATH, driven by Playwright. Import both fixtures."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.environment import program

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True}
expect.set_options(timeout=60_000)


# Playwright holds an event loop while it is open, so it must not outlive its own tests.
@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """Opens an address. The test fails if a script does, or if the page breaks its own policy."""
    contexts, failures = [], []

    def note(message):
        # Refusals and a lost daemon are answers like any other, which Chromium reports all the same.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            failures.append(message.text)

    def open_page(url, *, ours=True, **options):
        defaults = {"viewport": {"width": 1280, "height": 900}, "timezone_id": "UTC"}
        contexts.append(chromium.new_context(**defaults | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.requests = []
        page.on("request", lambda request: page.requests.append(request.url))
        if ours:
            page.on("pageerror", lambda error: failures.append(error.stack))
            page.on("console", note)
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert failures == []


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")

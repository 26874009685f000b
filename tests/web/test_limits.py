"""A limit that refuses records says so everywhere, and names who spent it."""

import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families
from structlog.testing import capture_logs

from sentinel.config.decoding import DecodingSettings
from sentinel.config.readings import ReadingsSettings
from sentinel.config.service import LimitSettings, Settings
from sentinel.config.stream import StreamSettings
from sentinel.pipeline.stream import Pipeline
from sentinel.telemetry.logs import log_events
from tests.support.browser import PHONE, chromium, overflows, visit  # noqa: F401
from tests.support.stage import Stage
from tests.support.traffic import arriving, readings

# ruff: noqa: F811

STREAM = StreamSettings(
    compile_at_start=False, readings=ReadingsSettings(max_fleets=20), decoding=DecodingSettings(max_fields=50)
)
GREEDY, WIDE = '<img src=x onerror="document.title=1">\n\x1b[2J\\', "W" * 240
FLOOD = [(topic, {f"k{at}": 1 for at in range(count)}) for topic, count in ((GREEDY, 30), (WIDE, 60))]


@pytest.fixture
def stage(tmp_path):
    with Stage(tmp_path, [STREAM]) as running:
        yield running.feed(FLOOD + readings(30, timed=False))


def test_the_api_the_metrics_and_the_command_name_the_spender(stage):
    limits = stage.read("status")["streams"][0]["limits"]
    families = {each.name: each.samples for each in text_string_to_metric_families(stage.ask("/metrics")[2])}
    printed = stage.command("status").output

    expected = [("decoding.max_fields", WIDE, 1), ("readings.max_fleets", GREEDY, 10)]
    assert [(each["limit"], *each["spent_by"], each["refused"]) for each in limits] == expected
    assert [each.labels["publisher"] for each in families["sentinel_limit_spent"]] == [WIDE, GREEDY]
    assert [each.value for each in families["sentinel_limit_refused"]] == [1, 10]
    (line,) = [line for line in printed.splitlines() if "readings.max_fleets (20)" in line]
    assert "spent by <img src=x" in line
    assert line.endswith("10 refused and 2 evicted so far")
    assert "\x1b" not in printed


def test_the_page_shows_the_spenders_name_as_text(stage, visit):
    page = visit(stage.url, **PHONE)

    expect(page.locator("h1")).to_have_text("A limit is reached")
    expect(page.locator(".notice", has_text="readings.max_fleets")).to_contain_text("is spent by <img src=x")
    expect(page.locator(".card").first).to_contain_text("temperature")
    assert page.locator("img").count() == 0
    assert not overflows(page)


def test_each_limit_is_logged_once_however_often_it_refuses():
    pipeline = Pipeline(STREAM, Settings(limits=LimitSettings(max_rate=0.01)), "")

    with capture_logs() as logs:
        step = pipeline.apply(arriving(FLOOD * 20))
        log_events("readings", step.limits + step.events)

    told = [(each["limit"], each["summary"].partition("spent by ")[2]) for each in logs if "limit" in each]
    assert told == [
        ("decoding.max_fields", WIDE),
        ("limits.max_rate", GREEDY),
        ("readings.max_fleets", GREEDY),
    ]

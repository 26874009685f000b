"""`real`, `reference` and `group`, as commands, API verbs and buttons."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, visit  # noqa: F401
from tests.support.traffic import LIAR, readings

# ruff: noqa: F811

HONEST = "sensors/s5"


def bad_readings(stage):
    (row,) = (each for each in stage.read("health")["rows"] if each["source"] == LIAR)
    return sum(stage.read("source", source=LIAR)["points"]["bad"]), row["bad_share"]


def test_what_was_real_is_restored_everywhere_listed_and_can_be_taken_back(stage):
    before = bad_readings(stage)

    assert "trusted" in stage.command("real", LIAR).stdout

    assert before[0] > 50
    assert bad_readings(stage) == (0, 0)
    assert stage.read("findings")["total"] == 0
    assert re.search(
        rf"{LIAR} +temperature +real .* this was real: 2[45].* above", stage.command("orders").stdout
    )
    assert "known already" in stage.command("real", LIAR).stderr

    assert stage.command("real", LIAR, "--off").exit_code == 0
    assert bad_readings(stage) == before
    assert stage.command("orders").stdout == "No order stands.\n"


def test_a_fault_is_named_by_any_time_within_it(stage):
    (episode,) = stage.read("episodes")["episodes"]

    assert "no such fault" in stage.command("real", LIAR, "--at", "2020-01-01 12:00").stderr
    assert stage.command("real", LIAR, "--at", episode["detected"]).exit_code == 0


def test_sensors_are_grouped_and_put_back_even_before_their_next_reading(stage):
    assert stage.command("group", HONEST, "sensors/s6", "--name", "cellar").exit_code == 0
    assert stage.command("group", "sensors/s6", "--off").exit_code == 0

    stage.feed(readings(3, first_round=220))

    fleets = {row["source"]: row["fleet"] for row in stage.read("sources")["sources"]}
    assert (fleets[HONEST], fleets["sensors/s6"]) == ("cellar/temperature", "temperature")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"verb": "real"}, "no such fault"),
        ({"verb": "reference", "undo": True}, "no such order stands"),
        ({"verb": "group"}, "needs the name"),
        ({"verb": "group", "group": "a\nb"}, "printable"),
        ({"verb": "release", "undo": True}, "undo"),
        ({"verb": "reference", "at": "2024-01-01T00:00:00Z"}, "only real"),
    ],
)
def test_an_order_that_cannot_be_carried_out_names_the_cause(stage, body, cause):
    status, answer = stage.order(source=HONEST, **body)

    assert (status, cause in answer["error"]) == (400, True)
    assert stage.read("orders") == {"orders": []}


def test_each_has_a_button_and_so_has_taking_it_back(stage, visit):
    page = visit(f"{stage.url}/#token={stage.token}")

    def confirm(button, label):
        page.get_by_role("button", name=button, exact=True).click()
        page.get_by_role("dialog").get_by_role("button", name=label).click()
        expect(page.get_by_role("dialog")).to_be_hidden()

    orders = page.locator("section", has=page.get_by_role("heading", name="Standing orders"))
    confirm("This was real", "Believe")
    expect(page.locator("#subject")).to_contain_text("Trusted")
    expect(orders).to_contain_text("This was real")
    expect(page.locator("#series .stretch")).to_have_count(0)
    confirm("Take back", "Take back")
    confirm("Reference", "Vouch for")
    expect(orders).to_contain_text("Is a reference instrument")
    confirm("Judge apart", "Move")
    assert [each["verb"] for each in stage.read("orders")["orders"]] == ["reference", "group"]


def test_biases_are_measured_against_the_middle_or_else_the_reference_instrument(stage):
    (episode,) = stage.read("episodes")["episodes"]

    def biases(**period):
        return {row["source"]: row["bias"] for row in stage.read("health", **period)["rows"]}

    during = biases(since=episode["detected"])
    assert during[LIAR] - biases(until=episode["start"])[LIAR] == pytest.approx(25, abs=0.5)
    assert abs(np.median(list(during.values()))) < 0.1

    stage.order("reference", HONEST)

    against = biases(since=episode["detected"])
    assert against == pytest.approx({name: bias - during[HONEST] for name, bias in during.items()}, abs=0.1)
    assert against[HONEST] == 0 != during[HONEST]

"""`sentinel status`, `explain`, `token` and the actions."""

import json
import re
import time
from datetime import datetime

import pytest
from click.testing import CliRunner

from sentinel.cli import main
from sentinel.records import SECOND_NS
from tests.support.daemon import Daemon
from tests.support.mosquitto import Mosquitto
from tests.support.stage import LIE_FROM, Stage, faulty_fleet
from tests.support.traffic import LIAR, readings

HONEST = "sensors/s5"


def states(stage, source):
    return {row["fleet"]: row["state"] for row in stage.read("sources", source=source)["sources"]}


def test_status_names_what_needs_attention(stage):
    output = stage.command("status").stdout
    assert re.search(r"temperature +1 +0 +0 +11 +0", output)
    assert re.search(rf"{LIAR} +temperature +✗ quarantined +2[45].* above its peers since \d", output)
    assert HONEST not in output
    assert HONEST in stage.command("status", "--all").stdout
    assert "10 more" in stage.command("status", "--all", "--limit", "2").stdout
    found = json.loads(stage.command("status", "--search", "S1", "--json").stdout)
    assert [row["source"] for row in found["sources"]] == ["sensors/s1", "sensors/s10", "sensors/s11"]
    assert "known are: temperature in readings" in stage.command("status", "--fleet", "temp").stderr


def test_the_list_is_by_state_and_size_with_the_muted_last(tmp_path):
    lies = {"sensors/s3": 40, "sensors/s7": -60}
    messages = faulty_fleet()
    for topic, payload in messages[LIE_FROM * 12 + 120 :]:
        payload["temperature"] += lies.get(topic, 0)
    with Stage(tmp_path) as stage:
        stage.feed(messages).order("mute", "sensors/s3", seconds=3600)
        names = re.findall(r"^sensors/(\w+)", stage.command("status", "--all").stdout, re.MULTILINE)
    assert names[:5] == ["s7", "s0", "s3", "s1", "s10"]


def test_status_shows_a_cluster_as_a_table(stage):
    assert "owner" not in stage.command("status").stdout
    stage.extra = {
        "cluster": [
            {"stream": "readings", "owner": "w1", "behind": 1234},
            {"stream": "items", "owner": None, "behind": None, "gaps": 2},
        ]
    }
    pattern = r"stream +owner +behind *\nreadings +w1 +1,234 *\nitems +nobody +unknown +MESSAGES LOST"
    assert re.search(pattern, stage.command("status").stdout)


def test_explain_gives_the_sentence_the_evidence_and_the_history(stage):
    output = stage.command("explain", LIAR).stdout
    for pattern in (
        "above its peers since",
        "its peers imply 1",
        "peers +sensors/s",
        "▁█+",
        "history .* quarantined",
    ):
        assert re.search(pattern, output), output


@pytest.mark.parametrize("command", ["explain", "release"])
def test_a_name_that_is_nearly_right_gets_a_suggestion_and_no_action(stage, command):
    result = stage.command(command, "s0")
    assert (result.exit_code, stage.orders) == (1, [])
    assert f"Did you mean {LIAR} (temperature)?" in result.stderr


def test_names_cannot_steer_the_terminal(tmp_path):
    name = "a\x1b]0;title\x07\u202eb"
    with Stage(tmp_path) as stage:
        stage.feed(faulty_fleet([name]))
        for arguments in (["status"], ["explain", f"sensors/{name}"], ["mute", f"sensors/{name}"]):
            output = stage.command(*arguments).stdout
            assert r"a\x1b]0;title\x07\u202eb" in output
            assert output.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("verb", "source", "state"),
    [("quarantine", HONEST, "quarantined"), ("release", LIAR, "trusted"), ("relearn", LIAR, "learning")],
)
def test_an_action_changes_the_state_and_enters_the_history(stage, verb, source, state):
    result = stage.command(verb, source)
    assert (result.exit_code, states(stage, source)) == (0, {"temperature": state})
    assert state in result.stdout
    assert stage.read("source", source=source)["events"][0]["verb"] == verb


def test_an_action_reaches_every_fleet_unless_one_is_named(tmp_path):
    with Stage(tmp_path) as stage:
        stage.feed(
            [(topic, payload | {"humidity": payload["temperature"]}) for topic, payload in readings(5)]
        )
        stage.command("quarantine", HONEST, "--fleet", "humidity")
        assert states(stage, HONEST) == {"humidity": "quarantined", "temperature": "learning"}
        stage.command("quarantine", HONEST)
        assert set(states(stage, HONEST).values()) == {"quarantined"}


def test_forget_erases_the_history_too(stage):
    assert stage.command("forget", LIAR).stdout == f"Forgot {LIAR}.\n"
    assert states(stage, LIAR) == {}
    stage.feed(readings(1, first_round=220))
    back = stage.read("source", source=LIAR)
    assert (back["records"], back["points"]["count"], back["events"]) == (1, [1], [])
    assert sum(stage.read("source", source=HONEST)["points"]["count"]) == 221


def test_a_mute_silences_the_alert_until_it_expires(stage):
    def alerting():
        return "sentinel_source_flagged{" in stage.ask("/metrics")[2]

    assert alerting()
    row = json.loads(stage.command("mute", LIAR, "--for", "90m", "--json").stdout)["sources"][0]
    until = datetime.fromisoformat(row["muted_until"]).timestamp()
    assert until == pytest.approx(time.time() + 5400, abs=300)
    assert (row["state"], alerting()) == ("quarantined", False)
    stage.pipelines["readings"].engine.now_ns = int((until + 1) * SECOND_NS)
    assert alerting()


def test_a_mute_ends_at_once_on_request(stage):
    stage.command("mute", LIAR)
    assert "Unmuted" in stage.command("mute", LIAR, "--off").stdout
    assert not stage.read("source", source=LIAR)["muted"]


@pytest.mark.parametrize("length", ["2", "", "soon", "-1h", "1y", "2 months", "400d", "1,5h"])
def test_an_unclear_length_of_time_is_refused(tmp_path, length):
    result = CliRunner().invoke(main, ["mute", LIAR, f"--for={length}", "--state", str(tmp_path)])
    assert result.exit_code == 2
    assert "--for" in result.stderr


def test_a_daemon_elsewhere_takes_its_token_from_the_environment(stage):
    arguments = ["release", LIAR, "--url", stage.url]
    # The folder's own token is never sent to an address that was typed.
    assert "SENTINEL_TOKEN" in stage.command(*arguments).stderr
    assert CliRunner().invoke(main, arguments, env={"SENTINEL_TOKEN": stage.token}).exit_code == 0
    assert stage.command("token").stdout.strip() == stage.token
    assert stage.command("token", "--link").stdout.strip() == f"{stage.url}/#token={stage.token}"


def test_with_no_daemon_the_error_says_how_to_find_one(tmp_path):
    with Stage(tmp_path) as stage:
        pass
    assert "no daemon is running" in stage.command("status").stderr
    assert "no answer from" in stage.command("status", "--url", stage.url).stderr


def test_actions_are_journaled_and_logged_and_outlive_a_kill_with_the_history(tmp_path):
    messages = faulty_fleet()
    with (
        Mosquitto(tmp_path) as broker,
        Daemon(tmp_path, broker.url, "--topic", "sensors/#", "--message-time") as daemon,
    ):
        broker.publish(messages)
        daemon.wait_for_messages(len(messages))
        for arguments in (["quarantine", HONEST], ["mute", LIAR], ["forget", "sensors/s7"]):
            assert CliRunner().invoke(main, [*arguments, "--state", str(daemon.state)]).exit_code == 0
        daemon.kill()
        assert [entry["verb"] for entry in daemon.logged("action")] == ["quarantine", "mute", "forget"]
        daemon.start()
        rows = {row["source"]: row for row in daemon.sources()}
        assert (rows[HONEST]["reason"], rows[LIAR]["muted"], "sensors/s7" in rows) == (
            "operator",
            True,
            False,
        )
        # The journal has brought every reading again, and none is charted twice.
        liar = daemon.json(f"/api/v1/source?source={LIAR}")
        assert sum(liar["points"]["count"]) == liar["records"] == 220
        assert [event.get("state") for event in liar["events"]].count("quarantined") == 1
        assert (daemon.state / "token").read_text().strip() not in "".join(daemon.lines)

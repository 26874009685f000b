"""Writing runs, reading recordings and scoring verdicts."""

import csv
import gzip
import json

import pytest
from click.testing import CliRunner

from sentinel_sim.cli import main
from sentinel_sim.model import SimulatorError
from sentinel_sim.payloads import messages_of
from sentinel_sim.recording import Recording, parse_time
from sentinel_sim.scenarios import SCENARIOS, simulate

READINGS = "time,source,metric,value\n"


def sim(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)


def recording(tmp_path, text):
    (tmp_path / "in.csv").write_text(text, newline="")
    return Recording(tmp_path / "in.csv")


def opened(messages):
    """Topics and payloads, with each time as a number since it can be spelled in several ways."""
    bodies = [(message.topic, json.loads(message.payload)) for message in messages]
    return [(topic, body | {"time": parse_time(body["time"]) // 10**6}) for topic, body in bodies]


def test_list_shows_every_scenario():
    assert [line.split()[0] for line in sim("list").output.splitlines()[1:]] == list(SCENARIOS)


@pytest.mark.parametrize("name", ["mixed", "labellers-mixed", "raters-mixed"])
def test_a_written_run_publishes_as_the_run_itself_and_holds_no_truth(name, tmp_path):
    out, truth, faults = tmp_path / "run.csv.gz", tmp_path / "truth.csv", tmp_path / "faults.json"
    sim("run", name, "--rounds", 10, "--out", out, "--truth", truth, "--faults", faults)
    run = simulate(name, rounds=10)

    assert opened(Recording(out).messages()) == opened(messages_of(run.kind, run.blocks()))
    assert {"fault", "actual"}.isdisjoint(
        gzip.decompress(out.read_bytes()).decode().split("\n")[0].split(",")
    )
    assert [row["fault"] for row in csv.DictReader(truth.read_text().splitlines())] == list(run.whole().fault)
    assert [fault["source"] for fault in json.loads(faults.read_text())] == [
        each.source for each in run.faults
    ]


def test_readings_go_by_time_then_source_then_metric_then_value(tmp_path):
    rows = "2,a,t,5\n1,b,t,4\n1,a,t,3\n1,a,t,2\n1970-01-01T01:00:01+01:00,a,h,1\n"
    assert opened(recording(tmp_path, READINGS + rows).messages()) == [
        ("a", {"h": 1, "time": 1000}),
        ("a", {"t": 2, "time": 1000}),
        ("a", {"t": 3, "time": 1000}),
        ("b", {"t": 4, "time": 1000}),
        ("a", {"t": 5, "time": 2000}),
    ]


def test_items_at_one_time_keep_the_order_of_the_file(tmp_path):
    rows = "time,source,label,Size,hue\n2,c,x,1,7\n1,b,007,2.5,red\n1,a,,,none\n"
    assert opened(recording(tmp_path, rows).messages("lab")) == [
        ("lab/b", {"features": {"Size": 2.5, "hue": "red"}, "label": "007", "time": 1000}),
        ("lab/a", {"features": {"hue": "none"}, "time": 1000}),
        ("lab/c", {"features": {"Size": 1, "hue": "7"}, "label": "x", "time": 2000}),
    ]


def test_ratings_without_times_go_in_row_order_and_ids_stay_text(tmp_path):
    messages = recording(tmp_path, "user,item,rating\n9,007,4\n1,2,\n").messages()
    assert [json.loads(message.payload) for message in messages] == [
        {"user": "9", "item": "007", "rating": 4},
        {"user": "1", "item": "2"},
    ]


@pytest.mark.parametrize(
    ("source", "metric", "topic", "field"),
    [
        ("007", "t", "007", "t"),
        ("Köln/roof 2", "wind_speed", "Köln/roof 2", "wind_speed"),
        ("$a+b#", "t", "%24a%2Bb%23", "t"),
        ("a", "time", "a/time", "value"),
    ],
)
def test_names_stand_as_they_are_wherever_mqtt_allows(tmp_path, source, metric, topic, field):
    messages = recording(tmp_path, f"{READINGS}1,{source},{metric},2\n").messages()
    assert opened(messages) == [(topic, {field: 2, "time": 1000})]


def test_a_recording_can_be_moved_in_time(tmp_path):
    messages = recording(tmp_path, READINGS + "7,a,t,1\n5,a,t,1\n").messages(start_ns=100 * 10**9)
    assert [body["time"] for _, body in opened(messages)] == [100_000, 102_000]


def test_a_file_saved_by_a_spreadsheet_reads_as_the_clean_one(tmp_path):
    clean = list(recording(tmp_path, READINGS + "2024-03-04T10:00:00Z,a,t,1.5\n").messages())
    saved = "\ufeffRoof\r\n\r\nTime; Source ;METRIC;Value\r\n;;;\r\n2024-03-04 10:00:00; a ;t;1,5\r\n"
    assert list(recording(tmp_path, saved).messages()) == clean


def test_a_bad_row_is_named_and_costs_no_other(tmp_path):
    file = recording(
        tmp_path, READINGS + "1,a,t,warm\n01/02/2024,a,t,1\n3,,t,1\n4,a,t,unavailable\n5,a,t,1\n"
    )
    assert opened(file.messages()) == [("a", {"t": 1, "time": 5000})]
    assert [problem.split(":")[0] for problem in file.problems] == ["line 2", "line 3", "line 4"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs the header"),
        (READINGS, "no records"),
        (READINGS + "noon,a,t,1\n", "line 2: the time 'noon'"),
    ],
)
def test_a_useless_recording_names_the_cause(tmp_path, text, cause):
    with pytest.raises(SimulatorError, match=cause):
        recording(tmp_path, text).messages()


def score(tmp_path, rows, extra_truth=""):
    """Each row is a source, its true fault, and the verdict and state given."""
    verdicts, truth = tmp_path / "verdicts.csv", tmp_path / "truth.csv"
    verdicts.write_text("verdict,state\n" + "".join(f"{row[2]},{row[3]}\n" for row in rows))
    truth.write_text("source,fault\n" + "".join(f"{row[0]},{row[1]}\n" for row in rows) + extra_truth)
    return sim("score", verdicts, truth, "--json")


def test_a_score_counts_lies_caught_and_honest_sources_accused(tmp_path):
    rows = [
        ("a", "", "good", "trusted"),
        ("a", "stuck", "good", "suspect"),
        ("a", "stuck", "bad", "quarantined"),
        ("b", "stuck", "unknown", "trusted"),
        ("c", "", "bad", "quarantined"),
        ("d", "", "good", "trusted"),
        ("d", "", "unknown", "suspect"),
        ("e", "filler", "bad", "learning"),
        ("e", "push-random", "bad", "suspect"),
    ]
    assert json.loads(score(tmp_path, rows).output) == {
        "records": 9,
        "caught": 0.5,
        "false": 0.25,
        "named": 2 / 3,
        "accused": 0.5,
        "faults": {
            "push-random": {"sources": 1, "named": 1, "caught": 1},
            "stuck": {"sources": 2, "named": 1, "caught": 0.25},
        },
        "accused_sources": ["c"],
    }


def test_verdicts_saved_by_a_spreadsheet_score_the_same(tmp_path):
    clean = score(tmp_path, [("a", "stuck", "bad", "quarantined")]).output
    (tmp_path / "verdicts.csv").write_text("\ufeffVerdict; State\r\n;\r\nbad ; quarantined\r\n", newline="")
    assert sim("score", tmp_path / "verdicts.csv", tmp_path / "truth.csv", "--json").output == clean


def test_verdicts_of_another_run_are_refused(tmp_path):
    result = score(tmp_path, [("a", "", "good", "trusted")], extra_truth="b,\n")
    assert result.exit_code == 1 and "part at record 2" in result.output


def test_two_outputs_cannot_share_a_file(tmp_path):
    result = sim("run", "honest", "--out", tmp_path / "a.csv", "--truth", tmp_path / "a.csv")
    assert result.exit_code == 2 and not (tmp_path / "a.csv").exists()

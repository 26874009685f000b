"""The alert rules, in promtool."""

import json
import re

import pytest

from tests.support.environment import program
from tests.support.shipped import ALERTS, DEPLOY, ROOT, read_yaml, rules, succeeds

FILES = sorted((DEPLOY / "prometheus" / "tests").glob("*_test.yml"))
CASES = {case["name"]: case for path in FILES for case in read_yaml(path)["tests"]}
ALERT_RULES = [rule for rule in rules() if "alert" in rule]
PAGES = next(iter(CASES.values()))["promql_expr_test"][0]["expr"]


def run_cases(folder, cases):
    path = folder / "cases.yml"
    path.write_text(json.dumps({"rule_files": [str(ALERTS)], "evaluation_interval": "1m", "tests": cases}))
    succeeds(program("promtool"), "test", "rules", path)


def series(name, values, **labels):
    selector = ", ".join(f'{key}="{value}"' for key, value in {"job": "sentinel", **labels}.items())
    return {"series": f"{name}{{{selector}}}", "values": values}


def test_prometheus_accepts_the_shipped_config():
    succeeds(program("promtool"), "check", "config", DEPLOY / "prometheus" / "prometheus.yml")


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_each_cause_gives_its_one_alert(path):
    succeeds(program("promtool"), "test", "rules", path)


@pytest.mark.parametrize("rule", ALERT_RULES, ids=lambda rule: rule["alert"])
def test_an_alert_has_a_runbook_entry_and_a_case_that_reads_its_summary(rule):
    """Every case counts all alerts, so each case in which it is not expected shows that it stays quiet."""
    name = rule["alert"]
    checks = [check for case in CASES.values() for check in case.get("alert_rule_test", [])]

    assert any(check["alertname"] == name and check["exp_alerts"] for check in checks)
    assert all(case["promql_expr_test"][0]["expr"] == PAGES for case in CASES.values())
    assert rule["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"
    assert f"\n## {name}\n" in (ROOT / "docs" / "runbook.md").read_text()


def test_a_thousand_colluders_are_one_page(tmp_path):
    """They are found over three minutes, overflow the cap on series, and break the clean-batch assumption."""
    stream, fleet = {"stream": "r"}, {"stream": "r", "fleet": "temp"}
    flagged = {**fleet, "state": "quarantined", "reason": "colluding"}
    inputs = [
        series("up", "1x40"),
        series("sentinel_fleets", "1x40", **stream),
        series("sentinel_flagged_series_omitted", "0x3 200x40", **stream),
        series("sentinel_sources", "0 0 2 500 1200x40", **fleet, state="quarantined"),
        series("sentinel_clean_batch_assumption_holds", "1x2 0x40", **fleet),
    ]
    for index in range(1000):
        minute = 2 + (index >= 2) + (index >= 500)
        inputs.append(series("sentinel_source_flagged", f"_x{minute} 1x40", **flagged, source=index))
    expected = [{"labels": '{alertname="SentinelManySourcesQuarantined"}', "value": 1}]
    check = {"expr": PAGES, "eval_time": "36m", "exp_samples": expected}

    run_cases(tmp_path, [{"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}])


def expanded(values):
    """promtool's notation, as one word a minute."""
    for word in values.split():
        if run := re.fullmatch(r"(.+?)(?:\+(\d+))?x(\d+)", word):
            start, step, count = run[1], int(run[2] or 0), int(run[3])
            yield from (
                ["_"] * count if start == "_" else (str(float(start) + step * i) for i in range(count + 1))
            )
        else:
            yield word


def on_two_workers(entry):
    """A stream changes hands every seven minutes, and both workers export it in the minute between."""
    for turn, worker in enumerate("ab"):
        words = list(expanded(entry["values"]))
        if "stream=" in entry["series"]:
            words = [
                word if minute // 7 % 2 == turn or minute % 7 == 0 else "stale"
                for minute, word in enumerate(words)
            ]
        yield {
            "series": entry["series"].replace("{", f'{{instance="{worker}", ', 1),
            "values": " ".join(words),
        }


@pytest.mark.parametrize(
    "name",
    [
        "a dead broker is not also stale input, silence, drops or unreadiness, nor is its return",
        "a stream that stops is not also silence, nor is its return",
        "part of two fleets falls silent",
        "devices that stop together are one alert",
        "a device with two bad metrics, whose diagnosis changes",
        "a frozen gateway is one alert, not one for each source or fleet",
        "a split fleet is one alert",
        "muted faults pile up past what the batches bear",
        "an attack is not also its raters or its headroom",
        "low headroom",
        "a full source table",
        "too many classes, where full windows are no trouble",
        "one gateway long offline does not hide stale input",
    ],
)
def test_alerts_are_the_same_when_streams_move_between_workers(tmp_path, name):
    inputs = [each for entry in CASES[name]["input_series"] for each in on_two_workers(entry)]

    run_cases(tmp_path, [CASES[name] | {"input_series": inputs}])

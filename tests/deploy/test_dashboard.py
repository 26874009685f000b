"""The dashboard's file, and how Grafana is told about it."""

import json
import re

from deploy.grafana.generate import render
from tests.support.environment import program
from tests.support.shipped import DASHBOARD, panel_queries, succeeds


def test_the_committed_dashboard_is_current():
    assert DASHBOARD.read_text(encoding="utf-8") == render(), "run python -m deploy.grafana.generate"


def test_panels_fill_the_grid_and_none_overlap():
    places = [panel["gridPos"] for panel in json.loads(DASHBOARD.read_text())["panels"]]
    cells = [
        (row, column)
        for place in places
        for row in range(place["y"], place["y"] + place["h"])
        for column in range(place["x"], place["x"] + place["w"])
    ]

    assert sorted(cells) == [(row, column) for row in range(max(cells)[0] + 1) for column in range(24)]


def test_a_stream_that_changes_workers_is_counted_once(tmp_path):
    """Both workers export it at the moment of the query, and the counter carries over."""
    queries = dict(panel_queries())
    labels = 'job="sentinel", stream="r", fleet="temp", state="quarantined", verdict="bad"'
    inputs = [
        {"series": f'{name}{{instance="{worker}", {labels}}}', "values": values}
        for name, worker, values in [
            ("sentinel_sources", "a", "3x20"),
            ("sentinel_sources", "b", "_x20 3"),
            ("sentinel_records_total", "a", "6000+60x10"),
            ("sentinel_records_total", "b", "_x11 6660+60x10"),
        ]
    ]
    values = {"job": "sentinel", "stream": ".*", "__rate_interval": "4m"}
    checks = [
        {
            "expr": "round(" + re.sub(r"\$(\w+)", lambda found: values[found[1]], queries[title]) + ")",
            "eval_time": time,
            "exp_samples": [{"labels": kept, "value": value}],
        }
        for title, time, kept, value in [
            ("Quarantined", "20m", "{}", 3),
            ("Records a second", "12m30s", '{verdict="bad"}', 1),
        ]
    ]
    path = tmp_path / "cases.yml"
    path.write_text(
        json.dumps({"tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": checks}]})
    )

    succeeds(program("promtool"), "test", "rules", path)

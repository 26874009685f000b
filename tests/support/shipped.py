"""The files under deploy/, as their own tools would read them."""

import json
import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
ALERTS = DEPLOY / "prometheus" / "alerts.yml"
DASHBOARD = DEPLOY / "grafana" / "dashboards" / "sentinel.json"


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def rules():
    return [rule for group in read_yaml(ALERTS)["groups"] for rule in group["rules"]]


def panel_queries():
    """Pairs of a panel's title and one of its queries, with Grafana's variables still in it."""
    panels = json.loads(DASHBOARD.read_text())["panels"]
    return [(panel["title"], target["expr"]) for panel in panels for target in panel.get("targets", [])]


def succeeds(*command, **options):
    """All that a command prints. If it fails, so does the test, with that as the message."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout

"""The rules and the dashboard, in a real Prometheus that scrapes the demo."""

import json
import re
import time
from itertools import pairwise
from string import Template

import pytest
from click.testing import CliRunner

from sentinel.cli._demo.fleets import FLEETS, SPEED, START_NS
from sentinel.config.stream import StreamSettings
from sentinel.core.dates import iso_times
from sentinel.core.engine import Engine
from sentinel.pipeline.stream import TOO_FAST
from sentinel.records import SECOND_NS, STATE_NAMES
from sentinel.streams.readings.reasons import CONDITIONS, REASONS
from sentinel_sim.cli import main as simulator
from sentinel_sim.recording import Recording
from tests.support.daemon import http_get
from tests.support.demo import PATIENCE_SECONDS, Demo
from tests.support.environment import free_port
from tests.support.mosquitto import Client
from tests.support.prometheus import Prometheus
from tests.support.shipped import ALERTS, DASHBOARD, panel_queries, rules
from tests.support.waiting import wait_for

VARIABLES = {"job": "sentinel", "stream": ".*", "fleet": "temperature", "__rate_interval": "1m"}
SELECTOR = re.compile(r"\b((?:sentinel|process)_\w+)(?:\{([^{}]*)\})?")
MATCHER = re.compile(r"""(\w+)(?:=~|!=|=)(?:["']([^"']*)["'])?""")
# Values that a daemon may export, though the demo's need not.
POSSIBLE = {
    "reason": {*REASONS, TOO_FAST},
    "state": set(STATE_NAMES),
    "condition": set(CONDITIONS),
    "limit": set(Engine(StreamSettings()).judge.limits),
}


def unexported(prometheus, texts):
    """The metrics, labels and label values that the texts name and that the daemon does not export."""
    seen = [each["metric"] for each in prometheus.query('last_over_time({job="sentinel"}[1h])')]
    missing = set()
    for name, matchers in {found for text in texts for found in SELECTOR.findall(text)}:
        own = [labels for labels in seen if labels["__name__"] == name]
        missing |= set() if own else {name}
        for label, wanted in MATCHER.findall(matchers):
            values = {labels[label] for labels in own if label in labels}
            literal = set(wanted.split("|")) if re.fullmatch(r"[\w|]+", wanted) else set()
            if not values or literal - values - POSSIBLE.get(label, set()):
                missing.add(f"{name}: {label} {wanted}")
    return missing


def hold_an_attack_open(demo, folder):
    """In the demo's fast time an attack can come and go between two scrapes.

    So its raters are paused, and their ratings are sent from here, a few at a time, until one has begun.
    """
    [raters] = (fleet for fleet in FLEETS if fleet.kind == "ratings")
    arguments = [each for each in raters.simulator_arguments() if each != "--endless"]
    done = CliRunner().invoke(simulator, [*arguments, "--seed=1", f"--out={folder / 'ratings.csv'}"])
    assert done.exit_code == 0, done.output
    messages = list(Recording(folder / "ratings.csv").messages(raters.prefix, None))
    honest = sum(each.time_ns < START_NS + raters.first_lie_seconds * SPEED * SECOND_NS for each in messages)
    demo.wait_for("started +ratings")
    demo.child(raters.scenario).suspend()

    def has_judged(time_ns):
        streams = json.loads(http_get(f"{demo.url}/api/v1/status")[1])["streams"]
        [now] = (each["now"] for each in streams if each["kind"] == "ratings")
        return now and now >= iso_times([time_ns])[0]

    with Client(int(demo.wait_for(r"Broker +mqtt://\S+:(\d+)")[1])) as client:
        for start, end in pairwise([0, *range(honest, len(messages), 200)]):
            some = messages[start:end]
            client.publish([(each.topic, each.payload) for each in some], qos=0)
            wait_for(lambda some=some: has_judged(some[-1].time_ns), "the ratings", PATIENCE_SECONDS)
            if "sentinel_attacked_item_fakes{" in http_get(f"{demo.url}/metrics")[1]:
                return
    pytest.fail("no attack was found")


def spend_a_limit(demo):
    """Its metric has no series until then."""
    with Client(int(demo.wait_for(r"Broker +mqtt://\S+:(\d+)")[1])) as client:
        client.publish([("sensors/wide", json.dumps({"temperature": [20] * 20_000}).encode())])


def wait_for_data_in_every_panel(prometheus, demo):
    empty = {query: title for title, query in panel_queries()}

    def all_have_data():
        assert demo.process.poll() is None, demo.output
        for query in list(empty):
            result = prometheus.query(Template(query).substitute(VARIABLES))
            assert not any("instance" in each["metric"] for each in result), query
            if any(each["value"][1] != "NaN" for each in result):
                del empty[query]
        # Prometheus has nothing new before its next scrape.
        time.sleep(1)
        return not empty

    wait_for(
        all_have_data, lambda: f"data in {sorted(set(empty.values()))}:\n{demo.output}", PATIENCE_SECONDS
    )


@pytest.mark.timeout(2 * PATIENCE_SECONDS)
def test_every_panel_has_data_and_every_name_is_exported(tmp_path):
    """One test, because the demo takes a while to bring on all three kinds."""
    port = free_port()
    variables = json.loads(DASHBOARD.read_text())["templating"]["list"]
    texts = [query for _, query in panel_queries()] + [each["query"] for each in variables]
    texts += [text for rule in rules() for text in (rule["expr"], *rule.get("annotations", {}).values())]

    with (
        Demo(tmp_path, f"--listen=127.0.0.1:{port}") as demo,
        Prometheus(tmp_path, port, [ALERTS]) as prometheus,
    ):
        hold_an_attack_open(demo, tmp_path)
        spend_a_limit(demo)
        wait_for_data_in_every_panel(prometheus, demo)
        prometheus.wait_for(
            'last_over_time(ALERTS{alertname="SentinelRatingAttack"}[1h]) and on () sentinel:flagged',
            PATIENCE_SECONDS,
        )
        (group,) = json.loads(http_get(f"http://{prometheus.address}/api/v1/rules")[1])["data"]["groups"]

        wait_for(
            lambda: not unexported(prometheus, texts), lambda: unexported(prometheus, texts), PATIENCE_SECONDS
        )
        assert len(unexported(prometheus, ['sentinel_gone or sentinel_sources{state="gone"}'])) == 2

    alerts = [alert for rule in group["rules"] for alert in rule.get("alerts", [])]
    assert [rule for rule in group["rules"] if rule["health"] != "ok"] == []
    assert [alert for alert in alerts if "error expanding" in alert["annotations"]["summary"]] == []

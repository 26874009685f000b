"""`sentinel worker` and `sentinel move-in`, as an operator meets them."""

import json
import subprocess
import sys

import pytest

from tests.support import traffic
from tests.support.daemon import Daemon, sentinel
from tests.support.mosquitto import Mosquitto
from tests.support.nats import Nats
from tests.support.prometheus import Prometheus
from tests.support.workers import SITES, Workers, without_instance, write_config

pytestmark = pytest.mark.cluster

OTHER_KINDS = """
[[streams]]
kind = "items"
topic = "labels/#"
message_time = true
[[streams]]
kind = "ratings"
topic = "ratings"
message_time = true
"""


def site_stream(site):
    return f'[[streams]]\nname = "sites/{site}"\ntopic = "site/{site}/#"\nmessage_time = true\n'


def stamped(messages):
    return [
        (topic, payload | {"time": traffic.START_SECONDS + 5 * number})
        for number, (topic, payload) in enumerate(messages)
    ]


def test_workers_that_a_daemons_state_is_moved_into_go_on_exactly_as_the_daemon_does(tmp_path):
    """A third goes to a daemon, a third waits at the broker, and a third goes to three workers."""
    fleet = traffic.readings(210, liar_from=150)
    parts = [[(f"site/{site}/{topic}", payload) for topic, payload in fleet] for site in "ab"]
    parts += [stamped(traffic.items(600)), stamped(traffic.ratings(600))]
    thirds = [
        [each for part in parts for each in part[third * len(part) // 3 : (third + 1) * len(part) // 3]]
        for third in range(3)
    ]
    total = sum(map(len, thirds))
    single = tmp_path / "daemon.toml"
    single.write_text("[publish]\npurify = true\n" + site_stream("a") + site_stream("b") + OTHER_KINDS)
    config = write_config(tmp_path, "[publish]\npurify = true\n" + SITES + OTHER_KINDS, lease_seconds=60)

    with (
        Mosquitto(tmp_path) as broker,
        Nats(tmp_path) as nats,
        broker.subscriber("sentinel/#", "twin/#") as subscriber,
        Daemon(tmp_path / "twin", broker.url, single, "--prefix", "twin") as twin,
        Workers(tmp_path, config, nats.url, broker.url) as workers,
    ):
        with Daemon(tmp_path / "daemon", broker.url, single) as daemon:
            broker.publish(thirds[0])
            daemon.wait_for_messages(len(thirds[0]))
            daemon.stop()
        broker.publish(thirds[1])
        moved = sentinel("move-in", config, "--state", daemon.state, "--nats", nats.url)
        assert moved.returncode == 0, moved.stderr
        assert "moved in what 840 records taught" in moved.stdout
        workers.add(3)
        workers.wait_for(lambda: workers.shares() == [1, 1, 2], "even shares")
        broker.publish(thirds[2])
        workers.wait_for_messages(total)
        twin.wait_for_messages(total)

        def published(prefix):
            """Answers hold the verdicts on items and ratings, and clean readings those on readings."""
            events = {json.dumps(without_instance(each)) for each in subscriber.payloads(f"{prefix}/events/")}
            rest = [
                each
                for each in subscriber.messages[:]
                if each.topic.startswith((f"{prefix}/answers/", f"{prefix}/clean/"))
            ]
            return events | {(each.topic.partition("/")[2], each.payload) for each in rest}

        twin.wait_for(lambda: not twin.metric("sentinel_publications_waiting"))
        workers.wait_for(lambda: published("sentinel") == published("twin"), "the daemon's publications")
        assert any(event.get("state") == "quarantined" for event in subscriber.payloads("sentinel/events/"))
        sources = sorted(json.dumps(row) for worker in workers.running for row in worker.sources())
        assert sources == sorted(map(json.dumps, twin.sources()))

        metrics_add_up(tmp_path, workers, twin)
        status_and_orders_work_from_a_worker_that_is_not_the_owner(workers)
        again = sentinel("move-in", config, "--state", daemon.state, "--nats", nats.url)
        assert again.returncode == 1
        assert "already have a state of their own" in again.stderr


def metrics_add_up(folder, workers, twin):
    prometheus = Prometheus(folder, workers.running[0].port)
    config = json.loads((path := prometheus.folder / "prometheus.yml").read_text())
    config["scrape_configs"][0]["static_configs"] = [
        {"targets": [f"127.0.0.1:{each.port}" for each in workers.running]}
    ]
    path.write_text(json.dumps(config))
    with prometheus:
        prometheus.wait_for("count(sentinel_ready == 1) == 3")
        for name in ("messages_total", "records_total", "sources", "source_flagged", "events_total"):
            prometheus.wait_for(f"sum(sentinel_{name}) == {twin.metric(f'sentinel_{name}')}")

    def names(process):
        return {
            line.split()[2] for line in process.get("/metrics")[1].splitlines() if line.startswith("# TYPE")
        }

    # So the dashboard and the alerts find all that they ask for, but for what is about a daemon's own disk.
    missing = names(twin).difference(*map(names, workers.running))
    own_disk = (
        "state_free_bytes",
        "journal_failures_total",
        "journal_lost_messages",
        "journal_unjudged_bytes",
    )
    assert missing == {f"sentinel_{name}" for name in own_disk}


def status_and_orders_work_from_a_worker_that_is_not_the_owner(workers):
    owner = next(worker for worker in workers.running if "sites/a" in worker.judged())
    other = next(worker for worker in workers.running if worker is not owner)
    source = "site/a/sensors/s3"

    ordered = sentinel("quarantine", source, "--state", other.state)
    unknown = sentinel("quarantine", "nobody", "--state", other.state)
    status = sentinel("status", "--state", other.state).stdout

    assert (ordered.returncode, unknown.returncode) == (0, 1), ordered.stderr
    assert [row["state"] for row in owner.sources() if row["source"] == source] == ["quarantined"]
    assert ["sites/a", owner.json("/api/v1/status")["worker"], "0"] in map(str.split, status.splitlines())


def test_without_nats_py_the_rest_works_and_the_worker_says_how_to_install_it():
    imports = "import sentinel.runtime.daemon, sentinel.cli"
    script = f"import sys; sys.modules['nats'] = None; {imports}; sentinel.cli.main()"
    helped, refused = (
        subprocess.run([sys.executable, "-c", script, word], capture_output=True, text=True)
        for word in ("--help", "worker")
    )

    assert helped.returncode == 0
    assert refused.stderr == "Error: workers need nats-py: pip install 'sensor-sentinel[cluster]'\n"


@pytest.mark.parametrize(
    ("command", "streams", "cause"),
    [
        ("worker", SITES.replace("= 2", "= 1"), "stream_level = 1 does not fit the filter 'site/+/#'"),
        ("run", SITES, "stream_level needs `sentinel worker`"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused_in_one_line(tmp_path, command, streams, cause):
    done = sentinel(command, write_config(tmp_path, streams), "--state", tmp_path)

    assert done.returncode == 1
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1

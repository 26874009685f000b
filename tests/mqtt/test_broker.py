"""The connection, against a real Mosquitto."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from sentinel.mqtt.drops import DROPS_TOPIC
from sentinel.mqtt.session import back_off
from tests.support import traffic
from tests.support.daemon import Daemon, sentinel
from tests.support.embedded import Embedded
from tests.support.environment import free_port, lacking, program
from tests.support.mosquitto import Mosquitto, recent_mosquitto
from tests.support.relay import Relay
from tests.support.waiting import wait_for

USERS = {"ann": "s3cret-word"}
PROTOCOLS = ["5", "3.1.1"]


def broker_table(**settings):
    return "[broker]\n" + "".join(
        f"{key} = {json.dumps(value, default=str)}\n" for key, value in settings.items()
    )


def listening(tmp_path, url, **settings):
    return Embedded(tmp_path, url, broker_table(**settings), readings=["sensors/#"])


def records(daemon):
    return sum(row["records"] for row in daemon.sources())


def wait_for_records(daemon, count):
    daemon.wait_for(lambda: records(daemon) >= count, f"{count} records")
    assert records(daemon) == count


@pytest.mark.parametrize(
    ("protocol", "tls", "websockets"),
    [
        ("5", False, False),
        ("3.1.1", True, False),
        ("5", "mutual", False),
        ("3.1.1", False, True),
        ("5", True, True),
    ],
)
def test_every_transport_carries_messages(tmp_path, protocol, tls, websockets):
    with Mosquitto(tmp_path, users=USERS, tls=tls, websockets=websockets) as broker:
        settings = {"protocol": protocol, "username": "ann", "password": USERS["ann"]}
        settings |= {"ca_file": broker.ca_file} if tls else {}
        settings |= {"cert_file": broker.cert_file, "key_file": broker.key_file} if tls == "mutual" else {}
        with listening(tmp_path, broker.url, **settings) as daemon:
            large = {"temperature": 20.0, "note": "x" * 200_000}
            broker.publish([*traffic.readings(50, timed=False), ("sensors/large", large)])
            wait_for_records(daemon, 601)
            assert daemon.json("/api/v1/status")["broker"]["protocol"] == protocol


def test_a_message_with_an_odd_property_is_judged_like_any_other(tmp_path):
    with Mosquitto(tmp_path) as broker, listening(tmp_path, broker.url) as daemon:
        odd = ["-D", "publish", "user-property", "note", "\ufeffsaved on Windows"]
        where = ["-h", "127.0.0.1", "-p", str(broker.port), "-t", "sensors/odd"]
        subprocess.run([program("mosquitto_pub"), "-V", "5", "-q", "1", "-m", "1", *where, *odd], check=True)
        broker.publish(traffic.readings(1, timed=False))
        wait_for_records(daemon, 13)
        assert daemon.metric("sentinel_broker_connections_total") == 1


def test_tls_is_verified_by_default(tmp_path):
    with Mosquitto(tmp_path, tls=True) as broker:
        error = listening(tmp_path, broker.url).start(ready=False).wait()
        assert "not trusted" in str(error)
        assert "--ca-file" in str(error)
        other_name = broker.url.replace("127.0.0.1", "localhost")
        assert "mismatch" in str(
            listening(tmp_path, other_name, ca_file=broker.ca_file).start(ready=False).wait()
        )


def test_a_wrong_password_gets_one_line_and_no_secret_is_shown(tmp_path):
    with Mosquitto(tmp_path, users=USERS) as broker:
        url = broker.url.replace("://", "://ann:wrong-word@")
        done = sentinel("run", "--broker", url, "--topic", "#", "--state", tmp_path / "s", "--listen", "0")
    complaints = [line for line in done.stderr.splitlines() if '"info"' not in line]
    assert done.returncode == 1
    assert len(complaints) == 1
    assert "'ann'" in complaints[0]
    assert "SENTINEL_PASSWORD" in complaints[0]
    assert "wrong-word" not in done.stdout + done.stderr


def test_a_token_in_place_of_a_user_is_not_shown_when_it_is_refused(tmp_path):
    with Mosquitto(tmp_path, users=USERS) as broker:
        error = listening(tmp_path, broker.url, username="s3cret-token").start(ready=False).wait()
    assert "refused a user with no password" in str(error)
    assert "s3cret" not in str(error)


def test_secrets_reach_no_log_metric_page_or_state(tmp_path):
    with Mosquitto(tmp_path, users=USERS) as broker, broker.subscriber("sentinel/status") as watcher:
        url = broker.url.replace("://", f"://ann:{USERS['ann']}@")
        with Daemon(tmp_path, url, "--topic", "#", "--log-level", "debug") as daemon:
            pages = [daemon.get(path)[1] for path in ("/metrics", "/api/v1/status", "/-/ready", "/")]
            assert daemon.stop(signal.SIGINT) == 0
        wait_for(lambda: [each.payload for each in watcher.messages] == [b"online", b"offline"], "a goodbye")
    files = [path.read_bytes().decode("latin-1") for path in daemon.state.iterdir() if path.is_file()]
    assert USERS["ann"] not in "".join([*pages, *daemon.lines, *files])
    assert all(json.loads(line)["event"] for line in daemon.lines)


def test_an_absent_broker_gets_one_line_and_is_waited_for(tmp_path):
    broker = Mosquitto(tmp_path)
    daemon = listening(tmp_path, broker.url).start(ready=False)
    try:
        daemon.wait_for(lambda: "refused the connection" in daemon.get("/-/ready")[1], seconds=400)
        assert daemon.get("/-/ready")[0] == 503
        assert daemon.get("/-/healthy")[0] == 200
        assert daemon.samples("sentinel_broker_connected")[0].value == 0
        with broker:
            daemon.wait_for(daemon.is_ready)
            assert len(daemon.logged("broker_unavailable")) == 1
    finally:
        daemon.stop()


@pytest.mark.parametrize(
    ("options", "scheme", "hint"), [({"tls": True}, "mqtt", "mqtts://"), ({}, "mqtts", "TLS")]
)
def test_the_wrong_scheme_is_named(tmp_path, options, scheme, hint):
    with Mosquitto(tmp_path, **options) as broker:
        daemon = listening(tmp_path, f"{scheme}://127.0.0.1:{broker.guarded_port}").start(ready=False)
        try:
            assert (
                hint in daemon.wait_for(lambda: daemon.logged("broker_unavailable"), seconds=400)[0]["cause"]
            )
        finally:
            daemon.stop()


def test_a_port_in_use_names_the_flag(tmp_path):
    with Mosquitto(tmp_path) as broker:
        daemon = listening(tmp_path, f"mqtt://127.0.0.1:{free_port()}")
        daemon.port = broker.port
        assert "--listen" in str(daemon.start(ready=False).wait())


def test_back_off_grows_to_a_limit_with_jitter():
    bounds = [back_off(failures, lambda low, high: (low, high)) for failures in (0, 1, 2, 10, 10_000)]
    assert [high for _, high in bounds] == [0.25, 0.5, 1, 15, 15]
    assert all(0 < low < high for low, high in bounds)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_restarted_broker_is_rejoined_and_given_the_states_that_it_lost(tmp_path, protocol):
    config = broker_table(protocol=protocol) + "[[streams]]\ntopic = 'sensors/#'\nmessage_time = true"
    with Mosquitto(tmp_path) as broker, Embedded(tmp_path, broker.url, config) as daemon:
        broker.publish(traffic.readings(200))
        wait_for_records(daemon, 2400)
        for number, forget in enumerate((False, True), 2):
            daemon.wait_for(lambda: daemon.metric("sentinel_publications_waiting") == 0)
            broker.stop(forget=forget)
            daemon.wait_for(lambda: not daemon.is_ready())
            broker.start()
            daemon.wait_for(daemon.is_ready)
            broker.publish(traffic.readings(200, first_round=200 * (number - 1)))
            wait_for_records(daemon, 2400 * number)
        assert [entry["session"] for entry in daemon.logged("connected")] == ["new", "resumed", "new"]
        assert len(daemon.logged("session_lost")) == daemon.metric("sentinel_broker_sessions_lost_total") == 1
        with broker.subscriber("sentinel/sources/#") as watcher:
            wait_for(lambda: len({state["source"] for state in watcher.payloads()}) == 12, "retained states")


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("both_ways", [True, False])
def test_a_half_open_connection_is_replaced_and_each_message_counts_once(tmp_path, protocol, both_ways):
    """When only the way back is cut, the messages arrive and their acknowledgements do not."""
    with (
        Mosquitto(tmp_path) as broker,
        Relay(broker.port) as relay,
        listening(tmp_path, relay.url, protocol=protocol, keepalive_seconds=1) as daemon,
    ):
        relay.cut_at(b'{"temperature"', both_ways=both_ways)
        broker.publish(traffic.readings(10, timed=False))
        daemon.wait_for(lambda: daemon.metric("sentinel_broker_connections_total") >= 2 and daemon.is_ready())
        broker.publish([("sensors/last", {"temperature": 20})])
        daemon.wait_for(lambda: daemon.json("/api/v1/sources?source=sensors/last")["sources"])
        assert records(daemon) == 121
        assert both_ways or daemon.metric("sentinel_messages_redelivered_total") > 0


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_refused_subscription_is_named_and_the_daemon_is_not_ready(tmp_path, protocol):
    plugin = next(Path("/usr/lib").glob("**/mosquitto_dynamic_security.so"), None)
    allowed = {"acltype": "subscribePattern", "topic": "sensors/#", "allow": True}
    rules = {
        "defaultACLAccess": {"publishClientSend": True, "publishClientReceive": True, "subscribe": False},
        "roles": [{"rolename": "reader", "acls": [allowed]}],
        "groups": [{"groupname": "everyone", "roles": [{"rolename": "reader"}]}],
        "anonymousGroup": "everyone",
    }
    broker = Mosquitto(tmp_path)
    lines = f"plugin {plugin or lacking('Mosquitto has no dynamic security plugin')}\n"
    lines += f"plugin_opt_config_file {broker.write('rules.json', json.dumps(rules))}\n"
    broker.write("mosquitto.conf", (broker.folder / "mosquitto.conf").read_text() + lines)
    with broker:
        daemon = Embedded(
            tmp_path, broker.url, broker_table(protocol=protocol), readings=["sensors/#", "secret/#"]
        )
        daemon.start(ready=False)
        try:
            daemon.wait_for(lambda: "refused secret/#" in daemon.get("/-/ready")[1], seconds=400)
            assert not daemon.is_ready()
            assert daemon.metric("sentinel_subscriptions_refused") == 1
            broker.publish(traffic.readings(1, timed=False))
            wait_for_records(daemon, 12)
        finally:
            daemon.stop()


def test_a_denied_event_is_counted_and_sent_once_it_is_allowed(tmp_path):
    config = "[[streams]]\ntopic = 'sensors/#'\nmessage_time = true"
    with (
        Mosquitto(tmp_path, acl="topic read #\n") as broker,
        Embedded(tmp_path, broker.url, config) as daemon,
    ):
        broker.publish(traffic.readings(400, liar_from=300))
        wait_for_records(daemon, 4800)
        events = daemon.metric("sentinel_events_total")
        daemon.wait_for(lambda: daemon.metric("sentinel_publications_denied_total") > events)
        assert daemon.metric("sentinel_publications_total") == 0
        assert len(daemon.logged("publish_denied")) == 1
        daemon.stop()
        daemon.broker_url = f"mqtt://127.0.0.1:{broker.port}"
        with broker.subscriber("sentinel/events/#") as watcher:
            daemon.start()
            wait_for(lambda: len({event["id"] for event in watcher.payloads()}) == events, "the events")


def test_a_broker_that_denies_by_hanging_up_does_not_stop_the_intake(tmp_path):
    """Debian's Mosquitto does so when its queue is unlimited."""
    with (
        Mosquitto(tmp_path, acl="topic read #\n", settings=["max_queued_messages 0"]) as broker,
        listening(tmp_path, broker.url) as daemon,
    ):
        broker.publish(traffic.readings(10, timed=False))
        wait_for_records(daemon, 120)
        assert "--no-publish" in daemon.wait_for(lambda: daemon.logged("publish_denied"))[-1]["fix"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_overlapping_filters_and_own_messages_count_once_or_never(tmp_path, protocol):
    config = broker_table(protocol=protocol) + "[publish]\npurify = true"
    filters = ["+/+/x", "+/b/#", "a/b/c"]
    with Mosquitto(tmp_path) as broker, Embedded(tmp_path, broker.url, config, readings=filters) as daemon:
        topics = ["a/b/x", "a/b/c", "a/unwanted/y", "sentinel/b/own", "z/b/last"]
        broker.publish([(topic, {"temperature": 20}) for topic in topics])
        daemon.wait_for(lambda: daemon.json("/api/v1/sources?source=z/b/last")["sources"])
        assert {(row["source"], row["stream"], row["records"]) for row in daemon.sources()} == {
            ("a/b/x", "readings:+/b/#", 1),
            ("a/b/c", "readings:a/b/c", 1),
            ("z/b/last", "readings:+/b/#", 1),
        }
        assert daemon.metric("sentinel_messages_total") == 3


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_filters_that_overlap_in_part_are_not_widened(tmp_path, protocol):
    filters = ["zigbee2mqtt/#", "+/sensor/+/state"]
    with (
        Mosquitto(tmp_path, binary=recent_mosquitto(), settings=["log_type subscribe"]) as broker,
        Embedded(tmp_path, broker.url, broker_table(protocol=protocol), readings=filters) as daemon,
    ):
        both = [("zigbee2mqtt/sensor/t/state", value // 3) for value in range(199)]
        broker.publish([*both, ("last/sensor/t/state", 1)])
        daemon.wait_for(lambda: daemon.metric("sentinel_messages_total", stream="readings:+/sensor/+/state"))
        assert daemon.metric("sentinel_messages_total") == 200
        assert daemon.metric("sentinel_broker_dropped_total") == 0
        assert set(re.findall(r"sentinel-\w+ [01] (.+)", broker.log())) == {*filters, DROPS_TOPIC}


def test_a_shortened_session_expiry_is_logged(tmp_path):
    one_day = b"\x11" + (86400).to_bytes(4)
    with (
        Mosquitto(tmp_path) as broker,
        Relay(broker.port, connack_properties=one_day) as relay,
        listening(tmp_path, relay.url) as daemon,
    ):
        [entry] = daemon.logged("session_expiry_shortened")
    assert (entry["asked_seconds"], entry["granted_seconds"]) == (7 * 86400, 86400)


def test_a_changed_filter_leaves_no_old_subscription_behind(tmp_path):
    with Mosquitto(tmp_path) as broker, listening(tmp_path, broker.url) as daemon:
        daemon.stop()
        daemon.filters = {"readings": ["#"]}
        daemon.start()
        broker.publish([("sensors/a", {"temperature": 20}), ("last", {"temperature": 20})])
        daemon.wait_for(lambda: daemon.json("/api/v1/sources?source=last")["sources"])
        assert records(daemon) == 2


def test_with_publishing_off_nothing_is_published(tmp_path):
    config = (
        "[publish]\nenabled = false\npurify = true\n[[streams]]\ntopic = 'sensors/#'\nmessage_time = true"
    )
    with Mosquitto(tmp_path) as broker, broker.subscriber("sentinel/#") as watcher:
        with Embedded(tmp_path, broker.url, config) as daemon:
            broker.publish(traffic.readings(200))
            daemon.wait_for(lambda: daemon.metric("sentinel_events_total") > 0)
        broker.publish([("sentinel/marker", 1)])
        assert [each.topic for each in wait_for(lambda: watcher.messages)] == ["sentinel/marker"]

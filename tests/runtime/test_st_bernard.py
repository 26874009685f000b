"""The main job on a real fleet: the St Bernard recording, through Mosquitto, into Prometheus."""

import csv
import gzip
import json

from tests.support.daemon import Daemon, sentinel
from tests.support.environment import public_data
from tests.support.mosquitto import Mosquitto
from tests.support.prometheus import Prometheus
from tests.support.waiting import wait_for

# At this moment st19 reads near -25 °C, and st18 has been stuck at -1 since the evening before.
PAUSE = "2007-09-27T09"


def recording(first, last, metrics):
    with gzip.open(public_data("sensorscope-stbernard", "readings.csv.gz"), "rt", newline="") as file:
        return sorted(row for row in csv.reader(file) if first <= row[0] < last and row[2] in metrics)


def as_messages(rows):
    """A station's readings of one moment share a message, unless it gave a metric twice."""
    messages = []
    for time, source, metric, value in rows:
        topic, payload = messages[-1] if messages else (None, {})
        if topic != source or payload["time"] != time or metric in payload:
            messages.append((source, {"time": time}))
        messages[-1][1][metric] = float(value)
    return messages


def transitions(events):
    return [(each["kind"], each["time"], each["fleet"], each["source"], each.get("state")) for each in events]


def state_at(events, source, time):
    own = (
        each
        for each in events
        if (each["kind"], each["fleet"], each["source"]) == ("source", "temperature", source)
    )
    return [each["state"] for each in own if each["time"] < time][-1]


def play(folder, rows):
    """Return the events that the daemon published, having checked Prometheus on the way and replay after."""
    flagged = 'sentinel_source_flagged{fleet="temperature",source="%s",state="quarantined"}'
    with (
        Mosquitto(folder) as broker,
        broker.subscriber("sentinel/events/#") as watcher,
        Daemon(folder, broker.url, "--topic", "+", "--message-time") as daemon,
        Prometheus(folder, daemon.port) as prometheus,
    ):
        before, after = (
            as_messages(row for row in rows if (row[0] >= PAUSE) == late) for late in (False, True)
        )
        broker.publish(before)
        daemon.wait_for_messages(len(before), 400)
        # Each is one query, so that all its parts are from one scrape.
        counted = "sentinel_messages_total == %d"
        prometheus.wait_for(" and on () ".join([counted % len(before), flagged % "st19", flagged % "st18"]))
        broker.publish(after)
        daemon.wait_for_messages(len(before) + len(after), 400)
        prometheus.wait_for(f"{counted % (len(before) + len(after))} unless on () {flagged % 'st19'}")
        count = daemon.metric("sentinel_events_total")
        wait_for(lambda: len(watcher.messages) == count, "the events")

    with (folder / "recording.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["time", "source", "metric", "value"], *rows])
    done = sentinel("replay", folder / "recording.csv", "--events", folder / "events.jsonl")
    assert done.returncode == 0, done.stderr
    replayed = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    assert transitions(watcher.payloads()) == transitions(replayed)
    return watcher.payloads()


def test_the_daemon_quarantines_and_releases_the_broken_stations_as_replay_does(tmp_path):
    """To be quick, it takes ten days of temperatures from three broken stations and seven sound ones."""
    stations = {f"st{number:02}" for number in (18, 19, 20, 3, 5, 7, 8, 10, 12, 13)}
    rows = recording("2007-09-24T12", "2007-10-04T12", {"temperature"})
    events = play(tmp_path, [row for row in rows if row[1] in stations])
    broken = {
        "st19": ("09-26T12", "09-27T20"),
        "st18": ("09-28T12", "10-02T13"),
        "st20": ("09-29T20", "10-02T14"),
    }
    for source, times in broken.items():
        assert [state_at(events, source, f"2007-{time}") for time in times] == ["quarantined"] * 2
        assert state_at(events, source, "2007-10-05") == "trusted"

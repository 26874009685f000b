"""Three servers and three workers, under load."""

import json

import pytest

from tests.support.failover import Failover
from tests.support.workers import learned, saved_state, undisturbed, without_instance

pytestmark = pytest.mark.cluster


def test_a_killed_worker_a_paused_worker_and_a_killed_nats_leader_lose_and_change_nothing(tmp_path):
    with Failover(tmp_path, lease_seconds=3) as run:
        run.begin()
        for fault in (run.kill_worker, run.pause_worker, run.kill_nats_leader):
            fault()
            run.settle()
        run.finish()

        expected_events = []
        for stream, messages in run.load.sent.items():
            expected, step = undisturbed(run.config, stream, messages)
            actual = saved_state(run.config, run.nats.url, stream)
            assert actual["streams"][0]["messages"] == len(messages)
            assert learned(actual["streams"][0]) == learned(expected)
            assert actual["offsets"]["gaps"] == 0
            expected_events += [
                json.loads(each.payload) for each in step.publications if "/events/" in each.topic
            ]

        def heard():
            """An event may come twice, but never differently."""
            return {json.dumps(without_instance(event)) for event in run.subscriber.payloads()}

        expected = {json.dumps(without_instance(event)) for event in expected_events}
        run.workers.wait_for(lambda: len(heard()) >= len(expected), "the events")
        assert heard() == expected
        assert any(event.get("state") == "quarantined" for event in expected_events)

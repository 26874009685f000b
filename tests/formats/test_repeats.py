import pytest

from sentinel.core.snapshot import pack, unpack
from sentinel.records import SECOND_NS
from tests.support.decoding import NOW, counted, decoder, message, spark, spark_metric
from tests.support.devices import BIRTHS


def sent(*payloads, topic="t"):
    return [message(topic, payload) for payload in payloads]


def test_an_honest_sensor_may_repeat_its_value():
    assert counted(*sent(*[{"co2": 400}] * 3), *sent("400", "400", topic="t/co2")) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("message_time", [False, True])
@pytest.mark.parametrize("start", [NOW - 100, 1_000_000_000])
def test_a_recording_played_fast_loses_nothing(message_time, start):
    payloads = [{metric: 5, "time": start + step} for step in range(50) for metric in ("co2", "ph")]
    assert counted(*sent(*payloads), message_time=message_time) == list(range(100))


@pytest.mark.parametrize("mark", ["time", "id"])
@pytest.mark.parametrize(
    ("kind", "payload"),
    [
        ("readings", {"co2": 1}),
        ("items", {"features": {"a": 1}, "label": "x"}),
        ("ratings", {"user": "u", "item": "i", "rating": 1}),
    ],
)
def test_a_redelivery_counts_once_even_across_a_restart(kind, payload, mark):
    first, second, third = sent(*(payload | {mark: NOW - age} for age in (3, 2, 1)))
    before, after = decoder(kind), decoder(kind)
    before.decode([first, second])
    after.load(unpack(pack(before.save())))
    decoded = after.decode([first, second, third])
    assert (decoded.origin, decoded.ignored) == ([2], [(0, "repeat"), (1, "repeat")])


def test_equal_messages_of_two_sources_both_count():
    assert counted(*(message(topic, {"co2": 1, "time": NOW, "id": 1}) for topic in "ab")) == [0, 1]


def test_distinct_readings_may_share_a_coarse_stamp():
    readings = [(1, 9), (2, 9), (1, 9), (1, 8), (1, 8)]
    messages = sent(*({"co2": value, "time": NOW - age} for value, age in readings))
    assert counted(*messages, messages[1]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("constant", [{"id": "probe-1"}, {"time": 0}])
def test_a_constant_id_or_a_dead_clock_cannot_hide_a_stuck_sensor(constant):
    assert counted(*sent(*[{"co2": 1} | constant] * 10)) == [0, *range(4, 10)]
    assert counted(*sent({"co2": 2} | constant, *[{"co2": 1} | constant] * 5)) == list(range(6))


def test_a_question_is_answered_as_often_as_it_is_asked():
    assert counted(*sent(*[{"user": "u", "item": "i", "id": 1, "time": NOW}] * 2), kind="ratings") == [0, 1]


def test_a_dated_retained_value_keeps_its_time_and_counts_at_one_reconnect_only():
    retained = message("t", {"co2": 1, "time": NOW - 86_400}, retain=True)
    # Enough other messages pass for its bytes to be forgotten.
    others = sent(*({"co2": 1, "id": number} for number in range(50)), topic="other")
    taking = decoder(max_remembered=8)
    assert taking.decode([retained]).batch.taken_ns.tolist() == [(NOW - 86_400) * SECOND_NS]
    taking.decode(others)
    assert taking.decode([retained]).ignored == [(0, "repeat")]


def zigbee(after, **fields):
    return message("zigbee2mqtt/t", {"linkquality": round(after)} | fields, after)


def test_a_cached_value_does_not_count_with_each_change_of_another():
    batch = decoder().decode([zigbee(step * 60, temperature=20, power=step) for step in range(21)]).batch
    assert (batch.metric.count("power"), batch.metric.count("temperature")) == (21, 3)


def test_a_burst_counts_once_and_a_periodic_report_of_a_stuck_value_always():
    assert counted(*(zigbee(after, temperature=20) for after in (0, 0.1, 0.2, 60, 120))) == [0, 3, 4]


def test_a_bridge_that_restarts_does_not_revive_a_dead_sensor():
    restart = message("zigbee2mqtt/bridge/state", "online", 9000)
    assert counted(zigbee(0, temperature=20), restart, zigbee(9001, temperature=20)) == [0, 1]
    assert counted(*(zigbee(after, temperature=20, last_seen=NOW) for after in (0, 9000))) == [0]


def test_a_vendors_recording_played_fast_loses_nothing():
    events = [{"model": "M", "time": NOW - 600 + step * 30, "humidity": 5} for step in range(4)]
    assert counted(*sent(*events, topic="rtl_433/pi/events")) == [0, 1, 2, 3]


def test_sparkplug_aliases_survive_a_restart():
    before, after = decoder(), decoder()
    before.decode(BIRTHS)
    after.load(unpack(pack(before.save())))
    batch = after.decode([spark("DDATA", "plc/oven", spark_metric(alias=2, int=255), after=5)]).batch
    assert (batch.metric, batch.value.tolist()) == (["tilt"], [-1])


def test_invented_names_cannot_grow_the_state_or_displace_what_is_in_use():
    taking = decoder(max_remembered=100)
    taking.decode(BIRTHS)
    for step in range(1, 100):
        flood = [message(f"zigbee2mqtt/{step}-{n}", {"co2": 1, "last_seen": NOW}) for n in range(10)]
        flood += [message(f"zigbee2mqtt/{step}-{n}f", {"tempf": 1}) for n in range(10)]
        flood += [message(f"{step}/temp/unit", "°F")]
        data = spark("DDATA", "plc/oven", spark_metric(alias=2, int=1), after=step)
        assert taking.decode([*flood, data]).batch.metric[-1] == "tilt"
    entries = [each.value for each in taking.measures() if each.name == "decoder_entries"]
    forgotten = [each.value for each in taking.measures() if each.name == "decoder_forgotten_total"]
    assert max(entries) <= 200 and min(forgotten) > 0


def test_a_flood_of_declarations_and_names_costs_other_publishers_none_of_theirs():
    taking = decoder(max_remembered=100)
    taking.decode([*BIRTHS, message("shed/temp/unit", "°F")])
    for n in range(1000):
        taking.decode([message(f"junk/{n}/temp/unit", "K"), message(f"zigbee2mqtt/{n}", {"co2": 1})])

    data = spark("DDATA", "plc/oven", spark_metric(alias=2, int=1), after=5)
    batch = taking.decode([message("shed/temp", "68"), data]).batch

    assert (batch.metric, batch.value.tolist()) == (["temperature", "tilt"], [20, 1])

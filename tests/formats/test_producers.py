import pytest

from sentinel.formats import reasons
from sentinel.records import Signal
from tests.support.decoding import decoder, message, told, values
from tests.support.devices import BIRTHS, BLE, CASES, EVENT, NOTIFIED


@pytest.mark.parametrize("name", CASES)
def test_each_shape_is_understood(name):
    messages, readings, signal = CASES[name]
    explained = told(*messages)
    assert (values(explained), explained["signal"]) == (readings, signal)
    assert explained["reason"] != reasons.DECODER_ERROR
    assert readings or signal or explained["why"], "an ignored message must say why"


@pytest.mark.parametrize(
    ("messages", "will"),
    [
        ([message("zigbee2mqtt/t", {"co2": 1})], message("zigbee2mqtt/bridge/state", "offline")),
        ([message("rtl_433/pi/events", EVENT)], message("rtl_433/pi/availability", "offline")),
        ([BLE], message("home/hall/LWT", "offline")),
        (BIRTHS, CASES["sparkplug: node death"][0][-1]),
        (CASES["homie: described"][0], message("homie/5/hub/$state", "lost")),
    ],
)
def test_a_gateway_going_down_is_one_row_that_names_the_gateway_of_its_readings(messages, will):
    taking = decoder()
    relayed, down = taking.decode(messages).batch, taking.decode([will]).batch
    assert down.signal.tolist() == [Signal.GATEWAY_OFFLINE]
    assert set(relayed.gateway) == set(down.source)


@pytest.mark.parametrize(
    ("reading", "will"),
    [
        (message("attic/a/t", {"co2": 1, "linkquality": 3}), message("attic/a/t/availability", "offline")),
        (message("p/tele/SENSOR", {"S": {"co2": 1}}), message("p/tele/LWT", "Offline")),
        (message("esphome/n/sensor/co2/state", "1"), message("esphome/n/status", "offline")),
        (message("shellies/s/relay/0/power", "1"), message("shellies/s/online", "false")),
        (NOTIFIED, message("cellar/online", "false")),
        (message("homie/5/d/n/co2", "1"), message("homie/5/d/$state", "lost")),
        (message("barn/a/co2", "1"), message("barn/a/status", {"state": "offline"})),
    ],
)
def test_a_last_will_names_the_device_as_its_readings_do(reading, will):
    batch = decoder().decode([reading, will]).batch
    assert batch.signal.tolist() == [Signal.NONE, Signal.OFFLINE]
    assert f"{batch.source[0]}/".startswith(f"{batch.source[1]}/")

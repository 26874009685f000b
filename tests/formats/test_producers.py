import pytest

from sentinel.formats import reasons
from sentinel.records import Signal
from tests.support.decoding import decoder, message, told, values
from tests.support.devices import BIRTHS, BLE, CASES, EVENT, NOTIFIED, listed, numeric, renamed
from tests.support.gateways import RUUVI_TAG, ZWAVE_WILL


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
        ([RUUVI_TAG], message("ruuvi/AA:00:00:00:00:01/gw_status", {"state": "offline"})),
        ([message("zwave/7/49/0/Humidity", "4")], ZWAVE_WILL),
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
        (
            message("zwave/7/49/1/Humidity", "4"),
            message("zwave/7/status", {"value": False, "status": "Dead"}),
        ),
        (NOTIFIED, message("cellar/online", "false")),
        (message("homie/5/d/n/co2", "1"), message("homie/5/d/$state", "lost")),
        (message("barn/a/co2", "1"), message("barn/a/status", {"state": "offline"})),
    ],
)
def test_a_last_will_names_the_device_as_its_readings_do(reading, will):
    batch = decoder().decode([reading, will]).batch
    assert batch.signal.tolist() == [Signal.NONE, Signal.OFFLINE]
    assert f"{batch.source[0]}/".startswith(f"{batch.source[1]}/")


def test_a_renamed_devices_last_will_names_the_source_that_holds_its_history():
    batch = decoder().decode([renamed("a", "b"), message("zigbee2mqtt/b/availability", "offline")]).batch
    assert (batch.source, batch.signal.tolist()) == (["a"], [Signal.OFFLINE])


def test_a_device_list_may_have_more_fields_than_a_reading():
    devices = listed(*((number, f"d{number}", numeric("power", "kW")) for number in range(200)))
    assert values(told(devices, message("zigbee2mqtt/d199", {"power": 2}), max_fields=100)) == {
        "d199 power": 2000
    }


@pytest.mark.parametrize(
    "name", ["kepware: tags", "opcua: two writers", "thingsboard: telemetry", "telegraf: batch"]
)
def test_a_producers_own_time_dates_its_readings(name):
    assert {each["time"] for each in told(*CASES[name][0])["readings"]} == {"2027-01-15T07:59:58Z"}


def test_a_users_overrides_come_before_a_producers_names():
    sent = message("airgradient/readings/a", {"atmp": 1, "rhum": 2, "rco2": 3, "noxRaw": 4})
    explained = told(sent, ignore=("atmp",), synonyms={"rhum": "damp"}, judge=("noxraw",))
    assert values(explained) == {"a damp": 2, "a co2": 3, "a noxraw": 4}


def test_the_units_that_the_first_format_learned_from_discovery_are_kept():
    saved = decoder().save()
    del saved["declarations"], saved["units"]
    saved["notes"]["young"] = [["esphome n/sensor/temp/state"], [["°F", "", ""]]]
    taking = decoder()
    taking.load(saved)
    assert taking.decode([message("n/sensor/temp/state", "50")]).batch.value.tolist() == [10]

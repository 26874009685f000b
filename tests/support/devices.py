"""Messages in the shapes that each producer sends, with invented names and values.

A case is its messages, then the readings and the signal that the last of them gives.
"""

import gzip

import cbor2

from tests.support import gateways
from tests.support.decoding import NOW, case, protobuf, spark, spark_metric
from tests.support.decoding import message as m

ISO = "2027-01-15T07:59:58Z"
TTS = "v3/vineyard/devices/post-4/up"
CHIRP = "application/7/device/00AA00BB00CC00DD/event/up"
HOMIE_5 = {
    "root": "hub",
    "nodes": {
        "tank": {"properties": {"temp": {"datatype": "float", "unit": "°F"}, "goal": {"settable": True}}}
    },
}
BIRTHS = [
    spark("NBIRTH", "plc", spark_metric(name="bdSeq", type=4, long=6)),
    spark(
        "DBIRTH",
        "plc/oven",
        spark_metric(
            name="Zone 1/Temp",
            alias=1,
            type=9,
            float=[70.0],
            properties=protobuf((1, "engUnit"), (2, protobuf((8, "degF")))),
        ),
        spark_metric(name="Tilt", alias=2, type=1, int=3),
        spark_metric(name="Load", alias=3, type=7, int=5),
        spark_metric(name="Door", alias=4, type=11, boolean=1),
    ),
]


def quality(code):
    return protobuf((1, "Quality"), (2, protobuf((1, 3), (3, code))))


def oven(*metrics):
    return [*BIRTHS, spark("DDATA", "plc/oven", *metrics, after=9)]


def uplink(**fields):
    return {"end_device_ids": {"device_id": "post-4"}, "received_at": ISO, "uplink_message": fields}


NATIVE = {
    "decimal comma in text": case(
        m("barn/a", {"temp": "4,5 °C", "co2": "1,200"}), {"barn/a temperature": 4.5}
    ),
    "bad quality": case(m("barn/a", {"temp": 0, "quality": "Bad_NotConnected"}), signal="bad_reading"),
    "bad quality of a value": case(m("barn/flow", {"value": 0, "quality": "BAD"}), signal="bad_reading"),
    "good quality": case(m("barn/flow", {"value": 3, "quality": "Good"}), {"barn flow": 3}),
    "object": case(
        m("barn/a", {"Temp": 4, "wind": 2.5, "rssi": -60}), {"barn/a temperature": 4, "barn/a wind": 2.5}
    ),
    "bare": case(m("barn/a/rh", "55\r\n"), {"barn/a humidity": 55}),
    "bare with a unit": case(m("barn/a/temperature", "50 °F"), {"barn/a temperature": 10}),
    "decimal comma": case(m("barn/a/temperature", "4,5"), {"barn/a temperature": 4.5}),
    "C terminator": case(m("barn/a", b'{"co2":400}\0'), {"barn/a co2": 400}),
    "value under a topic": case(m("barn/a/temp", {"value": 283.15, "unit": "K"}), {"barn/a temperature": 10}),
    "value under a device": case(m("barn/a7", {"value": 3}), {"barn/a7 value": 3}),
    "value under a key": case(m("a", {"flow": {"value": 2, "max": 9}}), {"a flow": 2}),
    "nested": case(
        m("a", {"data": {"roof": {"lux": 9}, "co2": 500}, "wifi": {"channel": 6, "noise": -90}}),
        {"a/roof illuminance": 9, "a co2": 500},
    ),
    "channels": case(m("a", {"temp": [1, 2], "frame": [7, 7]}), {"a/0 temperature": 1, "a/1 temperature": 2}),
    "named values": case(
        m("a", [{"name": "ph", "value": 7}, {"type": "rh", "value": 40}]), {"a ph": 7, "a humidity": 40}
    ),
    "probes": case(
        m("a", {"probes": [{"id": "x", "temp": 1}, {"id": "y", "temp": 2}]}),
        {"a/x temperature": 1, "a/y temperature": 2},
    ),
    "one reading in two scales": case(m("a", {"temp_f": 50.1, "temp_c": 10}), {"a temperature": 10}),
    "particles": case(m("a", {"pm_1_0": 1, "PM2.5": 2, "pm10_0": 3}), {"a pm1": 1, "a pm25": 2, "a pm10": 3}),
    "voltage alone": case(m("a", {"voltage": 2.7}), {"a voltage": 2.7}),
    "voltage of a cell": case(m("a", {"voltage": 2.7, "battery": 80})),
    "printed nan": case(m("a", '{"temp":nan,"rh":3,"note":"nan"}'), {"a humidity": 3}, "bad_reading"),
    "null": case(m("a", {"temp": None}), signal="bad_reading"),
    "null option": case(m("a", {"comment": None})),
    "disconnected in F": case(m("a", {"tempF": -196.6}), signal="bad_reading"),
    "last will": case(m("barn/a/status", "offline"), signal="offline"),
    "command": case(m("barn/a/set", {"temperature": 20})),
    "own output": case(m("sentinel/clean/a", {"temperature": 20})),
    "broker statistics": case(m("$SYS/broker/clients/connected", "3")),
    "unit in a key": case(
        m("a", {"pressure_kPa": 101, "level_cm": 50}), {"a pressure": 1010, "a level_m": 0.5}
    ),
    "unit in a topic": case(m("a/power_kW", "1.5"), {"a power": 1500}),
    "unit in the text": case(m("a/power", "1.5 kW"), {"a power": 1500}),
    "unit beside its field": case(
        m("a", {"pressure": 1, "pressure_unit": "bar", "power": 2}), {"a pressure": 1000, "a power": 2}
    ),
    "units in an object": case(
        m("a", {"units": {"power": "kW"}, "data": {"power": 2, "co2": 3}}), {"a power": 2000, "a co2": 3}
    ),
    "one unit for the field that it fits": case(
        m("a", {"pressure": 101, "temp": 3, "unit": "kPa"}), {"a pressure": 1010, "a temperature": 3}
    ),
    "unit of the only field": case(m("a", {"level": 50, "unit": "cm"}), {"a level": 0.5}),
    "unit that is a flat": case(m("a", {"temp": 3, "unit": "A"}), {"a temperature": 3}),
    "unit that is a machine": case(m("a", {"roof_unit": {"temp": 3}}), {"a/roof_unit temperature": 3}),
    "units as channels": case(m("a", {"pressure": {"inHg": 30, "hPa": 1016}}), {"a pressure": 1016}),
    "phase that is no unit": case(
        m("a", {"current": {"a": 1, "b": 2}}), {"a/a current": 1, "a/b current": 2}
    ),
    "unit in a sibling topic": case([m("a/power/unit", "kW"), m("a/power", "2")], {"a power": 2000}),
    "unit declared after a value": case(
        [m("a/temp", "50"), m("a/temp/$unit", "°F"), m("a/temp", "50")], {"a temperature": 10}
    ),
    "value named by its unit": case(m("gw/7", {"value": 2, "unit": "kW"}), {"gw/7 power": 2000}),
    "listed values named by their units": case(
        m("a", {"sensors": [{"value": 2, "unit": "kW"}, {"value": 3, "unit": "V"}]}),
        {"a/0 power": 2000, "a/1 voltage": 3},
    ),
    "total named by its unit": case(m("gw/8", {"value": 2, "unit": "kWh"})),
    "one metric under two names": case(
        m("a", {"air_temperature": 1, "temperature": 2, "temp": 3}),
        {"a air_temperature": 1, "a temperature": 2, "a temp": 3},
    ),
    "not valid": case(m("a", {"temp": 0, "valid": False}), signal="bad_reading"),
    "one field of bad quality": case(
        m("a", {"ph": 0, "ph_quality": "bad", "co2": 4}), {"a co2": 4}, "bad_reading"
    ),
    "air quality": case(m("a", {"co2": 4, "air_quality": "bad"}), {"a co2": 4}),
    "a pump that is off": case(m("a", {"pump": {"Status": False, "temp": 3}}), {"a/pump temperature": 3}),
    "setting above a value": case(m("a/settings/humidity", "50")),
    "settings as an object": case(m("a/setpoint", {"temp": 50})),
    "list under a device": case(m("a", {"east": [{"ts": NOW, "co2": 4}]}), {"a/east co2": 4}),
    "backlog": case(m("a", {"history": [{"ts": NOW, "co2": 4}]}), {"a co2": 4}),
    "one id in two lists": case(
        m("a", {"east": [{"id": 1, "co2": 4}], "west": [{"id": 1, "co2": 5}]}),
        {"a/east/1 co2": 4, "a/west/1 co2": 5},
    ),
    "ids at one time": case(
        m("a", [{"id": "x", "ts": NOW, "co2": 4}, {"id": "y", "ts": NOW, "co2": 5}]),
        {"a/x co2": 4, "a/y co2": 5},
    ),
    "series of values": case(
        m("a", {"flow": [{"ts": NOW, "value": 4}], "tilt": [{"ts": NOW, "value": 5}]}),
        {"a flow": 4, "a tilt": 5},
    ),
    "prose": case(m("a/b", "hello there"), signal="undecoded"),
}


def numeric(name, unit=None, access=1, **more):
    return {"type": "numeric", "property": name, "access": access, "unit": unit, **more}


def listed(*devices, base="zigbee2mqtt"):
    """Each device is the end of its address, its name, and then what it exposes."""
    entries = [
        {"ieee_address": f"0x{number:016x}", "friendly_name": name, "definition": {"exposes": exposes}}
        for number, name, *exposes in devices
    ]
    coordinator = {"ieee_address": f"0x{255:016x}", "friendly_name": "Coordinator", "definition": None}
    return m(f"{base}/bridge/devices", [coordinator, *entries], retain=True)


def renamed(old, new, status="ok"):
    return m(
        "zigbee2mqtt/bridge/response/device/rename", {"data": {"from": old, "to": new}, "status": status}
    )


TANK = listed(
    (
        1,
        "tank",
        numeric("pressure", "kPa"),
        numeric("fill", "%"),
        numeric("distance", "cm", 7),
        numeric("noise", "dB", category="diagnostic"),
        {"type": "climate", "features": [numeric("local_temperature", "°C", 3), numeric("demand", "%")]},
    )
)
TANK_STATE = {"pressure": 101, "fill": 40, "distance": 9, "noise": 3, "local_temperature": 5, "demand": 1}
ZIGBEE2MQTT = {
    "device list": case(
        [TANK, m("zigbee2mqtt/tank", TANK_STATE)],
        {"tank pressure": 1010, "tank fill": 40, "tank local_temperature": 5},
    ),
    "device list for attribute output": case(
        [TANK, m("zigbee2mqtt/tank/pressure", "101")], {"tank pressure": 1010}
    ),
    "device list under another base": case(
        [
            listed((1, "p", numeric("current_a", "mA")), base="attic"),
            m("attic/p", {"current_a": 5, "linkquality": 1}),
        ],
        {"p/a current": 0.005},
    ),
    "broken device list": case(m("zigbee2mqtt/bridge/devices", [7]), signal="malformed"),
    "renamed in the list": case(
        [listed((1, "old")), listed((1, "new")), m("zigbee2mqtt/new", {"co2": 4})], {"old co2": 4}
    ),
    "renamed twice": case(
        [renamed("a", "b"), renamed("b", "c"), m("zigbee2mqtt/c", {"co2": 4})], {"a co2": 4}
    ),
    "rename refused": case([renamed("a", "b", "error"), m("zigbee2mqtt/b", {"co2": 4})], {"b co2": 4}),
    "first named": case(
        [listed((1, f"0x{1:016x}")), listed((1, "new")), m("zigbee2mqtt/new", {"co2": 4})], {"new co2": 4}
    ),
    "names swapped": case(
        [listed((1, "a"), (2, "b")), listed((1, "b"), (2, "a")), m("zigbee2mqtt/a", {"co2": 4})], {"b co2": 4}
    ),
    "name handed on": case(
        [listed((1, "a")), listed((2, "a"), (1, "b")), m("zigbee2mqtt/a", {"co2": 4})],
        {f"a (0x{2:016x}) co2": 4},
    ),
    "device replaced": case(
        [listed((1, "a")), listed((2, "a")), m("zigbee2mqtt/a", {"co2": 4})], {"a co2": 4}
    ),
    "settings ride along": case(
        m(
            "zigbee2mqtt/trv",
            {"local_temperature": 19, "eco_temperature": 16, "position": 40, "voltage": 2900},
        ),
        {"trv local_temperature": 19},
    ),
    "display unit": case(
        m("zigbee2mqtt/t", {"temperature": 20, "temperature_unit": "fahrenheit"}), {"t temperature": 20}
    ),
    "raw light": case(
        m("zigbee2mqtt/t", {"illuminance": 20000, "illuminance_lux": 100}), {"t illuminance": 100}
    ),
    "endpoints": case(m("zigbee2mqtt/p", {"power_l1": 5, "power_l2": 6}), {"p/l1 power": 5, "p/l2 power": 6}),
    "phases": case(
        m("zigbee2mqtt/p", {"current_a": 1, "current_b": 2, "ac_frequency": 50}),
        {"p/a current": 1, "p/b current": 2, "p ac_frequency": 50},
    ),
    "attribute output": case(m("zigbee2mqtt/up/t/humidity", "41"), {"up/t humidity": 41}),
    "other base": case(m("attic/t", {"humidity": 41, "linkquality": 9}), {"t humidity": 41}),
    "other base of two levels": case(
        [m("a/b/bridge/state", "online"), m("a/b/t", {"humidity": 41, "linkquality": 9})], {"t humidity": 41}
    ),
    "a real bridge": case(m("city/bridge/north", {"strain": 3}), {"city/bridge/north strain": 3}),
    "command": case(m("zigbee2mqtt/t/set/temperature", "20")),
    "legacy availability": case(m("zigbee2mqtt/t/availability", "online"), signal="online"),
    "bridge down": case(m("zigbee2mqtt/bridge/state", "offline"), signal="gateway_offline"),
}

THERMOMETER = m("tele/pit/SENSOR", {"ATCaa00bb": {"mac": "a4c100aa00bb", "Humidity": 9, "Btn": 1}})
TASMOTA = {
    "prefix last": case(
        m(
            "tasmota/pit/tele/SENSOR",
            {"AM2301": {"Temperature": 50, "DewPoint": 32}, "ESP32": {"Temperature": 120}, "TempUnit": "F"},
        ),
        {"pit/AM2301 temperature": 10, "pit/AM2301 dewpoint": 0},
    ),
    "status": case(
        m("stat/pit/STATUS10", {"StatusSNS": {"DS18B20": {"Id": "0A", "Temperature": 3}}}),
        {"pit/0A temperature": 3},
    ),
    "old probes": case(
        m("tele/pit/SENSOR", {"DS18x20": {"DS1": {"Address": "28F", "Temperature": 3}}}),
        {"pit/28F temperature": 3},
    ),
    "totals": case(
        m("tele/pit/SENSOR", {"COUNTER": {"C1": 9}, "ENERGY": {"ExportActive": [1, 2], "Factor": [1, 0.5]}}),
        {"pit/ENERGY/0 factor": 1, "pit/ENERGY/1 factor": 0.5},
    ),
    "failed sensor": case(m("tele/pit/SENSOR", {"DHT11": {"Temperature": None}}), signal="bad_reading"),
    "no network time": case(
        m("tele/pit/SENSOR", {"Time": "1970-01-01T00:04:10", "SHT3X": {"Humidity": 9}}),
        {"pit/SHT3X humidity": 9},
        "bad_clock",
    ),
    "zigbee": case(
        m(
            "tele/zb/SENSOR",
            {"ZbReceived": {"0x1": {"Name": "loft", "Humidity": 9, "Power": 1, "Endpoint": 1}}},
        ),
        {"loft humidity": 9},
    ),
    "zigbee bridge down": case(
        [m("tele/zb/SENSOR", {"ZbReceived": {"0x1": {"Humidity": 9}}}), m("tele/zb/LWT", "Offline")],
        signal="gateway_offline",
    ),
    "bluetooth": case(THERMOMETER, {"A4C100AA00BB humidity": 9}),
    "bluetooth heard twice": case([THERMOMETER, THERMOMETER._replace(topic="tele/loft/SENSOR")]),
    "pressure unit": case(
        m("tele/pit/SENSOR", {"BMP": {"Pressure": 101, "SeaPressure": 102}, "PressureUnit": "kPa"}),
        {"pit/BMP pressure": 1010, "pit/BMP seapressure": 1020},
    ),
    "plug that is off": case(
        m("tele/pit/SENSOR", {"ENERGY": {"Power": 0, "Voltage": 0, "Frequency": 0}}), {"pit/ENERGY power": 0}
    ),
    "bluetooth on its own topic": case(
        m("tele/tasmota_ble/shed", {"mac": "a4c100aa00bb", "Temperature": 50, "TempUnit": "F"}),
        {"A4C100AA00BB temperature": 10},
    ),
    "anemometer": case(
        m("tele/pit/SENSOR", {"TX23": {"Speed": {"Act": 36, "Avg": 18, "Max": 72}}, "SpeedUnit": "km/h"}),
        {"pit/TX23 speed": 10},
    ),
    "zigbee cache": case(m("tele/zb/SENSOR", {"ZbInfo": {"0x1": {"Device": "0x1", "Humidity": 9}}})),
    "shutter": case(m("tele/pit/SENSOR", {"Shutter1": {"Position": 30, "Direction": 0}})),
    "named gateway": case(m("tele/gateway/LWT", "Offline"), signal="offline"),
    "result": case(m("stat/pit/RESULT", {"Dimmer": 30})),
}

DISCOVERED = {"stat_t": "n/sensor/pool/state", "unit_of_meas": "°F"}
ESPHOME = {
    "prefix": case(m("esphome/n/sensor/co2/state", "612"), {"n co2": 612}),
    "discovered unit": case(
        [m("homeassistant/sensor/n/pool/config", DISCOVERED), m("n/sensor/pool/state", "50")],
        {"n/pool temperature": 10},
    ),
    "discovered quantity": case(
        [
            m("homeassistant/sensor/n/pool/config", DISCOVERED | {"dev_cla": "temperature"}),
            m("n/sensor/pool/state", "50"),
        ],
        {"n/pool temperature": 10},
    ),
    "discovered role": case(
        [
            m("homeassistant/sensor/n/pool/config", DISCOVERED | {"ent_cat": "diagnostic"}),
            m("n/sensor/pool/state", "50"),
        ]
    ),
    "discovered battery": case(
        [
            m("homeassistant/sensor/n/pool/config", DISCOVERED | {"dev_cla": "battery"}),
            m("n/sensor/pool/state", "50"),
        ]
    ),
    "named after its room": case(m("n/sensor/hall_humidity/state", "50"), {"n/hall_humidity humidity": 50}),
    "text sensor": case(m("n/sensor/phase/state", "rinse")),
    "light": case(m("n/light/desk/state", {"state": "ON", "brightness": 9, "color": {"r": 1}})),
    "number": case(m("n/number/level/state", "3")),
    "no value": case(m("n/sensor/depth/state", "None"), signal="bad_reading"),
    "status": case(m("n/status", "offline"), signal="offline"),
}

PROBES = m("shellies/s1/ext_temperatures", {"0": {"hwID": "28aa", "tC": 7}})
SHELLY_GEN1 = {
    "meter": case(m("shellies/em/emeter/1/voltage", "229.5"), {"em/emeter/1 voltage": 229.5}),
    "energy": case(m("shellies/em/emeter/1/total", "9000")),
    "alarm flag": case(m("shellies/s1/overtemperature", "0")),
    "alarm limit": case(m("shellies/s1/relay/0/overpower_value", "3500")),
    "tilt switched off": case(m("shellies/dw/sensor/tilt", "-1")),
    "valve": case(
        m(
            "shellies/v/status",
            {"tmp": {"value": 50, "units": "F", "is_valid": True}, "target_t": {"value": 9}},
        ),
        {"v temperature": 10},
    ),
    "failed valve": case(
        m("shellies/v/status", {"tmp": {"value": 0, "units": "C", "is_valid": False}}), signal="bad_reading"
    ),
    "motion": case(m("shellies/mo/status", {"motion": True, "lux": 40, "bat": 9}), {"mo illuminance": 40}),
    "scale from info": case(
        [
            m("shellies/ht/info", {"tmp": {"value": 41, "units": "F"}}),
            m("shellies/ht/sensor/temperature", "50"),
        ],
        {"ht temperature": 10},
    ),
    "chip": case(m("shellies/s1/temperature", "48")),
    "input": case(m("shellies/s1/input/0", "1")),
    "probe by index": case(m("shellies/s1/ext_temperature/1", "7"), {"s1/1 temperature": 7}),
    "probe by id": case(PROBES, {"s1/28aa temperature": 7}),
    "probe by both": case([PROBES, m("shellies/s1/ext_temperature/0", "7")]),
    "probe in F": case(m("shellies/s1/ext_temperature_f/0", "44.6")),
    "invalid probe": case(m("shellies/s1/ext_humidity/0", "999"), signal="bad_reading"),
    "last will": case(m("shellies/s1/online", "false"), signal="offline"),
}

NOTIFIED = m(
    "cellar/events/rpc",
    {"src": "pm-1", "method": "NotifyStatus", "params": {"ts": NOW, "pm1:0": {"apower": 8}}},
)
SHELLY_GEN2 = {
    "switch": case(
        m(
            "p/status/switch:0",
            {"id": 0, "apower": 3, "temperature": {"tC": 50}, "aenergy": {"total": 1}, "timer_duration": 5},
        ),
        {"p/switch:0 power": 3},
    ),
    "phases": case(
        m("p/status/em:0", {"a_act_power": 1, "b_voltage": 230, "n_current": None, "total_act_power": 1}),
        {"p/em:0/a power": 1, "p/em:0/b voltage": 230},
    ),
    "battery": case(m("p/status/devicepower:0", {"battery": {"V": 5.9, "percent": 90}})),
    "cover": case(m("p/status/cover:0", {"apower": 3, "current_pos": 40}), {"p/cover:0 power": 3}),
    "thermostat": case(
        m("p/status/thermostat:0", {"target_C": 21, "current_C": 19}), {"p/thermostat:0 temperature": 19}
    ),
    "virtual number": case(m("p/status/number:200", {"value": 4})),
    "matter": case(m("p/status/matter", {"num_fabrics": 0})),
    "error alone": case(m("p/status/humidity:0", {"errors": ["out_of_range"]}), signal="bad_reading"),
    "notification": case(NOTIFIED, {"pm-1/pm1:0 power": 8}),
    "status after it": case(
        [NOTIFIED, m("cellar/status/pm1:0", {"apower": 8, "freq": 50})], {"pm-1/pm1:0 frequency": 50}
    ),
    "whole status": case(
        m("p/status", {"sys": {"uptime": 1}, "mqtt": {}, "cloud": {}, "humidity:0": {"rh": 4}}),
        {"p/humidity:0 humidity": 4},
    ),
    "last will": case(m("p/online", "false"), signal="offline"),
}

EVENT = {
    "model": "Acme-WS",
    "id": 9,
    "channel": "B",
    "temperature_F": 50,
    "wind_avg_km_h": 36,
    "rain_mm": 88,
    "freq": 433.9,
    "flags": 2,
}
HEARD = {"Acme-WS/B/9 temperature": 10, "Acme-WS/B/9 wind_avg": 10}
RTL_433 = {
    "event": case(m("rtl_433/pi/events", EVENT), HEARD),
    "any topic": case(m("radio", EVENT | {"mic": "CRC"}), HEARD),
    "field of an event": case(
        [m("rtl_433/pi/events", EVENT), m("rtl_433/pi/devices/Acme-WS/B/9/temperature_F", "50.0")]
    ),
    "second receiver": case([m("rtl_433/pi/events", EVENT), m("rtl_433/mast/events", EVENT, 1)]),
    "next transmission": case([m("rtl_433/pi/events", EVENT), m("rtl_433/pi/events", EVENT, 16)], HEARD),
    "two probes": case(
        m("rtl_433/events", {"model": "Q", "temperature_1_C": 1, "temperature_2_C": 2}),
        {"Q/1 temperature": 1, "Q/2 temperature": 2},
    ),
    "tyre": case(m("rtl_433/pi/events", {"type": "TPMS", "model": "Car", "id": "f0", "pressure_kPa": 220})),
    "receiver down": case(m("rtl_433/pi/availability", "offline"), signal="gateway_offline"),
}

BLE = m(
    "home/hall/BTtoMQTT/AABBCCDDEEFF",
    {"id": "aa:bb:cc:dd:ee:ff", "tempf": "50", "moi": 30, "distance": 2, "major": 1},
)
OPENMQTTGATEWAY = {
    "plug": case(
        m("home/hall/BTtoMQTT/AA00BB00CC01", {"volt": 230, "power": 4}),
        {"AA00BB00CC01 voltage": 230, "AA00BB00CC01 power": 4},
    ),
    "sensor": case(BLE, {"AABBCCDDEEFF temperature": 10, "AABBCCDDEEFF moisture": 30}),
    "second gateway": case([BLE, BLE._replace(topic="home/stairs/BTtoMQTT/AABBCCDDEEFF")]),
    "433 MHz": case(m("home/hall/RTL_433toMQTT/Acme-WS/B/9", EVENT), HEARD),
    "tyre": case(m("home/hall/BTtoMQTT/AA00BB00CC02", {"type": "TIRE", "pres": 2, "tempc": 30})),
    "wired": case(m("home/hall/CLIMAtoMQTT/dht1", {"hum": 3}), {"hall/dht1 humidity": 3}),
    "itself": case(m("home/hall/SYStoMQTT", {"tempc": 52, "freemem": 1})),
    "gateway down": case([BLE, m("home/hall/LWT", "offline")], signal="gateway_offline"),
}

CAYENNE = m(
    TTS,
    uplink(
        f_port=1, f_cnt=4, decoded_payload={"temperature_3": 5, "digital_in_1": 1, "gps_2": {"altitude": 9}}
    ),
)
THINGS_STACK = {
    "channels": case(CAYENNE, {"post-4/3 temperature": 5}),
    "frame sent again": case([CAYENNE, CAYENNE._replace(payload=CAYENNE.payload.replace(b":58Z", b":59Z"))]),
    "probes": case(
        m(TTS, uplink(decoded_payload={"TempC_DS18B20": 5, "BatV": 3, "bytes": [1]})),
        {"post-4/DS18B20 temperature": 5},
    ),
    "empty socket": case(
        m(TTS, uplink(decoded_payload={"TempC_DS": 327.67, "TempC_SHT": 5, "Systimestamp": NOW, "err": 0})),
        {"post-4/SHT temperature": 5},
    ),
    "empty socket in words": case(
        m(TTS, uplink(decoded_payload={"TempC1": "NULL", "co2": 4})), {"post-4 co2": 4}
    ),
    "normalized": case(
        m(TTS, uplink(normalized_payload=[{"air": {"relativeHumidity": 8}, "soil": {"moisture": 2}}])),
        {"post-4 humidity": 8, "post-4/soil moisture": 2},
    ),
    "no codec": case(m(TTS, uplink(f_port=1, frm_payload="AA==")), signal="undecoded"),
    "no data": case(m(TTS, uplink(f_cnt=1))),
    "downlink": case(m("v3/vineyard/devices/post-4/down/sent", uplink(decoded_payload={"co2": 1}))),
}

CHIRPSTACK = {
    "uplink": case(
        m(CHIRP, {"time": ISO, "object": {"humiditySensor": {"4": 8}}}), {"00aa00bb00cc00dd/4 humidity": 8}
    ),
    "version 3": case(m(CHIRP, {"objectJSON": '{"co2": 8}'}), {"00aa00bb00cc00dd co2": 8}),
    "no codec": case(m(CHIRP, {"data": "AA=="}), signal="undecoded"),
    "protobuf": case(m(CHIRP, b"\n\x02ab"), signal="undecoded"),
    "status": case(m(CHIRP.replace("/up", "/status"), {"margin": 7})),
    "gateway down": case(
        m("eu868/gateway/0011223344556677/state/conn", {"state": "OFFLINE"}), signal="gateway_offline"
    ),
}

OVEN = "mill/plc/oven"
SQUEEZED = gzip.compress(protobuf((2, spark_metric(name="Flow", double=2.0))), mtime=0)
SPARKPLUG = {
    "birth": case(BIRTHS, {f"{OVEN}/Zone 1 temperature": 21.111111111, f"{OVEN} tilt": 3, f"{OVEN} load": 5}),
    "aliases": case(
        oven(
            spark_metric(alias=1, float=[68.9]),
            spark_metric(alias=2, int=254),
            spark_metric(alias=3, int=2**32 - 1),
            spark_metric(alias=4, boolean=0),
        ),
        {f"{OVEN}/Zone 1 temperature": 20.5, f"{OVEN} tilt": -2, f"{OVEN} load": 2**32 - 1},
    ),
    "names without a birth": case(
        spark("NDATA", "rtu", spark_metric(name="Level", long=2**64 - 4)), {"mill/rtu level": -4}
    ),
    "template": case(
        spark(
            "NDATA",
            "rtu",
            spark_metric(name="Pump", type=19, template=protobuf((2, spark_metric(name="Flow", double=2.0)))),
        ),
        {"mill/rtu/Pump flow": 2},
    ),
    "compressed": case(
        m("spBv1.0/mill/NDATA/rtu", protobuf((4, "SPBV1.0_COMPRESSED"), (5, SQUEEZED))), {"mill/rtu flow": 2}
    ),
    "bad quality": case(oven(spark_metric(alias=2, int=0, properties=quality(0))), signal="bad_reading"),
    "stale quality": case(oven(spark_metric(alias=2, int=0, properties=quality(500))), signal="stale"),
    "null": case(oven(spark_metric(alias=2, null=1)), signal="bad_reading"),
    "aliases end with a rebirth": case(
        [*BIRTHS, spark("NBIRTH", "plc", after=5), oven(spark_metric(alias=2, int=1))[-1]], signal="undecoded"
    ),
    "device death": case([*BIRTHS, spark("DDEATH", "plc/oven")], signal="offline"),
    "node death": case(
        [*BIRTHS, spark("NDEATH", "plc", spark_metric(name="bdSeq", long=6))], signal="gateway_offline"
    ),
    "late will": case([*BIRTHS, spark("NDEATH", "plc", spark_metric(name="bdSeq", long=5))]),
    "command": case(spark("DCMD", "plc/oven", spark_metric(name="Tilt", int=1))),
    "garbage": case(m("spBv1.0/mill/NDATA/rtu", b"\xff\xff"), signal="malformed"),
}

SENML = {
    "bases": case(
        m("s", [{"bn": "a/", "bv": 10, "bu": "Cel", "n": "temp", "v": 1}, {"bn": "b/", "n": "temp", "v": 2}]),
        {"a temperature": 11, "b temperature": 12},
    ),
    "named by its unit": case(
        m("s", [{"n": "urn:dev:ow:10aa00bb00cc", "u": "%RH", "v": 4}]),
        {"urn:dev:ow:10aa00bb00cc humidity": 4},
    ),
    "secondary unit": case(
        m("s", [{"n": "urn:dev:ow:10aa00bb00cc", "u": "kW", "v": 4}]), {"urn:dev:ow:10aa00bb00cc power": 4000}
    ),
    "named by its topic": case(
        m("s", [{"n": "co2", "v": 4}, {"n": "cell", "u": "kWh", "v": 1}]), {"s co2": 4}
    ),
    "equal relative times": case(
        [m("s", [{"n": "co2", "t": -1, "v": 4}], after) for after in (0, 60)], {"s co2": 4}
    ),
    "retained relative time": case(m("s", [{"n": "co2", "t": -1, "v": 4}], retain=True), signal="stale"),
    "CBOR": case(m("s", cbor2.dumps([{-2: "a:", 0: "co2", 2: cbor2.CBORTag(4, [-1, 45])}])), {"a co2": 4.5}),
    "housekeeping by its unit": case(m("s", [{"n": "level", "u": "%EL", "v": 4}])),
    "LwM2M": case(
        m("s", [{"bn": "/3303/1/", "n": "5700", "v": 4}, {"n": "5601", "v": 2}]), {"s/1 temperature": 4}
    ),
    "must understand": case(m("s", [{"n": "co2", "v": 4, "scale_": 2}]), signal="undecoded"),
    "one bad record": case(
        m("s", [{"n": "ph", "t": "x", "v": 1}, {"n": "co2", "v": 4}]), {"s co2": 4}, "malformed"
    ),
}

HOMIE = {
    "unit": case([m("homie/d/n/temp/$unit", "°F"), m("homie/d/n/temp", "50")], {"d/n temperature": 10}),
    "settable": case([m("homie/d/n/temp/$settable", "true"), m("homie/d/n/temp", "50")]),
    "enum": case([m("homie/d/n/gear/$datatype", "enum"), m("homie/d/n/gear", "2")]),
    "described": case(
        [m("homie/5/d/$description", HOMIE_5), m("homie/5/d/tank/temp", "50")], {"d/tank temperature": 10}
    ),
    "described as settable": case([m("homie/5/d/$description", HOMIE_5), m("homie/5/d/tank/goal", "50")]),
    "root lost": case(
        [m("homie/5/d/$description", HOMIE_5), m("homie/5/hub/$state", "lost")], signal="gateway_offline"
    ),
    "lost": case(m("homie/d/$state", "lost"), signal="offline"),
    "value": case(m("homie/d/humidity/value", "40"), {"d humidity": 40}),
    "asleep": case(m("homie/d/$state", "sleeping")),
    "statistics": case(m("devices/d/$stats/signal", "70")),
}

INFLUX = {
    "escapes": case(m("i", r'my\ air,b=2,a=x\=y say="a=1, \"b\"",soil\ ph=7u'), {"my air/x=y/2 soil ph": 7}),
    "comment": case(m("i", "# header\r\nair,d=1 co2=-4i 1800000000\r\n"), {"air/1 co2": -4}),
    "value": case(m("i", "rh,d=1 value=4"), {"1 humidity": 4}),
    "no tags": case(m("i", "air co2=4"), {"i/air co2": 4}),
    "unit as a tag": case(
        m("i", "mains,d=1,unit=kW power=2,co2=4"), {"mains/1 power": 2000, "mains/1 co2": 4}
    ),
    "unit as the measurement": case(m("i", "kW,d=1 value=2"), {"1 power": 2000}),
    "first line broken": case(m("i", "air,d=1 co2=4x\nair,d=2 co2=5"), {"air/2 co2": 5}, "malformed"),
}

CASES = {
    f"{family}: {name}": each
    for family, cases in {
        **{"native": NATIVE, "zigbee2mqtt": ZIGBEE2MQTT, "tasmota": TASMOTA, "esphome": ESPHOME},
        **{"shelly_gen1": SHELLY_GEN1, "shelly_gen2": SHELLY_GEN2, "rtl_433": RTL_433, "homie": HOMIE},
        **{"openmqttgateway": OPENMQTTGATEWAY, "things_stack": THINGS_STACK, "chirpstack": CHIRPSTACK},
        **{"sparkplug": SPARKPLUG, "senml": SENML, "influx": INFLUX},
        **gateways.FAMILIES,
    }.items()
    for name, each in cases.items()
}
MESSAGES = [each for messages, _, _ in CASES.values() for each in messages]

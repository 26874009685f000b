"""More cases for `devices.py`: the gateways, servers and stations that speak for other devices."""

from tests.support.decoding import NOW, case
from tests.support.decoding import message as m

ISO, MS = "2027-01-15T07:59:58Z", (NOW - 2) * 1000


def entity(name, state, base="home/states", **attributes):
    """Statestream's messages for a sensor that has published before."""
    described = [m(f"{base}/sensor/{name}/{key}", f'"{text}"') for key, text in attributes.items()]
    return [*described, m(f"{base}/sensor/{name}/state", state)]


def discovered(template, **more):
    config = {"~": "barn/a", "stat_t": "~/all", "val_tpl": template, "unit_of_meas": "kW", **more}
    return [m("homeassistant/sensor/load/config", config), m("barn/a/all", {"power": 2})]


HOME_ASSISTANT = {
    "entity with a bare name": case(m("ha/sensor/temp/state", "4"), {"ha/temp temperature": 4}),
    "unit": case(entity("roof_power", "2", unit_of_measurement="kW"), {"home/states/roof_power power": 2000}),
    "class": case(entity("mast", "3", device_class="wind_speed"), {"home/states/mast wind_speed": 3}),
    "name within its class": case(
        entity("hall_dew_point", "3", device_class="temperature"), {"home/states/hall_dew_point dewpoint": 3}
    ),
    "class against its name": case(
        entity("power_room", "3", device_class="humidity"), {"home/states/power_room humidity": 3}
    ),
    "total": case(entity("gas", "3", state_class="total_increasing")),
    "battery": case(entity("door_battery_voltage", "3")),
    "limit": case(entity("hall_temperature_max", "3"), {"home/states hall_temperature_max": 3}),
    "price": case(entity("current_price", "3"), {"home/states current_price": 3}),
    "unavailable": case(entity("hall_temperature", "unavailable")),
    "name of two words": case(entity("hall_carbon_dioxide", "3"), {"home/states/hall_carbon_dioxide co2": 3}),
    "helper": case(m("home/states/input_number/goal/state", "3")),
    "stamp": case(m("home/states/sensor/a/last_updated", ISO)),
    "attribute": case([m("hass/weather/home/state", "rainy"), m("hass/weather/home/temperature", "4")]),
    "attribute of a sensor": case([*entity("a", "1", "hass"), m("hass/sensor/a/elevation", "4")]),
    "own value under its base": case(m("hass/sensor/shed/co2", "4"), {"hass/sensor/shed co2": 4}),
    "discovered field": case(discovered("{{ value_json.power | float(0) }}"), {"barn/a/all power": 2000}),
    "discovered total": case(discovered("{{ value_json['power'] }}", stat_cla="total")),
    "template that computes": case(discovered("{{ value_json.power / 1000 }}"), {"barn/a/all power": 2}),
}

ZWAVE_WILL = m("zwave/_CLIENTS/ZWAVE_GATEWAY-hub/status", {"value": False, "time": MS})
ZWAVE = {
    "named": case(
        m("zwave/den/eye/sensor_multilevel/endpoint_0/Air_temperature", {"time": MS, "value": 4}),
        {"den/eye temperature": 4},
    ),
    "numbered under a location": case(m("zwave/den/12/49/2/Illuminance", "4"), {"den/12/2 illuminance": 4}),
    "no endpoint": case(m("zwave/eye/sensor_multilevel/Carbon_dioxide_CO_level", "4"), {"eye co2": 4}),
    "whole value object": case(
        m("zwave/5/49/0/Air_temperature", {"id": "49-0", "nodeId": 5, "max": 9, "unit": "°F", "value": 50}),
        {"5 temperature": 10},
    ),
    "another prefix": case(m("loft/plug/meter/endpoint_0/value/66561", "230"), {"loft/plug voltage": 230}),
    "produced": case(m("zwave/5/50/0/value/66050", {"value": 4}), {"5/produced power": 4}),
    "energy": case(m("zwave/5/50/0/value/65537", {"value": 4})),
    "water": case(m("zwave/5/50/0/value/197121", {"value": 4})),
    "meter's delta": case(m("zwave/plug/meter/endpoint_0/deltaTime/66049", {"value": 4})),
    "setpoint": case(m("zwave/den/valve/thermostat_setpoint/endpoint_0/setpoint/1", {"value": 4})),
    "dimmer": case(m("zwave/5/38/0/currentValue", {"value": 4})),
    "asleep": case(m("zwave/5/status", {"value": True, "status": "Asleep"}), signal="online"),
    "dead, as a bare value": case(m("zwave/5/status", "false"), signal="offline"),
    "topic of the user's own": case(m("zwave/den/eye/co2", "4"), {"zwave/den/eye co2": 4}),
    "not Z-Wave": case(m("site/box/endpoint_1/co2", "4"), {"site/box/endpoint_1 co2": 4}),
}


def advertisement(data, gateway="AA:00:00:00:00:01", **decoded):
    fields = {"gw_mac": gateway, "rssi": -60, "aoa": [], "gwts": str(NOW), "ts": str(NOW), "data": data}
    return m(f"ruuvi/{gateway}/C0:00:00:00:00:07", fields | decoded)


# -5 °C, 50% and 1000 hPa.
RUUVI_HEX = "0201061BFF990405FC184E20C350" + "00" * 17
RUUVI_TAG = advertisement(RUUVI_HEX)
RUUVI = {
    "raw": case(
        RUUVI_TAG,
        {"C00000000007 temperature": -5, "C00000000007 humidity": 50, "C00000000007 pressure": 1000},
    ),
    "no such sensors": case(
        advertisement(RUUVI_HEX.replace("4E20C350", "F" * 8)), {"C00000000007 temperature": -5}
    ),
    "decoded": case(
        advertisement("", temperature=4, pressure=99000, humidity=None, voltage=3, accelX=1, dataFormat=5),
        {"C00000000007 temperature": 4, "C00000000007 pressure": 990},
    ),
    "second gateway": case([RUUVI_TAG, advertisement(RUUVI_HEX, "AA:00:00:00:00:02")]),
    "another maker's": case(advertisement("0201061AFF4C000215")),
}


def packet(payload, gateway="!0a", kind="telemetry"):
    fields = {"from": 77, "to": 2**32 - 1, "id": 5, "hop_start": 3, "timestamp": NOW, "type": kind}
    return m(f"msh/EU_868/2/json/LongFast/{gateway}", fields | {"sender": gateway, "payload": payload})


MESHTASTIC = {
    "environment": case(
        packet({"temperature": 4, "relative_humidity": 40, "barometric_pressure": 0, "voltage": 0}),
        {"77 temperature": 4, "77 humidity": 40},
    ),
    "particles": case(packet({"pm10": 1, "pm100": 9, "pm10_e": 2}), {"77 pm1": 1, "77 pm10": 9}),
    "power": case(
        packet({"voltage_ch2": 12, "current_ch2": 50}), {"77/ch2 voltage": 12, "77/ch2 current": 0.05}
    ),
    "itself": case(packet({"battery_level": 80, "voltage": 4, "air_util_tx": 1})),
    "position": case(packet({"latitude_i": 5, "altitude": 9}, kind="position")),
    "second gateway": case([packet({"temperature": 4}), packet({"temperature": 4}, "!0b")]),
    "encrypted": case(m("msh/EU_868/2/e/LongFast/!0a", b"\x0a\xff")),
}


def tags(*values):
    return m("plant", {"timestamp": NOW * 1000, "values": [{"q": True, "t": MS} | each for each in values]})


KEPWARE = {
    "tags": case(
        tags(
            {"id": "A.Oven.Temp", "v": 4}, {"id": "A.Kiln.Temp.PV", "v": 5}, {"id": "A.Kiln.Run", "v": True}
        ),
        {"plant/A/Oven temperature": 4, "plant/A/Kiln temperature": 5},
    ),
    "bad quality": case(tags({"id": "A.Oven.Tag1", "v": 0, "q": False}), signal="bad_reading"),
    "setpoint": case(tags({"id": "A.Setpoint.Temp", "v": 4})),
}


def network(*payloads, **header):
    sets = [
        {"DataSetWriterId": at, "Timestamp": ISO, "Payload": each} | header
        for at, each in enumerate(payloads)
    ]
    return {"MessageId": "1", "MessageType": "ua-data", "PublisherId": "plc", "Messages": sets}


OPCUA = {
    "two writers": case(
        m("ua", network({"Temp": 4}, {"Temp": {"UaType": 11, "Value": 5, "ServerPicoseconds": 1}})),
        {"plc/0 temperature": 4, "plc/1 temperature": 5},
    ),
    "variant": case(
        m("ua", [network({"Line.Flow": {"Value": {"Type": 11, "Body": 4}}})]), {"plc/0/Line flow": 4}
    ),
    "no network header": case(m("ua", {"DataSetWriterId": 3, "Payload": {"Flow": 4}}), {"ua/3 flow": 4}),
    "bad value": case(m("ua", network({"Flow": {"Value": 0, "Status": 0x808C0000}})), signal="bad_reading"),
    "bad and left out": case(
        m("ua", network({"Flow": {"StatusCode": {"Symbol": "Bad"}}})), signal="bad_reading"
    ),
    "bad data set": case(m("ua", network({"Flow": 0}, Status=0x80000000)), signal="bad_reading"),
    "metadata": case(m("ua", {"MessageType": "ua-metadata", "DataSetWriterId": 3, "MetaData": {"Minor": 1}})),
}


def point(sensor, **fields):
    return {"name": "air", "tags": {"sensor": sensor, "host": "pi"}, "fields": fields, "timestamp": NOW - 2}


TELEGRAF = {
    "point": case(m("t", point("a", co2=4, up=True)), {"air/pi/a co2": 4}),
    "batch": case(
        m("t", {"metrics": [point("a", co2=4), point("b", co2=5)]}), {"air/pi/a co2": 4, "air/pi/b co2": 5}
    ),
    "bad quality": case(m("t", point("a", co2=0, Quality="Bad (0x80000000)")), signal="bad_reading"),
}

THINGSBOARD = {
    "telemetry": case(
        m(
            "v1/gateway/telemetry",
            {"A": [{"ts": MS, "values": {"co2": 4}}], "Total B": [{"ts": MS, "values": {"co2": 5}}]},
        ),
        {"A co2": 4, "Total B co2": 5},
    ),
    "undated": case(m("v1/gateway/telemetry", {"A": [{"co2": 4}]}), {"A co2": 4}),
    "attributes": case(m("v1/gateway/attributes", {"A": {"floor": 4}})),
}

LOOP = m("wx/loop", {"dateTime": f"{NOW}.0", "usUnits": "1.0", "outTemp_F": "50.0", "inTemp_F": "68.0"})
WEEWX = {
    "an hour's rain": case(m("mast/loop", {"usUnits": 1, "hourRain": 1}), {"mast hourrain": 25.4}),
    "labelled": case(LOOP, {"wx temperature": 10, "wx/indoor temperature": 20}),
    "by its system": case(
        m(
            "wx/loop",
            {"usUnits": 16, "windSpeed": 36, "barometer": 1010, "pressure": 990, "rain": 1, "interval": 5},
        ),
        {"wx wind_speed": 10, "wx/sea_level pressure": 1010, "wx pressure": 990, "wx rain": 10},
    ),
    "another topic": case(m("wx/east", {"usUnits": 1, "outTemp": 50}), {"wx/east temperature": 10}),
    "one value": case(m("wx/outTemp_F", "50.0"), {"wx temperature": 10}),
    "not WeeWX": case(m("wx/barometer_2", {"pressure": 990}), {"wx/barometer_2 pressure": 990}),
    "both ways": case([m("wx/outTemp_F", "50.0"), LOOP], {"wx/indoor temperature": 20}),
}


def sensecap(messages):
    return m(
        "v3/farm/devices/s/up", {"uplink_message": {"decoded_payload": {"valid": True, "messages": messages}}}
    )


def airrohr(**values):
    listed = [{"value_type": name, "value": str(value)} for name, value in values.items()]
    return m("dust", {"esp8266id": "7", "sensordatavalues": listed})


STATIONS = {
    "sensecap uplink": case(
        sensecap(
            [{"measurementId": 4101, "measurementValue": 99000}, {"type": "upload_battery", "battery": 9}]
        ),
        {"s pressure": 990},
    ),
    "sensecap groups": case(
        sensecap(
            [
                [
                    {"measurementId": "4097", "measurementValue": 4},
                    {"measurementId": "4198", "measurementValue": 5},
                ]
            ]
        ),
        {"s temperature": 4},
    ),
    "sensecap units": case(
        sensecap([{"measurementId": key, "measurementValue": 2} for key in (4108, 4115)]),
        {"s soil_conductivity": 2000, "s distance": 0.02},
    ),
    "sensecap cloud": case(
        m("/device_sensor_data/1/2CF7/1/vs/4098", {"value": 40, "timestamp": MS}), {"2CF7/1 humidity": 40}
    ),
    "airrohr": case(
        airrohr(PMS_P0=1, PMS_P1=9, temperature=4, BME280_temperature=5, BME280_pressure=99000, min_micro=2),
        {
            "7/PMS pm1": 1,
            "7/PMS pm10": 9,
            "7 temperature": 4,
            "7/BME280 temperature": 5,
            "7/BME280 pressure": 990,
        },
    ),
    "airgradient": case(
        m(
            "airgradient/readings/84",
            {"pm02": 5, "pm02Compensated": 4, "tvocIndex": 99, "channels": {"1": {"pm02": 6}}},
        ),
        {"84 pm25": 5, "84 voc_index": 99},
    ),
    "airgradient relayed": case(m("relay", {"serialno": "84", "rco2": 400}), {"84 co2": 400}),
    "azure": case(m("devices/d/messages/events/%24.mid=7", {"co2": 4, "wifi": {"noise": 1}}), {"d co2": 4}),
}

FAMILIES = {
    **{"home_assistant": HOME_ASSISTANT, "zwave": ZWAVE, "ruuvi": RUUVI, "meshtastic": MESHTASTIC},
    **{"kepware": KEPWARE, "opcua": OPCUA, "telegraf": TELEGRAF, "thingsboard": THINGSBOARD},
    **{"weewx": WEEWX, "stations": STATIONS},
}

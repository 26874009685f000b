"""The producers that differ only in where their parts sit and what they call them: a row for each."""

import re
from typing import Any, NamedTuple

from sentinel.config.decoding import Mapping
from sentinel.formats.mapping import holds, read_document
from sentinel.formats.place import Dialect, Place
from sentinel.formats.repeats import Echo
from sentinel.formats.report import Report
from sentinel.formats.values import name_of


class Row(NamedTuple):
    """A message is a row's if it fits `pattern`, `keys` and `marks`, of which any may be empty."""

    producer: str
    mapping: Mapping
    # An expression for its topics.
    pattern: str = ""
    # One of these keys is in each of its payloads, and then all of the paths are. A bar parts alternatives.
    keys: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()
    # It sends a reading again on another topic.
    echoes: bool = False
    zero_if_absent: tuple[str, ...] = ()
    # The key that numbers its system of units, and each system's units by dimension.
    systems: tuple[str, dict[str, dict[str, str]]] | None = None

    def read(self, content: Any, report: Report, start: Place | None = None) -> None:
        mapping = self.mapping
        dialect = Dialect(mapping.names, mapping.separators, self.zero_if_absent)
        place = (start or Place(report.message.topic))._replace(dialect=dialect)
        for document in content if isinstance(content, list) else [content]:
            if self.systems and isinstance(document, dict):
                system = (name_of(document.get(self.systems[0])) or "").removesuffix(".0")
                place = place._replace(units=self.systems[1].get(system))
            read_document(mapping, document, place, report, lenient=bool(self.keys))
        if self.echoes:
            report.echo = Echo(frame=report.id)


def _mapping(**parts: Any) -> Mapping:
    return Mapping(topic="#", **parts)


def _same(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


_SENSECAP = {
    **{"4097": "temperature", "4098": "humidity", "4099": "illuminance", "4100": "co2"},
    **{
        "4101": "pressure (Pa)",
        "4102": "soil_temperature",
        "4103": "soil_moisture",
        "4104": "wind_direction",
    },
    **{"4105": "wind_speed", "4106": "ph", "4108": "soil_conductivity (dS/m)", "4109": "dissolved_oxygen"},
    **{"4110": "soil_moisture", "4111": "soil_conductivity (dS/m)", "4112": "soil_temperature"},
    **{"4113": "rain_rate", "4115": "distance (cm)", "4117": "liquid_level (cm)", "4123": "conductivity"},
    **{"4124": "water_temperature", "4146": "pm25", "4147": "pm10", "4148": "noise", "4190": "uv_index"},
    **{"4191": "wind_gust", "4195": "tvoc", "*": ""},
}
_AIRGRADIENT = {
    **{"atmp": "temperature", "rhum": "humidity", "rco2": "co2", "pm01": "pm1", "pm02": "pm25"},
    **{"pm10": "pm10", "tvocIndex": "voc_index", "tvoc_index": "voc_index", "noxIndex": "nox_index"},
    **{"nox_index": "nox_index", "*": ""},
}
_WEEWX = {
    **{"outTemp": "temperature", "outHumidity": "humidity"},
    **{"inTemp": "indoor/temperature", "inHumidity": "indoor/humidity"},
    **{"barometer": "sea_level/pressure", "altimeter": "altimeter/pressure"},
    **{"windSpeed": "wind_speed", "windGust": "wind_gust", "windDir": "wind_direction"},
}
_WEEWX_LOOP = _WEEWX | dict.fromkeys(("rxCheckPercent", "forecastIcon", "forecastRule"), "")
_WEEWX_RAIN = ("rain", "hourrain", "rain24")
_WEEWX_SYSTEMS = {
    "1": {"#temperature": "°F", "#pressure": "inHg", "#speed": "mph", "rainrate": "in/h"}
    | dict.fromkeys(_WEEWX_RAIN, "in"),
    "16": {"#speed": "km/h", "rainrate": "cm/h"} | dict.fromkeys(_WEEWX_RAIN, "cm"),
}

# Inside a LoRaWAN uplink.
SENSECAP_UPLINK = Row(
    "sensecap",
    _mapping(metric="$.measurementId", value="$.measurementValue|$.value", names=_SENSECAP),
    keys=("measurementId",),
)
ROWS = (
    Row(
        "sensecap",
        _mapping(source="{4}/{5}", metric="{7}", value="$.value", time="$.timestamp", names=_SENSECAP),
        r"/device_sensor_data/[^/]+/[^/]+/\d+/[^/]+/\d+",
    ),
    Row("thingsboard", _mapping(each="$.*", source="{key}"), "v1/gateway/telemetry"),
    # The last level holds a message's properties, which may differ each time.
    Row("azure", _mapping(source="{2}"), r"devices/[^/]+/messages/events(/.*)?"),
    Row("airgradient", _mapping(source="{-1}", names=_AIRGRADIENT), "(.*/)?airgradient/readings/[^/]+"),
    Row(
        "airgradient",
        _mapping(source="$.serialno", names=_AIRGRADIENT),
        keys=("rco2", "pm02"),
        marks=("$.serialno",),
    ),
    Row(
        "weewx",
        _mapping(names=_WEEWX),
        rf".+/(({'|'.join(_WEEWX)})_([CF]|inHg|mbar|mph|kph|mps)|(in|out)(Temp|Humidity)|windDir)",
        echoes=True,
    ),
    Row(
        "weewx",
        _mapping(source="{parent}", names=_WEEWX_LOOP),
        ".+/loop",
        ("usUnits",),
        echoes=True,
        systems=("usUnits", _WEEWX_SYSTEMS),
    ),
    Row("weewx", _mapping(names=_WEEWX_LOOP), keys=("usUnits",), systems=("usUnits", _WEEWX_SYSTEMS)),
    Row(
        "meshtastic",
        _mapping(
            source="$.from",
            value="$.payload",
            time="$.timestamp",
            names={
                **_same("temperature relative_humidity barometric_pressure gas_resistance iaq lux"),
                **_same("wind_speed wind_gust wind_direction soil_moisture soil_temperature co2"),
                **{"distance": "distance (mm)", "pm10": "pm1", "pm25": "pm25", "pm100": "pm10"},
                **{f"voltage_ch{number}": f"ch{number}/voltage" for number in (1, 2, 3)},
                **{f"current_ch{number}": f"ch{number}/current (mA)" for number in (1, 2, 3)},
                "*": "",
            },
        ),
        keys=("from",),
        marks=("$.type", "$.id", "$.timestamp", "$.payload|$.sender"),
        echoes=True,
        zero_if_absent=("relative_humidity", "barometric_pressure", "gas_resistance", "iaq"),
    ),
    Row(
        "kepware",
        _mapping(
            each="$.values", metric="@.id", value="@.v", time="@.t|$.timestamp", quality="@.q", separators="."
        ),
        keys=("values",),
        marks=("$.values[0].id", "$.values[0].v"),
    ),
    Row(
        "opcua",
        _mapping(
            each="$.Messages|$",
            source="{$.PublisherId|topic}/{@.DataSetWriterId|@.DataSetWriterName|topic}",
            value="@.Payload",
            time="@.Timestamp",
            quality="@.Status",
            separators="./;=",
        ),
        keys=("MessageType", "DataSetWriterId"),
        marks=("$.Messages|$.PublisherId|$.DataSetWriterId",),
    ),
    Row(
        "airrohr",
        _mapping(
            each="$.sensordatavalues",
            source="{$.esp8266id|topic}",
            metric="@.value_type",
            value="@.value",
            separators="_",
            names={
                **_same("temperature humidity"),
                **{"pressure": "pressure (Pa)", "P0": "pm1", "P1": "pm10", "P2": "pm25", "P4": "pm4"},
                **{"SCD30_co2_ppm": "SCD30/co2", "DNMS_noise_LAeq": "DNMS/noise", "*": ""},
            },
        ),
        keys=("sensordatavalues",),
    ),
)
_TOPICS = re.compile("|".join(f"(?P<row{at}>{row.pattern})" for at, row in enumerate(ROWS) if not row.keys))
_KEYS = frozenset(key for row in ROWS for key in row.keys)


def by_topic(topic: str) -> Row | None:
    found = _TOPICS.fullmatch(topic)
    return ROWS[int(found.lastgroup.removeprefix("row"))] if found and found.lastgroup else None


def by_content(content: Any, topic: str) -> Row | None:
    first = content[0] if isinstance(content, list) and content else content
    if isinstance(first, dict) and not _KEYS.isdisjoint(first):
        for row in ROWS:
            marked = not first.keys().isdisjoint(row.keys) and all(holds(first, mark) for mark in row.marks)
            if marked and (not row.pattern or re.fullmatch(row.pattern, topic)):
                return row
    return None

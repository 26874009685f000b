"""Z-Wave JS UI: `PREFIX/[LOCATION/]NODE/CLASS/ENDPOINT/PROPERTY[/KEY]`, by name or by number."""

import re

from sentinel.formats.place import Place
from sentinel.formats.plain import take
from sentinel.formats.report import Report
from sentinel.formats.values import name_of

_OTHER_CLASSES = (
    r"basic|battery|central_scene|color|configuration|indicator|manufacturer_specific|meter|notification"
    r"|sensor_binary|switch_\w+|thermostat_\w+|version|wake_up"
)
# Any prefix can be configured. Under one that does not say Z-Wave, the rest of the topic must.
TOPIC = re.compile(
    rf"(?=(?i:.*z-?wave)|.*/(?:{_OTHER_CLASSES})/endpoint_\d+/|.*/sensor_multilevel/|.*/50/\d+/value/\d{{5}}$"
    r"|.*/49/\d+/(?:Air_temperature|Humidity|Illuminance)$)(?:"
    r"(?P<node>.+)/(?:(?:49|sensor_multilevel)/(?:(?:endpoint_)?(?P<at>\d+)/)?(?P<sensor>[^/\d][^/]*)"
    r"|(?:50|meter)/(?:(?:endpoint_)?(?P<meter_at>\d+)/)?value/(?P<meter>\d{1,9}))"
    r"|(?P<gateway>.+)/_CLIENTS/[^/]+/status"
    rf"|.+/(?:(?:_CLIENTS|_EVENTS|driver|\d+/\d+|(?:{_OTHER_CLASSES})(?=/)|\w+/endpoint_\d+)/.+|lastActive|nodeinfo)"
    r"|(?P<status>.+)/status)"
)
# A meter's key is three bytes: its type, its scale, and whether it counts what is consumed or produced.
_ELECTRIC, _PRODUCED = 1, 2
_SCALES = {2: "power", 4: "voltage", 5: "current", 6: "power_factor", 7: "reactive_power (kvar)"}
# By how their long names begin.
_SENSORS = {
    **{"Carbon_dioxide": "co2", "Carbon_monoxide": "co", "Volatile_Organic": "voc"},
    **{"Particulate_Matter_2": "pm25", "Particulate_Matter_10": "pm10"},
}


def read(found: re.Match[str], report: Report) -> None:
    content = report.content()
    fields = content if isinstance(content, dict) else {"value": content}
    if found["gateway"]:
        report.announce(
            found["gateway"].partition("/")[0], name_of(fields.get("value")) == "true", gateway=True
        )
    elif found["status"] and (available := name_of(fields.get("value"))) in ("true", "false"):
        # Only a dead node is not available. One that is asleep is.
        report.announce(found["status"].removeprefix("zwave/"), available == "true")
    elif found["status"]:
        report.availability(found["status"], content)
    elif not found["node"]:
        report.ignore("a setting, a control or the gateway's own business")
    else:
        report.relayed_by(found["node"].partition("/")[0])
        stamp = report.stamp(fields.get("time", fields.get("lastUpdate")))
        place, name = Place(found["node"].removeprefix("zwave/"), stamp), found["sensor"]
        if (endpoint := found["at"] or found["meter_at"] or "0") != "0":
            place = place.channel(endpoint)
        if found["meter"]:
            key = int(found["meter"])
            if key >> 16 != _ELECTRIC or (name := _SCALES.get(key >> 8 & 255)) is None:
                report.ignore("a running total")
            place = place.channel("produced") if key & 255 == _PRODUCED else place
        if "value" in fields:
            name = next((metric for start, metric in _SENSORS.items() if name.startswith(start)), name)
            take(report, name, fields["value"], place, name_of(fields.get("unit")) or "", report.declared())

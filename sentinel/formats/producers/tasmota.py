"""Tasmota: `tele/NAME/SENSOR` holds a block for each sensor. FullTopic may put the prefix anywhere."""

import re
from typing import Any

from sentinel.formats.keys import keys_of, units_in
from sentinel.formats.place import Dialect, Place
from sentinel.formats.plain import read_plain, take, walk
from sentinel.formats.repeats import Echo
from sentinel.formats.report import Report
from sentinel.formats.values import bluetooth_address, name_of

TOPIC = re.compile(
    r"(?:(?:.*/)?(?:tele|stat)/(.+)|(?:tasmota/)?(.+)/(?:tele|stat))/([A-Z][A-Z0-9_]*)|(.+)/SENSOR"
    r"|(?:.*/)?tele/tasmota_ble/[^/]+"
)
_SHARED = ("Time", "TempUnit", "PressureUnit")
# A meter behind an open relay reads zero for these.
_METER = Dialect({}, zero_if_absent=("Voltage", "Frequency"))
_TOTALS = re.compile(r"Period|(Export|Import)\w*|\w*Tariff|Total\w*")


def read(found: re.Match[str], report: Report) -> None:
    device, kind = found[1] or found[2] or found[4] or "tasmota_ble", found[3] or "SENSOR"
    content = report.content()
    if kind == "LWT":
        report.availability(device, content)
    elif not isinstance(content, dict):
        if found[4]:
            read_plain(report, content)
    elif "mac" in content:
        # With MI32Option6, a Bluetooth sensor has a topic of its own.
        _read_sensors(
            device, {key: content[key] for key in _SHARED if key in content} | {"sensor": content}, report
        )
    elif "ZbInfo" in content or "ZbStatus3" in content:
        report.ignore("the bridge's cache, which may be of any age")
    elif isinstance(content.get("StatusSNS"), dict):
        _read_sensors(device, content["StatusSNS"], report)
    elif kind == "SENSOR" or "ZbReceived" in content:
        _read_sensors(device, content, report)
    else:
        walk(report, content, Place(device, skip="housekeeping"))


def _read_sensors(device: str, blocks: dict[str, Any], report: Report) -> None:
    stamp = report.stamp(blocks.get("Epoch", blocks.get("Time")))
    place = Place(device, stamp, numbered=True, listed=True, units=units_in(blocks, keys_of(blocks)))
    # A status that someone asks for repeats the last telemetry.
    report.echo = Echo(0)
    if report.is_gateway(device):
        report.gateway = device
    received = blocks.get("ZbReceived")
    for name, block in (received if isinstance(received, dict) else blocks).items():
        if name in _SHARED:
            continue
        if not isinstance(block, dict):
            take(report, name, block, place)
        elif received is not None or {"Device", "Endpoint"} <= block.keys():
            _read_zigbee(name, block, place, report)
        elif name == "DS18x20":
            for probe in filter(lambda probe: isinstance(block[probe], dict), block):
                _read_block(probe, block[probe], place, report)
        else:
            _read_block(name, block, place, report)


def _read_block(name: str, block: dict[str, Any], place: Place, report: Report) -> None:
    # A probe's index moves when another is added, and its id does not.
    device, place = place.source, place.below(name_of(block.get("Id", block.get("Address"))) or name)
    if address := name_of(block.get("mac")):
        # A Bluetooth sensor, which other devices may hear too.
        report.relayed_by(device, remember=True)
        report.echo, place = Echo(), place._replace(source=bluetooth_address(address), strict=True)
    elif re.fullmatch(r"(Shutter|Thermostat)\d+", name):
        place = place._replace(skip="a control")
    elif name == "ESP32":
        place = place._replace(skip="chip temperature")
    elif name == "COUNTER":
        place = place._replace(skip="a running total")
    elif name == "ENERGY":
        place = place._replace(dialect=_METER)
        if (voltage := block.get("Voltage")) == 0 or (isinstance(voltage, list) and 0 in voltage):
            report.idle(place.source)
    for key, raw in block.items():
        take(report, key, raw, place._replace(skip="a running total") if _TOTALS.fullmatch(key) else place)


def _read_zigbee(key: str, block: dict[str, Any], place: Place, report: Report) -> None:
    # SetOption89 adds the Zigbee device's address or name to the bridge's topic.
    source = name_of(block.get("Name")) or key
    bridge, _, last = place.source.rpartition("/")
    own_topic = bridge and last in (source, str(block.get("Device", key)).removeprefix("0x"))
    report.relayed_by(bridge if own_topic else place.source, remember=True)
    report.echo = Echo()
    # Here Power is a switch's state.
    fields = {name: raw for name, raw in block.items() if not re.fullmatch(r"Power\d*", name)}
    walk(report, fields, place._replace(source=source, strict=True))

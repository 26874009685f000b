"""The Things Stack v3: `v3/APPLICATION/devices/DEVICE/up`."""

import re
from typing import Any

from sentinel.formats.producers.lorawan import read_uplink
from sentinel.formats.report import Report
from sentinel.formats.values import name_of, object_at

TOPIC = re.compile(r"(?:.*/)?v3/[^/]+/devices/([^/]+)/(.+)")


def claims(content: Any) -> bool:
    return isinstance(content, dict) and "end_device_ids" in content


def read(found: re.Match[str], report: Report) -> None:
    if found[2] != "up":
        report.ignore("not an uplink")
    read_content(report.fields(), report, found[1])


def read_content(event: dict[str, Any], report: Report, device: str = "") -> None:
    device = device or name_of(object_at(event, "end_device_ids").get("device_id")) or report.message.topic
    uplink = object_at(event, "uplink_message")
    if event.get("simulated"):
        report.ignore("a simulated uplink")
    if not uplink.keys() & {"f_port", "decoded_payload", "normalized_payload"}:
        report.ignore("not an uplink with data")
    # The normalized payload restates the decoded one, so it serves only where that is absent.
    decoded = uplink.get("decoded_payload") or _normalized(uplink.get("normalized_payload"))
    read_uplink(
        device, decoded, event.get("received_at", uplink.get("received_at")), uplink.get("f_cnt"), report
    )


def _normalized(measurements: Any) -> dict[str, Any]:
    if not isinstance(measurements, list):
        return {}
    # The air is what a device measures unless it says otherwise, so it is no part of the name.
    flat = [
        {**each, **object_at(each, "air"), "air": None} for each in measurements if isinstance(each, dict)
    ]
    return {"measurements": flat}

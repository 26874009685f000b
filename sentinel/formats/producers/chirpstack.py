"""ChirpStack v4, and v3: `application/ID/device/DEV_EUI/event/up`, with the JSON marshaler."""

import re
from typing import Any

from sentinel.formats.payload import document_of
from sentinel.formats.producers.lorawan import read_uplink
from sentinel.formats.reasons import UNDECODED, Unusable
from sentinel.formats.report import Report
from sentinel.formats.values import name_of, object_at

TOPIC = re.compile(
    r"(?:.*/)?(?:application/[^/]+/device/([0-9A-Fa-f]{16})|gateway/([0-9A-Fa-f]{16}))/(event/\w+|state/conn|rx)"
)


def claims(content: Any) -> bool:
    return isinstance(content, dict) and {"deviceInfo", "deduplicationId"} <= content.keys()


def read(found: re.Match[str], report: Report) -> None:
    is_json = report.message.payload.lstrip().startswith(b"{")
    if found[2] and found[3] == "state/conn" and is_json:
        # Offline is the default, which JSON may leave out.
        report.announce(found[2].lower(), report.fields().get("state") == "ONLINE", gateway=True)
    elif found[2] or found[3] not in ("event/up", "rx"):
        report.ignore("not an uplink of a device")
    elif not is_json:
        raise Unusable(UNDECODED, "the event is not JSON: set json = true in ChirpStack's MQTT integration")
    else:
        read_content(report.fields(), report, found[1])


def read_content(event: dict[str, Any], report: Report, device: str = "") -> None:
    device = device or name_of(object_at(event, "deviceInfo").get("devEui")) or report.message.topic
    decoded = event.get("object")
    if decoded is None and (text := event.get("objectJSON")) and isinstance(text, str):
        decoded = document_of(text.encode(), report.context.limits)
    if not decoded and not event.get("data"):
        report.ignore("not an uplink with data")
    receivers = event.get("rxInfo")
    if isinstance(receivers, list) and receivers and isinstance(receivers[0], dict):
        report.relayed_by(name_of(receivers[0].get("gatewayId")) or "")
    read_uplink(
        device.lower(), decoded, event.get("time", event.get("publishedAt")), event.get("fCnt"), report
    )

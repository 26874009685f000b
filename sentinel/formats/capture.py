"""The lines that `mosquitto_sub -F %j` and `-F %J` print."""

import base64
import json
import re
from datetime import UTC, datetime
from typing import Any

from sentinel.formats.stamps import LATEST_NS, epoch_ns, moment_ns
from sentinel.records import Message


class CaptureError(ValueError):
    """A line is no message. The text says why."""


def parse_line(line: bytes | str, default_ns: int | None = None) -> Message:
    """The message on one line. It arrived at `tst`, or at `default_ns` if the line has none.

    >>> parse_line('{"tst":"1970-01-01T01:00:02Z+0100","topic":"shed/rh","retain":0,"payload":61.5}')
    Message(topic='shed/rh', payload=b'61.5', arrived_ns=2000000000, retain=False)
    """
    # mosquitto_sub copies a payload's bytes into the line, whether they are text or not.
    text = line.decode("utf-8-sig", "surrogateescape") if isinstance(line, bytes) else line
    try:
        fields = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        raise CaptureError("it is not JSON: capture with mosquitto_sub -F %j") from None
    topic = fields.get("topic") if isinstance(fields, dict) else None
    if not isinstance(topic, str) or not topic or re.search("[\ud800-\udfff]", topic):
        raise CaptureError('it has no "topic" in UTF-8: capture with mosquitto_sub -F %j')
    return Message(
        topic,
        _payload(fields),
        _arrival(fields.get("tst"), default_ns),
        str(fields.get("retain")).lower() in ("1", "true"),
    )


def _payload(fields: dict[str, Any]) -> bytes:
    payload = fields.get("payload")
    try:
        if fields.get("payload_b64") is not None:
            return base64.b64decode(fields["payload_b64"], validate=True)
        if payload is None and not fields.get("payloadlen"):
            return b""
        if not isinstance(payload, str):
            payload = json.dumps(payload, ensure_ascii=False, separators=(",", ":"))
        return payload.encode("utf-8", "surrogateescape")
    except (ValueError, TypeError, RecursionError):
        raise CaptureError('its "payload" is not text, or its "payload_b64" is not base64') from None


def _arrival(tst: object, default_ns: int | None) -> int:
    if tst is None and default_ns is not None:
        return default_ns
    time_ns = -1
    if type(tst) is int or type(tst) is float:
        time_ns = epoch_ns(tst)
    elif isinstance(tst, str):
        try:
            # Mosquitto 2.0 prints local time, then a Z that means nothing, then the true offset.
            moment = datetime.fromisoformat(re.sub(r"Z(?=[-+])", "", tst))
            time_ns = moment_ns(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
        except ValueError:
            pass
    if not 0 <= time_ns < LATEST_NS:
        raise CaptureError(f'its "tst" is {str(tst)[:40]}, and should be a time in ISO 8601 or since 1970')
    return time_ns

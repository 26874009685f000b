"""SenML (RFC 8428) in JSON or CBOR: a list of records, whose base fields carry forward."""

import re
from decimal import Decimal
from typing import Any

import cbor2

from sentinel.formats.payload import check_shape
from sentinel.formats.reasons import MALFORMED, UNDECODED, Unusable
from sentinel.formats.report import Report
from sentinel.formats.stamps import Stamp
from sentinel.quantities.numbers import LARGEST
from sentinel.records import SECOND_NS

_LABELS = dict(enumerate(("bs", "bv", "bu", "bt", "bn", "bver", "n", "u", "v", "vs", "vb", "s", "t"), -6))
# SenML has one tag, 4 for a decimal. Others would have the library compile patterns and build cycles.
_UNREAD_TAGS = dict.fromkeys({*range(262), 1004, 43000} - {4}, lambda *_: None)
_BASES = ("bn", "bt", "bu", "bv", "bver")
# 10 is RFC 8428, and 26 adds the secondary units of RFC 8798.
_VERSIONS = (*range(1, 11), 26)
_FIRST_ABSOLUTE_TIME = 2**28
# Units that only SenML has, or that say more in SenML than elsewhere.
_BY_UNIT = {
    "K": "temperature",
    "%EL": "battery",
    "EL": "battery",
    "count": "counter",
    "lat": "lat",
    "lon": "lon",
}
# LwM2M's paths are `/OBJECT/INSTANCE/RESOURCE`, the same on every device. Resource 5700 is the value.
_LWM2M = re.compile(r"/(\d+)/(\d+)/(\d+)")
_LWM2M_OBJECTS = {"3301": "illuminance", "3303": "temperature", "3304": "humidity", "3315": "pressure"}
_IDENTIFIER = re.compile(r"\d*|(?=.*\d)[0-9A-Fa-f-]{8,}")


def claims(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and not first.keys().isdisjoint(("n", *_BASES))


def is_cbor(payload: bytes) -> bool:
    """Whether the payload begins as a CBOR list of maps does, which no UTF-8 text can."""
    return re.match(rb"(?:[\x81-\x97\x9f]|\x98.|\x99..)[\xa1-\xaf\xbf]", payload, re.DOTALL) is not None


def read_cbor(report: Report) -> None:
    limits = report.context.limits
    try:
        records = cbor2.loads(report.message.payload, max_depth=4, semantic_decoders=_UNREAD_TAGS)
    except cbor2.CBORError:
        raise Unusable(MALFORMED, "the payload begins as SenML in CBOR does, but is not") from None
    check_shape(records, limits)
    pack = [
        {
            _LABELS.get(key, key): float(raw) if isinstance(raw, Decimal) else raw
            for key, raw in record.items()
        }
        for record in records
        if isinstance(record, dict)
    ]
    read_content(pack, report)


def read_content(pack: list[Any], report: Report) -> None:
    base: dict[str, Any] = {}
    for record in pack:
        if not isinstance(record, dict):
            report.note(MALFORMED, "a SenML record is not an object")
            continue
        base |= {key: record[key] for key in _BASES if key in record}
        if base.get("bver", 10) not in _VERSIONS or any(
            type(key) is str and key.endswith("_") for key in record
        ):
            raise Unusable(
                UNDECODED, "the pack needs a version or an extension of SenML that is unknown here"
            )
        numbers = [record.get("t", 0), base.get("bt", 0), base.get("bv", 0)]
        texts = [base.get("bn", ""), record.get("n", ""), record.get("u", base.get("bu", ""))]
        if not all(map(_is_number, numbers)) or not all(isinstance(text, str) for text in texts):
            report.note(MALFORMED, "a SenML record has a field of the wrong type")
        elif "v" in record and report.fits(*texts):
            source, name = _names(*texts)
            skip = report.field(_BY_UNIT[texts[2]]).skipped if texts[2] in _BY_UNIT else ""
            if path := _LWM2M.fullmatch(texts[0] + texts[1]):
                source, name = f"{report.message.topic}/{path[2]}", _LWM2M_OBJECTS.get(path[1], path[1])
                skip = "" if path[3] == "5700" else "not a sensor's value"
            value = record["v"] + numbers[2] if _is_number(record["v"]) else record["v"]
            stamp = _stamp(numbers[0] + numbers[1], report)
            report.add(source or report.message.topic, name, value, stamp, texts[2], skip)


def _is_number(raw: Any) -> bool:
    return type(raw) in (int, float) and -LARGEST < raw < LARGEST


def _names(base: str, name: str, unit: str) -> tuple[str, str]:
    """The source, and the name of what it measures."""
    whole = base + name
    cut = max(whole.rfind("/"), whole.rfind(":"), len(base) - 1 if name else -1) + 1
    if _IDENTIFIER.fullmatch(whole[cut:]) or (not cut and not name):
        return whole.strip("/:"), _BY_UNIT.get(unit, "value")
    source = whole[:cut].strip("/:").rstrip("._-")
    if whole[cut:] == "value" and source:
        return _names("", source, unit)
    return source, whole[cut:]


def _stamp(seconds: float, report: Report) -> Stamp | None:
    if seconds >= _FIRST_ABSOLUTE_TIME:
        return report.stamp(seconds)
    # Relative to when it was sent, which is unknown for a retained message and in a recording.
    if not seconds or report.message.retain or report.context.clock.trusting:
        return None
    report.relative = True
    return report.stamp_at(report.message.arrived_ns + round(seconds * 1e6) * (SECOND_NS // 1_000_000))

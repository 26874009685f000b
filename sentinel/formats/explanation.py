"""How one message was understood, as JSON values and as lines for people."""

import math
from typing import Any

from sentinel.formats import reasons
from sentinel.formats.report import Report
from sentinel.formats.stamps import IMPLAUSIBLE, SOUND, Stamp, iso_utc
from sentinel.records import SECOND_NS, Signal

_STALE_NS = 600 * SECOND_NS
_MALFORMED = (
    *(reasons.MALFORMED, reasons.TOO_LARGE, reasons.TOO_DEEP, reasons.TOO_MANY_FIELDS),
    *(reasons.NAME_TOO_LONG, reasons.DECODER_ERROR),
)


def explanation(report: Report) -> dict[str, Any]:
    signals = _signals(report)
    return {
        "topic": report.message.topic,
        "producer": report.producer or None,
        "readings": [
            {"source": source, "metric": metric, "value": value, "time": _time(stamp)}
            for source, metric, value, stamp in report.readings
            if not math.isnan(value)
        ],
        "signal": signals[0] if signals else None,
        "signals": signals,
        "faults": [
            {"source": each.source, "metric": each.metric}
            for each in report.readings
            if math.isnan(each.value)
        ],
        "availability": [{"source": source, "state": code.name.lower()} for source, code in report.presence],
        "items": [
            {"source": source, "features": features, "label": label, "time": _time(stamp)}
            | ({"item": item} if item else {})
            for source, features, label, stamp, _, item in report.examples
        ],
        "ratings": [
            {
                "user": user,
                "item": item,
                "rating": None if math.isnan(rating) else rating,
                "time": _time(stamp),
            }
            for user, item, rating, stamp, _ in report.ratings
        ],
        "gateway": report.gateway or None,
        "skipped": report.skipped,
        "reason": report.reason or None,
        "why": report.why or None,
    }


def sentences(told: dict[str, Any]) -> list[str]:
    """An explanation as a heading and indented lines. They hold senders' text as it came."""

    def dated(record: dict[str, Any]) -> str:
        return f" at {record['time']}" if record["time"] else ""

    def answer(value: object) -> str:
        return "a question" if value is None else str(value)

    lines = [
        f"{each['source']}: {each['metric']} = {each['value']:.10g}{dated(each)}" for each in told["readings"]
    ]
    lines += [f"{each['source']}: {each['metric']} is the device's own error" for each in told["faults"]]
    lines += [f"{each['source']}: {each['state'].replace('_', ' ')}" for each in told["availability"]]
    lines += [
        f"{each['source']}: {len(each['features'])} features, {answer(each['label'])}{dated(each)}"
        for each in told["items"]
    ]
    lines += [
        f"{each['user']} on {each['item']}: {answer(each['rating'])}{dated(each)}" for each in told["ratings"]
    ]
    if "bad_clock" in told["signals"]:
        lines.append("bad clock: its own time is implausible, so arrival time applies")
    if told["skipped"]:
        lines.append("not judged: " + ", ".join(f"{name} ({why})" for name, why in told["skipped"].items()))
    if told["reason"] and not (told["skipped"] and told["reason"] == reasons.NO_MEASUREMENT):
        lines.append(f"{told['reason'].replace('_', ' ')}: {told['why']}")
    heading = told["topic"] + (f" [{told['producer']}]" if told["producer"] else "")
    return [heading, *(f"  {line}" for line in lines)]


def _time(stamp: Stamp | None) -> str | None:
    return iso_utc(stamp[0]) if stamp is not None and stamp[1] == SOUND else None


def _signals(report: Report) -> list[str]:
    """The side effects, the gravest first."""
    stamps = [reading.stamp for reading in report.readings if reading.stamp is not None]
    codes = {code for _, code in report.presence}
    oldest_ns = 0 if report.context.clock.trusting else report.message.arrived_ns - _STALE_NS
    found = {
        "malformed": report.reason in _MALFORMED,
        "bad_reading": any(math.isnan(reading.value) for reading in report.readings),
        "undecoded": report.reason == reasons.UNDECODED,
        "bad_clock": any(quality == IMPLAUSIBLE for _, quality in stamps),
        "stale": report.reason == reasons.STALE
        or any(quality == SOUND and time_ns < oldest_ns for time_ns, quality in stamps),
        "gateway_offline": Signal.GATEWAY_OFFLINE in codes,
        "offline": Signal.OFFLINE in codes,
        # Readings say as much themselves.
        "online": not report.readings and not codes.isdisjoint((Signal.ONLINE, Signal.GATEWAY_ONLINE)),
    }
    return [name for name, holds in found.items() if holds]

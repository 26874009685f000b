"""What is remembered of an event or an operator's order: enough for one line of a timeline."""

from typing import Any, NamedTuple

from sentinel.records import Action, Event

_KEPT = ("state", "previous", "reason", "active", "item", "feature")
# The judge lists only attacks that last, so these keep one that has ended on show.
_KEPT_OF_ATTACK = ("direction", "attackers", "raw", "purified", "beta", "histogram", "fake_histogram")
_LONGEST_SUMMARY, _NAMED_RATERS = 400, 8


class Note(NamedTuple):
    """With no source, it concerns the fleet."""

    fleet: str | None
    source: str | None
    fields: dict[str, Any]


def is_news(event: Event) -> bool:
    """Every honest source earns trust once, which would crowd out all else."""
    return (event.details.get("previous"), event.details.get("state")) != ("learning", "trusted")


def event_note(event: Event) -> Note:
    fields = {key: event.details[key] for key in _KEPT if event.details.get(key) is not None}
    if (since_ns := event.details.get("since_ns")) is not None:
        fields["since_ms"] = since_ns // 1_000_000
    if event.kind == "attack_ended":
        fields |= {key: event.details[key] for key in _KEPT_OF_ATTACK}
        fields |= {
            "raters": event.details["raters"][:_NAMED_RATERS],
            "until_ms": event.details["until_ns"] // 1_000_000,
        }
    summary = event.details["summary"][:_LONGEST_SUMMARY]
    fields |= {"kind": event.kind, "time_ms": event.time_ns // 1_000_000, "summary": summary}
    return Note(event.fleet, event.source, fields)


def order_note(action: Action, now_ns: int) -> Note:
    """`now_ns` is the stream's own time, which in a recording is not the operator's."""
    fields = {"kind": "action", "time_ms": now_ns // 1_000_000, "verb": action.verb}
    if action.undo:
        fields["undo"] = True
    if action.verb == "mute":
        fields["seconds"] = max(action.until_ns - action.time_ns, 0) / 1e9
    return Note(action.fleet, action.source, fields)

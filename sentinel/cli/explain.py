"""`sentinel explain`: why a source is in its state."""

import math
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

import click

from sentinel.cli._client import Unknown, connect, daemon_options, place_options
from sentinel.cli._terminal import (
    echo_json,
    echo_table,
    episode_until,
    is_unheard,
    local_time,
    sentence,
    shown,
    state_label,
)

_BARS = "▁▂▃▄▅▆▇█"
_SHOWN_POINTS, _SHOWN_EPISODES, _SHOWN_EVENTS = 60, 10, 10


@click.command()
@click.argument("source")
@place_options
@daemon_options
def command(source: str, fleet: str | None, stream: str | None, as_json: bool, **given: Any) -> None:
    """Say why a source is in its state, in each of its fleets."""
    client = connect(**given)
    rows = client.get("sources", source=source, fleet=fleet, stream=stream)["sources"]
    places = [{key: row[key] for key in ("source", "fleet", "stream")} for row in rows]
    try:
        # With no place, the daemon says whether it is still starting or knows no such source.
        views = [
            client.get("source", **place)
            for place in places or [{"source": source, "fleet": fleet, "stream": stream}]
        ]
    except Unknown:
        raise client.unknown_source(source, fleet, stream) from None
    if as_json:
        echo_json({"sources": views})
        return
    for number, view in enumerate(views):
        name = click.style(shown(source), bold=True)
        click.echo("\n" * bool(number) + f"{name} in {shown(view['fleet'])}: {state_label(view)}")
        click.echo(f"  {sentence(view)}\n")
        link = urlencode({key: view[key] for key in ("source", "fleet", "stream")})
        facts = [
            *_evidence(view),
            *_recent(view),
            *_episodes(view),
            *_history(view),
            ("page", f"{client.url}/#{link}"),
        ]
        echo_table([(click.style(name, dim=True), text) for name, text in facts], indent="  ")


def _evidence(view: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if not view["checked"]:
        yield "checked", f"not just now: {view['unchecked'].replace('_', ' ')}"
    if view.get("value") is not None:
        unit = f" {shown(view['unit'])}".rstrip()
        expected = (
            ""
            if view["expected"] is None or is_unheard(view)
            else f", where its peers imply {view['expected']:.6g}{unit}"
        )
        yield "reads", f"{view['value']:.6g}{unit}{expected}"
    if checks := {name: level for name, level in view.get("checks", {}).items() if level >= 0.005}:
        strongest_first = sorted(checks.items(), key=lambda check: -check[1])
        yield (
            "evidence",
            ", ".join(f"{name} {level:.2f}" for name, level in strongest_first) + " (1 quarantines)",
        )
    if view.get("peers"):
        yield "peers", ", ".join(map(shown, view["peers"]))
    if partners := view.get("colluding_with"):
        more = view["colluding_count"] - len(partners)
        listing = f", and {more:,} more: `sentinel status --group {view['group']}` lists them"
        yield "together with", ", ".join(map(shown, partners)) + (listing if more else "")
    if view.get("bad_clock"):
        yield "clock", "wrong, so arrival times are used"
    if "profile_odds" in view:
        yield (
            "profile",
            f"odds of {view['profile_odds']:.3g} to 1 that it is fake; its weight is {view['weight']:.2f}",
        )
    yield (
        "records",
        f"{view['records']:,}, from {local_time(view['first_seen'])} to {local_time(view['last_seen'])}",
    )


def _recent(view: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The values and what was expected of them, on one scale, from a little before the fault began."""
    points = view["points"] or {"time_ms": []}
    times = points["time_ms"]
    since_ms = view["since_ns"] // 1_000_000 if view["reason"] else math.inf
    span = min(max(sum(time >= since_ms for time in times) * 3 // 2, _SHOWN_POINTS), len(times))
    width = min(span, _SHOWN_POINTS)
    picked = [len(times) - 1 - step * span // width for step in reversed(range(width))]
    lines = {name: [points[name][at] for at in picked] for name in ("value", "expected")}
    numbers = [number for line in lines.values() for number in line if number is not None]
    if not numbers:
        return
    low, high = min(numbers), max(numbers)
    steps = (len(_BARS) - 1) / (high - low or 1)
    yield "chart", f"from {local_time(times[picked[0]])}, on a scale of {low:.5g} to {high:.5g}"
    for name, line in lines.items():
        yield (
            f"  {name}",
            "".join(" " if each is None else _BARS[round((each - low) * steps)] for each in line),
        )
    if any(bad := [points["bad"][at] for at in picked]):
        yield "  bad", click.style("".join("x" if count else " " for count in bad), fg="red")


def _episodes(view: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Faults first, so that many short silences hide none."""
    episodes = sorted(view["episodes"], key=lambda each: each["reason"] == "silent")[:_SHOWN_EPISODES]
    for number, each in enumerate(episodes):
        span = f"{local_time(each['start'])} to {episode_until(each)}"
        text = (
            f"{span}  {each['reason']}: {shown(each['summary'])}; detected at {local_time(each['detected'])}"
        )
        yield "" if number else "episodes", text
    if more := view["fault_count"] + view["silence_count"] - len(episodes):
        yield "", f"and {more:,} others; --json and the page give more"


def _history(view: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for number, event in enumerate(view["events"][:_SHOWN_EVENTS]):
        if event["kind"] == "action":
            text = f"an operator's order: {'unmute' if event.get('seconds') == 0 else event['verb']}"
            text += ", taken back" if event.get("undo") else ""
        else:
            text = (f"{event['state']}: " if event["kind"] == "source" else "") + shown(event["summary"])
        yield "" if number else "history", f"{local_time(event['time_ms'])}  {text}"
    if (earlier := view["event_count"] - _SHOWN_EVENTS) > 0:
        yield "", f"and {earlier:,} earlier; --json and the page give more"

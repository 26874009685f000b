"""`sentinel status`: the fleets, and the sources that need attention."""

import shlex
from collections.abc import Iterable, Iterator
from typing import Any

import click

from sentinel.cli._client import Client, connect, daemon_options, place_options
from sentinel.cli._terminal import echo_json, echo_rest, echo_table, local_time, sentence, shown, state_label

_STATES = ("quarantined", "suspect", "silent", "trusted", "learning", "not checked")
_FLAGGED = _STATES[:3]
_ITEMS_FOUND = 5
_CONDITIONS = {"batch_assumption": "robust estimate in use", "overfull": "overfull bin"}


@click.command()
@click.option("--all", "everything", is_flag=True, help="List trusted and learning sources too.")
@click.option("--search", metavar="TEXT", help="List the sources and rated items whose names hold this.")
@click.option("--group", metavar="NAME", help="List the sources of a group, such as item:NAME.")
@click.option(
    "--limit", type=click.IntRange(0), default=20, show_default=True, help="The most sources to list."
)
@place_options
@daemon_options
def command(
    everything: bool, search: str | None, group: str | None, limit: int, as_json: bool, **given: Any
) -> None:
    """Show the fleets, and the sources that need attention."""
    place = {name: given.pop(name) for name in ("fleet", "stream")}
    client = connect(**given)
    status = client.get("status", brief=None if as_json else 1)
    flagged_only = not (everything or search or group)
    if flagged_only:
        listed = _needing_attention(client, limit, place)
    else:
        listed = client.get("sources", q=search, group=group, limit=limit, **place)
    found = client.get("items", q=search, limit=_ITEMS_FOUND, stream=place["stream"]) if search else None
    if as_json:
        echo_json(
            {
                **status,
                "total": listed["total"],
                "sources": listed["sources"],
                **({"items": found["items"]} if found else {}),
            }
        )
        return
    health = "is ready" if status["ready"] else "is not ready: " + shown("; ".join(status["problems"]))
    click.secho(f"Sentinel {status['version']} at {client.url} {health}.", bold=True)
    _echo_limits(status.get("limits", ()))
    for warning in status.get("warnings", ()):
        click.secho(f"Warning: {shown(warning)}.", fg="yellow")
    streams = [stream for stream in status["streams"] if place["stream"] in (None, stream["stream"])]
    for stream in streams:
        click.echo(shown(_traffic(stream)))
        _echo_limits(stream.get("limits", ()))
    fleets = [
        fleet for stream in streams for fleet in stream["fleets"] if place["fleet"] in (None, fleet["fleet"])
    ]
    if not fleets and any(place.values()):
        known = [
            f"{fleet['fleet']} in {each['stream']}" for each in status["streams"] for fleet in each["fleets"]
        ]
        raise click.ClickException(f"there is no such fleet or stream; known are: {shown(', '.join(known))}")
    if fleets:
        click.echo()
        echo_table([_fleet_row(fleet) for fleet in fleets], ("fleet", *_STATES, ""))
        click.echo()
        if items := found and found["items"]:
            _echo_items(found)
        if listed["total"] or not items:
            _echo_sources(listed, _all_clear(fleets) if flagged_only else "No source matches.")
    if "cluster" in status:
        click.echo()
        echo_table([_cluster_row(each) for each in status["cluster"]], ("stream", "owner", "behind", ""))


def _needing_attention(client: Client, limit: int, place: dict[str, str | None]) -> dict[str, Any]:
    """The flagged sources, and then the trusted ones that are not being checked."""
    flagged = client.get("sources", state=",".join(_FLAGGED), limit=limit, **place)
    room = limit - len(flagged["sources"])
    unchecked = client.get("sources", state="trusted", checked="false", limit=room, **place)
    return {key: flagged[key] + unchecked[key] for key in ("total", "sources")}


def _all_clear(fleets: list[dict[str, Any]]) -> str:
    if not any(fleet["states"]["trusted"] for fleet in fleets):
        return "No source is checked yet: all are still learning."
    return "No source needs attention."


def _traffic(stream: dict[str, Any]) -> str:
    opening = f"{stream['stream']} on {stream['topic']}: "
    if not stream["messages"]:
        return opening + "waiting for the first message"
    refused = ", ".join(f"{count:,} {reason}" for reason, count in stream["refused"].items())
    last = f"{stream['messages']:,} messages, the last at {local_time(stream['last_message'])}"
    return opening + last + (f"; refused {refused}" if refused else "")


def _echo_limits(limits: Iterable[dict[str, Any]]) -> None:
    for limit in limits:
        counts = f"{limit['refused']:,} refused and {limit['evicted']:,} evicted so far"
        click.secho(f"  {shown(limit['summary'])}; {counts}", fg="yellow")


def _troubles(fleet: dict[str, Any]) -> Iterator[str]:
    yield from (_CONDITIONS.get(name, name.replace("_", " ")) for name in fleet.get("conditions", ()))
    yield from (f"suspect feature {each['feature']}" for each in fleet.get("suspect_features", ()))
    yield from (f"{attack['direction']} on {attack['item']}" for attack in fleet.get("attacks", ()))
    for key, total in (("suspect_features", "suspect_feature_count"), ("attacks", "attack_count")):
        if more := fleet.get(total, 0) - len(fleet.get(key, ())):
            yield f"{more:,} more {key.replace('_', ' ')}"


def _fleet_row(fleet: dict[str, Any]) -> list[str]:
    unchecked = sum(each["source_count"] for each in fleet["unchecked"])
    states = fleet["states"] | {"not checked": unchecked, "trusted": fleet["states"]["trusted"] - unchecked}
    counts = (f"{states[state]:,}".rjust(len(state)) for state in _STATES)
    return [shown(fleet["fleet"]), *counts, click.style(shown(", ".join(_troubles(fleet))), fg="yellow")]


def _item_row(item: dict[str, Any]) -> list[str]:
    ratings = ("none" if item[key] is None else f"{item[key]:.3g}" for key in ("raw", "purified"))
    remarks = [f"under a {attack['direction']}" for attack in item["attacks"]]
    if item["group"] and item["fakes"]:
        remarks.append(f"--group {shlex.quote(item['group'])} lists its fakes")
    return [
        shown(item["item"]),
        f"{item['ratings']:,}",
        f"{item['fakes']:,}",
        *ratings,
        shown("; ".join(remarks)),
    ]


def _echo_items(found: dict[str, Any]) -> None:
    echo_table(
        [_item_row(item) for item in found["items"]], ("item", "ratings", "fakes", "raw", "purified", "")
    )
    more = found["total"] - len(found["items"])
    click.echo(f"{more:,} more items: give more of the name.\n" if more else "")


def _echo_sources(listed: dict[str, Any], if_none: str) -> None:
    rows = [
        (shown(row["source"]), shown(row["fleet"]), state_label(row), sentence(row))
        for row in listed["sources"]
    ]
    if rows:
        echo_table(rows, ("source", "fleet", "state", ""))
    if not listed["total"]:
        click.echo(if_none)
    echo_rest(len(rows), listed["total"])


def _cluster_row(stream: dict[str, Any]) -> list[str]:
    behind = "unknown" if stream["behind"] is None else f"{stream['behind']:,}"
    lost = (
        f"MESSAGES LOST: retention passed this stream {stream['gaps']:,} times" if stream.get("gaps") else ""
    )
    return [shown(stream["stream"]), shown(stream["owner"] or "nobody"), behind, click.style(lost, fg="red")]

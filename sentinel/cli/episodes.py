"""`sentinel episodes`: a running daemon's faults and silences, as one finding for each device."""

from collections.abc import Iterator
from typing import Any

import click

from sentinel.cli._client import connect, daemon_options, place_options
from sentinel.cli._terminal import (
    echo_json,
    echo_rest,
    echo_table,
    episode_until,
    local_time,
    part_name,
    shown,
)


@click.command()
@click.option("--device", metavar="NAME", help="Only this device.")
@click.option("--open", "lasting", is_flag=True, help="Only the faults and silences that still last.")
@click.option(
    "--limit", type=click.IntRange(0, 1000), default=20, show_default=True, help="The most devices to list."
)
@place_options
@daemon_options
def command(device: str | None, lasting: bool, limit: int, as_json: bool, **given: Any) -> None:
    """List the devices that had a fault or have stopped reporting."""
    place = {name: given.pop(name) for name in ("fleet", "stream")}
    answer = connect(**given).get(
        "findings", device=device, open="true" if lasting else None, limit=limit, **place
    )
    if as_json:
        echo_json(answer)
        return
    if not answer["total"]:
        narrowed = device or lasting or any(place.values())
        click.echo(
            "No finding matches." if narrowed else "No lasting fault has been found, and no device is silent."
        )
        return
    stopped = answer["total"] - answer["faulty"]
    click.secho(
        f"Devices that had a fault: {answer['faulty']:,}. Still faulty: {answer['still_faulty']:,}."
        + (f" Others that stopped reporting: {stopped:,}." if stopped else ""),
        bold=True,
    )
    if rows := [row for finding in answer["findings"] for row in _device_rows(finding)]:
        echo_table(rows, ("device", "fleet", "fault", "since", "until", ""))
    echo_rest(len(answer["findings"]), answer["total"])


def _device_rows(finding: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    name = shown(finding["device"])
    for source in finding["sources"]:
        part = part_name(finding["device"], source["source"], source["fleet"])
        for episode in reversed(source["episodes"]):
            several = source["fault_count"] > 1 and episode["reason"] != "silent"
            text = shown(episode["summary"]) + (
                f" (one of {source['fault_count']:,} faults)" if several else ""
            )
            yield name, part, episode["reason"], local_time(episode["start"]), episode_until(episode), text
            name = part = ""
    if more := finding["source_count"] - len(finding["sources"]):
        yield "", f"and {more:,} more", "", "", "", ""

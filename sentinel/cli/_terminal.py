"""The daemon's answers as text for a terminal."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import click

DATE = click.DateTime(
    ["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S%z"]
)

# Each state has a mark as well as a colour.
_STATES = {
    "quarantined": ("✗", "red"),
    "suspect": ("?", "yellow"),
    "silent": ("-", "magenta"),
    "not checked": ("○", "blue"),
    "trusted": ("✓", "green"),
    "learning": ("·", "cyan"),
}


def shown(text: str) -> str:
    """Names come from the network, and must not steer a terminal."""
    from sentinel.tables.problems import harmless

    return harmless(text, 400)


def local_time(moment: str | int) -> str:
    """Of an ISO time, or of milliseconds since 1970."""
    when = (
        datetime.fromisoformat(moment) if isinstance(moment, str) else datetime.fromtimestamp(moment / 1000)
    )
    today = when.astimezone().date() == datetime.now().date()
    return when.astimezone().strftime("%H:%M" if today else "%Y-%m-%d %H:%M")


def is_unheard(row: Mapping[str, Any]) -> bool:
    return row["unchecked"] in ("silent", "fleet_silent", "gateway_offline", "unreadable")


def state_label(row: Mapping[str, Any]) -> str:
    """A trusted source that is not being checked gets no tick."""
    state = "not checked" if row["state"] == "trusted" and not row["checked"] else row["state"]
    mark, colour = _STATES[state]
    return click.style(f"{mark} {state}", fg=colour, bold=state == "quarantined")


def sentence(row: Mapping[str, Any]) -> str:
    """Such as "2.4 °C above its peers since 03:10"."""
    text = shown(row["summary"])
    if row["state"] in ("quarantined", "suspect"):
        link = "; flagged" if "direction" in row else "," * (", " in text)
        text += f"{link} since {local_time(row['since'])}"
    elif is_unheard(row):
        text += f", last heard at {local_time(row['last_seen'])}"
    return text + (f" (muted until {local_time(row['muted_until'])})" if row.get("muted") else "")


def episode_until(episode: Mapping[str, Any]) -> str:
    if episode["end"] is None:
        return "now"
    return local_time(episode["end"]) + (" (expired)" if episode["outcome"] == "expired" else "")


def part_name(device: str, source: str, fleet: str) -> str:
    """What tells a source from the others of its device."""
    return shown(f"{source.removeprefix(device).lstrip('/')} {fleet}".strip())


def echo_rest(shown_count: int, total: int) -> None:
    if total > shown_count:
        click.echo(f"{total - shown_count:,} more: raise --limit.")


def echo_table(rows: Sequence[Sequence[str]], header: Sequence[str] = (), indent: str = "") -> None:
    """The last column may be of any length. No name is cut short, so that each can be pasted."""
    from rich.cells import cell_len

    rows = [[click.style(name, dim=True) for name in header], *rows] if header else rows
    lengths = [[cell_len(click.unstyle(cell)) for cell in row] for row in rows]
    widths = [min(max(column), 48) for column in zip(*lengths, strict=True)]
    for row, own in zip(rows, lengths, strict=True):
        cells = [cell + " " * (width - length) for cell, length, width in zip(row, own, widths, strict=True)]
        click.echo(indent + "  ".join(cells if own[-1] else cells[:-1]).rstrip())


def echo_json(answer: object) -> None:
    import json

    click.echo(json.dumps(answer, indent=2))

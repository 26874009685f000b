"""What the commands that act on a source have in common."""

from typing import Any

import click

from sentinel.cli._client import Command, Unknown, connect, daemon_options, place_options
from sentinel.cli._terminal import echo_json, echo_table, sentence, shown, state_label


def order_options(command: Command) -> Command:
    return click.argument("source")(place_options(daemon_options(command)))


def give_order(
    verb: str, done: str, given: dict[str, Any], seconds: float | None = None, **more: object
) -> None:
    """`given` holds the values of `order_options`, and `done` is the word that reports success."""
    client = connect(given["state"], given["config"], given["url"])
    place = {name: given[name] for name in ("source", "fleet", "stream")}
    try:
        answer = client.post("actions", {"verb": verb, "seconds": seconds, **place, **more})
    except Unknown:
        raise client.unknown_source(**place) from None
    if given["as_json"]:
        echo_json(answer)
        return
    click.echo(f"{done} {shown(given['source'])}.")
    rows = [row for row in answer["sources"] if row["state"]]
    echo_table([(shown(row["fleet"]), state_label(row), sentence(row)) for row in rows], indent="  ")

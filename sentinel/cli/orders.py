"""`sentinel orders`: what operators have said of sensors for good."""

from typing import Any

import click

from sentinel.cli._client import connect, daemon_options
from sentinel.cli._terminal import echo_json, echo_table, local_time, shown


@click.command()
@daemon_options
def command(as_json: bool, **given: Any) -> None:
    """List the standing orders of `real`, `reference` and `group`."""
    answer = connect(**given).get("orders")
    if as_json:
        echo_json(answer)
        return
    if not answer["orders"]:
        click.echo("No order stands.")
        return
    rows = [
        (
            shown(order["source"]),
            shown(order["metric"]),
            order["verb"],
            local_time(order["given"]),
            shown(order["summary"]) + (f", from {local_time(order['start'])}" if order["start"] else ""),
        )
        for order in answer["orders"]
    ]
    echo_table(rows, ("source", "metric", "order", "given", ""))
    click.echo("\nThe order's own command takes it back, with --off.")

"""`sentinel group`: judge sensors apart from their fleet."""

from typing import Any

import click

from sentinel.cli._client import daemon_options, place_options
from sentinel.cli._orders import give_order


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--name", help="The group, new or known. By default it is named after the first sensor.")
@click.option("--off", is_flag=True, help="Put them back in their usual fleets.")
@place_options
@daemon_options
def command(sources: tuple[str, ...], name: str | None, off: bool, **given: Any) -> None:
    """Judge a sensor apart, or some sensors only against each other.

    Each is learned anew in the fleet NAME/METRIC, from its next reading on.
    """
    group = None if off else name or sources[0]
    for source in sources:
        give_order(
            "group", "Moved back" if off else "Moved", {**given, "source": source}, undo=off, group=group
        )

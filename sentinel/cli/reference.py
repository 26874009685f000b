"""`sentinel reference`: vouch for an instrument."""

from typing import Any

import click

from sentinel.cli._orders import give_order, order_options


@click.command()
@click.option("--off", is_flag=True, help="Take it back.")
@order_options
def command(off: bool, **given: Any) -> None:
    """Make a sensor its fleet's reference instrument.

    It is believed against a majority that drifts or leaps away from it. It can still be found stuck or
    impossible.
    """
    give_order(
        "reference",
        "No longer a reference instrument:" if off else "Now a reference instrument:",
        given,
        undo=off,
    )

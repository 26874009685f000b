"""`sentinel forget`: remove a source."""

from typing import Any

import click

from sentinel.cli._orders import give_order, order_options


@click.command()
@order_options
def command(**given: Any) -> None:
    """Remove a source that is gone, with its history.

    If it sends again, it is a newcomer.
    """
    give_order("forget", "Forgot", given)

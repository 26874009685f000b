"""`sentinel release`: drop the suspicion against a source."""

from typing import Any

import click

from sentinel.cli._orders import give_order, order_options


@click.command()
@order_options
def command(**given: Any) -> None:
    """Drop the suspicion against a source.

    What was learned about it is kept, so a fault that goes on is found again.
    """
    give_order("release", "Released", given)

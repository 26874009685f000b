"""`sentinel quarantine`: distrust a source on an operator's word."""

from typing import Any

import click

from sentinel.cli._orders import give_order, order_options


@click.command()
@order_options
def command(**given: Any) -> None:
    """Distrust a source until you release it.

    Its records are bad from now on, and no other source is judged against it.
    """
    give_order("quarantine", "Quarantined", given)

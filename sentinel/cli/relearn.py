"""`sentinel relearn`: learn a source anew."""

from typing import Any

import click

from sentinel.cli._orders import give_order, order_options


@click.command()
@order_options
def command(**given: Any) -> None:
    """Learn a source anew, after a recalibration or a move.

    It loses its suspicion and its trust alike, and keeps its history. A quarantine that an operator
    ordered stays until `sentinel release`.
    """
    give_order("relearn", "Relearning", given)

"""`sentinel real`: say that a false alarm was one."""

from datetime import datetime
from typing import Any

import click

from sentinel.cli._orders import give_order, order_options


def _moment(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    try:
        return text and datetime.fromisoformat(text).astimezone().isoformat()
    except ValueError:
        raise click.BadParameter(f"{text!r} is no time: write one such as '2026-03-01 14:30'") from None


@click.command()
@click.option(
    "--at", metavar="TIME", callback=_moment, help="A time within the fault. By default, the latest one."
)
@click.option("--off", is_flag=True, help="Take it back.")
@order_options
def command(at: str | None, off: bool, **given: Any) -> None:
    """Say that a sensor's fault was a true change.

    Its readings are believed and learned, and its like raises no alarm again for this sensor. Another kind
    of fault, or a much larger one, still does.
    """
    give_order("real", "No longer believing" if off else "Believing", given, undo=off, at=at)

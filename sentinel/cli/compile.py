"""`sentinel compile`: do now what the first start would."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from sentinel.config.stream import Kind

_KINDS: "tuple[Kind, ...]" = ("readings", "items", "ratings")


@click.command("compile")
@click.argument("kinds", nargs=-1, type=click.Choice(_KINDS))
def command(kinds: "tuple[Kind, ...]") -> None:
    """Compile for this machine, so that the first start is quick.

    By default, for all three kinds of stream. Run it as the user, and with the NUMBA_CACHE_DIR,
    that the daemon will have.
    """
    import numpy as np

    from sentinel.config.stream import StreamSettings
    from sentinel.core.engine import Engine
    from sentinel.runtime.compiling import warm_up
    from sentinel.stats.stretches import best_stretches
    from sentinel.telemetry.compile_progress import reporting_compiles

    failures: list[str] = []
    with reporting_compiles(lambda cause, fix: failures.append(f"{cause}: {fix}")):
        warm_up(Engine(StreamSettings(kind)) for kind in kinds or _KINDS)
        # Only replay's hindsight needs it.
        best_stretches(np.zeros(1), -1.0, -1.0)
    if failures:
        raise click.ClickException(failures[0])

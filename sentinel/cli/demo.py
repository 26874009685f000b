"""`sentinel demo`: a broker, faulty fleets and the daemon, with nothing to set up."""

import click


@click.command()
@click.option(
    "--listen",
    metavar="HOST:PORT",
    help="Where to serve the status page and metrics.  [default: 127.0.0.1:8470, or a free port]",
)
@click.option(
    "--duration",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="Stop this long after the sensors start.  [default: until Ctrl-C]",
)
@click.option("--seed", type=click.IntRange(0), default=1, show_default=True, help="Choose other fleets.")
def command(listen: str | None, duration: float | None, seed: int) -> None:
    """Watch Sentinel find simulated sensors, labellers and raters that lie.

    It starts its own broker on this machine, keeps nothing afterwards, and ends with a table of the
    faults found against those injected.
    """
    import asyncio

    from sentinel.cli._demo.session import run_demo

    asyncio.run(run_demo(listen, duration, seed))

"""`sentinel backup`: a consistent copy of the state."""

from pathlib import Path

import click

from sentinel.cli._service import one_line_errors, state_option


@click.command()
@click.argument("destination", type=click.Path(path_type=Path))
@state_option
@click.option(
    "--config", envvar="SENTINEL_CONFIG", type=click.Path(path_type=Path), help="Take --state from it."
)
def command(destination: Path, state: str | None, config: Path | None) -> None:
    """Copy the state to a new folder, even while the daemon runs.

    To restore it, stop the daemon and start it with --state DESTINATION.
    """
    from sentinel.runtime.settings import load_settings, state_folder
    from sentinel.storage.local.backup import back_up

    with one_line_errors():
        folder = state_folder(load_settings(config, {"state": state}))
        size = back_up(folder, destination)
    click.echo(f"Copied {folder} to {destination} ({size / 1e6:.1f} MB).")

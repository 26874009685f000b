"""`sentinel token`: the secret that actions need."""

from pathlib import Path

import click

from sentinel.cli._client import connect, folder_of, folder_options
from sentinel.cli._service import one_line_errors


@click.command()
@folder_options
@click.option("--link", is_flag=True, help="Print a link to the status page that holds the token.")
def command(state: str | None, config: Path | None, link: bool) -> None:
    """Print the token that the status page asks for."""
    from urllib.parse import urlencode

    from sentinel.web.access import read_token

    folder = folder_of(state, config)
    with one_line_errors():
        token = read_token(folder)
    if token is None:
        raise click.ClickException(
            f"{folder} holds no token: `sentinel run` makes it, in the folder of --state"
        )
    click.echo(f"{connect(str(folder), None, None).url}/#{urlencode({'token': token})}" if link else token)

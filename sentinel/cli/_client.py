"""How commands reach a running daemon."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import click

from sentinel.cli._service import one_line_errors, state_option

Command = Callable[..., None]

_TIMEOUT_SECONDS = 60
_CONFIG = click.Path(dir_okay=False, path_type=Path)


def folder_options(command: Command) -> Command:
    config = click.option("--config", envvar="SENTINEL_CONFIG", type=_CONFIG, help="Take --state from it.")
    return state_option(config(command))


def daemon_options(command: Command) -> Command:
    """The options that `connect` takes, and --json."""
    url = click.option("--url", help="A daemon elsewhere. Its token comes from SENTINEL_TOKEN.")
    as_json = click.option("--json", "as_json", is_flag=True, help="Print the daemon's answer as it is.")
    return folder_options(url(as_json(command)))


def place_options(command: Command) -> Command:
    fleet = click.option("--fleet", metavar="NAME", help="Only in this fleet, such as temperature.")
    stream = click.option("--stream", metavar="NAME", help="Only in this stream.")
    return fleet(stream(command))


def folder_of(state: str | None, config: Path | None) -> Path:
    """With no folder named and no daemon on the usual one, a demo that is running is meant."""
    from sentinel.cli._demo.folder import running_demo
    from sentinel.runtime.settings import load_settings, state_folder
    from sentinel.web.access import read_address

    with one_line_errors():
        settings = load_settings(config, {"state": state})
        folder = state_folder(settings)
        if not (config or settings.state or read_address(folder)) and (demo := running_demo()):
            click.echo("No daemon is running, so this is about the demo.", err=True)
            return demo
    return folder


class Unknown(click.ClickException):
    """The daemon knows no such thing."""


@dataclass(frozen=True)
class Client:
    url: str
    token: str | None

    def get(self, path: str, **query: object) -> Any:
        given = {name: value for name, value in query.items() if value is not None}
        return self._ask("GET", f"{path}?{urlencode(given, errors='replace')}")

    def post(self, path: str, body: object) -> Any:
        return self._ask("POST", path, json.dumps(body))

    def unknown_source(self, source: str, fleet: str | None, stream: str | None) -> click.ClickException:
        """The error for a name that the daemon does not know, with those that come close."""
        from sentinel.cli._terminal import shown

        where = "".join(
            f" in {kind} {name!r}" for kind, name in (("fleet", fleet), ("stream", stream)) if name
        )
        rows = self.get("sources", q=source, limit=5)["sources"]
        alike = ", ".join(f"{shown(row['source'])} ({shown(row['fleet'])})" for row in rows)
        hint = f"Did you mean {alike}?" if alike else "`sentinel status --all` lists those that are."
        return click.ClickException(f"no source {source!r} is known{where}. {hint}")

    def _ask(self, method: str, path: str, body: str | None = None) -> Any:
        # Unlike urllib, this follows no redirect and uses no proxy, so the token goes nowhere else.
        from http.client import HTTPConnection, HTTPException, HTTPSConnection

        from sentinel.cli._terminal import shown

        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {self.token}"} if self.token else {}
        try:
            parts = urlsplit(self.url)
            connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
            connection = connect(parts.netloc, timeout=_TIMEOUT_SECONDS)
            connection.request(method, f"{parts.path.rstrip('/')}/api/v1/{path}", body, headers)
            with connection.getresponse() as response:
                status, text = response.status, response.read()
            connection.close()
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise click.ClickException(f"no answer from {self.url}: {shown(str(cause))}") from None
        try:
            answer = json.loads(text)
        except ValueError:
            raise click.ClickException(f"{self.url} answered {status}, and not as Sentinel does") from None
        if status == 401:
            fix = "restart it if its token file has changed; with --url, set SENTINEL_TOKEN"
            raise click.ClickException(f"the daemon at {self.url} wants its token: {fix}")
        if status != 200:
            raise (Unknown if status == 404 else click.ClickException)(
                shown(str(answer.get("error", status)))
            )
        return answer


def connect(state: str | None, config: Path | None, url: str | None) -> Client:
    from sentinel.web.access import SOUND_TOKEN, read_address, read_token

    if url:
        if "@" in url:
            raise click.ClickException("--url takes no user or password: put the token in SENTINEL_TOKEN")
        token = os.environ.get("SENTINEL_TOKEN", "").strip()
        if token and not SOUND_TOKEN.fullmatch(token):
            raise click.ClickException(
                "SENTINEL_TOKEN is no token: `sentinel token` prints it, beside the daemon"
            )
        return Client(url if "://" in url else f"http://{url}", token or None)
    folder = folder_of(state, config)
    with one_line_errors():
        address = read_address(folder)
        if address is None:
            fix = "start it with `sentinel run`, or name its folder with --state or its address with --url"
            raise click.ClickException(f"no daemon is running on {folder}: {fix}")
        return Client(address, read_token(folder))

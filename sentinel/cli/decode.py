"""`sentinel decode`: show how messages are understood."""

import json
import time
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from sentinel.cli._service import one_line_errors

if TYPE_CHECKING:
    from sentinel.mqtt.inspection import Inspector


@click.command("decode")
@click.argument("file", required=False, type=click.File("rb"))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each message.")
@click.option(
    "--config",
    envvar="SENTINEL_CONFIG",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Use the streams, mappings and broker of this file.",
)
@click.option("--topic", multiple=True, metavar="FILTER", help="Topics of readings.  [default: #]")
@click.option("--items", multiple=True, metavar="FILTER", help="Topics of labelled items.")
@click.option("--ratings", multiple=True, metavar="FILTER", help="Topics of ratings.")
@click.option("--message-time", is_flag=True, default=None, help="Believe every payload's time.")
@click.option("--broker", metavar="URL", help="Listen to this broker, in place of FILE.")
@click.option("--username", help="The password is taken from SENTINEL_PASSWORD.")
@click.option("--ca-file", metavar="FILE", help="The authority that signed the broker's certificate.")
@click.option("--cert-file", metavar="FILE", help="A client certificate.")
@click.option("--key-file", metavar="FILE", help="Its key.")
@click.option("--count", type=click.IntRange(min=1), help="Stop listening after this many messages.")
def command(
    file: IO[bytes] | None,
    as_json: bool,
    config: Path | None,
    topic: tuple[str, ...],
    items: tuple[str, ...],
    ratings: tuple[str, ...],
    message_time: bool | None,
    broker: str | None,
    count: int | None,
    **access: str | None,
) -> None:
    """Show how each message is understood, or why it is ignored.

    FILE holds the lines of `mosquitto_sub -F %j` or `%J`, and - is standard input. Without FILE it
    listens to the broker, and publishes nothing.
    """
    from sentinel.mqtt.inspection import Inspector, watch
    from sentinel.runtime.settings import load_settings

    if file and broker:
        raise click.UsageError("give FILE or --broker, not both")
    if not (file or broker or config or topic or items or ratings):
        raise click.UsageError("give a capture as FILE, or a broker with --broker")
    overrides = {f"broker.{name}": value for name, value in {"url": broker, **access}.items()}
    filters = {"readings": topic, "items": items, "ratings": ratings}
    every_stream = {"message_time": message_time or None}
    with one_line_errors():
        settings = load_settings(config, overrides, filters, every_stream)
        if not settings.streams:
            settings = load_settings(config, overrides, {"readings": ["#"]}, every_stream)
        inspector = Inspector(settings)
        if file:
            _read(file, inspector, as_json)
        else:
            watch(settings, lambda message: _show(inspector.explain(message), as_json), _say, count)


def _read(file: IO[bytes], inspector: "Inspector", as_json: bool) -> None:
    from sentinel.formats.capture import CaptureError, parse_line

    understood, first_problem = False, ""
    for number, line in enumerate(file, 1):
        if not line.strip():
            continue
        try:
            told = inspector.explain(parse_line(line, time.time_ns()))
            understood = True
        except CaptureError as error:
            told = inspector.unreadable(f"line {number} is no message: {error}")
            first_problem = first_problem or told["why"]
        _show(told, as_json)
    if first_problem and not understood:
        raise click.ClickException(first_problem)
    if not understood:
        _say("The capture is empty.")


def _show(told: dict[str, Any], as_json: bool) -> None:
    from sentinel.formats.explanation import sentences

    if as_json:
        click.echo(json.dumps(told))
        return
    for line in filter(None, sentences(told)):
        # A sender's text must not move the cursor, or begin a line of its own.
        click.echo("".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in line))


def _say(text: str) -> None:
    click.echo(text, err=True)

"""`sentinel learn`: teach a stopped daemon from history."""

import sys
from pathlib import Path
from typing import Any

import click

from sentinel.cli._read_options import file_errors, files_argument, read_options, reading_flags
from sentinel.cli._service import (
    EVERY_STREAM_FLAGS,
    daemon_settings,
    one_line_errors,
    state_option,
    stream_flags,
)


@click.command()
@files_argument
@state_option
@click.option(
    "--config",
    envvar="SENTINEL_CONFIG",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The daemon's TOML file.",
)
@stream_flags
@click.option("--stream", metavar="NAME", help="Teach only this stream.")
@click.option(
    "--rename", metavar="OLD=NEW", multiple=True, help="A source's live name. * stands for the same text."
)
@click.option("--every-name", is_flag=True, help="Teach even the sources that no topic seems to name.")
@click.option("--replace", is_flag=True, help="Drop what the taught streams have learned so far.")
@reading_flags
@click.option("--quiet", "-q", is_flag=True, help="Say only what was left out.")
def command(files: tuple[Path, ...], config: Path | None, **given: Any) -> None:
    """Teach a stopped daemon from history, so that it judges from its first reading.

    FILE is anything that `sentinel replay` reads. Give the stream flags or the config file that the
    daemon will run with. Nothing of the past is published.

    \b
    sentinel learn export.csv --state DIR --topic 'sensors/#' --rename '*=sensors/*'
    """
    import asyncio

    from msgspec.structs import replace

    from sentinel.cli._learn_summary import left_out_lines, taught_lines
    from sentinel.config.mistakes import converted
    from sentinel.replay.batch_run import unwatched
    from sentinel.replay.input_summary import bad_row_report, how_read
    from sentinel.replay.live_names import Rename
    from sentinel.replay.progress import ProgressLine
    from sentinel.runtime.learning import Request, learn
    from sentinel.runtime.settings import state_folder
    from sentinel.telemetry.compile_progress import reporting_compiles
    from sentinel.telemetry.logs import configure_logs

    try:
        renames = [Rename.parse(text) for text in given["rename"]]
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--rename") from None
    every_stream = {name: given[name] for name in EVERY_STREAM_FLAGS if given[name] is not None}
    chosen = {name: given[name] for name in ("stream", "every_name", "replace")}
    request = Request(files, read_options(given), every_stream, renames, **chosen)
    progress, quiet = ProgressLine(sys.stderr), given["quiet"]
    with one_line_errors(), file_errors(files), reporting_compiles(progress=not quiet):
        settings = daemon_settings(config, given, {"state": given["state"]})
        converted({"streams": [every_stream]})
        configure_logs(replace(settings.log, level="error"))
        folder = state_folder(settings)
        try:
            taught = asyncio.run(learn(request, settings, folder, unwatched if quiet else progress))
        finally:
            progress.clear()
    learned = any(each.first_ns is not None for each in taught)
    told = [*how_read(taught[0].loaded), *(line for each in taught if learned for line in taught_lines(each))]
    for line in () if quiet else told:
        click.echo(line)
    left_out = [*left_out_lines(request, taught)]
    for line in (*bad_row_report(taught[0].loaded), *left_out):
        click.echo(line, err=True)
    if not learned:
        raise click.ClickException("nothing was taught: the files hold no record that a stream would hear")
    if left_out:
        click.echo("To teach it again with other flags, add --replace.", err=True)
    if not quiet:
        click.echo(f"Now start the daemon with --state {folder}.")

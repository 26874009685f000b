"""`sentinel replay`: judge a file with the engine that judges live traffic."""

import atexit
import gc
import math
import sys
from collections.abc import Callable
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sentinel.cli._read_options import file_errors, files_argument, read_options, reading_flags
from sentinel.cli._terminal import DATE

if TYPE_CHECKING:
    from sentinel.config.stream import Kind, StreamSettings
    from sentinel.core.health import Period

_OUT = click.Path(dir_okay=False, allow_dash=True, readable=False, path_type=Path)
_NOT_CSV = (".parquet", ".json", ".jsonl", ".ndjson", ".xlsx", ".xls")


def _csv_name(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() in _NOT_CSV:
        raise click.BadParameter("this output is CSV: end its name in .csv or .csv.gz")
    return path


def _number(context: click.Context, option: click.Parameter, number: float | None) -> float | None:
    # click's range lets NaN through.
    if number is not None and math.isnan(number):
        raise click.BadParameter("nan is not a number")
    return number


@click.command("replay")
@files_argument
@click.option(
    "--verdicts", type=_OUT, callback=_csv_name, help="Write a CSV row for each record, in input order."
)
@click.option(
    "--clean", type=_OUT, callback=_csv_name, help="Write the data without its bad records, as CSV."
)
@click.option("--corrected", is_flag=True, help="In --clean, put marked estimates in place of bad readings.")
@click.option("--hindsight", is_flag=True, help="Let the verdicts use the whole file, as all else does.")
@click.option("--episodes", type=_OUT, callback=_csv_name, help="Write a CSV row for each fault and silence.")
@click.option("--health", type=_OUT, callback=_csv_name, help="Write a CSV row for each device and metric.")
@click.option("--health-since", type=DATE, metavar="DATE", help="Begin the health table here.")
@click.option("--health-until", type=DATE, metavar="DATE", help="End the health table just before this.")
@click.option("--consensus", type=_OUT, callback=_csv_name, help="Write each item's label or rating, as CSV.")
@click.option("--workers", type=_OUT, callback=_csv_name, help="Write each labeller's quality, as CSV.")
@click.option("--events", type=_OUT, help="Write every transition, as JSON Lines.")
@click.option("--report", type=_OUT, help="Write the status page's views as one HTML file.")
@click.option(
    "--config", type=click.Path(dir_okay=False, path_type=Path), help="Take settings from a TOML file."
)
@click.option("--stream", metavar="NAME", help="The stream of the config file, if several are of one kind.")
@click.option(
    "--sensitivity", type=click.FloatRange(0.25, 4), callback=_number, help="Above 1 flags smaller faults."
)
@click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    help="Go on from the state in this folder, and leave the new state there.",
)
@reading_flags
@click.option("--message-time", is_flag=True, help="In a capture, go by the payloads' times, not by arrival.")
@click.option("--quiet", "-q", is_flag=True, help="Show no progress and no summary.")
def command(files: tuple[Path, ...], **given: Any) -> None:
    """Judge a file of readings, labelled items or ratings.

    FILE is CSV (long, or with a column for each sensor), JSON Lines, Parquet, a workbook, a
    mosquitto_sub capture, or an export of a logger, Home Assistant, InfluxDB or Prometheus. It may be
    gzipped, or a folder or zip of such files. - is standard input or output.

    \b
    readings  time,source,metric,value
    items     time,source,label, perhaps item, and every other column is a feature
    ratings   time,user,item,rating
    """
    if given["corrected"] and not given["clean"]:
        raise click.UsageError("--corrected changes what --clean writes: add --clean OUT.csv")
    _spare_the_collector()
    from sentinel.replay.input_summary import bad_row_report
    from sentinel.replay.progress import ProgressLine
    from sentinel.replay.run import OUTPUT_FILES, Outputs, replay
    from sentinel.replay.summary import Summary
    from sentinel.tables.opening import STANDARD_STREAM
    from sentinel.tables.writing import check_apart
    from sentinel.telemetry.compile_progress import reporting_compiles

    written = {f"--{name}": given[name] for name in OUTPUT_FILES if given[name]}
    chosen = {name: given[name] for name in (*OUTPUT_FILES, "state", "hindsight")}
    outputs = Outputs(**chosen, summary=not given["quiet"], period=_period(given))
    progress = ProgressLine(sys.stderr)
    try:
        with file_errors(files), reporting_compiles(progress=not given["quiet"]):
            check_apart([path for path in (*files, given["config"]) if path], written)
            shown = None if given["quiet"] else progress
            outcome = replay(files, read_options(given), _settings_chooser(given), outputs, shown)
    finally:
        progress.clear()
    if not given["quiet"]:
        click.echo("\n".join(Summary(outcome).lines()), err=STANDARD_STREAM in written.values())
    for line in bad_row_report(outcome.loaded):
        click.echo(line, err=True)


def _period(given: dict[str, Any]) -> "Period":
    """A time that names no zone is in the file's."""
    from sentinel.core.health import Period

    bounds = {
        f"{end}_ns": int(moment.replace(tzinfo=moment.tzinfo or given["timezone"] or UTC).timestamp()) * 10**9
        for end in ("since", "until")
        if (moment := given[f"health_{end}"])
    }
    period = Period(**bounds)
    if period.since_ns >= period.until_ns:
        raise click.BadParameter("it must be later than --health-since", param_hint="--health-until")
    return period


def _spare_the_collector() -> None:
    """numba makes very many objects that never die, and collecting them is much of a short run."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def _settings_chooser(given: dict[str, Any]) -> "Callable[[Kind], StreamSettings]":
    """Check the config file now. Which of its streams applies is known only once the header is read."""
    from msgspec.structs import replace

    from sentinel.config.stream import StreamSettings

    streams: tuple[StreamSettings, ...] = ()
    if given["config"]:
        from sentinel.config.mistakes import SettingsError
        from sentinel.runtime.settings import load_settings

        try:
            streams = load_settings(given["config"], environment={}).streams
        except SettingsError as error:
            raise click.ClickException(str(error)) from None
    flags = {name: given[name] for name in ("sensitivity", "message_time") if given[name]}

    def settings_for(kind: "Kind") -> StreamSettings:
        alike = [stream for stream in streams if stream.kind == kind]
        chosen = [stream for stream in alike if given["stream"] in (None, stream.key)]
        if len(chosen) != 1 and (streams or given["stream"]):
            names = ", ".join(repr(stream.key) for stream in alike) or "none"
            fix = "Choose one with --stream" if alike else f'Add a stream with kind = "{kind}" to --config'
            raise click.ClickException(
                f"the file holds {kind}, and the streams of that kind are: {names}. {fix}."
            )
        return replace(chosen[0] if chosen else StreamSettings(kind=kind), **flags)

    return settings_for

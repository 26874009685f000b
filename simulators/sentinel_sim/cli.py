"""The `sentinel-sim` command."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import msgspec

from sentinel_sim.broker import Broker, publish
from sentinel_sim.model import MILLISECOND_NS, SimulatorError
from sentinel_sim.payloads import Message, messages_of
from sentinel_sim.recording import Recording, parse_time
from sentinel_sim.scenarios import SCENARIOS, simulate
from sentinel_sim.scoring import score_files
from sentinel_sim.tables import open_text, written

_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (SimulatorError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="sensor-sentinel")
def main() -> None:
    """Simulate sensors, labellers and raters that lie, and score Sentinel on them."""


def _speed(text: str) -> float:
    try:
        speed = math.inf if text == "max" else float(text)
    except ValueError:
        speed = 0
    if not speed > 0:
        raise ValueError(f"{text!r} is neither a number above 0 nor max")
    return speed


def _start(text: str) -> int:
    return time.time_ns() // MILLISECOND_NS * MILLISECOND_NS if text == "now" else parse_time(text)


def _prefix(text: str) -> str:
    if set(text) & set("+#"):
        raise ValueError(f"{text!r} holds a wildcard, which only a subscription may")
    return text.rstrip("/")


def _publishing(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option(
            "--broker", "url", metavar="URL", help="Publish to mqtt://HOST:PORT, or mqtts, ws or wss."
        ),
        click.option(
            "--speed", type=_speed, default="1", metavar="X|max", help="Times real time.  [default: 1]"
        ),
        click.option("--start", "start_ns", type=_start, metavar="TIME|now", help="When the records begin."),
        click.option(
            "--prefix", type=_prefix, default="", metavar="TOPIC", help="Levels before every topic."
        ),
        click.option(
            "--username", envvar="SENTINEL_SIM_USERNAME", show_envvar=True, help="The broker's user."
        ),
        click.option(
            "--password", envvar="SENTINEL_SIM_PASSWORD", show_envvar=True, help="That user's password."
        ),
        click.option("--ca-file", type=_INPUT, help="Trust this authority instead of the system's."),
        click.option("--cert-file", type=_INPUT, help="A client certificate."),
        click.option("--key-file", type=_INPUT, help="Its key, if that is in another file."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _publish(broker: Broker, messages: Iterable[Message], speed: float) -> None:
    count = asyncio.run(publish(broker, messages, speed))
    click.echo(f"Published {count:,} messages to {broker.address}.", err=True)


@main.command("list")
def list_scenarios() -> None:
    """Show the named scenarios."""
    click.echo(f"{'scenario':<21}{'sources':>7}{'rounds':>8}{'share':>7}")
    for name, scenario in SCENARIOS.items():
        plan = scenario.plan
        click.echo(f"{name:<21}{plan.sources:>7}{plan.rounds:>8}{plan.share:>7.2g}  {scenario.summary}")


@main.command()
@click.argument("scenario")
@click.option("--out", type=_OUTPUT, help="Write the records to this CSV, gzipped if it ends in .gz.")
@click.option("--truth", type=_OUTPUT, help="Write the truth about each record to this CSV.")
@click.option("--faults", type=_OUTPUT, help="Write the list of injected faults to this JSON file.")
@click.option("--seed", type=click.IntRange(0), default=1, show_default=True)
@click.option("--sources", type=click.IntRange(1, 1_000_000), help="Sensors, labellers or honest raters.")
@click.option("--rounds", type=click.IntRange(1), help="Records that a typical source sends.")
@click.option("--cadence", "cadence_seconds", type=click.FloatRange(0.01), help="Seconds in a round.")
@click.option("--share", type=click.FloatRange(0, 10), help="Liars, as a share of the sources.")
@click.option("--onset", type=click.FloatRange(0, 1, max_open=True), help="Share of the run before any lie.")
@click.option("--endless", is_flag=True, help="Keep publishing after the last round.")
@_publishing
def run(
    scenario: str,
    out: Path | None,
    truth: Path | None,
    faults: Path | None,
    endless: bool,
    url: str | None,
    speed: float,
    prefix: str,
    **options: Any,
) -> None:
    """Run a scenario to a file, a broker or both. `list` shows the scenarios and their sizes."""
    if not url and (endless or not out):
        raise click.UsageError("--endless needs --broker." if endless else "Give --out FILE or --broker URL.")
    outputs = [path.resolve() for path in (out, truth, faults) if path]
    if len(set(outputs)) < len(outputs):
        raise click.UsageError("--out, --truth and --faults each need a file of their own.")
    if url and speed == 1 and options["start_ns"] is None:
        options["start_ns"] = _start("now")
    login = {name: options.pop(name) for name in ("username", "password", "ca_file", "cert_file", "key_file")}
    simulation = simulate(scenario, **options)
    if faults:
        faults.write_bytes(msgspec.json.format(msgspec.json.encode(simulation.faults)) + b"\n")
    with ExitStack() as files:
        blocks = simulation.blocks(endless=endless)
        if truth:
            blocks = written(blocks, files.enter_context(open_text(truth, "w")), truth=True)
        if out:
            blocks = written(blocks, files.enter_context(open_text(out, "w")))
        if url:
            _publish(Broker(url, **login), messages_of(simulation.kind, blocks, prefix), speed)
        else:
            click.echo(f"Wrote {sum(map(len, blocks)):,} {simulation.kind} to {out}.", err=True)


@main.command("publish")
@click.argument("file", type=_INPUT)
@_publishing
def publish_file(
    file: Path, url: str | None, speed: float, start_ns: int | None, prefix: str, **login: Any
) -> None:
    """Publish a recorded CSV of readings, items or ratings, in the order in which replay judges it."""
    if not url:
        raise click.UsageError("Give --broker URL.")
    recording = Recording(file)
    messages = recording.messages(prefix, start_ns)
    for problem in recording.problems:
        click.echo(f"Skipping {problem}", err=True)
    if recording.skipped > len(recording.problems):
        click.echo(f"Skipping {recording.skipped:,} rows in all", err=True)
    _publish(Broker(url, **login), messages, speed)


@main.command()
@click.argument("verdicts", type=_INPUT)
@click.argument("truth", type=_INPUT)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with shares from 0 to 1.")
def score(verdicts: Path, truth: Path, as_json: bool) -> None:
    """Score the VERDICTS of `sentinel replay` against the TRUTH of `run`."""
    result = score_files(verdicts, truth)
    if as_json:
        click.echo(msgspec.json.encode(result))
        return
    if result.faults:
        click.echo(f"{'fault':<21}{'sources':>7}{'named':>7}{'caught':>8}")
        for fault, found in result.faults.items():
            click.echo(f"{fault:<21}{found.sources:>7}{found.named:>7}{found.caught:>8.1%}")
        click.echo()
    for name, share, meaning in (
        ("caught", result.caught, "of a liar's false records were marked bad, on average"),
        ("false", result.false, "of honest records were marked bad"),
        ("named", result.named, "of the liars were named"),
        ("accused", result.accused, "of the honest sources were ever quarantined"),
    ):
        if share is not None:
            click.echo(f"{name:<8}{share:>7.2%} {meaning}")

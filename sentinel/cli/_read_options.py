"""The flags that say how to read a table, for every command that reads one."""

import codecs
import contextlib
from collections.abc import Callable, Iterator, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from sentinel.tables.options import ReadOptions

_ROLES = ("time", "source", "metric", "value", "label", "user", "item", "rating")


def _choice(*words: str) -> click.Choice[str]:
    return click.Choice(words, case_sensitive=False)


def _zone(context: click.Context, option: click.Parameter, name: str | None) -> tzinfo | None:
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        raise click.BadParameter(f"{name!r} is unknown: use a name such as Europe/Paris or UTC") from None


def _encoding(context: click.Context, option: click.Parameter, name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise click.BadParameter(f"{name!r} is unknown: use a name such as cp1252 or utf-16") from None


files_argument = click.argument(
    "files",
    metavar="FILE...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, allow_dash=True, path_type=Path),
)

_FLAGS = (
    click.option(
        "--kind", type=_choice("readings", "items", "ratings"), help="By default, the header tells."
    ),
    *(
        click.option(f"--{role}-column", metavar="NAME", help=f"The column of each {role}.")
        for role in _ROLES
    ),
    click.option(
        "--ignore-column", metavar="NAME", multiple=True, help="Leave a column out. May be repeated."
    ),
    click.option(
        "--categorical",
        metavar="NAME",
        multiple=True,
        help="A feature or label whose numbers are only codes.",
    ),
    click.option("--header", metavar="NAME,...", help="The column names of a file that has no header."),
    click.option("--metric", metavar="NAME", help="What the sensors measure, if no column says."),
    click.option(
        "--timezone", metavar="ZONE", callback=_zone, help="Of times that name none. By default UTC."
    ),
    click.option(
        "--date-order", type=_choice("dmy", "mdy", "ymd"), help="How to read a date like 01/02/2024."
    ),
    click.option("--decimal", type=_choice("point", "comma"), help="How to read a number like 1,234."),
    click.option(
        "--time-unit",
        type=_choice("days", "hours", "minutes", "s", "ms", "us", "ns", "excel"),
        help="Of times that are plain numbers.",
    ),
    click.option("--encoding", metavar="NAME", default="utf-8", callback=_encoding, help="By default UTF-8."),
)


def reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command


@contextlib.contextmanager
def file_errors(files: Sequence[Path]) -> Iterator[None]:
    """Turn what goes wrong with the files into one line."""
    from sentinel.tables.opening import STANDARD_STREAM
    from sentinel.tables.problems import FileError, harmless

    try:
        yield
    except FileError as error:
        name = "standard input" if files[0] == STANDARD_STREAM else harmless(str(files[0]), 200)
        raise click.ClickException(f"{name}: {error}" if len(files) == 1 else str(error)) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        place = f"{harmless(str(error.filename), 200)}: " if error.filename else ""
        raise click.ClickException(f"{place}{error.strerror or error}") from None


def read_options(given: dict[str, Any]) -> "ReadOptions":
    from sentinel.tables.options import ReadOptions, Spelling

    return ReadOptions(
        kind=given["kind"],
        columns={role: given[f"{role}_column"] for role in _ROLES if given[f"{role}_column"]},
        ignored=given["ignore_column"],
        categorical=given["categorical"],
        header=tuple(given["header"].split(",")) if given["header"] else (),
        metric=given["metric"],
        encoding=given["encoding"],
        corrected=given.get("corrected", False),
        spelling=Spelling(given["timezone"], given["date_order"], given["time_unit"], given["decimal"]),
    )

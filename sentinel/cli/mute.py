"""`sentinel mute`: stop a source's alerts for a while."""

import re
from typing import Any

import click

from sentinel.cli._orders import give_order, order_options

_UNITS = {"s": "sec second", "m": "min minute", "h": "hr hour", "d": "day", "w": "week"}
_SECONDS = {
    name + plural: seconds
    for (letter, words), seconds in zip(_UNITS.items(), (1, 60, 3600, 86400, 604800), strict=True)
    for name in (letter, *words.split())
    for plural in (("", "s") if name != letter else ("",))
}
_PART = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*")


def _duration(context: click.Context, option: click.Parameter, text: str) -> float:
    """
    >>> _duration(None, None, "1h 30m"), _duration(None, None, "2 Days")
    (5400.0, 172800.0)
    """
    words = text.strip().lower()
    parts = _PART.findall(words)
    if not parts or _PART.sub("", words) or any(unit not in _SECONDS for _, unit in parts):
        raise click.BadParameter(f"{text!r} is no length of time: write one such as 45m, 2h or 7d")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    if seconds > 366 * _SECONDS["d"]:
        raise click.BadParameter("a mute lasts at most 366d; `sentinel forget` removes a source that is gone")
    return seconds


@click.command()
@click.option(
    "--for",
    "seconds",
    metavar="TIME",
    default="24h",
    show_default=True,
    callback=_duration,
    help="Such as 45m, 2h or 7d.",
)
@click.option("--off", is_flag=True, help="End the mute now.")
@order_options
def command(seconds: float, off: bool, **given: Any) -> None:
    """Stop a source's alerts for a while.

    It is judged as before, and its bad records stay bad.
    """
    seconds = 0 if off else seconds
    give_order("mute", "Muted" if seconds else "Unmuted", given, seconds)

"""What can be wrong with a file, and how a file's own text is shown to a person."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple


class FileError(Exception):
    """The run cannot go on. The message is one line that names the cause and the fix."""


class Problem(NamedTuple):
    """Why one record cannot be judged: a name for the `reason` column, and a sentence."""

    reason: str
    detail: str


# By position among the rows of a sheet, or the records of a block.
Problems = dict[int, Problem]


def harmless(text: str, limit: int = 60) -> str:
    r"""Shorten text, and spell out whatever a terminal would obey instead of showing.

    >>> print(harmless("pump\x1b[2J\n7"))
    pump\x1b[2J\n7
    """
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[: limit + 1])
    return shown if len(shown) <= limit else shown[: limit - 1] + "…"


def quoted(text: str) -> str:
    return f"'{harmless(text, 40)}'"


def line_of(file: str, number: int) -> str:
    """`file` is empty if there is only one."""
    return f"{file}, line {number}" if file else f"line {number}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    return harmless(", ".join(islice(names, 30)), 160)

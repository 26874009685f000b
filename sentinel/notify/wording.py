"""The words of alarms and recoveries. All that came from a publisher goes through `plain`."""

import re
import socket
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple, get_args
from urllib.parse import quote

from sentinel.config.service import Settings
from sentinel.core.engine import Engine
from sentinel.notify.text import plain
from sentinel.notify.troubles import Kind, Trouble, revised
from sentinel.notify.watch import Case
from sentinel.records import SECOND_NS

MOST_LINES = 8
_MOST_NAMES, _LONGEST_SUMMARY, _LONGEST_ROUTE = 3, 200, 300
_GRAVEST_FIRST: tuple[Kind, ...] = get_args(Kind)


class Notification(NamedTuple):
    title: str
    body: str
    level: Literal["info", "success", "warning"] = "info"


class _Words(NamedTuple):
    one: str
    many: str
    one_recovered: str
    many_recovered: str


_WORDS: dict[Kind, _Words] = {
    "split": _Words(
        "The {} fleet has split", "{} fleets have split", "The {} fleet agrees again", "{} fleets agree again"
    ),
    "frozen": _Words(
        "The {} fleet has frozen", "{} fleets have frozen", "The {} fleet moves again", "{} fleets move again"
    ),
    "attack": _Words(
        "{} is under attack", "{} items are under attack", "The attack on {} is over", "{} attacks are over"
    ),
    "fault": _Words(
        "{} is quarantined",
        "{} sources are quarantined",
        "{} is out of quarantine",
        "{} sources are out of quarantine",
    ),
    "silence": _Words(
        "{} has stopped reporting",
        "{} devices have stopped reporting",
        "{} reports again",
        "{} devices report again",
    ),
    "unusual": _Words(
        "{} has unusual readings",
        "{} devices have unusual readings",
        "{} is back to its usual readings",
        "{} devices are back to their usual readings",
    ),
}


def page_address(settings: Settings) -> str:
    return (settings.notify.link or settings.own_url(socket.gethostname())).rstrip("/") + "/"


def local_time(time_ns: int) -> str:
    return f"{datetime.fromtimestamp(time_ns // SECOND_NS).astimezone():%Y-%m-%d %H:%M %Z}"


def listed(lines: Sequence[str], count: int) -> list[str]:
    """The first lines of so many."""
    return [f"• {line}" for line in lines] + [f"• and {count - len(lines):,} more"] * (count > len(lines))


def few(names: Sequence[str]) -> str:
    """
    >>> few(["a", "b", "a"]), few("abcde")
    ('a, b', 'a, b, c and 2 more')
    """
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(map(plain, names[:_MOST_NAMES])) + more


def described(troubles: Sequence[Trouble]) -> str:
    """What, since when and how large, for the troubles of one name. The first stands for all."""
    first = troubles[0]
    what = f"{plain(first.summary, _LONGEST_SUMMARY)}, since {local_time(first.since_ns)}"
    if first.kind == "attack":
        return what
    if first.source is None:
        return f"{plain(first.name)}: {what}"
    others = [each.fleet for each in troubles if each.fleet != first.fleet]
    if first.kind == "silence":
        fleets = few([first.fleet, *others])
        return f"{plain(first.name)} ({fleets}): nothing received since {local_time(first.since_ns)}"
    also = f"; its {few(others)} too" if others else ""
    return f"{plain(first.source)} ({plain(first.fleet)}): {what}{also}"


def alarm(engine: Engine, alarms: list[tuple[Case, list[Trouble]]], page: str) -> Notification:
    alarms = sorted(alarms, key=lambda each: (not each[1], _order(each[0])))
    lines = []
    for case, lasting in alarms[:MOST_LINES]:
        others = [each for each in lasting if each != case.trouble]
        line = described([revised(engine, case.trouble) if lasting else case.trouble, *others])
        lines.append(line + ("" if lasting else ". It has already ended"))
    notes = []
    if any(case.again for case, _ in alarms):
        notes.append("A trouble that has come back is not told of again until it has been gone for a day.")
    cases = [case for case, _ in alarms]
    title = _title(cases, recovered=False) + ("" if alarms[0][1] else " (already ended)")
    body = [*listed(lines, len(alarms)), *notes, _link(engine, cases, page)]
    return Notification(title, "\n".join(body), "warning")


def recovery(engine: Engine, cases: list[Case], remaining: list[Case], page: str) -> Notification:
    cases, lines = sorted(cases, key=_order), []
    for case in cases[:MOST_LINES]:
        trouble = case.trouble
        line = _WORDS[trouble.kind].one_recovered.format(plain(trouble.name))
        # An attack may turn out to have been none.
        line = plain(case.ending, _LONGEST_SUMMARY) if trouble.kind == "attack" and case.ending else line
        lines.append(f"{line}. The trouble began {local_time(trouble.since_ns)}")
    notes = [f"Still in trouble: {few([case.trouble.name for case in remaining])}"] if remaining else []
    body = [*listed(lines, len(cases)), *notes, _link(engine, cases, page)]
    return Notification(_title(cases, recovered=True), "\n".join(body), "success")


def backlog(missed: Sequence[tuple[int, Notification]], page: str) -> Notification:
    """A short one in place of those that a service could not take. They come with their times, in order."""
    lines = [f"{local_time(made_ns)}: {each.title}" for made_ns, each in reversed(missed[-MOST_LINES:])]
    title = f"Sentinel: {len(missed)} messages were held up" if missed[1:] else missed[0][1].title
    return Notification(title, "\n".join([*listed(lines, len(missed)), page]), "warning")


def _order(case: Case) -> tuple[int, int, str]:
    return _GRAVEST_FIRST.index(case.trouble.kind), case.trouble.since_ns, case.trouble.name


def _title(cases: list[Case], *, recovered: bool) -> str:
    first = cases[0].trouble
    words, alike = _WORDS[first.kind], sum(case.trouble.kind == first.kind for case in cases)
    one, many = (words.one_recovered, words.many_recovered) if recovered else (words.one, words.many)
    title = one.format(plain(first.name)) if alike == 1 else many.format(f"{alike:,}")
    return f"Sentinel: {title}" + (f", and {len(cases) - alike:,} more" if alike < len(cases) else "")


def _link(engine: Engine, cases: list[Case], page: str) -> str:
    """To the one source or item, or else to the one fleet, or else to the findings."""
    first, route = cases[0].trouble, {}
    if len(cases) == 1 and first.kind not in ("split", "frozen"):
        route = {"item": first.name} if first.source is None else {"source": first.source}
    if all(case.trouble.fleet == first.fleet for case in cases):
        route |= {"fleet": first.fleet, "stream": engine.settings.key}
    fragment = "&".join(f"{name}={_quoted(value)}" for name, value in route.items())
    return f"{page}#{fragment if 0 < len(fragment) <= _LONGEST_ROUTE else 'view=findings'}"


def _quoted(name: str) -> str:
    """`quote` leaves these three, which a service may take for emphasis or for another host."""
    return re.sub(r"[_.~]", lambda sign: f"%{ord(sign[0]):02X}", quote(name, safe="", errors="replace"))

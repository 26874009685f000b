"""What is worth telling: a stream's episodes, and the few kinds of event that are no episode."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from sentinel.core.engine import Engine
from sentinel.core.selection import is_muted
from sentinel.records import Episode, Event

Kind = Literal["split", "frozen", "attack", "fault", "silence", "unusual"]

# Every other kind of event is bookkeeping, or is told through the episodes that it goes with.
_KINDS_OF_EVENTS: dict[str, Kind] = {
    "split": "split",
    "frozen": "frozen",
    "unusual": "unusual",
    "attack": "attack",
    "attack_ended": "attack",
    "attack_withdrawn": "attack",
}


class Trouble(NamedTuple):
    """Of one source, item or fleet. Its times are the engine's.

    Those of one kind and `name` are told as one: a device's name covers all its metrics and channels.
    """

    kind: Kind
    name: str
    fleet: str
    source: str | None
    since_ns: int
    detected_ns: int
    summary: str
    # Whether it is a silence that many sources share, as behind a dead gateway.
    shared: bool = False

    @property
    def key(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def part(self) -> str:
        """Tells it from the others of its key."""
        return self.fleet if self.source in (None, self.name) else f"{self.fleet}\0{self.source}"


def lasting_troubles(engine: Engine) -> Iterator[Trouble]:
    for episode in engine.judge.episodes.open.values():
        if _is_news(engine, episode):
            table = engine.judge.tables[episode.fleet]
            shared = episode.is_silence and not table.trust["silent"][table.rows[episode.source]]
            yield _of_episode(episode, shared)


def ended_faults(engine: Engine, detected_after_ns: int) -> Iterator[Trouble]:
    for episode in engine.judge.episodes.ended():
        fresh = (episode.detected_ns or 0) > detected_after_ns
        if fresh and not episode.is_silence and _is_news(engine, episode):
            yield _of_episode(episode)


def called_real(engine: Engine) -> set[tuple[str, str | None, int | None]]:
    """The fleet, source and time of detection of each fault that an operator has said was real."""
    ended = engine.judge.episodes.ended()
    return {(each.fleet, each.source, each.detected_ns) for each in ended if each.outcome == "real"}


def trouble_of(engine: Engine, event: Event) -> Trouble | None:
    """The one that an event begins or ends."""
    kind = _KINDS_OF_EVENTS.get(event.kind)
    if kind is None:
        return None
    name, table = event.details.get("item", event.fleet), engine.judge.tables.get(event.fleet)
    if event.source is not None:
        name = (
            table.device_of(table.rows[event.source])
            if table and event.source in table.rows
            else event.source
        )
    since_ns = event.details.get("since_ns", event.time_ns)
    return Trouble(kind, name, event.fleet, event.source, since_ns, event.time_ns, event.details["summary"])


def revised(engine: Engine, trouble: Trouble) -> Trouble:
    """With what has been learned of a fault since it was detected. Too slow to call for thousands."""
    opened = engine.judge.episodes.open.get((trouble.fleet, trouble.source or "", False))
    return _of_episode(engine.judge.revised(opened)) if opened and trouble.kind == "fault" else trouble


def exists(engine: Engine, trouble: Trouble) -> bool:
    """False once its source or its fleet is forgotten."""
    table = engine.judge.tables.get(trouble.fleet)
    return table is not None and (trouble.source is None or trouble.source in table.rows)


def muted(engine: Engine, fleet: str, source: str | None) -> bool:
    table = engine.judge.tables.get(fleet)
    row = table.rows.get(source) if table and source is not None else None
    return table is not None and row is not None and bool(is_muted(engine, table.trust[row]))


def _is_news(engine: Engine, episode: Episode) -> bool:
    """Operators know of their own orders. Raters are caught by the hundred, and their attack is the news."""
    return episode.reason != "operator" and episode.outcome != "real" and engine.settings.kind != "ratings"


def _of_episode(episode: Episode, shared: bool = False) -> Trouble:
    names = episode.device, episode.fleet, episode.source
    times_ns = episode.start_ns, episode.detected_ns or episode.start_ns
    return Trouble("silence" if episode.is_silence else "fault", *names, *times_ns, episode.summary, shared)

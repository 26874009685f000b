"""Episodes as every view tells them: as JSON values, and gathered into one finding for each device."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sentinel.core.dates import iso_time
from sentinel.core.engine import Engine
from sentinel.records import Episode
from sentinel.trust.episodes import in_time_order

_TELLING_FAULTS = 2


class Finding(NamedTuple):
    """A device's episodes in order, by fleet and source. Its worst source comes first."""

    device: str
    episodes: dict[tuple[str, str], list[Episode]]

    @property
    def lasts(self) -> bool:
        return any(each.end_ns is None for own in self.episodes.values() for each in own)


def kept_episodes(engine: Engine) -> list[Episode]:
    """Those that last and those that are still kept, in no order. Show one only once it is `revised`."""
    episodes = engine.judge.episodes
    return [*episodes.ended(), *episodes.open.values()]


def revised(engine: Engine, episode: Episode) -> Episode:
    """With all that has been learned since, if it still lasts. That is too slow for every one of many."""
    lasts = engine.judge.episodes.open.get((episode.fleet, episode.source, episode.is_silence)) is episode
    return engine.judge.revised(episode) if lasts else episode


def episodes_of(engine: Engine, fleet: str | None = None, source: str | None = None) -> list[Episode]:
    return engine.judge.episodes_of(fleet, source)


def real_spans(episodes: Iterable[Episode]) -> list[tuple[int, int]]:
    """The starts and ends of those that an operator has said were real."""
    return [(each.start_ns, each.end_ns or each.start_ns) for each in episodes if each.outcome == "real"]


def episode_view(episode: Episode) -> dict[str, Any]:
    times_ns = {"start": episode.start_ns, "detected": episode.detected_ns, "end": episode.end_ns}
    return {
        **{name: getattr(episode, name) for name in ("source", "fleet", "device", "reason")},
        **{name: None if time_ns is None else iso_time(time_ns) for name, time_ns in times_ns.items()},
        **{name: getattr(episode, name) for name in ("outcome", "size", "summary")},
    }


def length_ns(episode: Episode, now_ns: int) -> int:
    return (now_ns if episode.end_ns is None else episode.end_ns) - episode.start_ns


def total_ns(episodes: Iterable[Episode], since_ns: int, until_ns: int) -> int:
    """How much of a period they cover. Time in which two overlap counts once."""
    total, reached_ns = 0, since_ns
    for episode in in_time_order(episodes):
        end_ns = min(until_ns if episode.end_ns is None else episode.end_ns, until_ns)
        total += max(end_ns - max(episode.start_ns, reached_ns), 0)
        reached_ns = max(reached_ns, end_ns)
    return total


def harm(episode: Episode, now_ns: int) -> float:
    """The squared error that it caused, roughly."""
    size = episode.size or 0.0
    return size * size * length_ns(episode, now_ns)


def telling_faults(faults: Sequence[Episode], now_ns: int) -> list[Episode]:
    """Those that stand for all of a source's faults: the one that lasts, and the worst of the others."""
    if not faults:
        return []
    telling = [
        *(each for each in faults if each.end_ns is None),
        max(faults, key=lambda each: harm(each, now_ns)),
        max(faults, key=lambda each: length_ns(each, now_ns)),
    ]
    return in_time_order(list(dict.fromkeys(telling))[:_TELLING_FAULTS])


def faulty_devices(episodes: Iterable[Episode]) -> tuple[set[str], set[str]]:
    """Those that had a fault, and those that still have one."""
    faults = [each for each in episodes if is_finding(each) and not each.is_silence]
    return {each.device for each in faults}, {each.device for each in faults if each.end_ns is None}


def is_finding(episode: Episode) -> bool:
    """A silence that ended is none, and nor is what an operator has said was real."""
    return episode.outcome != "real" and not (episode.is_silence and episode.outcome == "recovered")


def findings_of(episodes: Iterable[Episode], now_ns: int) -> list[Finding]:
    """The devices that had a fault or are gone, the worst first.

    Sizes in different fleets cannot be compared. So a source ranks by its better place in its own fleet:
    for the time that its faults took, or for the harm of the worst.
    """
    by_source: defaultdict[tuple[str, str], list[Episode]] = defaultdict(list)
    for episode in in_time_order(filter(is_finding, episodes)):
        by_source[episode.fleet, episode.source].append(episode)
    faults = {key: [each for each in own if not each.is_silence] for key, own in by_source.items()}
    measures = (
        {key: sum(length_ns(each, now_ns) for each in own) for key, own in faults.items()},
        {key: max((harm(each, now_ns) for each in own), default=0.0) for key, own in faults.items()},
    )
    places: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for measure in measures:
        counts: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
        for _, key in sorted((-size, key) for key, size in measure.items()):
            places[key].append(next(counts[key[0]]))
    findings: dict[str, Finding] = {}
    for key in sorted(by_source, key=lambda key: (not faults[key], sorted(places[key]), key)):
        device = by_source[key][0].device
        findings.setdefault(device, Finding(device, {})).episodes[key] = by_source[key]
    return list(findings.values())

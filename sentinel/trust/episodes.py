"""A stream's episodes: those that last, and the latest of those that have ended.

What is kept does not depend on the order in which different sources' episodes were added, nor on when the
rest were dropped. So batching changes nothing.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from sentinel.records import Episode, Measure, Saved

# Of faults, and as many again of silences, so that an outage cannot push out the faults.
MOST_ENDED = 10_000


def in_time_order(episodes: Iterable[Episode]) -> list[Episode]:
    return sorted(episodes, key=lambda each: (each.start_ns, *each[:4], each.detected_ns or 0))


def _kept(ended: list[Episode]) -> list[Episode]:
    """Each device's latest episode comes before any device's second, so one that flaps loses only its own."""
    newest_first = sorted(in_time_order(ended), key=lambda each: each.end_ns or 0)[::-1]
    counts: Counter[str] = Counter()

    def rank(episode: Episode) -> int:
        counts[episode.device] += 1
        return counts[episode.device]

    return sorted(newest_first, key=rank)[:MOST_ENDED]


class Episodes:
    def __init__(self) -> None:
        # By fleet, source, and whether it is a silence. A quarantined source may also fall silent.
        self.open: dict[tuple[str, str, bool], Episode] = {}
        # A replay tells all that happened in its file, so it turns this off. `save` is bounded even then.
        self.bounded = True
        self._ended: dict[bool, list[Episode]] = {False: [], True: []}
        self._ended_count = 0

    def begin(self, episode: Episode) -> None:
        self.open[episode.fleet, episode.source, episode.is_silence] = episode

    def end(self, episode: Episode, end_ns: int) -> None:
        del self.open[episode.fleet, episode.source, episode.is_silence]
        ended = self._ended[episode.is_silence]
        ended.append(
            episode._replace(end_ns=max(end_ns, episode.start_ns), outcome=episode.outcome or "recovered")
        )
        self._ended_count += 1
        if len(ended) > 2 * MOST_ENDED:
            self._trim()

    def ended(self) -> list[Episode]:
        self._trim()
        return self._ended[False] + self._ended[True]

    def rewrite(self, old: Episode, new: Episode) -> None:
        """An episode that has ended."""
        ended = self._ended[old.is_silence]
        ended[ended.index(old)] = new

    def erase(self, fleet: str | None, source: str) -> None:
        self._trim()
        for ended in self._ended.values():
            kept = [each for each in ended if each.source != source or fleet not in (None, each.fleet)]
            self._ended_count -= len(ended) - len(kept)
            ended[:] = kept

    def measures(self) -> Iterator[Measure]:
        kept = sum(min(len(ended), MOST_ENDED) for ended in self._ended.values())
        yield Measure("episodes_open", "Faults and silences that last.", len(self.open))
        yield Measure(
            "episodes_dropped_total", "Ended episodes dropped to make room.", self._ended_count - kept
        )

    def save(self) -> Saved:
        kept = [*self.open.values(), *_kept(self._ended[False]), *_kept(self._ended[True])]
        return {"kept": list(map(list, in_time_order(kept))), "ended": self._ended_count}

    def load(self, saved: Saved) -> None:
        self._ended_count = saved["ended"]
        for episode in map(Episode._make, saved["kept"]):
            if episode.end_ns is None:
                self.begin(episode)
            else:
                self._ended[episode.is_silence].append(episode)

    def _trim(self) -> None:
        for ended in self._ended.values():
            if self.bounded and len(ended) > MOST_ENDED:
                ended[:] = _kept(ended)

"""Which fleet a reading belongs to."""

import functools

from sentinel.config.readings import ReadingsSettings
from sentinel.records import Readings


def _matches(pattern: list[str], levels: list[str]) -> bool:
    """MQTT's rule: `+` is any one level, and a last `#` is any number of them."""
    if pattern[-1] == "#":
        pattern, levels = pattern[:-1], levels[: len(pattern) - 1]
    return len(pattern) == len(levels) and all(
        p in ("+", level) for p, level in zip(pattern, levels, strict=True)
    )


class Grouping:
    def __init__(self, settings: ReadingsSettings) -> None:
        self._level = settings.split_level
        self._rules = [(rule.name, rule.match.split("/")) for rule in settings.fleets]
        # By source and metric: the group that an operator has put it in.
        self.ordered: dict[tuple[str, str], str] = {}
        self._prefix = functools.lru_cache(maxsize=1 << 17)(self._find_prefix)

    def fleets(self, batch: Readings) -> list[str]:
        fleets = self._by_settings(batch)
        if not self.ordered:
            return fleets
        groups = map(self.ordered.get, zip(batch.source, batch.metric, strict=True))
        rows = zip(groups, batch.metric, fleets, strict=True)
        return [f"{group}/{metric}" if group else fleet for group, metric, fleet in rows]

    def _by_settings(self, batch: Readings) -> list[str]:
        if not self._rules and self._level is None:
            return batch.metric
        rows = zip(batch.topic or batch.source, batch.source, batch.metric, strict=True)
        return [self._prefix(topic, source) + metric for topic, source, metric in rows]

    def _find_prefix(self, topic: str, source: str) -> str:
        levels = topic.split("/")
        for name, pattern in self._rules:
            if _matches(pattern, levels) or _matches(pattern, source.split("/")):
                return f"{name}/"
        if self._level is not None and self._level <= len(levels):
            return f"{levels[self._level - 1]}/"
        return ""

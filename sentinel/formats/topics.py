"""MQTT topic filters: which stream a topic belongs to, what to subscribe to, and names inside topics."""

import functools
from collections.abc import Iterable, Mapping
from itertools import combinations
from urllib.parse import quote

from paho.mqtt.matcher import MQTTMatcher

# Mosquitto disconnects a client that publishes to a topic of more than 200 levels.
_MOST_LEVELS = 100


def filter_problem(topic_filter: str) -> str | None:
    """What is wrong with a filter, and how to mend it."""
    levels = topic_filter.split("/")
    if not topic_filter:
        return "it is empty; use '#' for every topic, in quotes on a command line"
    if not topic_filter.isprintable() or len(topic_filter.encode()) > 65535:
        return "it must be printable text of at most 65,535 bytes"
    if levels[0] == "$share":
        return "a shared subscription would scatter a fleet; leave out $share/GROUP/"
    if "#" in levels[:-1] or any(len(level) > 1 and {"+", "#"} & set(level) for level in levels):
        return "+ stands for one whole level and # for all the last ones, as in 'site/+/sensors/#'"
    if "*" in levels:
        return "MQTT's wildcards are + for one level and # for all the last ones, not *"
    return None


def _widened(first: str, second: str) -> str | None:
    """The narrowest filter that covers both, or None when no topic matches both."""
    if first.startswith("$") != second.startswith("$"):
        return None
    ours, theirs = first.split("/"), second.split("/")
    levels: list[str] = []
    for depth in range(max(len(ours), len(theirs))):
        pair = {*ours[depth : depth + 1], *theirs[depth : depth + 1]}
        if "#" in pair:
            return "/".join([*levels, "#"])
        if depth >= min(len(ours), len(theirs)) or (len(pair) == 2 and "+" not in pair):
            return None
        levels.append(pair.pop() if len(pair) == 1 else "+")
    return "/".join(levels)


def subscriptions_for(filters: Iterable[str]) -> list[str]:
    """These filters, less any that another one covers. They match no topic that was not asked for.

    >>> subscriptions_for(["a/#", "a/b", "+/b/c"])
    ['+/b/c', 'a/#']
    """
    asked = set(filters)
    return sorted(each for each in asked if all(_widened(each, other) != other for other in asked - {each}))


def overlapping(filters: Iterable[str]) -> list[str]:
    """Those of the filters that share a topic with another."""
    return sorted({each for pair in combinations(filters, 2) if _widened(*pair) for each in pair})


class Router:
    """Gives each topic to one stream: the one whose filter is more exact at the first level that differs."""

    def __init__(self, streams_by_filter: Mapping[str, str], own_prefix: str, *also_own: str) -> None:
        self._own = (own_prefix + "/", *also_own)
        self._matcher = MQTTMatcher()  # type: ignore[no-untyped-call]
        for topic_filter, stream in streams_by_filter.items():
            vagueness = [{"+": 1, "#": 2}.get(level, 0) for level in topic_filter.split("/")]
            self._matcher[topic_filter] = (vagueness, stream)
        self._remembered = functools.lru_cache(maxsize=1 << 17)(self._look_up)

    def stream_of(self, topic: str) -> str | None:
        """None for the daemon's own topics, and for those that no filter matches."""
        return self._remembered(topic) if len(topic) <= 256 else self._look_up(topic)

    def _look_up(self, topic: str) -> str | None:
        if topic.startswith(self._own):
            return None
        matches: list[tuple[list[int], str]] = list(self._matcher.iter_match(topic))  # type: ignore[no-untyped-call]
        return min(matches)[1] if matches else None


def escaped(name: str, *, keep_levels: bool = False) -> str:
    """A name as part of a topic: what MQTT forbids or gives a meaning to is %-escaped.

    >>> escaped("küche/50%+#", keep_levels=True), escaped("a/b")
    ('küche/50%25%2B%23', 'a%2Fb')
    """
    special = "%+#" if keep_levels and name.count("/") < _MOST_LEVELS else "%+#/"
    if name.isprintable() and not any(map(name.__contains__, special)):
        return name
    return "".join(
        quote(sign, safe="", errors="surrogatepass") if sign in special or not sign.isprintable() else sign
        for sign in name
    )

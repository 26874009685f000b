"""Which stream would hear a file's source, and under what name.

The decoder itself is asked, with a made-up message on each topic that might be the source's.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from sentinel.config.stream import StreamSettings
from sentinel.formats.decoder import Decoder
from sentinel.formats.plain import NATIVE
from sentinel.formats.topics import Router
from sentinel.quantities.vocabulary import Vocabulary
from sentinel.records import Message

# Below these levels, producers take names from payloads or from topics that no filter shows.
_NAMING_LEVELS = re.compile(
    r"tele|stat|shellies|rtl_433.*|v3|application|spBv1\.0|homie|zwave|msh|airgradient|\w+toMQTT"
)
_ENTITY = re.compile(r"sensor\.\w+")
_METRIC, _MARK = "temperature", "device0"
_PAYLOADS = {"readings": ('{"temperature": %d}', "%d"), "items": ('{"features": {"x": %d}}',)}

# How well a name suits a stream: its levels begin a topic, or a topic's wildcards give it, or it may be
# a producer's, or the user has said that all names count.
_EXACT, _FILLED, _UNKNOWABLE, _FORCED = range(4)


class Rename(NamedTuple):
    text: str
    old: re.Pattern[str]
    new: str

    @classmethod
    def parse(cls, text: str) -> "Rename":
        """`OLD=NEW`. A `*` stands for the same text in both.

        >>> Rename.parse("sensor.*_temperature=home/*").apply("sensor.back_hall_temperature")
        'home/back_hall'
        """
        old, _, new = (part.strip() for part in text.rpartition("="))
        if not old or not new or not new.count("*") <= old.count("*") <= 1:
            raise ValueError(f"{text!r} is not OLD=NEW with at most one * in each, as in '*=sensors/*'")
        return cls(text, re.compile(re.escape(old).replace(r"\*", "(.*)"), re.DOTALL), new)

    def apply(self, name: str) -> str | None:
        found = self.old.fullmatch(name)
        return found and self.new.replace("*", "".join(found.groups()))


class Place(NamedTuple):
    """`streams` holds the keys of those that suit the source best. It is taught only if there is one."""

    streams: tuple[str, ...]
    source: str
    topic: str


class _Probe:
    def __init__(self, stream: StreamSettings, router: Router, own_prefix: str) -> None:
        self.stream = stream
        self._router = router
        self._levels = stream.topic.split("/")
        self._decoder = Decoder(replace(stream, message_time=False), own_prefix)
        self._vocabulary = Vocabulary(stream.decoding)
        # Producers drop a value that they have just seen.
        self._values = count()
        self._live_names: defaultdict[str, list[str]] = defaultdict(list)
        for live in stream.decoding.aliases:
            self._live_names[stream.decoding.alias_of(live)].append(live)
        self._names_its_own = any(mapping.source for mapping in stream.decoding.mappings) or any(
            map(_NAMING_LEVELS.fullmatch, self._levels)
        )

    def suit(self, name: str) -> tuple[int, str, str] | None:
        """How well a source suits the stream, its live name and its topic."""
        for spelling in self._spellings(name):
            if _ENTITY.fullmatch(spelling):
                continue
            for rank, topic in ((_EXACT, self._begun_by(spelling)), (_FILLED, self._filled(spelling))):
                for producer, source in self._sources_on(topic):
                    if f"{name}/".startswith(f"{source}/"):
                        return rank, name, topic
                    # The file has the topic, of which the producer makes another name.
                    if topic == name and producer != NATIVE:
                        return rank, source, topic
            if self._names_its_own:
                return _UNKNOWABLE, name, name
        return None

    def pattern(self) -> str:
        """What the stream's sources are called, with * for a device's own name."""
        sources = [source for _, source in self._sources_on(self._filled(_MARK)) if _MARK in source] or [
            _MARK
        ]
        # A topic that ends in a metric usually carries a bare value, which is tried last.
        return sources[-1 if self.is_metric(self._levels[-1]) else 0].replace(_MARK, "*", 1)

    def is_metric(self, word: str) -> bool:
        return self._vocabulary.field(word).sensed

    def _spellings(self, name: str) -> Iterator[str]:
        """The name, and those that have it as their alias. A device's alias covers its parts."""
        yield name
        device = name if self._live_names else ""
        while device:
            yield from (live + name[len(device) :] for live in self._live_names.get(device, ()))
            device = device.rpartition("/")[0]

    def _begun_by(self, name: str) -> str:
        """The name, cut or continued to the filter's length."""
        own, levels = name.split("/"), self._levels
        fixed = levels[:-1] if levels[-1] == "#" else levels
        pairs = zip_longest(own if levels[-1] == "#" else own[: len(fixed)], fixed)
        return "/".join(mine if mine is not None else _METRIC if its == "+" else its for mine, its in pairs)

    def _filled(self, name: str) -> str:
        """The filter, with the name's levels for its wildcards."""
        own = iter(name.split("/"))
        wildcards = {"+": lambda: next(own, _METRIC), "#": lambda: "/".join(own) or _METRIC}
        return "/".join(wildcards[level]() if level in wildcards else level for level in self._levels)

    def _sources_on(self, topic: str) -> Iterator[tuple[str, str]]:
        """With their producers."""
        if self._router.stream_of(topic) != self.stream.key:
            return
        for payload in _PAYLOADS[self.stream.kind]:
            report = self._decoder.explain(Message(topic, (payload % next(self._values)).encode(), 0))
            for source in [each.source for each in report.readings] + [
                each.source for each in report.examples
            ]:
                yield report.producer, source


class LiveNames:
    """For streams of readings or of items. Raters' names are in the payloads, so any of them can come."""

    def __init__(
        self,
        streams: Sequence[StreamSettings],
        router: Router,
        own_prefix: str,
        *,
        every_name: bool,
    ) -> None:
        """`router` knows all of the daemon's streams, and `streams` are those that may be taught."""
        self._probes = [_Probe(stream, router, own_prefix) for stream in streams]
        self._every_name = every_name

    def place(self, name: str) -> Place:
        forced = (_FORCED, name, name) if self._every_name else None
        suits = {each.stream.key: found for each in self._probes if (found := each.suit(name) or forced)}
        rank, source, topic = min(suits.values(), default=(_FORCED, name, name))
        return Place(tuple(key for key, found in suits.items() if found[0] == rank), source, topic)

    def suggestions(self, names: Sequence[str]) -> list[str]:
        """Values for `--rename` that would give the names to the first stream."""
        probe = self._probes[0]
        pattern = probe.pattern()
        endings = [name.rpartition("_")[2] for name in names if _ENTITY.fullmatch(name)]
        olds = {f"sensor.*_{ending}" if probe.is_metric(ending) else "sensor.*" for ending in set(endings)}
        if len(endings) < len(names) and pattern != "*":
            olds.add("*")
        # The first that matches wins.
        return [f"{old}={pattern}" for old in sorted(olds, key=lambda old: (-len(old), old))]

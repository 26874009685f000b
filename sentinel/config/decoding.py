"""Settings that say how messages become records."""

import re
from typing import Annotated
from zoneinfo import ZoneInfo

import msgspec

from sentinel.config.base import Count, Positive, Section

# `$` is the payload, `$.a[0]['b.c']` a place in it, and `@` the element that `each` has reached.
PATH_STEP = re.compile(r"\.([^.\[\]{}]+)|\[(-?\d+)\]|\['([^']*)'\]")
PATH = re.compile(rf"[$@](?:{PATH_STEP.pattern})*")
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_LEVEL = re.compile(r"-?[1-9]\d*|topic|parent|key")
# Between alternatives, of which the first that is present counts. Any other bar is part of a key.
ALTERNATIVE = re.compile(rf"\|(?=[$@]|(?:{_LEVEL.pattern})$)")
_FILTER = re.compile(r"(?:(?:\+|[^/+#]*)/)*(?:[+#]|[^/+#]*)")


def _check_filter(setting: str, text: str) -> None:
    if not text or not _FILTER.fullmatch(text):
        raise ValueError(f"{setting} {text!r} is no topic filter: + takes a whole level, and # comes last")


def _check_template(setting: str, text: str) -> None:
    places = [text] if text.startswith(("$", "@")) else PLACEHOLDER.findall(text)
    for part in (part for place in places for part in ALTERNATIVE.split(place)):
        if not PATH.fullmatch(part) and not _LEVEL.fullmatch(part):
            raise ValueError(
                f"{setting} {text!r} is not understood: write a topic level as {{1}} or {{-1}}, "
                "and a JSON path as $.name or, within other text, {$.name}"
            )


class Mapping(Section, frozen=True):
    """Where the parts of a record are, in the messages that match `topic`.

    Each part is a JSON path, or text with placeholders. One left empty follows the native payload.
    """

    topic: str
    # A list in the payload that holds one record in each element. `$.a.*` is the values of an object.
    each: str = ""
    source: str = ""
    metric: str = ""
    value: str = ""
    unit: str = ""
    time: str = ""
    id: str = ""
    features: str = ""
    label: str = ""
    user: str = ""
    item: str = ""
    rating: str = ""
    # The sender's mark, such as `false` or `Bad`, that a value is its own error.
    quality: str = ""
    # Characters that part a name such as `line1.oven.temp` into parts of the source and a metric.
    separators: str = ""
    # What the sender's names stand for, as `part/metric (unit)`. An empty one is not judged. `*` is the rest.
    names: dict[str, str] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_filter("topic", self.topic)
        for name in self.__struct_fields__[1:-2]:
            text = getattr(self, name)
            if text and name in ("each", "features") and not text.startswith(("$", "@")):
                raise ValueError(f"{name} {text!r} must be a JSON path, such as $.{name}")
            if text and name in ("value", "time", "rating", "quality") and not {"$", "@", "{"} & set(text):
                raise ValueError(f"{name} {text!r} would be a constant: for that field, write $.{text}")
            _check_template(name, text)


class DecodingSettings(Section, frozen=True):
    """Limits, mappings and overrides for a stream's messages."""

    max_payload_bytes: Count = 1_048_576
    max_depth: Annotated[int, msgspec.Meta(ge=2, le=100)] = 32
    max_fields: Count = 10_000
    max_name_length: Count = 256
    # Entries that each of the decoder's memories keeps at least. It holds at most twice as many.
    max_remembered: Count = 250_000
    # A stamp older than this, or further ahead, is a bad clock.
    max_age_days: Positive = 365.0
    max_ahead_seconds: Positive = 300.0
    # The zone of stamps that name none, such as "Europe/Paris". Without it, arrival time applies.
    timezone: str = ""
    # Patterns of field names (`batt*`) and topic filters, to judge or ignore whatever the defaults say.
    judge: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    judge_topics: tuple[str, ...] = ()
    ignore_topics: tuple[str, ...] = ()
    # A field's name, and the metric that it stands for.
    synonyms: dict[str, str] = msgspec.field(default_factory=dict)
    # A source's new name, and the name that holds its history.
    aliases: dict[str, str] = msgspec.field(default_factory=dict)
    mappings: tuple[Mapping, ...] = ()

    def __post_init__(self) -> None:
        for setting in ("judge_topics", "ignore_topics"):
            for text in getattr(self, setting):
                _check_filter(setting, text)
        for setting in ("synonyms", "aliases"):
            for name, meaning in getattr(self, setting).items():
                if not meaning:
                    raise ValueError(f"{setting} gives {name!r} an empty name: name it, or remove the line")
        for name in self.aliases:
            steps = [name]
            while steps[-1] in self.aliases:
                steps.append(self.aliases[steps[-1]])
                if steps[-1] in steps[:-1]:
                    raise ValueError(f"aliases go in a circle ({' to '.join(steps)}): remove one of them")
        if self.timezone:
            try:
                ZoneInfo(self.timezone)
            except (KeyError, ValueError, OSError):
                raise ValueError(
                    f"timezone {self.timezone!r} is unknown: use a name such as 'Europe/Paris' or 'UTC'"
                ) from None

    def alias_of(self, source: str) -> str:
        """The name that holds a source's history. A device's alias covers its parts.

        >>> DecodingSettings(aliases={"new": "old"}).alias_of("new/probe")
        'old/probe'
        """
        device = source if self.aliases else ""
        while device and device not in self.aliases:
            device = device.rpartition("/")[0]
        older = device
        while older in self.aliases:
            older = self.aliases[older]
        return older + source[len(device) :]

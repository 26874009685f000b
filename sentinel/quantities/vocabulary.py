"""What a field or a column is: its metric, the conversion of its values, and whether it is judged."""

import math
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from sentinel.config.decoding import DecodingSettings
from sentinel.quantities.catalogue import BY_DIMENSION, BY_SYNONYM, Entry
from sentinel.quantities.labels import Label, compacted, kind_of, split_label, suits, unit_for
from sentinel.quantities.numbers import DISCONNECTED, NEGATIVE_CODES
from sentinel.quantities.units import LONGEST_UNIT, UNCHANGED, Conversion, Unit, unit_named, usual_unit
from sentinel.quantities.unmeasured import LIMIT_WORDS, SENSED_WORDS, WHY_DIMENSION, why_unmeasured

# The metric of a value of which nothing is known.
UNNAMED = "value"
IGNORED = "ignored in the settings"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_a-zA-Z]+")
# A difference of temperatures has no zero to move.
_DIFFERENCES = frozenset(("delta", "diff", "difference", "spread", "std"))


class Field(NamedTuple):
    """What a name, and any unit declared for it, say."""

    metric: str
    # Why it is not judged, or empty if it is.
    skipped: str = ""
    # The user has asked for it, wherever it stands.
    wanted: bool = False
    # Its metric is one that vendors share, so it is surely a measurement.
    known: bool = False
    # Its name is that of something sensed, and not of a limit set on it.
    sensed: bool = False
    # Such as "pressure", from the unit or else from the name. Empty if neither tells.
    dimension: str = ""
    # The symbol of the declared unit, if one is declared and known.
    declared: str = ""
    # To the unit that it is judged in. `conversion.invert` gives a corrected value its own unit again.
    conversion: Conversion = UNCHANGED

    @property
    def thermal(self) -> bool:
        return self.dimension == "temperature"

    def convert(self, number: float) -> float:
        """The value as it is judged, and NaN for a device's error code.

        >>> Vocabulary().field("temperature_F").convert(68.9), Vocabulary().field("temp").convert(-127)
        (20.5, nan)
        """
        # Converted, a logger's code would pass for a value.
        judged = (
            number
            if self.conversion is UNCHANGED or number in NEGATIVE_CODES
            else self.conversion.apply(number)
        )
        return math.nan if DISCONNECTED in (number, judged) and self.thermal else judged


class Vocabulary:
    """The tables, with a user's overrides.

    >>> [Vocabulary().field(name).metric for name in ("tC", "rh", "CarbonDioxide", "Wind_Speed", "Power_kW")]
    ['temperature', 'humidity', 'co2', 'wind_speed', 'power']
    >>> Vocabulary().field("wifi_signal").skipped, Vocabulary().field("meter", "kWh").skipped
    ('radio', 'a running total')
    """

    def __init__(self, settings: DecodingSettings | None = None) -> None:
        settings = settings or DecodingSettings()
        self._judge = [pattern.lower() for pattern in settings.judge]
        self._ignore = [pattern.lower() for pattern in settings.ignore]
        self._synonyms = {name.lower(): metric for name, metric in settings.synonyms.items()}
        self._longest = settings.max_name_length
        self._cached = lru_cache(maxsize=16_384)(self._look_up)
        self._cached_within = lru_cache(maxsize=16_384)(self._look_within)

    def field(self, name: str, unit: str = "") -> Field:
        """For a name that says what is measured. `unit` is declared apart from it, and wins over its own."""
        if len(name) > self._longest:
            return Field(name)
        return self._cached(name, unit[: LONGEST_UNIT + 1]) if unit else self._cached(name)

    def within(self, name: str, unit: str = "") -> Field | None:
        """For a name of a sensor: the shared metric that some of its words, or else its unit, stand for.

        >>> [Vocabulary().within(*each).metric for each in (["kitchen_temp"], ["AirTC_Avg", "Deg C"])]
        ['temperature', 'temperature']
        >>> Vocabulary().within("kitchen"), Vocabulary().within("door_battery_voltage").skipped
        (None, 'battery')
        """
        return self._cached_within(name, unit[: LONGEST_UNIT + 1]) if len(name) <= self._longest else None

    def _look_up(self, name: str, unit: str = "") -> Field:
        lower, label = name.strip().lower(), split_label(name)
        if meant := self._synonyms.get(lower) or self._synonyms.get(label.name.lower()):
            other = split_label(meant)
            field = _built_in(
                meant, other._replace(unit=other.unit or label.unit), "" if other.unit else unit
            )
            field = field._replace(skipped="", wanted=True)
        else:
            field = _built_in(name, label, unit)
        if any(fnmatchcase(text, pattern) for pattern in self._ignore for text in (lower, field.metric)):
            return field._replace(skipped=IGNORED, wanted=False)
        if any(fnmatchcase(text, pattern) for pattern in self._judge for text in (lower, field.metric)):
            return field._replace(skipped="", wanted=True)
        return field

    def _look_within(self, name: str, unit: str) -> Field | None:
        whole, label = self.field(name, unit), split_label(name)
        if whole.known or name.strip().lower() in self._synonyms:
            return whole
        unit, kind = unit or label.unit, kind_of(label.name)
        declared = unit_for(kind, unit)
        if unit and not unit_named(unit):
            return None
        metric = kind.metric if declared is None or suits(kind, declared) else ""
        if not metric and declared and not suits(kind, declared):
            metric = BY_DIMENSION.get(declared.dimension, "")
        if not metric:
            return None
        found = self.field(metric, unit)
        skipped = "" if found.wanted else whole.skipped or found.skipped
        return found._replace(
            skipped=skipped,
            wanted=found.wanted or whole.wanted,
            sensed=LIMIT_WORDS.isdisjoint(_words(label.name)),
        )


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _built_in(name: str, label: Label, unit: str) -> Field:
    stem, kind = label.name, kind_of(label.name)
    declared = unit_for(kind, unit) or unit_for(kind, label.unit)
    if stem.lower() == UNNAMED and (unit or declared):
        # Values of which only the units are known share a fleet only if those are of one dimension.
        by_unit = usual_unit(declared.dimension).suffix if declared else unit.lower()
        name = stem = BY_DIMENSION.get(declared.dimension, by_unit) if declared else by_unit
        label, kind = Label(stem), kind_of(stem)
        declared = unit_for(kind, declared.symbol) if declared else None
    compact, words = compacted(stem), _words(stem)
    shared = None if label.note else BY_SYNONYM.get(compact)
    own = unit_named(kind.unit)
    judged = own if declared is None or suits(kind, declared) else usual_unit(declared.dimension)
    dimension = judged.dimension if judged else ""
    conversion = declared.to(judged) if declared and judged else UNCHANGED
    if not _DIFFERENCES.isdisjoint(words):
        conversion = conversion._replace(zero=0.0)
    skipped = "" if shared else why_unmeasured(words, compact) if compact else "unnamed"
    sensed = dimension == "temperature" or not SENSED_WORDS.isdisjoint(words) or bool(label.unit and own)
    return Field(
        _metric(name, label, shared, judged if judged is not own else None),
        skipped or (WHY_DIMENSION.get(dimension, "") if declared else ""),
        known=shared is not None and judged is own,
        sensed=shared is not None or (sensed and LIMIT_WORDS.isdisjoint(words)),
        dimension=dimension,
        declared=declared.symbol if declared else "",
        conversion=UNCHANGED if conversion == UNCHANGED else conversion,
    )


def _metric(name: str, label: Label, shared: Entry | None, foreign: Unit | None) -> str:
    """A unit stays in the metric, as the one that is judged, unless the rest of the name implies it."""
    if not shared and not label.unit:
        return name.strip().lower()
    metric = shared.metric if shared else label.name.lower()
    if label.note:
        metric += f" ({label.note.lower()})"
    if foreign is None:
        return metric
    return (
        name.strip().lower()
        if not shared and unit_named(label.unit) == foreign
        else f"{metric}_{foreign.suffix}"
    )

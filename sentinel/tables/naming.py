"""Give a table's readings the metrics and units that the same readings would have over MQTT."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sentinel.config.decoding import DecodingSettings
from sentinel.quantities.labels import split_label
from sentinel.quantities.numbers import DISCONNECTED, LARGEST, NEGATIVE_CODES
from sentinel.quantities.units import UNCHANGED
from sentinel.quantities.vocabulary import IGNORED, UNNAMED, Field, Vocabulary
from sentinel.records import Floats
from sentinel.tables.block import Column

_WORD = re.compile(r"[A-Z]{2,}\d*(?![a-z])|[^\W_][^\W_A-Z]*")
_LONG_NUMBER = re.compile(r"\d{3,}")
_LAST_WORDS = 8


class Meaning(NamedTuple):
    """A field that is judged unless its `skipped` says why not."""

    field: Field
    # The name that it was looked up by, which says how another unit is converted.
    name: str

    @property
    def metric(self) -> str:
        return self.field.metric

    def but(self, *, metric: str | None = None, skipped: str | None = None) -> "Meaning":
        skipped = self.field.skipped if skipped is None else skipped
        return self._replace(field=self.field._replace(metric=metric or self.metric, skipped=skipped))


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(split_label(name).name)[-_LAST_WORDS:]]


class Naming:
    """A metric that the user has spelled out is judged whatever it is. One that merely came along in a
    dump of everything, such as a battery level, is skipped as it would be on a broker.
    """

    def __init__(self, settings: DecodingSettings, metric: str | None) -> None:
        self.vocabulary = Vocabulary(settings)
        self.given = metric
        self._names_in_settings = bool(settings.judge or settings.ignore or settings.synonyms)
        self._spoken_of = lru_cache(maxsize=16_384)(self._look_within)

    def of_metric(self, name: str, unit: str = "", *, incidental: bool = False) -> Meaning:
        field = self.vocabulary.field(name, unit)
        judged = not incidental and not self.ignored(name, unit)
        return Meaning(field, name).but(metric=field.metric or UNNAMED, skipped="" if judged else None)

    def ignored(self, name: str, unit: str = "") -> bool:
        """Whether it is the settings that leave it out."""
        return self._names_in_settings and self.vocabulary.field(name, unit).skipped == IGNORED

    def in_unit(self, meaning: Meaning, unit: str) -> Meaning:
        """For a cell with a unit of its own, which wins over its column's."""
        other = self.of_metric(meaning.name, unit, incidental=True)
        if meaning.field.dimension not in ("", other.field.dimension) and other.field.declared:
            return other
        return other.but(metric=meaning.metric, skipped=meaning.field.skipped)

    def spoken_of(self, name: str, unit: str = "") -> Meaning | None:
        """What a sensor's name or unit says that it measures: "kitchen_temp" does, and so does "°C"."""
        return self._spoken_of(self.unnumbered(name), unit)

    def unnumbered(self, name: str) -> str:
        """A long number says nothing of a quantity. Without it, thousands of names are looked up as one."""
        return name if self._names_in_settings else _LONG_NUMBER.sub("000", name)

    def _look_within(self, name: str, unit: str) -> Meaning | None:
        unit = unit or split_label(name).unit
        if field := self.vocabulary.within(name, unit):
            return self.of_metric(field.metric, unit)
        wanted = (word for word in reversed(words_of(name)) if self.vocabulary.field(word).wanted)
        return self.of_metric(word, unit) if (word := next(wanted, None)) else None

    def of_sensor(self, name: str, unit: str = "", default: str = UNNAMED) -> Meaning:
        """For a table with no metric."""
        unit = unit or split_label(self.unnumbered(name)).unit
        if self.given:
            return self.of_metric(self.given, unit)
        return self.spoken_of(name, unit) or self.of_metric(default, unit)

    def of_entity(self, entity: str, unit: str = "") -> Meaning:
        """For a Home Assistant entity, whose id ends in what it measures and then perhaps a number."""
        domain, _, name = entity.rpartition(".")
        if domain not in ("", "sensor"):
            return Meaning(Field(domain, "not a sensor"), domain)
        meaning = self.of_sensor(name, unit)
        words = [word for word in name.split("_") if len(word) > 1 and not word.isdigit()]
        if self.given or not words:
            return meaning
        last = self.of_metric(words[-1], unit, incidental=True)
        phrase = self.vocabulary.field("_".join(words[-2:]))
        # In "battery_voltage" the first word disqualifies the second. In "hall_voltage" it is a place.
        qualified = phrase.skipped in ("battery", "chip temperature", "a setting", "a running total", "radio")
        # A lone word, as in "channel_1", is more likely the sensor's name than what it measures.
        if (last.field.skipped and len(words) > 1) or (qualified and not last.field.wanted):
            return last.but(metric=phrase.metric * qualified, skipped=last.field.skipped or phrase.skipped)
        # "living_room" ends in no metric, and would be alone in a fleet of that name.
        measured = last.field.sensed or last.field.wanted or phrase.sensed
        return last if meaning.name == UNNAMED and measured else meaning


def convert(values: Floats, meanings: list[Meaning], which: Column) -> Column:
    """Put values in their fleets' units, in place. Returns which of them are devices' error codes."""
    failed = np.abs(values) >= LARGEST
    thermal = np.array([meaning.field.thermal for meaning in meanings], bool)[which]
    failed |= thermal & (values == DISCONNECTED)
    conversions = [meaning.field.conversion for meaning in meanings]
    for conversion in set(conversions) - {UNCHANGED}:
        rows = np.array([each == conversion for each in conversions])[which] & ~failed & ~np.isnan(values)
        # Converted, a logger's code would pass for a value.
        rows &= ~np.isin(values, NEGATIVE_CODES)
        values[rows] = conversion.apply(values[rows])
    codes: Column = failed | (thermal & (values == DISCONNECTED))
    return codes

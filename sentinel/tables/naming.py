"""Give a table's readings the metrics and units that the same readings would have over MQTT."""

import math
import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from sentinel.config.decoding import DecodingSettings
from sentinel.quantities.numbers import DISCONNECTED, LARGEST, parse_quantity
from sentinel.quantities.units import UNCHANGED
from sentinel.quantities.vocabulary import Field, Vocabulary
from sentinel.records import Codes, Floats, Signal
from sentinel.tables.block import Column

DEFAULT_METRIC = "value"

_UNIT = re.compile(r"(.+?) ?[(\[]([^()\[\]]{1,16})[)\]]")
_WORD = re.compile(r"[A-Z]{2,}\d*(?![a-z])|[^\W_][^\W_A-Z]*")
_LONGEST_METRIC_WORDS = 3
_LAST_WORDS = 8
_FAHRENHEIT = Vocabulary().field("temperature", "°F")


class Meaning(NamedTuple):
    field: Field
    unit: str = ""
    # Why it is not judged, or empty if it is.
    skipped: str = ""


class Naming:
    """A metric that the user has spelled out is judged whatever it is. One that merely came along in a
    dump of everything, such as a battery level, is skipped as it would be on a broker.
    """

    def __init__(self, settings: DecodingSettings, metric: str | None) -> None:
        self._vocabulary = Vocabulary(settings)
        self._plain = Vocabulary()
        self._metric = metric or ""
        self._given = self.of_metric(metric) if metric else None
        self._default = self._given or Meaning(Field(DEFAULT_METRIC))

    def of_metric(self, name: str, unit: str = "", *, incidental: bool = False) -> Meaning:
        name, unit = _without_unit(name, unit)
        field = self._vocabulary.field(name, unit)
        by_settings = field.skipped != self._plain.field(name, unit).skipped
        skipped = field.skipped if incidental or by_settings else ""
        return Meaning(field._replace(metric=field.metric or DEFAULT_METRIC), unit, skipped)

    def of_sensor(self, name: str, unit: str = "") -> Meaning:
        """For a table with no metric: "kitchen_temp" says what it measures, and so does "°C"."""
        name, unit = _without_unit(name, unit)
        if self._given:
            return self._given._replace(field=self._vocabulary.field(self._metric, unit), unit=unit)
        words = _WORD.findall(name)[-_LAST_WORDS:]
        for end in range(len(words), 0, -1):
            for start in range(max(0, end - _LONGEST_METRIC_WORDS), end):
                phrase = "_".join(words[start:end])
                for spelled in (phrase, phrase.rstrip("0123456789")):
                    field = self._vocabulary.field(spelled)
                    if field.known or field.wanted:
                        return self.of_metric(spelled, unit)
        if self._plain.field("temperature", unit).known and self._plain.field("temperature", unit).declared:
            return self.of_metric("temperature", unit)
        return Meaning(Field(unit), unit) if unit else self._default

    def of_entity(self, entity: str, unit: str = "") -> Meaning:
        """For a Home Assistant entity, whose id ends in what it measures and then perhaps a number."""
        domain, _, name = entity.rpartition(".")
        if domain not in ("", "sensor"):
            return Meaning(Field(domain), skipped="not a sensor")
        meaning = self.of_sensor(name, unit)
        words = [word for word in name.split("_") if len(word) > 1 and not word.isdigit()]
        if self._given or not words:
            return meaning
        last = self.of_metric(words[-1], unit, incidental=True)
        phrase = self._vocabulary.field("_".join(words[-2:]))
        # In "battery_voltage" the first word disqualifies the second. In "hall_voltage" it is a place.
        qualified = phrase.skipped in ("battery", "chip temperature", "a setting", "a running total", "radio")
        # A lone word, as in "channel_1", is more likely the sensor's name than what it measures.
        if (last.skipped and len(words) > 1) or (qualified and not last.field.wanted):
            return Meaning(
                Field(phrase.metric if qualified else last.field.metric), "", last.skipped or phrase.skipped
            )
        # "living_room" ends in no metric, and would be alone in a fleet of that name.
        measured = last.field.sensed or last.field.wanted or phrase.sensed
        return last if meaning is self._default and measured else meaning

    def of_metric_columns(self, names: list[str]) -> list[Meaning]:
        meanings = [self.of_metric(name, incidental=True) for name in names]
        if all(meaning.skipped for meaning in meanings):
            meanings = [self.of_metric(name) for name in names]
        # Two columns must not become one series.
        uses = Counter(meaning.field.metric for meaning in meanings)
        return [
            meaning._replace(field=meaning.field._replace(metric=name))
            if uses[meaning.field.metric] > 1
            else meaning
            for name, meaning in zip(names, meanings, strict=True)
        ]

    def of_sensor_columns(self, names: list[str]) -> list[Meaning]:
        """The columns are one fleet, unless their names tell of several metrics."""
        entities = all(name.startswith("sensor.") for name in names)
        meanings = [self.of_entity(name) if entities else self.of_sensor(name) for name in names]
        unknown = [at for at, meaning in enumerate(meanings) if meaning is self._default]
        if not unknown or len(unknown) == len(names):
            return meanings
        # Beside "a_temp" and "b_temp", "a_wind" and "b_wind" name a metric too.
        endings = {at: "".join(_WORD.findall(names[at])[1:][-1:]).lower() for at in unknown}
        uses = Counter(endings.values())
        for at, ending in endings.items():
            if uses[ending] > 1 and ending.isalpha():
                meanings[at] = self.of_metric(ending, incidental=True)
        named = [meaning for meaning in meanings if meaning is not self._default]
        if len({meaning.field.metric for meaning in named}) == 1:
            shared = self.of_metric(named[0].field.metric)
            return [shared if meaning is self._default else meaning for meaning in meanings]
        return meanings


def convert(values: Floats, meanings: list[Meaning], which: Column, fahrenheit: Column) -> Codes:
    """Put values in their fleets' units, in place. Returns the signals, which mark devices' error codes.

    A cell's own unit, which `fahrenheit` gives, wins over its column's.
    """
    foreign = np.array([m.field.conversion is not UNCHANGED for m in meanings], bool)
    failed = np.abs(values) >= LARGEST
    for at in np.flatnonzero(
        ((foreign[which] | fahrenheit) & ~np.isnan(values)) | (values == DISCONNECTED)
    ).tolist():
        field = _FAHRENHEIT if fahrenheit[at] else meanings[which[at]].field
        converted = field.convert(float(values[at]))
        if math.isnan(converted):
            failed[at] = True
        else:
            values[at] = converted
    return failed * np.uint8(Signal.BAD_READING)


def _without_unit(name: str, unit: str) -> tuple[str, str]:
    """Brackets may hold a unit, or what tells two metrics apart, as in "temperature (soil)"."""
    match = _UNIT.fullmatch(name)
    if match and parse_quantity(f"1 {match[2]}") is not None:
        return match[1], match[2]
    return name, unit

"""What each column of a wide table measures, and so which columns share a fleet."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sentinel.config.decoding import DecodingSettings
from sentinel.quantities.labels import split_label
from sentinel.quantities.numbers import DISCONNECTED, MISSING_CODES
from sentinel.quantities.units import unit_named
from sentinel.quantities.vocabulary import UNNAMED
from sentinel.records import Floats, Times
from sentinel.tables.block import Column
from sentinel.tables.likeness import grouped, like_columns, near, stem_of
from sentinel.tables.naming import Meaning, Naming, words_of
from sentinel.tables.options import FirstValues
from sentinel.tables.times import NO_TIME

# These are left out even where nothing else is there to judge. A table of batteries alone is judged.
_NEVER_JUDGED = ("a record number", "a quality flag", "a flag", "a position", "a time", "unnamed")
# A column called Ts that holds times is gone by now. Any other is a temperature.
_SOIL_OR_SURFACE = re.compile(r"ts[\W_\d]*")
_STATISTICS = {"min": "min", "minimum": "min", "max": "max", "maximum": "max", "aqi": "aqi"}
_STATISTICS |= dict.fromkeys(("std", "sd", "stdev", "stddev"), "std")
# A wider table goes by its names alone.
_MOST_FIRST_VALUES = 500


class Heads(NamedTuple):
    names: tuple[str, ...]
    # As declared apart from the names: in a row of units, or else after the first cells.
    units: tuple[str, ...]
    # The metric of like sensors. It is empty where each column is a metric.
    default: str


class Meanings:
    """Tables under one header agree on what its columns measure, in one replay and from one to the next."""

    def __init__(self, settings: DecodingSettings, metric: str | None, first_values: FirstValues) -> None:
        self.settings = settings
        self.naming = Naming(settings, metric)
        self.first_values = dict(first_values)
        self._by_header: dict[Heads, list[Meaning]] = {}
        self._outdated = False

    def note_first(self, names: Sequence[str], columns: Column, times: Times, values: Floats) -> None:
        """Each record has its place among `names` in `columns`."""
        sound = (times != NO_TIME) & ~np.isnan(values)
        if len(names) > _MOST_FIRST_VALUES or not sound.any():
            return
        time_ns = int(times[sound].min())
        sound &= (times == time_ns) & ~np.isin(values, (*MISSING_CODES, DISCONNECTED))
        row = dict(zip(columns[sound].tolist(), values[sound].tolist(), strict=True))
        for at, name in enumerate(names):
            if name not in self.first_values or time_ns < self.first_values[name][0]:
                self._outdated |= name in self.first_values
                self.first_values[name] = (time_ns, row.get(at))

    def of(self, heads: Heads) -> list[Meaning]:
        if heads not in self._by_header:
            self._by_header[heads] = (
                _of_sensor_columns(self.naming, heads, self.first_values)
                if heads.default
                else _of_metric_columns(self.naming, heads)
            )
        return self._by_header[heads]

    def revise(self) -> bool:
        """Whether an earlier row, found further down, has changed what was answered."""
        if not self._outdated:
            return False
        answered, self._by_header, self._outdated = self._by_header, {}, False
        return any(self.of(heads) != meanings for heads, meanings in answered.items())


def _of_metric_columns(naming: Naming, heads: Heads) -> list[Meaning]:
    skips = _skips(naming, heads)
    meanings = [*map(naming.of_metric, heads.names, heads.units)]
    # Two columns must not become one series.
    uses = Counter(meaning.metric for meaning in meanings)
    return [
        meaning.but(metric=name if uses[meaning.metric] > 1 else None, skipped=skipped)
        for name, meaning, skipped in zip(heads.names, meanings, skips, strict=True)
    ]


def _of_sensor_columns(naming: Naming, heads: Heads, first: FirstValues) -> list[Meaning]:
    names = heads.names
    units = tuple(
        unit or _unit_in(naming.unnumbered(name)) for name, unit in zip(names, heads.units, strict=True)
    )
    if all(name.startswith("sensor.") for name in names):
        return list(map(naming.of_entity, names, units))
    meanings: dict[int, Meaning] = {}
    for at, skipped in enumerate(_skips(naming, heads)):
        if skipped:
            meanings[at] = naming.of_metric(names[at], units[at]).but(skipped=skipped)
        elif naming.given:
            meanings[at] = naming.of_metric(naming.given, units[at])
        elif spoken := naming.spoken_of(names[at], units[at]):
            statistic = next(filter(None, map(_STATISTICS.get, words_of(names[at]))), "")
            meanings[at] = spoken.but(metric=statistic and f"{spoken.metric}_{statistic}")
    meanings |= _sensed(naming, {at: name for at, name in enumerate(names) if at not in meanings}, units)
    meanings |= _by_likeness(naming, heads._replace(units=units), meanings, first)
    return [meanings[at] for at in range(len(names))]


def names_only_a_quantity(naming: Naming, name: str) -> bool:
    field = naming.vocabulary.field(split_label(name).name)
    return field.known or field.metric == UNNAMED or (field.sensed and len(words_of(name)) == 1)


def _unit_in(name: str) -> str:
    first = name.partition(" ")[0]
    return split_label(name).unit or (first if not first.isalnum() and unit_named(first) else "")


def _skips(naming: Naming, heads: Heads) -> list[str]:
    """Why each column is not judged."""
    fields = map(naming.vocabulary.field, map(naming.unnumbered, heads.names), heads.units)
    skips = [
        "" if field.skipped == "a time" and _SOIL_OR_SURFACE.fullmatch(field.metric) else field.skipped
        for field in fields
    ]
    if not all(skips) and not naming.given:
        return skips
    return [
        why if why in _NEVER_JUDGED or naming.ignored(name) else ""
        for name, why in zip(heads.names, skips, strict=True)
    ]


def _is_sensed(naming: Naming, name: str) -> bool:
    return naming.vocabulary.field(re.sub(UNNAMED, "", naming.unnumbered(name), flags=re.IGNORECASE)).sensed


def _sensed(naming: Naming, names: dict[int, str], units: Sequence[str]) -> dict[int, Meaning]:
    """Quantities that have no shared name. "a_wind" and "b_wind" are one, and "wind_gust" another."""
    words = {
        at: [word for word in words_of(naming.unnumbered(name)) if not word.isdigit()]
        for at, name in names.items()
    }
    found: dict[int, Meaning] = {}
    for count in (2, 1):
        endings = {at: "_".join(words[at][-count:]).rstrip("0123456789") for at in names if at not in found}
        uses = Counter(endings.values())
        for at, ending in endings.items():
            if uses[ending] > 1 and _is_sensed(naming, ending):
                found[at] = naming.of_metric(ending, units[at])
    stems = {at: stem_of(split_label(naming.unnumbered(name)).name) for at, name in names.items()}
    uses = Counter(stems.values())
    for at in names.keys() - found.keys():
        if uses[stems[at]] == 1 and _is_sensed(naming, name := split_label(names[at]).name):
            found[at] = naming.of_metric(name, units[at])
    return found


def _by_likeness(
    naming: Naming, heads: Heads, named: dict[int, Meaning], first: FirstValues
) -> dict[int, Meaning]:
    """The meanings of the columns that are not `named`."""
    labels = {
        at: split_label(naming.unnumbered(name)).name
        for at, name in enumerate(heads.names)
        if at not in named
    }
    own = {at: naming.of_metric(label, heads.units[at]) for at, label in labels.items()}
    known = {at: meaning for at, meaning in named.items() if not meaning.field.skipped}
    taken = {meaning.metric for meaning in known.values()}
    levels = dict.fromkeys([*known, *own], math.nan)
    for at, meaning in (known | own).items():
        if (value := first.get(heads.names[at], (0, None))[1]) is not None:
            levels[at] = meaning.field.conversion.apply(value)
    meanings: dict[int, Meaning] = {}
    # Beside "temp1" and "temp2" alone, "outside" may be a temperature too.
    for at in own if len(taken) == 1 < len(known) <= _MOST_FIRST_VALUES else ():
        peer = next((known[other] for other in known if near(levels[at], levels[other])), None)
        if peer and not (own[at].field.dimension or heads.units[at] or "#" in stem_of(heads.names[at])):
            meanings[at] = naming.of_metric(peer.name)
    known_metrics, unknown = len(taken), [at for at in own if at not in meanings]
    # Columns are compared only if their values are judged in one unit.
    for places in grouped(own[at].field.dimension or heads.units[at] for at in unknown):
        columns = [unknown[place] for place in places]
        for group in like_columns(
            [labels[at] for at in columns], [levels[at] for at in columns], known_metrics
        ):
            members = [columns[place] for place in group]
            shared = [naming.of_metric(heads.default, heads.units[at]) for at in members]
            stems = {stem_of(labels[at]).replace("#", "").strip(" _-") for at in members}
            stem = stems.pop() if len(stems) == 1 < len(members) else ""
            whole = len(members) == len(unknown) and not known_metrics
            if whole or (len(members) > 1 and not (known_metrics and stem) and shared[0].metric not in taken):
                meanings |= dict(zip(members, shared, strict=True))
            else:
                name = heads.names[members[0]]
                choices = (
                    stem,
                    naming.of_metric(split_label(name).name, heads.units[members[0]]).metric,
                    name,
                )
                metric = next((each for each in choices if each and each not in taken), name)
                meanings |= {at: own[at].but(metric=metric) for at in members}
            taken.add(meanings[members[0]].metric)
    return meanings

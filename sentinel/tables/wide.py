"""What each column of a wide table measures, and so which columns share a fleet."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sentinel.quantities.labels import kind_of, split_label
from sentinel.quantities.units import unit_named
from sentinel.quantities.vocabulary import UNNAMED
from sentinel.records import Floats
from sentinel.tables.likeness import grouped, like_columns, stem_of
from sentinel.tables.naming import Meaning, Naming, words_of

# These are left out even where nothing else is there to judge. A table of batteries alone is judged.
_NEVER_JUDGED = ("a record number", "a quality flag", "a flag", "a position", "a time", "unnamed")
# A column called Ts that holds times is gone by now. Any other is a temperature.
_SOIL_OR_SURFACE = re.compile(r"ts[\W_\d]*")
_STATISTICS = {"min": "min", "minimum": "min", "max": "max", "maximum": "max"}
_STATISTICS |= dict.fromkeys(("std", "sd", "stdev", "stddev"), "std")


class Heads(NamedTuple):
    names: Sequence[str]
    # As declared apart from the names: in a row of units, or else after the first cells.
    units: Sequence[str]


def of_metric_columns(naming: Naming, heads: Heads) -> list[Meaning]:
    skips = _skips(naming, heads)
    meanings = [naming.of_metric(name, unit) for name, unit in zip(*heads, strict=True)]
    # Two columns must not become one series.
    uses = Counter(meaning.metric for meaning in meanings)
    return [
        meaning.but(metric=name if uses[meaning.metric] > 1 else None, skipped=skipped)
        for name, meaning, skipped in zip(heads.names, meanings, skips, strict=True)
    ]


def of_sensor_columns(
    naming: Naming, heads: Heads, default: str, earliest: Callable[[dict[int, Meaning]], Floats]
) -> list[Meaning]:
    """`default` is the metric of like sensors. `earliest` gives some columns' first values, converted."""
    names = heads.names
    units = [unit or _unit_in(name) for name, unit in zip(*heads, strict=True)]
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
    unknown = {
        at: naming.of_metric(split_label(name).name, units[at])
        for at, name in enumerate(names)
        if at not in meanings
    }
    if unknown:
        named = {at: meaning for at, meaning in meanings.items() if not meaning.field.skipped}
        meanings |= _by_likeness(naming, Heads(names, units), named, unknown, default, earliest)
    return [meanings[at] for at in range(len(names))]


def names_only_a_quantity(naming: Naming, name: str) -> bool:
    field = naming.vocabulary.field(split_label(name).name)
    return field.known or field.metric == UNNAMED or (field.sensed and len(words_of(name)) == 1)


def _unit_in(name: str) -> str:
    first = name.partition(" ")[0]
    return split_label(name).unit or (first if not first.isalnum() and unit_named(first) else "")


def _skips(naming: Naming, heads: Heads) -> list[str]:
    """Why each column is not judged."""
    fields = [
        naming.vocabulary.field(naming.unnumbered(name), unit) for name, unit in zip(*heads, strict=True)
    ]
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
    words = {at: [word for word in words_of(name) if not word.isdigit()] for at, name in names.items()}
    found: dict[int, Meaning] = {}
    for count in (2, 1):
        endings = {at: "_".join(words[at][-count:]).rstrip("0123456789") for at in names if at not in found}
        uses = Counter(endings.values())
        for at, ending in endings.items():
            if uses[ending] > 1 and _is_sensed(naming, ending):
                found[at] = naming.of_metric(ending, units[at])
    stems = Counter(stem_of(split_label(name).name) for name in names.values())
    for at, name in names.items():
        name = split_label(name).name
        if at not in found and stems[stem_of(name)] == 1 and _is_sensed(naming, name):
            found[at] = naming.of_metric(name, units[at])
    return found


def _by_likeness(
    naming: Naming,
    heads: Heads,
    named: dict[int, Meaning],
    unknown: dict[int, Meaning],
    default: str,
    earliest: Callable[[dict[int, Meaning]], Floats],
) -> dict[int, Meaning]:
    metrics = {meaning.metric for meaning in named.values()}
    # Beside "temp1" and "temp2" alone, "outside" may be a temperature too.
    peers = named if len(metrics) == 1 and len(named) > 1 else {}
    compared = peers | unknown
    places, values = list(compared), earliest(compared)
    labels = [split_label(heads.names[at]).name for at in places]
    # Columns are compared only if their values are judged in one unit. The peers stand as one family.
    keys = [
        "" if at in peers else (compared[at].field.dimension or heads.units[at]) + kind_of(label).unit
        for at, label in zip(places, labels, strict=True)
    ]
    spelled = ["" if at in peers else label for at, label in zip(places, labels, strict=True)]
    station = bool(named and not peers)
    meanings: dict[int, Meaning] = {}
    taken = set(metrics)
    for rows in grouped(keys):
        for group in like_columns([spelled[row] for row in rows], values[rows], station=station):
            members = [places[rows[each]] for each in group]
            own = [labels[rows[each]] for each in group]
            if peer := next((peers[at] for at in members if at in peers), None):
                meanings |= {at: naming.of_metric(peer.name) for at in members if at not in peers}
                continue
            shared = [naming.of_metric(default, heads.units[at]) for at in members]
            whole = len(members) == len(compared) and not named
            stems = set(map(stem_of, own))
            if whole or (
                len(members) > 1 and not (named and len(stems) == 1) and shared[0].metric not in taken
            ):
                meanings |= dict(zip(members, shared, strict=True))
            else:
                stem = stems.pop().replace("#", "").strip(" _-") if len(stems) == 1 < len(members) else ""
                choices = (stem, unknown[members[0]].metric, heads.names[members[0]])
                metric = next((name for name in choices if name and name not in taken), choices[-1])
                meanings |= {at: unknown[at].but(metric=metric) for at in members}
            taken.add(meanings[members[0]].metric)
    return meanings

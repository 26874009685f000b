"""Keys and headers, taken apart into a name and the unit that they declare."""

import re
from functools import lru_cache
from typing import NamedTuple

from sentinel.quantities.catalogue import BY_NAME, Entry, entry_of
from sentinel.quantities.units import LONGEST_UNIT, Unit, unit_named

_BRACKETS = re.compile(r"\s?[(\[]([^()\[\]]*+(?:\([^()]*+\))?)[)\]]")
# Loggers put the statistic after the unit.
_STATISTIC = re.compile(r"[_ ](avg|mean|min|max|std|tot|smp|wvc)$", re.IGNORECASE)
_BOUNDARY = re.compile(r"(?<=[\W_])(?=[^\s_])|(?<=\d)(?=[^\d_])|(?<=[a-z])(?=[A-Z])|(?=[°%℃℉])")
_STEMS = frozenset(("t", *BY_NAME))
# As many as in `ug/m^3`.
_UNIT_WORDS = 4
_SEPARATORS = re.compile(r"[\W_]+")
# Without its separator, PM1.0 would read as PM10.
_WHOLE_MICRONS = re.compile(r"(?<![a-z])(pm[_ ]?10?)[._]0(?!\d)", re.IGNORECASE)
_THERMAL = re.compile("temperature|dewpoint|heatindex")
# At the end of a name, only these are surely units. Any other must suit the quantity that the name gives:
# `rain_in` is in inches, and `temp_in` is indoors.
_SURE = re.compile(
    r"(?i)(?!(bar|var|deg|min|sec|second|minute|hour|atm|rad|cel|far|gal|amp|volt|meter|foot|lux|rpm|ph|rh)s?$)"
    r"(.{3,}|[km][wv]|hz|[cm]m|wh|.?[°%℃℉].?)"
)
# Declared apart from the name, these still say too little: K is also a light's colour, and g a gravity.
_VAGUE = ("F", "f", "K", "k", "g", "G")
# What a unit means for one kind of quantity, by the unit that the quantity is judged in.
_IN_CONTEXT = {
    ("m/s", "ms"): unit_named("m/s"),
    ("%", "%RH"): unit_named("%"),
    ("ppm", "%"): Unit("%", "mixing ratio", 1e4),
    # Degrees of no stated scale.
    ("°C", "°"): None,
}


class Label(NamedTuple):
    name: str
    unit: str = ""
    # What else stood in brackets, such as a probe's serial number.
    note: str = ""


def compacted(name: str) -> str:
    """A name as the tables spell it."""
    return _SEPARATORS.sub("", _WHOLE_MICRONS.sub(r"\1", name.strip().lower()))


def kind_of(name: str) -> Entry:
    """The kind of quantity that a name speaks of anywhere in it, which is an empty entry if there is none."""
    compact = compacted(name)
    found = BY_NAME.get(compact) or entry_of(_WHOLE_MICRONS.sub(r"\1", name), anywhere=True)
    return found or (BY_NAME["temperature"] if _THERMAL.search(compact) else Entry())


def unit_for(kind: Entry, text: str) -> Unit | None:
    """The unit that a text spells, when it is said of this kind of quantity."""
    unit = unit_named(text)
    if unit is None or (text in _VAGUE and not suits(kind, unit)):
        return None
    return _IN_CONTEXT.get((kind.unit, unit.symbol), unit)


def suits(kind: Entry, unit: Unit | None) -> bool:
    own = unit_named(kind.unit)
    return own is not None and unit is not None and own.dimension == unit.dimension


@lru_cache(maxsize=16_384)
def split_label(text: str) -> Label:
    """
    >>> split_label("Temp, °F (LGR S/N: 7, LBL: roof)")
    Label(name='Temp', unit='°F', note='LGR S/N: 7, LBL: roof')
    >>> [split_label(text)[:2] for text in ("Level [cm]", "wind_avg_km_h", "Rain_mm_Tot", "tempf", "temp_in")]
    [('Level', 'cm'), ('wind_avg', 'km_h'), ('Rain_Tot', 'mm'), ('temp', 'f'), ('temp_in', '')]
    """
    bracketed = _BRACKETS.findall(text)
    name = _BRACKETS.sub("", text).strip()
    if not name:
        return Label(text.strip())
    unit = next(filter(unit_named, bracketed), "")
    note = ", ".join(each for each in bracketed if each != unit)
    if not unit:
        stem, statistic = name, ""
        if (found := _STATISTIC.search(name)) and not name.lower().endswith("l_min"):
            stem, statistic = name[: found.start()], found[0]
        stem, unit = _split_ending(stem)
        name = stem + statistic
    return Label(name, unit, note)


def _split_ending(name: str) -> tuple[str, str]:
    if compacted(name) in BY_NAME and name[-1].isalnum():
        return name, ""
    boundaries = [found.start() for found in _BOUNDARY.finditer(name, max(1, len(name) - LONGEST_UNIT))]
    # With nothing between them, a unit is looked for only after a whole known name.
    lower = name.lower()
    joined = [cut for cut in range(1, min(len(name), LONGEST_UNIT)) if lower[:cut].replace("_", "") in _STEMS]
    for cut in sorted({*boundaries[-_UNIT_WORDS:], *joined}):
        if name[cut] in " _" or not unit_named(ending := name[cut:]):
            continue
        stem = name[:cut].rstrip(" \t,_/:.-").removesuffix(" in")
        stem = "temperature" if stem.lower() == "t" and suits(BY_NAME["temp"], unit_named(ending)) else stem
        if stem and (cut in boundaries or compacted(stem) in BY_NAME):
            kind = kind_of(stem)
            if suits(kind, unit_for(kind, ending)) or (cut in boundaries and _SURE.fullmatch(ending)):
                return stem, ending
    return name, ""

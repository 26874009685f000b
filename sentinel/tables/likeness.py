"""Which columns are sensors of one quantity, where no name says what that quantity is.

Names decide where they can. Otherwise the earliest row does, and no other: a fleet shapes every verdict, so
it must not depend on a later record, and a fault that begins later must not take a sensor out of it.
"""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from statistics import median_low

# Numbered inputs, to which anything may be wired.
_INPUT = re.compile(r"(field|channel|chan|ch|column|col|value|val|var|input|ai|adc|data)[\W_]*#")
_LAST_NUMBER = re.compile(r"\d+(?=\D*$)|(?<![^\W_])[a-g]$")
# A station with more columns than this would have given one of them a known name.
_MOST_UNLIKE = 6
_NEAR_SHARE, _FAR_RATIO = 0.4, 10
# Like sensors near zero, such as thermometers in a frost, have any ratio.
_LEAST_SIZE = 5.0


def stem_of(name: str) -> str:
    """What numbered or lettered names share.

    >>> stem_of("Soil 12"), stem_of("T107_probe3"), stem_of("probe_B")
    ('soil #', 't107_probe#', 'probe_#')
    """
    return _LAST_NUMBER.sub("#", name.lower(), count=1)


def like_columns(names: Sequence[str], first: Sequence[float], known_metrics: int) -> list[list[int]]:
    """Group columns of one unit, the largest group first. `first` has their values in the earliest row.

    `known_metrics` counts the other quantities that the table's names tell.
    """
    stems = list(map(stem_of, names))
    # A bare a, b and c are as often three quantities as three sensors.
    loose = "#" if stems.count("#") <= 3 else None
    families = grouped(
        at if stem == loose or _INPUT.fullmatch(stem) else stem for at, stem in enumerate(stems)
    )
    levels = [
        median_low([first[at] for at in each if not math.isnan(first[at])] or [math.nan]) for each in families
    ]
    if known_metrics > 1 or (known_metrics and len(families) < 3):
        # In a station, two columns may well be near each other by chance.
        alone = [at for at, each in enumerate(families) if len(each) == 1]
        agree = len(alone) > 2 and all(near(levels[alone[0]], levels[at]) for at in alone)
        groups = grouped(-1 if agree and len(each) == 1 else at for at, each in enumerate(families))
    elif set(stems) == {"field#"} or (len(families) <= _MOST_UNLIKE and _has_gap(levels)):
        # ThingSpeak's fields are unlike more often than not.
        groups = _by_level(levels)
    else:
        return [list(range(len(names)))]
    return sorted(
        ([at for each in group for at in families[each]] for group in groups), key=len, reverse=True
    )


def near(one: float, other: float) -> bool:
    return abs(one - other) <= _NEAR_SHARE * max(abs(one), abs(other))


def _has_gap(levels: Sequence[float]) -> bool:
    """A sensor that is off or has no value yet says nothing."""
    sizes = sorted(max(abs(level), _LEAST_SIZE) for level in levels if abs(level) > 0)
    return any(larger >= _FAR_RATIO * smaller for smaller, larger in pairwise(sizes))


def _by_level(levels: Sequence[float]) -> list[list[int]]:
    labels = list(range(len(levels)))
    order = sorted((at for at in labels if not math.isnan(levels[at])), key=levels.__getitem__)
    for lower, higher in pairwise(order):
        if near(levels[lower], levels[higher]):
            labels[higher] = labels[lower]
    return grouped(labels)


def grouped(keys: Iterable[Hashable]) -> list[list[int]]:
    """The places of equal keys."""
    places = defaultdict(list)
    for at, key in enumerate(keys):
        places[key].append(at)
    return list(places.values())

"""Which columns are sensors of one quantity, where no name says what that quantity is.

Only the earliest rows are looked at. The engine is still learning then, and a fault that begins later
cannot take a sensor out of its fleet.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from sentinel.records import Floats
from sentinel.tables.block import Column

EARLIEST_ROWS = 30

# Numbered inputs, to which anything may be wired.
_SLOT = re.compile(r"(field|channel|chan|ch|column|col|value|val|var|input|ai|adc|data)[\W_]*#")
_LAST_NUMBER = re.compile(r"\d+(?=\D*$)")
# Comparing every pair costs too much beyond this, and a station never has so many unnamed columns.
_MOST_COMPARED = 500
_NEAR_SHARE, _FAR_RATIO, _TOGETHER = 0.4, 10, 0.9


def stem_of(name: str) -> str:
    """What numbered names share.

    >>> stem_of("Soil 12"), stem_of("T107_probe3")
    ('soil #', 't107_probe#')
    """
    return _LAST_NUMBER.sub("#", name.lower(), count=1)


def like_columns(names: Sequence[str], values: Floats, *, station: bool) -> list[list[int]]:
    """Group columns of one unit, the largest group first. `values` has a row for each column.

    In a `station`, which has other quantities too, two columns may well be near each other by chance.
    """
    if len(names) > _MOST_COMPARED:
        return [list(range(len(names)))]
    stems = list(map(stem_of, names))
    slots = np.array([_SLOT.fullmatch(stem) is not None for stem in stems])
    families = np.unique(stems, return_inverse=True)[1]
    kin = (families[:, None] == families) & ~slots
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        low, level, high = np.nanpercentile(values, [10, 50, 90], axis=1)
        # A column that is empty or does not move may be a broken sensor, whose level says nothing.
        telling = (high > low) & (np.isfinite(values).sum(axis=1) >= 3)
        alike = _alike(values, level, high - low) & telling & telling[:, None]
    if station:
        alone = kin.sum(axis=1) <= 1
        alike &= alone & alone[:, None]
    groups = _components(kin | alike)
    if station:
        chance = [group for group in groups if len(group) == 2 and not kin[group[0], group[1]]]
        return [group for group in groups if group not in chance] + [[at] for pair in chance for at in pair]
    known = sorted(groups, key=lambda group: -telling[group].sum())
    if len(known) == 1 or not telling[known[1]].any():
        return [list(range(len(names)))]
    main = known[0]
    if telling[main].sum() * 2 <= telling.sum():
        return groups
    # Most agree, so this is a table of like sensors, and the odd one is for the engine to judge.
    size = np.abs(level) + high - low
    ratio = size / np.median(size[main][telling[main]])
    stays = ~telling | (~slots & (ratio < _FAR_RATIO) & (ratio > 1 / _FAR_RATIO) & (len(main) > 2))
    joined = [group for group in known[1:] if stays[group].all()]
    return [sorted(sum(joined, main)), *(group for group in known[1:] if group not in joined)]


def _alike(values: Floats, level: Floats, spread: Floats) -> Column:
    """Two columns are at one level, or rise and fall together as a gain or an offset would have them."""
    size = np.abs(level)
    reach = np.maximum(_NEAR_SHARE * np.maximum.outer(size, size), 2 * np.minimum.outer(spread, spread))
    near = np.abs(level[:, None] - level) <= reach
    together = np.corrcoef(np.where(np.isfinite(values), values, level[:, None])) > _TOGETHER
    scaled = _within(spread / size, 2) | (_within(spread, 2) & _within(size, _FAR_RATIO))
    alike: Column = near | (together & scaled & (values.shape[1] >= EARLIEST_ROWS // 3))
    return alike


def _within(sizes: Floats, ratio: float) -> Column:
    within: Column = np.maximum.outer(sizes, sizes) <= ratio * np.minimum.outer(sizes, sizes)
    return within


def _components(linked: Column) -> list[list[int]]:
    labels = np.arange(len(linked))
    while ((lowest := np.where(linked, labels, labels[:, None]).min(axis=1)) != labels).any():
        labels = lowest
    return sorted(grouped(labels.tolist()), key=len, reverse=True)


def grouped(keys: Sequence[Hashable]) -> list[list[int]]:
    """The places of equal keys."""
    places = defaultdict(list)
    for at, key in enumerate(keys):
        places[key].append(at)
    return list(places.values())

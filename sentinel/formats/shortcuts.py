"""What can be worked out once for a topic, or for a set of keys, so that native readings are quick.

All of it follows from the settings alone: a cache may be emptied at any time and no result changes.
"""

from typing import NamedTuple

from sentinel.formats import producers
from sentinel.formats.keys import TIME_KEYS, keys_of
from sentinel.quantities.units import UNCHANGED
from sentinel.quantities.vocabulary import Vocabulary

# Wider objects are rare, and their keys would fill the cache's memory.
WIDEST = 64


class Shape(NamedTuple):
    """How to read a flat object with certain keys, provided that each measurement is a plain number."""

    keys: tuple[str, ...]
    metrics: tuple[str, ...]
    time_key: str | None
    # Some keys are not measurements, so their values must be checked for nesting.
    extras: bool


def shape_of(keys: tuple[str, ...], vocabulary: Vocabulary) -> Shape | None:
    """None where a key needs more than copying its number."""
    if producers.by_content(dict.fromkeys(keys)):
        return None
    fields = {key: vocabulary.field(key) for key in keys if key.lower() not in TIME_KEYS}
    time_key, valued, units, marks = keys_of(keys)
    if valued or units or marks:
        return None
    measured = {key: field for key, field in fields.items() if not field.skipped}
    metrics = tuple(field.metric for field in measured.values())
    if not metrics or len(set(metrics)) < len(metrics):
        return None
    if any(field.conversion is not UNCHANGED for field in measured.values()):
        return None
    if "voltage" in metrics and any("battery" in (field.skipped, field.metric) for field in fields.values()):
        return None
    return Shape(tuple(measured), metrics, time_key, len(measured) < len(keys))

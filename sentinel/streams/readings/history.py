"""A fleet's bounded memory of each source's value less the level, sampled at the same ticks for all.

It thins itself to span the fleet's whole life until that is about two months, and then slides.
A sample that is missing, or that an accused source gave, is NaN.
"""

import math

from sentinel.records import DAY_NS, Rows
from sentinel.stats.compiled import inner
from sentinel.streams.readings.observation import TERMS
from sentinel.streams.readings.state import SLOTS, FleetState, Slots, Source
from sentinel.streams.readings.voices import is_fresh

_THINNED_UNTIL_NS = 40 * DAY_NS
# So that a fleet which has slowed down is still sampled.
_LONGEST_NS = DAY_NS // 3
_SLID_SLOTS = SLOTS // 16


@inner
def _make_room(slots: Slots, history: Rows) -> None:
    thin = slots.time_ns[SLOTS - 1] - slots.time_ns[0] < _THINNED_UNTIL_NS
    first, step = (1, 2) if thin else (_SLID_SLOTS, 1)
    # An odd stride does not fall on the same few hours of each day.
    slots.stride = 2 * slots.stride + 1 if thin else slots.stride
    slots.count = (SLOTS - first + step - 1) // step
    for slot in range(slots.count):
        old = first + slot * step
        slots.tick[slot], slots.time_ns[slot] = slots.tick[old], slots.time_ns[old]
        slots.level[slot] = slots.level[old]
        for term in range(TERMS - 2):
            slots.day_terms[term, slot] = slots.day_terms[term, old]
    for row in range(1, slots.rows):
        for slot in range(slots.count):
            history[row, slot] = history[row, first + slot * step]


@inner
def remember(fleet: FleetState, sources: Rows, history: Rows) -> None:
    """Add a slot, if one is due."""
    slots, context = fleet.slots, fleet.context
    last = max(slots.count - 1, 0)
    soon = fleet.tick - slots.tick[last] < slots.stride and fleet.level_ns - slots.time_ns[last] < _LONGEST_NS
    if slots.count and soon:
        return
    if slots.count == SLOTS:
        _make_room(slots, history)
    slot = slots.count
    slots.count += 1
    slots.tick[slot], slots.time_ns[slot], slots.level[slot] = fleet.tick, fleet.level_ns, context.level
    for term in range(TERMS - 2):
        slots.day_terms[term, slot] = context.day_terms[term]
    context.usual_level += (context.level - context.usual_level) / slots.count
    context.level_swing += (abs(context.level - context.usual_level) - context.level_swing) / slots.count
    for row in range(fleet.rows):
        source, seen = sources[row], sources[row].seen
        if source.history_row:
            sample = (
                seen.place + seen.deviation if is_fresh(fleet, source) and not source.frozen else math.nan
            )
            history[source.history_row, slot] = math.nan if seen.accused else sample
            if source.withheld_row:
                history[source.withheld_row, slot] = sample


@inner
def unlearn(slots: Slots, history: Rows, source: Source, since_ns: int) -> None:
    """Strike out what a source has said since a fault began."""
    for slot in range(slots.count):
        if slots.time_ns[slot] >= since_ns:
            history[source.history_row, slot] = math.nan

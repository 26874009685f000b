"""The list of parts, and compiled functions that run them all."""

from collections.abc import Callable
from functools import reduce
from itertools import accumulate
from typing import Any

from sentinel.records import Rows
from sentinel.stats.compiled import inner
from sentinel.stats.fields import Fields
from sentinel.streams.readings.features.agreement import AGREEMENT
from sentinel.streams.readings.features.anchor import ANCHOR
from sentinel.streams.readings.features.bias import BIAS
from sentinel.streams.readings.features.character import CHARACTER
from sentinel.streams.readings.features.company import COMPANY
from sentinel.streams.readings.features.onset import ONSET
from sentinel.streams.readings.features.outliers import OUTLIERS
from sentinel.streams.readings.features.part import Part
from sentinel.streams.readings.features.recurrence import RECURRENCE
from sentinel.streams.readings.features.repeats import REPEATS
from sentinel.streams.readings.features.roughness import ROUGHNESS
from sentinel.streams.readings.features.step import STEP
from sentinel.streams.readings.observation import Context, Observation

PARTS = (OUTLIERS, BIAS, ANCHOR, STEP, ONSET, ROUGHNESS, REPEATS, RECURRENCE, AGREEMENT, COMPANY, CHARACTER)
FEATURES = tuple(name for part in PARTS for name in part.features._fields)

# A field for each part's state, under the part's name.
PartStates: Any = type(
    "PartStates", (Fields,), {"__annotations__": {part.name: part.state for part in PARTS}}
)

_Step = Callable[[Any, Any, Observation, Observation, Context, Rows], None]


def _updating(part: Part) -> _Step:
    name, update = part.name, part.update

    @inner
    def run(own: Any, typical: Any, seen: Observation, usual: Observation, fleet: Context, _: Rows) -> None:
        update(own[name], typical[name], seen, usual, fleet)

    return run


def _describing(part: Part, first: int) -> _Step:
    name, describe = part.name, part.describe

    @inner
    def run(own: Any, typical: Any, seen: Observation, usual: Observation, fleet: Context, out: Rows) -> None:
        features = describe(own[name], typical[name], seen, usual, fleet)
        for index in range(len(features)):
            out[first + index] = features[index]

    return run


def _both(first: _Step, second: _Step) -> _Step:
    # Compiled code cannot loop over functions, so they are chained.
    @inner
    def run(own: Any, typical: Any, seen: Observation, usual: Observation, fleet: Context, out: Rows) -> None:
        first(own, typical, seen, usual, fleet, out)
        second(own, typical, seen, usual, fleet, out)

    return run


_FIRSTS = accumulate((len(part.features._fields) for part in PARTS), initial=0)
update_parts = reduce(_both, map(_updating, PARTS))
describe_parts = reduce(_both, map(_describing, PARTS, _FIRSTS))

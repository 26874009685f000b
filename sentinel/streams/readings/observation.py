"""What features are made from: a source's reading, set against what was expected of it.

    value = level + place + peers' share + residual

The level is what a fleet's sources share at a tick. A source's place is where it usually lies from
the level, given the level and the time of day. Its deviation is how far it is from that place, and
its residual is the part of the deviation that its peers do not share. A move is the change in a
value from one vote to the next, and a jump is the part of the move that was not expected.

Sizes are in the sensors' own units. A `Pooled` field has its median over the fleet in the fleet's
typical source.
"""

from typing import Annotated

import numpy as np

from sentinel.records import Rows
from sentinel.stats.fields import Fields, Pooled

PEERS = 8
# A constant, the level, and two harmonics of the day.
TERMS = 6
# The level of the open tick is the median of so many of its latest references. It must be odd.
LATEST = 5


class Fit(Fields):
    """What a source's history says of it."""

    samples: int  # 0 until the first fit, while running averages stand in
    span_ns: int
    due_tick: int
    chosen_tick: int  # a source born since then is not the peer that had its row
    centre: float  # the level about which the gain is taken
    place: Annotated[Rows, (np.float64, TERMS)]
    scale_terms: Annotated[Rows, (np.float64, TERMS)]  # how the residual's size follows the same terms
    peer_count: int
    peers: Annotated[Rows, (np.int32, PEERS)]  # the closest first
    weights: Annotated[Rows, (np.float32, PEERS)]
    closeness: float  # the correlation with the closest peer
    scale: Pooled  # mean size of the residual
    tail: Pooled  # the size that few residuals exceed
    skew: Pooled  # from -1 to 1: the side on which its large residuals lie
    unit: Pooled  # the size that a tenth of its deviations exceed
    offset: float  # its median distance from the level
    disagreement: Pooled  # a tenth of its readings lie further than this from that distance
    swing: Pooled  # mean distance of its value from `average`
    average: Pooled
    low: float
    high: float


class Observation(Fields):
    fit: Fit
    votes: int
    believed: bool  # its latest reading is more likely sound than faulty. Habits are learned only then
    # Its history and records are learned unless it is accused. A habit that the model merely doubts would
    # otherwise stay new for ever.
    accused: bool

    # The reading that has just arrived. Most peers have yet to report, so its residual is rough.
    reading: float
    reading_residual: float
    reading_elapsed_ns: float

    # Its vote in the last tick that closed.
    time_ns: int
    elapsed_ns: float
    value: float
    move: float
    expected: float
    place: Pooled
    deviation: float
    deviation_jump: float
    residual: float
    jump: float
    unit: float  # the fleet's, or its own if that is larger
    scale: float  # the residual's usual size at this level and time of day
    noise: float  # the same, in the fleet's present turbulence
    jump_noise: float
    relative_residual: Pooled
    relative_jump: Pooled

    # Running averages.
    bias: float  # of the residual, over a few votes
    side: float  # the sign of the bias. Features take it as positive, so that up and down are alike
    settled: float  # of the deviation
    usual_elapsed_ns: float
    usual_move: Pooled
    usual_jump: Pooled
    resolution: Pooled


class Context(Fields):
    """The fleet as a whole, at the last tick that closed."""

    level: float
    slope: float  # the level's change in a tick
    pace: float  # recent size of that change
    usual_level: float
    level_swing: float
    day_terms: Annotated[Rows, (np.float64, TERMS - 2)]
    unit: float  # honest sources' usual disagreement. Always above zero
    floor: float  # no scale is taken to be smaller
    turbulence: float  # present residuals, in usual ones
    jump_turbulence: float
    references: int
    majority: float  # the settled deviation of the tightest majority
    # The ends of the references' places, less any few that lie far beyond the rest.
    low_edge: float
    high_edge: float
    breadth: float  # of the middle half of those places
    # Shares of the sources.
    doubted_share: float
    changed_share: float
    rose_share: float
    fell_share: float
    above_share: float
    below_share: float
    # Values at which the quantity rests, or NaN.
    rest_low: float
    rest_high: float
    # See `quantities.catalogue.Quantity`.
    switched: bool
    inert: bool
    bursty: bool

    # The open tick, by the references that have reported so far.
    shift: float  # of the level
    reported: int

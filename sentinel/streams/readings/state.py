"""The arrays that hold a fleet, and the words that they use.

A fleet's time is counted in ticks: rounds in which most sources report once. Its level is what all
sources share at a tick, and a source's deviation is its reading less the level.
"""

from typing import Any

import numpy as np

from sentinel.trust.machine import COMMON_REASONS

# One row of the arrays below.
Sensor = Any
Model = Any
FleetState = Any
Record = Any

OWN_REASONS = (
    "stuck",
    "offset",
    "drift",
    "gain",
    "noisy",
    "spikes",
    "inverted",
    "out_of_range",
    "colluding",
    "bad_clock",
    "device_error",
    "overfull_bin",
    "too_few_peers",
    "fleet_split",
    "fleet_frozen",
    "late",
    "no_value",
    "too_many_fleets",
)
REASONS = COMMON_REASONS + OWN_REASONS
(
    STUCK,
    OFFSET,
    DRIFT,
    GAIN,
    NOISY,
    SPIKES,
    INVERTED,
    OUT_OF_RANGE,
    COLLUDING,
    BAD_CLOCK,
    DEVICE_ERROR,
    OVERFULL_BIN,
    TOO_FEW_PEERS,
    FLEET_SPLIT,
    FLEET_FROZEN,
    LATE,
    NO_VALUE,
    TOO_MANY_FLEETS,
) = range(len(COMMON_REASONS), len(REASONS))

# The checks. Each keeps its own sum of evidence, and a source's suspicion is the largest.
CHECKS = (
    "impossible",
    "repeats",
    "mirroring",
    "roughness",
    "departure",
    "isolation",
    "creep",
    "crowding",
    "outliers",
)
IMPOSSIBLE, REPEATS, MIRRORING, ROUGHNESS, DEPARTURE, ISOLATION, CREEP, CROWDING, OUTLIERS = range(
    len(CHECKS)
)

# What can be wrong with a fleet as a whole.
CONDITIONS = ("too_few_peers", "split", "frozen", "silent", "overfull", "batch_assumption")
FEW, SPLIT, FROZEN, OUTAGE, OVERFULL, BROKEN = range(len(CONDITIONS))

PEERS = 12
SLOTS = 320
BINS = 256
POOL = 2000
# A fleet's statistics come from at most this many of a tick's votes.
SAMPLE = 512
# Two sources cannot outvote each other.
QUORUM = 3
# Anything larger is no measurement, and its square would overflow a model.
LARGEST_VALUE = 1e15


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


SENSOR = np.dtype(
    [
        # Its latest reading.
        ("value", np.float64),  # as sent
        ("vote", np.float64),  # on a circle, the turn nearest to the fleet
        ("sound", np.float64),  # the last vote that was no outlier
        ("taken_ns", np.int64),
        ("awake_ns", np.int64),  # when its gateway last came back
        ("heard", np.float64),  # its latest value even if that could not vote, and what was said of it
        ("certainty", np.float64),
        ("verdict", np.uint8),
        ("reason", np.uint8),
        ("stamp_ns", np.int64),  # as it gave it
        ("tick", np.int64),  # in which it last voted
        ("votes", np.int64),
        ("deviation", np.float64),
        ("level", np.float64),  # the fleet's, at that tick
        ("settled", np.float64),  # deviation, smoothed
        ("travel", np.float64),  # how far its own value has moved of late
        ("pull", np.float64),  # how far the fleet moved meanwhile
        ("apart_by", np.float64),  # scratch for the search for a faction
        ("faction_shift", np.float64),  # in this tick, if it was found in one
        ("stretch", np.float64),  # how much larger a jump may be, for the time that it spans
        ("wildest", np.float64),  # jump that came to nothing
        ("outing", np.float64),  # the farthest that it has wandered and come back by itself
        ("outing_ns", np.float64),  # and the longest
        ("peak", np.float64),  # of the evidence for it
        ("widest_move", np.float64),  # that it made and kept, with no peers to tell
        ("extent", np.float64),  # size of its present fault
        ("jump", np.float64),  # its change since its last vote, less the fleet's
        ("swerve", np.float64),  # how that jump differs from the one before
        ("own_jump", np.float64),  # the same with the fleet's left in
        ("expected", np.float64),  # the deviation that its peers predict
        ("residual", np.float64),
        ("scale", np.float64),  # of an honest residual, given the peers at hand
        ("lean", np.float64),  # the residual that the present level would explain
        ("bar", np.float64),  # the residual that counts against it now
        # Its habits.
        ("offset", np.float64),  # usual deviation
        ("spread", np.float64),  # of the deviation about the offset
        ("rough", np.float64),  # usual size of a jump
        ("jumps", np.int64),  # that it was learned from
        ("anchor", np.float64),  # the offset when it had first been watched for long
        ("anchor_ns", np.int64),
        ("resolution", np.float64),
        ("finest", np.float64),  # change that it has made
        ("changes", np.int64),
        ("cadence_ticks", np.float64),
        ("cadence_ns", np.float64),
        ("gap_ns", np.float64),
        ("longest_gap_ns", np.float64),
        ("usual_run", np.float64),
        # Its present run of equal values.
        ("run", np.int64),
        ("run_tick", np.int64),
        ("run_ns", np.int64),
        ("run_low", np.float64),  # the range that its peers expected meanwhile
        ("run_high", np.float64),
        ("stuck_value", np.float64),
        # Its present departure from its peers.
        ("smooth", np.float64),  # residual
        ("side_tick", np.int64),  # when the smoothed residual last changed sign
        ("side_ns", np.int64),
        ("step", np.float64),  # the jump with which it began, if any
        ("surprise", np.float64),  # that jump, in usual jumps
        ("reach", np.float64),  # the largest smoothed residual so far
        ("onset_tick", np.int64),
        ("onset_ns", np.int64),
        ("moments", np.float64, 10),  # of residual, expected value and time, for the diagnosis
        ("shape", np.int64),  # the reason that they point to
        ("gain", np.float64),
        ("noise", np.float64),  # recent size of a jump
        ("outlier", np.float64),  # size of the last one
        ("dwell", np.float64),  # recent share of its votes in overfull bins
        ("clock", np.float64),  # recent share of its stamps that were wrong
        ("evidence", np.float64, len(CHECKS)),
        ("retell_ns", np.int64),  # a new diagnosis waits until then, so that it cannot chatter
        ("suspicion", np.float64),  # as last reported
        ("group", np.int64),  # of colluders, or 0
        ("parole_tick", np.int64),  # until then, a released source is not yet a reference
        ("born_tick", np.int64),
        ("seat", np.int32),  # its model's and history's row; row 0 is nobody's
        ("gateway", np.int32),
        ("peers_used", np.uint8),
        ("told", np.uint8),  # the reason that the last event gave
        ("fault", np.uint8),  # why its last impossible reading was so
        ("apart", np.uint8),  # why the census found it isolated
        ("voice", np.bool_),  # it is old enough to count in the fleet's statistics
        ("doubted", np.bool_),  # nobody is judged against it for now
        ("jumped", np.bool_),
        ("shaking", np.bool_),  # noisy enough for its readings to be bad before it is quarantined
        ("member", np.bool_),  # scratch, as `apart_by`
        ("modelled", np.bool_),  # it has enough history for its offset and spread
        ("predictable", np.bool_),  # its peers explain most of its swings
        ("switched", np.bool_),  # it has been seen to turn on, so its peers say nothing of it
        ("at_bound", np.bool_),
        ("stayed", np.bool_),  # it only seems to have jumped, because the fleet did
        ("contested", np.bool_),  # on the far side of a split
        ("returned", np.bool_),  # it has undone its step
        ("leapt", np.bool_),  # its run began with a jump
        ("frozen", np.bool_),  # along with many others
        ("excused", np.bool_),  # it fell silent along with many others
        ("cut_off", np.bool_),  # its gateway has said that it is offline
        ("outlying", np.uint8),  # its latest readings, up to a few, that were outliers
        ("anchored", np.bool_),
        ("accepted", np.bool_),  # an operator vouched for where it stands
        ("bad_clock", np.bool_),
        ("clock_told", np.bool_),
    ]
)

MODEL = np.dtype(
    [
        ("row", np.int64),  # of its source
        ("due_tick", np.int64),  # of the next fit
        ("fit_tick", np.int64),
        ("chosen_tick", np.int64),  # a source born since then is not the peer that had its row
        ("count", np.int64),  # of peers
        ("mask", np.int64),  # the peers that the weights are for
        ("scale", np.float64),  # of the residual with all peers
        ("lean", np.float64),  # how its residual has gone with the fleet's level
        ("variance", np.float64),  # the same, as the covariance has it
        ("widening", np.float64),  # for the peers that are missing
        ("peers", np.int32, PEERS),
        ("means", np.float32, PEERS),  # of own deviation less each peer's
        ("weights", np.float32, PEERS),
        ("covariance", np.float32, (PEERS, PEERS)),  # of those differences
    ]
)

FLEET = np.dtype(
    [
        # Settings.
        *_fields(np.float64, "low high period sensitivity corrupt_bound tolerated_share"),
        ("rows", np.int64),  # one more than the last row that has had a record
        ("seats", np.int64),
        # Time. `clock_ns` follows the readings' own stamps.
        *_fields(np.int64, "tick tick_ns level_ns clock_ns born_ns patrol_ns census_tick"),
        ("window_ns", np.float64),  # the median source's cadence
        # The open tick: its voters, those of them with a voice, and how many of those to wait for.
        *_fields(np.int64, "voters voiced moves"),
        ("turnout", np.float64),
        ("recent_moves", np.float64, 5),
        ("level", np.float64),
        ("pace", np.float64),  # usual change of the level in a tick
        ("unit", np.float64),  # honest sources' usual disagreement
        *_fields(np.float64, "rough resolution usual_run"),  # of the median source
        ("turbulence", np.float64),  # present residuals, in usual ones
        ("gustiness", np.float64),  # present jumps, in usual ones
        ("tail", np.float64),  # how far out an honest reading can lie, in scales
        ("jump_tail", np.float64),  # the same for a jump
        ("endurance", np.float64),  # extra patience, learned from departures that came to nothing
        *_fields(np.float64, "lowest highest"),  # that its references have ever sent
        ("saturation", np.float64),  # share of the references that rest at a bound
        *_fields(np.float64, "centre breadth"),  # of the sources' offsets
        ("error_value", np.float64),  # the last that a source leapt to and stuck at
        *_fields(np.float64, "usual_level level_spread"),  # over the history
        ("novelty", np.float64),  # above 1 while the level is beyond what the models have seen
        ("steady_level", np.float64),  # with the noise of sampling filtered out, for estimates
        ("steady_gain", np.float64),
        ("slope", np.float64),  # of the level, a tick
        ("lessons", np.int64),  # ticks that it has learned from
        ("usual_saturation", np.float64),
        ("squeezed", np.bool_),  # so many that nothing is learned
        ("changeable", np.bool_),  # it has been far more turbulent than its models expected
        ("unlike", np.bool_),  # its sources measure different things
        ("alone", np.bool_),  # too few references to compare anyone with
        ("excursion_ticks", np.float64),  # how long an honest residual keeps its sign
        ("references", np.int64),  # sources that others are judged against
        ("led_tick", np.int64),  # the last census at which it had one
        ("voices", np.int64),
        ("contested", np.int64),
        # The history: one slot in every `stride` ticks.
        *_fields(np.int64, "slots stride"),
        ("slot_tick", np.int64, SLOTS),
        ("slot_ns", np.int64, SLOTS),
        ("slot_level", np.float64, SLOTS),
        ("slot_turbulence", np.float64, SLOTS),
        ("usual_turbulence", np.float64),
        # The histogram of deviations, and the latest votes.
        *_fields(np.float64, "bin_width bin_origin mode_width binned rounds excess_share damning_dwell"),
        (
            "convicted",
            np.float64,
            2,
        ),  # share of votes from quarantined sources: outside overfull bins, inside
        ("corrupt_share", np.float64),
        ("bins", np.float64, BINS),
        ("strays", np.float64, BINS),  # the votes of doubted sources alone
        ("excess", np.float64, BINS),  # share of all votes, in overfull bins
        ("lingering", np.int64),
        ("pooled", np.int64),
        ("pool", np.float64, POOL),
        ("withheld", np.uint8, POOL),
        ("affected", np.int64, len(CONDITIONS)),  # sources, for each condition that holds
        ("conditions", np.uint8, len(CONDITIONS)),
        ("told", np.uint8, len(CONDITIONS)),
        ("news_row", np.int64),  # the one source that the news is of, or -1
        ("news", np.bool_),  # Python has something to announce, or a source to seat
    ]
)


# A record on its way through a fleet: what came in, then what was found.
RECORD = np.dtype(
    [
        *_fields(np.int64, "row time_ns taken_ns"),
        *_fields(np.float64, "value certainty predicted tolerance"),
        ("gateway", np.int32),
        *_fields(np.uint8, "signal verdict reason state"),
    ]
)

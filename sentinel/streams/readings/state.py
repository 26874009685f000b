"""The arrays that hold a fleet.

A fleet's time is counted in ticks: rounds in which most sources report once. A source's last reading
in a tick is its vote. A reference is a source that others are judged against.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from sentinel.records import Rows
from sentinel.stats.fields import Fields, Pooled, columns_of, dtype_of, pooled_columns
from sentinel.stats.network import Network
from sentinel.streams.readings.features.parts import PartStates
from sentinel.streams.readings.observation import LATEST, Context, Observation
from sentinel.streams.readings.reasons import CONDITIONS, FAULTS

# Samples in a source's history.
SLOTS = 320
BINS = 256
# The latest votes, from which clean estimates are drawn.
POOL = 2000
# A fleet's level comes from at most this many of a tick's votes.
PANEL = 512
# Two sources cannot outvote each other.
QUORUM = 3
# Of faults: shifted, rough and stuck.
FAMILIES = 3

Code = Annotated[int, np.uint8]
Short = Annotated[float, np.float32]


class Arrival(Fields):
    """When a source reports."""

    cadence_ns: Pooled
    cadence_ticks: float
    gap_ns: float
    longest_gap_ns: float
    stamp_ns: int  # as it gave it
    wrong_stamps: float  # their recent share
    bad_clock: bool
    clock_told: bool
    gateway: int
    awake_ns: int  # when its gateway last came back
    cut_off: bool  # its gateway has said that it is offline
    excused: bool  # it fell silent along with many others
    missed: bool  # it has been silent, cut off or excused since its last record
    missed_told: bool
    taught_records: int  # those from a file, whose cadence need not be the live one
    taught_run_ns: float  # the longest that it may have kept one value, by that file. It fades


class Evidence(Fields):
    """What speaks against a source. Each sum quarantines at 1, and its suspicion is the largest."""

    lasting: float  # from the model's odds, vote after vote
    intermittent: float  # from bad readings among good ones
    impossible: float  # from a run of impossible values
    crowding: float  # from its votes in overfull bins
    log_odds: float  # that its latest reading is faulty
    recent_log_odds: float
    kinds: Annotated[Rows, (np.float32, len(FAULTS))]  # recent chance of each fault
    lapse: Code  # the reason for its last bad reading among good ones
    lapse_size: float  # the mean over such readings
    error: float  # its recent residual, however large
    group: int  # of colluders, or 0
    told: Code  # the reason that the last event gave
    retell_ns: int  # a new diagnosis waits until then, so that it cannot chatter
    other_unit: bool
    departed: bool  # from the reference instruments, along with the fleet's level
    unusual: bool
    calm_ns: int  # when it last lay near what was expected
    calm_apart: float  # from the fleet's level, at that time
    first_pace: float  # at which it left, in the sensor's units a nanosecond
    sudden: bool  # it went far from there within hours, and may be a true change
    unusual_told: bool


class Excursion(Fields):
    """See `excursion.py`."""

    support: float  # the cumulative sum. Zero outside an excursion
    votes: int
    start_ns: int
    extent: float  # recent size, with its sign
    peak: float
    farthest: float  # of the excursions that were believed, or ended gradually as true events do


class Fault(Fields):
    """The present fault as a whole, over the votes that showed it."""

    reason: Code  # the one that most of them gave
    lead: int  # of that reason over the others. Zero while there is no fault
    votes: int
    extent: float  # their mean size
    low: float
    high: float
    value: float  # the last that it was stuck at
    gain: float
    until_ns: int  # when it last showed
    cleared_ns: int  # when the episode before it ended


class ErrorModel(Fields):
    """Weighted means and covariances of a doubted source's residual, its expected value and the time."""

    votes: int
    start_ns: int
    weight: float
    error: float
    expected: float
    day: float
    error_variance: float
    expected_variance: float
    day_variance: float
    expected_error: float
    day_error: float
    misfit: float  # by how many units it has missed of late


class Accepted(Fields):
    """What an operator has said was real. See `excuses.py`."""

    # By family of faults: whether one was real, and the range of its errors.
    known: Annotated[Rows, (np.uint8, FAMILIES)]
    low: Annotated[Rows, (np.float32, FAMILIES)]
    high: Annotated[Rows, (np.float32, FAMILIES)]
    place: float  # that those errors were measured from


class Source(Fields):
    seen: Observation
    parts: PartStates
    arrival: Arrival
    evidence: Evidence
    excursion: Excursion
    fault: Fault
    error_model: ErrorModel
    accepted: Accepted
    instrument: bool
    # Its latest reading as sent, and what was said of it.
    sent: float
    verdict: Code
    reason: Code
    certainty: float
    corrected: float
    uncertainty: Short
    correction: Code
    taken_ns: int
    tick: int  # in which it last voted
    checked_tick: int  # in which it last sent any value, possible or not
    born_tick: int
    history_row: int  # row 0 is nobody's
    withheld_row: int  # of the history: every sample since it was first suspect, in case its fault was real
    weight: float  # in others' judgement: low if its last vote may have been faulty
    dwell: float  # recent share of its votes in overfull bins
    rejoined_ns: float  # for which it has been among the others, though its place is far from them
    leap_tick: int  # of its last far move
    leap: float
    voice: bool  # it is old enough to count in the fleet's statistics
    spoken_for: bool  # scratch: the device that this row stands for has been given a voice
    leapt: bool  # in a split, it is on the side that moved
    frozen: bool  # along with many others


class Bounds(Fields):
    """See `physics.py`."""

    low: float
    high: float
    period: float
    other_factor: float
    other_offset: float
    known_low: float
    known_high: float
    usual_high: float
    # The share of its votes that fit the known bounds. They are counted until it is plain that they do.
    known_share: float
    votes: int
    largest: float  # recent size of a possible value
    # The range of the readings that were believed and expected. Both are 0 before the first.
    lowest: float
    highest: float


class Slots(Fields):
    """The ticks at which the history was sampled: one in every `stride`."""

    count: int
    stride: int
    rows: int  # of the history that are in use
    tick: Annotated[Rows, (np.int64, SLOTS)]
    time_ns: Annotated[Rows, (np.int64, SLOTS)]
    level: Annotated[Rows, (np.float64, SLOTS)]
    day_terms: Annotated[Rows, (np.float32, (4, SLOTS))]


class Crowding(Fields):
    """The histogram of votes less the level, and the pool of the latest ones."""

    level: float  # that the pool's votes are taken from
    slope: float
    change_squares: float
    steady_level: float  # with the noise of sampling filtered out
    steady_gain: float
    corrupt_bound: float
    tolerated_share: float
    bin_width: float
    origin: float
    mode_width: float
    binned: float
    rounds: float
    age_ticks: int  # since the histogram began again
    excess_share: float
    damning_dwell: float
    # Shares of the votes that come from quarantined sources, outside overfull bins and inside.
    convicted_outside: float
    convicted_inside: float
    corrupt_share: float
    bins: Annotated[Rows, (np.float64, BINS)]
    strays: Annotated[Rows, (np.float64, BINS)]  # the votes of doubted sources alone
    excess: Annotated[Rows, (np.float64, BINS)]  # share of all votes, in overfull bins
    lingering: int
    pooled: int
    pool: Annotated[Rows, (np.float64, POOL)]
    withheld: Annotated[Rows, (np.uint8, POOL)]


class Instruments(Fields):
    """See `instrument.py`."""

    ordered: bool  # one has ever been named
    present: bool  # one is fit to be used just now
    deviation: float
    settled: float
    unit: float
    leapt: bool  # in a split, they are on the side that moved
    # For how long they have been apart from the level, and whether that is long enough.
    votes: int
    since_ns: int
    overrule: bool


class FleetState(Fields):
    context: Context
    bounds: Bounds
    slots: Slots
    crowding: Crowding
    instruments: Instruments
    sensitivity: float
    rows: int  # one more than the last row that has had a record
    tick: int
    tick_ns: int
    level_ns: int
    clock_ns: int  # follows the readings' own stamps
    born_ns: int
    led_ns: int  # when it last had a reference
    patrol_ns: int
    census_tick: int
    window_ns: float  # the median source's cadence
    voices: int
    # The open tick: its voters, those of them with a voice, and how many of those to wait for.
    voters: int
    voiced: int
    turnout: float
    latest_shifts: Annotated[Rows, (np.float64, LATEST)]
    only_rested: bool  # its typical source has known nothing but the dark or the like
    split_size: float  # of the leap that split it, or 0
    split_tick: int
    affected: Annotated[Rows, (np.int64, len(CONDITIONS))]  # sources, for each condition that holds
    conditions: Annotated[Rows, (np.uint8, len(CONDITIONS))]
    told: Annotated[Rows, (np.uint8, len(CONDITIONS))]
    events_pending: bool  # Python has something to announce, or a history row to hand out
    pending_row: int  # the one source that they concern, or -1


class Comparison(Fields):
    """What hindsight needs to know of a reading. Each is NaN where it is not known."""

    log_odds: Short
    apart: Short  # from the fleet's middle, whatever its usual place
    residual: Short
    # That of its source's reading before, which is more exact now that all its peers have reported.
    last_residual: Short
    unit: Short
    noise: Short
    jump_noise: Short
    peers_error: Short  # the standard error of what its peers imply
    # What an estimate may be.
    low: Short
    high: Short


class Record(Fields):
    """A record on its way through a fleet: what came in, then what was found."""

    row: int
    time_ns: int
    taken_ns: int
    value: float
    gateway: int
    signal: Code
    verdict: Code
    reason: Code
    state: Code
    certainty: float
    predicted: float
    tolerance: float
    log_odds: float  # the model's own, for training
    corrected: float
    uncertainty: float
    correction: Code
    comparison: Comparison


class Workspace(NamedTuple):
    """Scratch arrays, so that compiled code allocates nothing."""

    panel: Rows
    values: Rows
    series: Rows
    slots: Rows
    gram: Rows
    inputs: Rows
    layers: Rows


class Arrays(NamedTuple):
    """All that compiled code works on."""

    state: Rows  # one row
    sources: Rows
    typical: Rows  # one source, whose `Pooled` fields are the fleet's medians
    # The last two again, as tables of floats.
    source_columns: Rows
    typical_columns: Rows
    trust: Rows
    history: Rows
    voters: Rows
    devices: Rows  # for each row, a row that stands for its device
    work: Workspace
    network: Network


SOURCE: Any = dtype_of(Source)
FLEET: Any = dtype_of(FleetState)
RECORD: Any = dtype_of(Record)
COMPARISON: Any = dtype_of(Comparison)
POOLED_COLUMNS = np.array(list(pooled_columns(Source)))
# The state of the parts that follow a source's place, which begin again when that has changed.
RESTARTED_COLUMNS = np.concatenate(
    [
        columns_of(SOURCE, "excursion"),
        *(
            columns_of(SOURCE, "parts", part)
            for part in ("outliers", "bias", "anchor", "step", "onset", "company")
        ),
    ]
)

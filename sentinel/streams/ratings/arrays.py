"""The arrays that hold a ratings stream's state.

Every rating is an entry in one log, oldest first. Each rater and each item also has a contiguous list
of its own entries, in the same order, so that the hot loops read memory in sequence. The lists are
derived from the log and are not saved. A `serial` counts learned ratings, and stands in for time
wherever a file without times must work too.
"""

from typing import Any, NamedTuple

import numpy as np

from sentinel.records import Rows
from sentinel.trust.machine import COMMON_REASONS

# One row of a structured array.
Row = Any

REASONS = (
    *COMMON_REASONS,
    *("push", "nuke", "profile", "lockstep", "query", "off_scale", "no_user", "no_item", "too_many_items"),
)
PUSH, NUKE, PROFILE, LOCKSTEP, QUERY, OFF_SCALE, NO_USER, NO_ITEM, TOO_MANY_ITEMS = range(
    len(COMMON_REASONS), len(REASONS)
)
# An attack's direction indexes these. Its reason is `PUSH + direction`.
DIRECTIONS = ("push", "nuke")

NOBODY = -1
NEVER_NS = 2**63 - 1
# A histogram's bins, which divide the scale evenly.
BINS = 11
# Predictions are grouped this finely, to learn which ratings follow them.
FORECASTS = 21
# Raters' ages are grouped by their binary logarithm.
AGES = 48
# How an honest rater may come upon an item: see `profiles.py`.
ROUTES = 6
# A fake makes each side of its profile, choices and values, in one of two ways, or imitates a person.
MODELS = 3
# An attacker votes at the scale's end, anywhere near it, or near it but never at it.
SHAPES = 3
# An item's raters are sampled evenly over its history, so that a burst cannot crowd out the rest.
CANDIDATES = 64
# How many of an item's latest ratings a review reads.
WINDOW = 512
# The rows of a review's table of odds, with a column for each rating in the window. A rater's odds come
# in two forms, as the fakes of one attack either all have made-up profiles or all imitate people.
MADE_UP, IMITATED, FIRST_VOTE = range(3)
# What is known of recent circles: the share that were rings, how insular the honest ones were, and how many.
RINGS, INSULARITY, HONEST_CIRCLES = range(3)

ENTRY = np.dtype(
    [
        ("time_ns", np.int64),
        ("serial", np.int64),
        ("rater", np.int32),  # NOBODY once the rating is replaced or forgotten
        ("item", np.int32),
        ("value", np.float32),
        ("predicted", np.float32),
        # How much likelier this value is from an attacker than from this rater, if honest:
        # for each shape of push, then of nuke.
        ("vote_odds", np.float32, 2 * SHAPES),
        ("youth_odds", np.float32),  # likewise, for the rater's age at the time
        ("age", np.int16),
        ("novice", np.int8),  # whether it is among its rater's first ratings
        ("shared", np.int8),  # whether a circle has it in common: see `lockstep.py`
    ]
)

# An element of a rater's list. It repeats what the neighbour search reads from the entry.
RATED = np.dtype([("entry", np.int32), ("item", np.int32), ("value", np.float32), ("predicted", np.float32)])

# Where a list lies in its pool.
SPAN = np.dtype([("start", np.int64), ("size", np.int32), ("room", np.int32)])

RATER = np.dtype(
    [
        ("born", np.int64),  # the serial of its first rating
        ("pardoned", np.int64),  # ratings up to this serial are not held against it
        ("learned", np.int64),
        ("lowest", np.float64),  # of all that it has sent, refused ratings included
        ("highest", np.float64),
        ("offset", np.float64),  # how much higher than others it rates the same items
        ("weight", np.float64),  # of its ratings in predictions
        ("spread_weight", np.float64),  # the weight when its items were last told of a change
        ("routes", np.float64, ROUTES),  # how many of its items each route explains
        ("choice_logs", np.float64, 2),  # log-likelihood ratio of each way to fake a choice of items
        ("value_logs", np.float64, 2),  # and of each way to fake their ratings
        ("value_squares", np.float64, 2),
        ("profiled", np.float64),  # how many ratings those sums hold
        (
            "model_odds",
            np.float64,
            (2, MODELS),
        ),  # both sides' odds for each model, against the raters at large
        ("profile_odds", np.float64),  # all of those together
        ("target", np.int64),  # the item of the attack that it most likely joined
        ("direction", np.int64),
        ("attack_chance", np.float64),  # that this attack is real
        ("attack_mix", np.float64, (2, MODELS)),  # how its fakes make their profiles
        ("part_odds", np.float64),  # that it took part, before its profile is considered
        ("part_size", np.float64),  # how far its rating lay from the prediction
        ("part_ns", np.int64),  # and when it came
        ("ring_log", np.float64),  # evidence that it rates in lockstep with others
        ("charged", np.float64),  # the suspicion that all of this amounts to
        ("voted", np.int64),  # whether `lowest` and `highest` are set
    ]
)

ITEM = np.dtype(
    [
        # As of the last recount. A rating counts as `honest` by its rater's weight.
        ("fake", np.float64),  # ratings by quarantined raters
        ("fake_likes", np.float64),
        ("raw", np.float64),  # the mean of all its ratings
        ("honest", np.float64),
        ("honest_total", np.float64),
        ("honest_likes", np.float64),
        ("offset", np.float64),  # how much higher than other items the same raters rate it
        ("histogram", np.float32, BINS),
        ("expected", np.float32, BINS),  # the histogram that the forecasts led one to expect
        ("popularity", np.float64, 2),  # recent ratings, fading quickly and slowly, in `popularity_units`
        ("uncounted", np.int64),  # changes since the last recount
        ("unreviewed", np.int64),
        ("reviewed", np.int64),  # the serial at the last review
        # For each direction:
        ("evidence", np.float64, 2),  # 1 is enough to call it an attack
        ("closed", np.int64, 2),  # ratings up to this serial belong to attacks that have ended
        ("since_ns", np.int64, 2),
        ("until_ns", np.int64, 2),
        ("ends_ns", np.int64, 2),  # unless more fakes come
        ("since", np.int64, 2),  # the same as serials
        ("until", np.int64, 2),
        ("ends", np.int64, 2),
        ("fakes", np.float64, 2),
        ("veiled", np.int64, 2),
        ("queued", np.int64),
    ]
)

STREAM = np.dtype(
    [
        ("serial", np.int64),
        ("logged", np.int64),  # entries in the log, dead ones included
        ("stored", np.int64),  # live entries
        ("rated_items", np.int64),
        ("raters", np.int64),  # with a live entry
        ("capped", np.int64),  # ratings dropped because their rater had too many
        ("popularity_units", np.float64, 2),  # what a rating adds now; growing this fades all earlier ones
        ("popularity_totals", np.float64, 2),
        ("routes", np.float64, ROUTES),
        ("novelty", np.float64),  # the share of recent choices that were of an item never rated before
        ("circles", np.float64, (2, 3)),  # the norms of loose ones and of close ones: see `lockstep.py`
        # Set at ticks, by `scale.py`.
        ("low", np.float64),
        ("high", np.float64),
        ("floor", np.float64),  # ratings beyond these two are off the scale
        ("ceiling", np.float64),
        # Set at ticks, by `norms.py`.
        ("mean", np.float64),
        ("error", np.float64),  # the root mean square error of predictions
        ("clock_step_ns", np.int64),  # the finest that times are given, such as a day
        ("counted_for", np.float64, 3),  # the floor, mean and ceiling at the last recount of all items
        ("lookalikes", np.float64, (2, MODELS - 1)),  # the share of raters that each model of a fake fits
        ("edges", np.float64, BINS + 1),  # a bin that nobody uses has no width
        ("follows", np.float64, (FORECASTS, BINS)),  # the chance of each bin after each forecast
        ("votes", np.float64, (2 * SHAPES, BINS)),  # the chance of each bin from each kind of attacker
        ("vote_shares", np.float64, 2 * SHAPES),  # the share of all ratings in the bins that each kind uses
        ("novice_bias", np.float64, BINS),  # how much more often first ratings fall in each bin
        ("returning", np.float64),  # from 0 where raters come only once, to 1 where age tells in full
        ("youth_odds", np.float64, AGES),
    ]
)

# Bookkeeping that is neither saved nor able to change a result.
WORK = np.dtype(
    [
        ("rated_used", np.int64),
        ("entries_used", np.int64),
        ("queued", np.int64),
        ("changed", np.int64),
        ("alarms", np.int64),
        ("due_ns", np.int64),  # no attack ends before this
        ("neighbours", np.int64),
        ("sensitivity", np.float64),
        # Room to work in, so that the kernels allocate nothing and need no reference counts.
        ("nearest", np.float64, (CANDIDATES, 2)),
        ("circle", np.float64, (CANDIDATES + 1, 2)),
        ("tally", np.float64, (2, BINS)),
        ("odds", np.float64, (FIRST_VOTE + 2 * SHAPES, WINDOW)),
        ("mix", np.float64, (2, MODELS)),
        ("counts", np.float64, (2, MODELS)),
    ]
)

# What the rater being judged made of an item. All zero between records.
MARK = np.dtype(
    [*((name, np.float32) for name in ("reach", "recency", "expected", "deviation")), ("place", np.int64)]
)


class Memory(NamedTuple):
    """Everything that the kernels read and write. `stream` and `work` have one row."""

    stream: Rows
    work: Rows
    log: Rows
    trust: Rows
    raters: Rows
    rater_spans: Rows
    rated: Rows  # the pool of raters' lists
    items: Rows
    item_spans: Rows
    entries: Rows  # the pool of items' lists, as positions in the log
    marks: Rows
    queue: Rows  # items that are due a recount or a review
    changed: Rows  # raters whose state has changed; `work` may count more than fit
    alarms: Rows  # items whose evidence has crossed the threshold

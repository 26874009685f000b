"""From evidence to a source's standing, and from its standing to the weight of what it taught.

A run of misses may be a lie, a change in the world that this source met first, or a model that was still
young. So evidence alone only makes a source a candidate, which teaches nothing. It is quarantined at a
review: once other sources have labelled since and miss no more than usual, if its misses are still misses.
"""

import numpy as np

from sentinel.records import Rows, State
from sentinel.stats.compiled import borrowing_kernel, inner
from sentinel.stats.forest.arrays import NONE, Row, Trees
from sentinel.stats.forest.growth import reweigh_one
from sentinel.streams.items.arrays import MOST_CANDIDATES, LearnerArrays
from sentinel.streams.items.evidence import nats_to_quarantine
from sentinel.streams.items.monitor import Monitor
from sentinel.streams.items.norms import others_miss_as_usual
from sentinel.streams.items.peer_vote import peer_votes
from sentinel.streams.items.reasons import MISLABELLING
from sentinel.trust.machine import set_suspicion, weigh

REVIEW_LEVEL = 0.95
# Above this a source teaches nothing, and stays a candidate.
WITHHOLDING_LEVEL = 0.75

# Each such step of suspicion halves the weight of a source's items.
_DOUBT_STEP = 0.15
_RECHECKED = 24
# Hindsight alone makes no source suspect: fresh labels must bear it out.
_MOST_IN_HINDSIGHT = 0.46


@inner
def add_evidence(
    stream: Row,
    candidates: Rows,
    outcomes: int,
    trust: Row,
    labeller: Row,
    source: int,
    nats: float,
    now_ns: int,
) -> None:
    evidence = nats * stream["sensitivity"] / nats_to_quarantine(stream["labelled"])
    if trust["standing"] != State.QUARANTINED.value and trust["suspicion"] + evidence >= REVIEW_LEVEL:
        listed = False
        for at in range(stream["candidate_count"]):
            listed |= candidates[at]["source"] == source
        if not listed and stream["candidate_count"] < MOST_CANDIDATES:
            at, listed = stream["candidate_count"], True
            candidates[at]["source"], candidates[at]["since"] = source, outcomes
            stream["candidate_count"] += 1
        # With no room for a candidate, evidence alone decides.
        if listed:
            evidence = REVIEW_LEVEL - trust["suspicion"]
    weigh(trust, evidence, MISLABELLING, np.float64(labeller["missed"]), now_ns)


@borrowing_kernel
def weight_of(forest: Trees, outcomes: Rows, trust: Row, labeller: Row, source: int) -> float:
    """What a source's items weigh. When that changes, so do all its items since suspicion arose."""
    doubt = min(int(trust["suspicion"] / _DOUBT_STEP), 4)
    weight = 0.5**doubt
    if doubt != labeller["doubt"]:
        labeller["doubt"] = doubt
        for slot in range(len(forest.items)):
            item = forest.items[slot]
            if item["source"] == source and (item["time_ns"] >= trust["fault_ns"] or item["weight"] < weight):
                reweigh_one(forest, slot, weight)
        for outcome in outcomes:
            if outcome["source"] == source and outcome["weight"] > 0.0:
                outcome["weight"] = weight
    return weight


def reconsider(
    arrays: LearnerArrays, trust: Row, labeller: Row, source: int, nats: float, now_ns: int
) -> bool:
    """Raise suspicion to what a source's labels say in hindsight. Return whether they count against it."""
    stream, size = arrays.stream[0], float(labeller["missed"])
    suspicion = nats * stream["sensitivity"] / nats_to_quarantine(int(stream["labelled"]))
    if trust["standing"] == State.QUARANTINED:
        return False
    doubted = bool(suspicion >= max(trust["suspicion"], _DOUBT_STEP))
    if doubted:
        rise = max(min(suspicion, _MOST_IN_HINDSIGHT) - trust["suspicion"], 0.0)
        weigh(trust, rise, MISLABELLING, size, now_ns)
        # The doubt is of all that it taught, so all of that is weighed afresh.
        trust["fault_ns"], labeller["doubt"] = trust["first_ns"], NONE
    weight_of(arrays.forest, arrays.norms.outcomes, trust, labeller, source)
    return doubted


def _misses_persist(arrays: LearnerArrays, monitor: Monitor, source: int) -> bool:
    """Whether most of a source's latest misses are still against what the others have taught by now."""
    held = monitor.held()
    items = arrays.recent.items[held]
    missed = (items["source"] == source) & (items["expected"] != NONE) & (items["expected"] != items["label"])
    slots = held[missed][-_RECHECKED:]
    rows, labels = arrays.recent.columns[:, slots].T, arrays.recent.items["label"][slots]
    shares = peer_votes(arrays.forest, rows, source, arrays.stream[0]["anchored"], arrays.peer_vote)
    return bool(np.sum(shares.any(1) & (shares.argmax(1) != labels)) >= 0.7 * len(slots))


def review_candidates(
    arrays: LearnerArrays, monitor: Monitor, trusts: Rows, labellers: Rows, now_ns: int
) -> None:
    """Decide each candidate that can be decided, and drop those whose suspicion has fallen."""
    pending = []
    for source, since in arrays.candidates[: arrays.stream[0]["candidate_count"]].tolist():
        if source == NONE or not WITHHOLDING_LEVEL < trusts[source]["suspicion"] < 1.0:
            continue
        trust, labeller = trusts[source], labellers[source]
        if not others_miss_as_usual(arrays.norms, source, since):
            pending.append((source, since))
        elif _misses_persist(arrays, monitor, source):
            set_suspicion(trust, 1.01, MISLABELLING, trust["size"], now_ns)
        else:
            set_suspicion(trust, 0.0, MISLABELLING, trust["size"], now_ns)
            labeller["compared"] = 0.0
            weight_of(arrays.forest, arrays.norms.outcomes, trust, labeller, source)
    arrays.candidates[: len(pending)], arrays.stream["candidate_count"] = pending, len(pending)

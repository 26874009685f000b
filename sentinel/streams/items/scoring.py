"""One item's way through the stream: predict, compare, weigh the source, and then perhaps learn."""

from typing import NamedTuple

import numpy as np

from sentinel.records import Floats, Rows, State, Verdict
from sentinel.stats.borrowing import borrowing_kernel
from sentinel.stats.compiled import inner
from sentinel.stats.forest.arrays import NONE, Row, Trees, Values, wide
from sentinel.stats.forest.growth import reweigh_one
from sentinel.stats.forest.voting import CERTAIN, largest, learn, vote
from sentinel.stats.neighbours import find_nearest
from sentinel.streams.items.bins import Bins, place, watch
from sentinel.streams.items.evidence import (
    Court,
    evidence_of,
    own_excess,
    parrot_ratio,
    record_outcome,
    upheaval,
    usual_chance,
)
from sentinel.streams.items.monitor import Recent, neighbours_vote, remember
from sentinel.streams.items.reasons import DISPUTED, MISLABELLING, QUERY, WITHHELD
from sentinel.streams.items.witnesses import Testimony, hear_witnesses, remoteness
from sentinel.trust.machine import LEARNING, OK, OPERATOR, QUARANTINED, establish, hear, weigh

# The label of a quarantined source's item, when it names a class that the stream does not know.
UNHEARD_OF = -2
CERTAINTY_STEPS = 20

_ESTABLISHED_AFTER = 20
# No label is disputed before the forest has been taught this many.
_FEWEST_TAUGHT = 30
# A source's shares of misses rest on about this many of its labels, and the scores on this many items.
_SOURCE_MEMORY = 50.0
_SCORE_MEMORY = 2000.0

# An item on its way. `reason` comes in as its refusal, or OK.
CASE = np.dtype(
    [
        ("time_ns", np.int64),
        ("source", np.int32),
        ("label", np.int32),
        ("reason", np.uint8),
        ("verdict", np.uint8),
        ("state", np.uint8),
        ("predicted", np.int32),
        ("certainty", np.float64),
    ]
)


class Bench(NamedTuple):
    """Everything that an item is judged with."""

    forest: Trees
    recent: Recent
    bins: Bins
    court: Court
    heard: Testimony
    # [step of certainty]: recent predictions, those that matched the label, and their summed certainty.
    scores: Floats


@inner
def _own_ground(bench: Bench, values: Values, source: int, found: int, witnesses: int) -> bool:
    """Whether an item lies where its source has been and the others have not."""
    remote = remoteness(bench.forest, bench.recent.space, values, bench.heard, witnesses)
    own = 0
    for rank in range(min(found, 3)):
        own += bench.recent.items[bench.recent.nearest[rank]]["source"] == source
    return remote > (6.0, 3.0, 1.0, 0.7)[own]


@inner
def _note(labeller: Row, label: int, expected: int, chance: float) -> None:
    """Keep what explains a source's state."""
    labeller["witnessed"] = min(labeller["witnessed"] + 1.0, _SOURCE_MEMORY)
    labeller["missed"] += ((label != expected) - labeller["missed"]) / labeller["witnessed"]
    labeller["expected"] += (chance - labeller["expected"]) / labeller["witnessed"]
    if label == expected:
        return
    if labeller["lead"] == 0:
        labeller["said"], labeller["instead_of"] = label, expected
    same = labeller["said"] == label and labeller["instead_of"] == expected
    labeller["lead"] = min(labeller["lead"] + (1 if same else -1), 20)


@inner
def _score(scores: Floats, case: Row) -> None:
    for step in range(CERTAINTY_STEPS):
        for part in range(3):
            scores[step, part] *= 1.0 - 1.0 / _SCORE_MEMORY
    step = min(int(case["certainty"] * CERTAINTY_STEPS), CERTAINTY_STEPS - 1)
    scores[step, 0] += 1.0
    scores[step, 1] += case["predicted"] == case["label"]
    scores[step, 2] += case["certainty"]


@inner
def _weight(bench: Bench, trust: Row, labeller: Row, source: int) -> float:
    """What a source's items weigh. When that changes, so do all its items since suspicion arose."""
    doubt = min(int(trust["suspicion"] / 0.15), 4)
    weight = 0.5**doubt
    if doubt != labeller["doubt"]:
        labeller["doubt"] = doubt
        for slot in range(len(bench.forest.items)):
            item = bench.forest.items[slot]
            if item["source"] == source and (item["time_ns"] >= trust["fault_ns"] or item["weight"] < weight):
                reweigh_one(bench.forest, slot, weight)
        for outcome in bench.court.outcomes:
            if outcome["source"] == source and outcome["weight"] > 0.0:
                outcome["weight"] = weight
    return weight


@inner
def _judge_label(bench: Bench, trust: Row, labeller: Row, values: Values, case: Row) -> None:
    forest, recent, court = bench.forest, bench.recent, bench.court
    source, label, state = wide(case["source"]), wide(case["label"]), court.state[0]
    state["labelled"] += 1
    labeller["labelled"] += 1
    found = find_nearest(
        recent.space, recent.columns, recent.added[0], values, recent.distances, recent.nearest
    )
    witnesses = hear_witnesses(forest, values, source, state["anchored"], bench.heard)
    # With no peers, the label can still be held against the forest, but says nothing of its source.
    shares = bench.heard.shares if witnesses else forest.votes[forest.state[0]["level"]]
    expected = largest(shares)
    missed, usual = label != expected, usual_chance(court, shares[expected])
    unrest = min(upheaval(court, recent, found, source if witnesses else NONE), 1.0)
    chance, parrot = usual + (1.0 - usual) * unrest, 1.0
    informed = forest.state[0]["serial"] >= _FEWEST_TAUGHT and case["predicted"] != NONE
    if missed and witnesses and _own_ground(bench, values, source, found, witnesses):
        informed = False
    if informed and witnesses:
        _note(labeller, label, expected, chance)
        overall = forest.counts[0, 0, labeller["last_label"]] / forest.nodes[0, 0]["total"]
        parrot = parrot_ratio(labeller, label, shares, np.float64(overall), unrest)
        evidence = evidence_of(court, labeller, missed, chance, own_excess(recent, source, expected), parrot)
        weigh(trust, evidence, MISLABELLING, np.float64(labeller["missed"]), case["time_ns"])
    if not trust["established"] and labeller["labelled"] >= _ESTABLISHED_AFTER and trust["suspicion"] < 0.25:
        establish(trust, case["time_ns"])

    shunned = trust["standing"] == State.QUARANTINED.value
    unlikely = informed and missed and chance < 0.4
    disputed = (
        (
            unlikely
            and shares[label] <= 0.25 * state["sensitivity"] * shares[expected]
            and neighbours_vote(recent, found, source if witnesses else NONE, True) != label
        )
        if not shunned
        else False
    )
    in_flagged_bin = place(bench.bins, values)
    on_probation = state["anchored"] and not trust["established"]
    withheld = (disputed and in_flagged_bin) or (unlikely and on_probation)
    if shunned:
        case["verdict"], case["reason"] = Verdict.BAD.value, OPERATOR if trust["held"] else QUARANTINED
    elif disputed:
        case["verdict"], case["reason"] = Verdict.BAD.value, WITHHELD if withheld else DISPUTED
    elif withheld or not informed:
        case["reason"] = WITHHELD if withheld else LEARNING
    else:
        case["verdict"] = Verdict.GOOD.value

    surprise = missed - usual if informed else 0.0
    if label != UNHEARD_OF:
        guess = neighbours_vote(recent, found, source, False)
        seen = recent.items[remember(recent, values, label, guess)]
        seen["source"], seen["shunned"] = source, shunned
        seen["expected"], seen["surprise"] = expected if informed else NONE, surprise
    if shunned:
        return
    weight = _weight(bench, trust, labeller, source)
    if informed and not (parrot > 1.0 and labeller["run"] > 4.0):
        record_outcome(court, source, trust["established"], weight, shares[expected], missed, surprise)
    if case["predicted"] != NONE:
        _score(bench.scores, case)
    if not withheld:
        item = forest.items[learn(forest, values, label, weight, wide(case["predicted"]))]
        item["source"], item["time_ns"], item["vouched"] = source, case["time_ns"], trust["established"]
        watch(bench.bins, label, item["serial"], state["sensitivity"])


@borrowing_kernel
def judge_cases(bench: Bench, trusts: Rows, labellers: Rows, rows: Values, cases: Rows, start: int) -> int:
    """Judge from `start` on. Return the position of a case that changes its source's state, or the end."""
    for at in range(start, len(cases)):
        case = cases[at]
        case["predicted"] = vote(bench.forest, rows[at])
        if case["predicted"] != NONE:
            case["certainty"] = min(bench.forest.votes[CERTAIN, case["predicted"]], 1.0)
        if case["source"] == NONE:
            continue
        trust, labeller = trusts[case["source"]], labellers[case["source"]]
        if trust["records"]:
            labeller["longest_gap_ns"] = max(labeller["longest_gap_ns"], case["time_ns"] - trust["last_ns"])
        hear(trust, case["time_ns"])
        if case["reason"] != OK:
            case["verdict"] = Verdict.BAD.value
        elif case["label"] == NONE:
            case["reason"] = QUERY
        else:
            _judge_label(bench, trust, labeller, rows[at], case)
        case["state"] = trust["state"]
        if trust["state"] != trust["announced"]:
            return at
    return len(cases)


@borrowing_kernel
def contradicted(bench: Bench, slot: int) -> bool:
    """Whether the other sources' items now speak against one in the forest's window."""
    forest = bench.forest
    for tree in range(len(forest.trees)):
        forest.trees[tree]["leaf"] = forest.links[tree, slot]["leaf"]
    item = forest.items[slot]
    source, anchored = wide(item["source"]), bench.court.state[0]["anchored"]
    witnesses = hear_witnesses(forest, forest.values[slot], source, anchored, bench.heard)
    return bool(witnesses == 0 or bench.heard.shares[item["label"]] < 0.5)

"""One item's way through the stream: predict, compare, weigh the source, and then perhaps learn."""

import numpy as np

from sentinel.records import DAY_NS, Floats, Rows, State, Verdict
from sentinel.stats.compiled import borrowing_kernel, inner
from sentinel.stats.forest.arrays import NONE, Row, Slots, Values, wide
from sentinel.stats.forest.voting import PLAIN, allowance, largest, learn, vote
from sentinel.stats.neighbours import measure_from, rank_nearest
from sentinel.streams.items.answer import answer, poll_neighbours, score, try_shares
from sentinel.streams.items.arrays import LearnerArrays
from sentinel.streams.items.bins import place, watch
from sentinel.streams.items.evidence import constant_label_ratio, is_echo, local_lie_share, nats_against, note
from sentinel.streams.items.monitor import neighbours_vote, remember
from sentinel.streams.items.norms import (
    excess_misses_lately,
    excess_misses_nearby,
    record_outcome,
    usual_chance,
)
from sentinel.streams.items.peer_vote import collect_peer_vote, remoteness
from sentinel.streams.items.reasons import DISPUTED, QUERY, WITHHELD
from sentinel.streams.items.speciality import SPECIALIST_AT, note_speciality, odds_of
from sentinel.streams.items.standing import WITHHOLDING_LEVEL, add_evidence, weight_of
from sentinel.trust.machine import LEARNING, OK, OPERATOR, QUARANTINED, establish, hear

# The label of a quarantined source's item, when it names a class that the stream does not know.
# It has no place in any array, so such an item is never remembered or learned.
UNHEARD_OF = -2

# A row that no source has.
_NOBODY = -2
ESTABLISHED_AFTER = 20
# No label is disputed before the forest has been taught this many.
_FEWEST_TAUGHT = 30
_FOUNDED_AFTER = 768
# The remoteness beyond which an item is its source's own business, by how many of its three nearest
# neighbours are that source's.
_OWN_GROUND = (6.0, 3.0, 1.0, 0.7)
# The chance of a miss that is added for a source whose neighbourhood is largely its own.
_APART_CHANCE = 0.6
_PAUSE_HALF_LIFE_NS = 30 * DAY_NS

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
        ("in_crowd", np.bool_),  # its source is judged by other workers' labels, and not by the forest
        ("item", np.int32),  # a hash of its item's id, or 0
    ]
)


@inner
def _in_own_region(items: Rows, near: Slots, source: int, remote: float) -> bool:
    """Whether an item lies where its source has been and the others have not."""
    own = 0
    for slot in near[:3]:
        own += items[slot]["source"] == source
    return remote > _OWN_GROUND[own]


@borrowing_kernel
def hear_labeller(trust: Row, labeller: Row, now_ns: int) -> None:
    """Count a record, and keep the longest pause. That fades, so that one holiday hides no later silence."""
    if trust["records"]:
        pause_ns = now_ns - trust["last_ns"] - trust["unheard_ns"]
        faded_ns = int(labeller["longest_gap_ns"] * 0.5 ** (max(pause_ns, 0) / _PAUSE_HALF_LIFE_NS))
        labeller["longest_gap_ns"] = max(faded_ns, pause_ns)
    hear(trust, now_ns)


@inner
def _constant_label(
    stream: Row, labeller: Row, label: int, shares: Floats, overall: float, excess: float
) -> float:
    """A run of one label says nothing where sources are given one class each, so that all have runs."""
    if labeller["run"]:
        repeats = ((label == labeller["last_label"]) - overall) / max(1.0 - overall, 0.25)
        step = 1.0 / min(stream["labelled"] / 4 + 1.0, 200.0)
        stream["repeats"] += step * (repeats - stream["repeats"])
    return constant_label_ratio(labeller, label, shares, overall, excess + (stream["repeats"] > 0.55))


@inner
def _may_teach(stream: Row, restricted: bool, now_ns: int) -> bool:
    """Beside established sources, all newcomers together teach at most a third of the items."""
    if not restricted:
        stream["newcomer_credit"] = min(stream["newcomer_credit"] + 0.5, 16.0)
        stream["established_ns"] = now_ns
        return True
    allowed: bool = stream["newcomer_credit"] >= 1.0
    stream["newcomer_credit"] -= allowed
    return allowed


@inner
def _judge_label(
    arrays: LearnerArrays, trust: Row, labeller: Row, values: Values, case: Row, found: int
) -> float:
    """Give a label its verdict, and return the weight at which to learn it, or 0."""
    forest, recent, stream = arrays.forest, arrays.recent, arrays.stream[0]
    source, label, now_ns = wide(case["source"]), wide(case["label"]), case["time_ns"]
    near = recent.nearest[:found]
    stream["labelled"] += 1
    labeller["labelled"] += 1
    stream["burst"] = stream["burst"] + 1 if source == stream["last_source"] else 1
    stream["last_source"] = source
    echo = is_echo(recent.items, recent.added[0], near, label, stream["burst"])

    # 1. What do the others say here, and how likely is an honest source to say otherwise?
    peers = collect_peer_vote(forest, values, source, stream["anchored"], arrays.peer_vote)
    # With no peers, the label can still be held against the forest, but says nothing of its source.
    shares = arrays.peer_vote.shares if peers else forest.votes[PLAIN]
    left_out = source if peers else _NOBODY
    expected = largest(shares)
    missed, usual = label != expected, usual_chance(arrays.norms, shares[expected])
    local_lies = 0.0 if echo else local_lie_share(labeller, recent, found, source, expected)
    excess = max(
        excess_misses_lately(arrays.norms, left_out, stream["outcomes_each"]),
        excess_misses_nearby(recent.items, near, left_out),
        _APART_CHANCE * min(2.0 * labeller["apart"] - 0.2, 1.0),
    )
    chance, odds = usual + (1.0 - usual) * excess, odds_of(labeller)
    if expected != labeller["speciality"]:
        chance = odds * chance / (odds * chance + 1.0 - chance)
    informed = forest.state[0]["serial"] >= _FEWEST_TAUGHT and case["predicted"] != NONE
    checked = informed and peers > 0
    # Where a miss would be excused, a hit must not clear a suspicion either.
    if checked and (missed or trust["suspicion"] > 0.0):
        remote = remoteness(recent.space, forest.values, values, arrays.peer_vote.slots[:peers])
        checked = not _in_own_region(recent.items, near, source, remote)
        informed = checked or not missed

    # 2. What does that say of the source? A label that nobody can check says nothing.
    nats, constant = 0.0, 1.0
    # In a young stream that is sent bursts, the few sources who came first are no majority.
    founding = stream["burst"] > 5 and not stream["anchored"] and stream["labelled"] < _FOUNDED_AFTER
    if checked and not (echo or founding):
        note(labeller, label, expected, chance)
        note_speciality(labeller, recent.items[: recent.added[0]], near, source, label)
        overall = forest.counts[0, 0, labeller["last_label"]] / max(forest.nodes[0, 0]["total"], 1e-3)
        constant = _constant_label(stream, labeller, label, shares, overall, excess + (odds >= SPECIALIST_AT))
        nats = nats_against(labeller, missed, chance, local_lies, constant)
    if label == UNHEARD_OF:
        nats = max(nats, 0.0)
    if not case["in_crowd"]:
        add_evidence(stream, arrays.candidates, arrays.norms.added[0], trust, labeller, source, nats, now_ns)
        ready = labeller["labelled"] >= ESTABLISHED_AFTER and trust["suspicion"] < 0.25
        if ready and not trust["established"]:
            establish(trust, now_ns)
    quarantined = trust["standing"] == State.QUARANTINED.value or label == UNHEARD_OF
    restricted = stream["anchored"] and not trust["established"]

    # 3. And of the label? The neighbours give a second opinion.
    disputed = informed and missed and not quarantined and chance < 0.4
    disputed = disputed and shares[label] <= 0.25 * stream["sensitivity"] * shares[expected]
    disputed = disputed and neighbours_vote(recent.items, near, left_out, recent.tally) != label
    in_flagged_bin = place(arrays.bins, values)
    withheld = (disputed and in_flagged_bin) or (
        missed and (restricted or trust["suspicion"] > WITHHOLDING_LEVEL)
    )
    if quarantined:
        case["verdict"], case["reason"] = Verdict.BAD.value, OPERATOR if trust["held"] else QUARANTINED
    elif disputed:
        case["verdict"], case["reason"] = Verdict.BAD.value, WITHHELD if withheld else DISPUTED
    elif withheld or not informed:
        case["reason"] = WITHHELD if withheld else LEARNING
    else:
        case["verdict"] = Verdict.GOOD.value

    # 4. The monitor sees every label. The forest and the norms see those that are believed.
    surprise = missed - usual if informed else 0.0
    if label != UNHEARD_OF:
        seen = recent.items[remember(recent, found, values, label, wide(case["item"]))]
        seen["source"], seen["quarantined"], seen["believed"] = (
            source,
            quarantined,
            not (quarantined or restricted),
        )
        seen["expected"], seen["surprise"], seen["echo"] = expected if informed else NONE, surprise, echo
    if quarantined:
        return 0.0
    weight = weight_of(forest, arrays.norms.outcomes, trust, labeller, source)
    if informed and not (restricted or echo) and not (constant > 1.0 and labeller["run"] > 4.0):
        record_outcome(arrays.norms, source, weight, shares[expected], missed, surprise)
    if case["predicted"] != NONE:
        score(arrays.scores, case)
    if withheld or trust["suspicion"] > WITHHOLDING_LEVEL:
        return 0.0
    return weight if _may_teach(stream, restricted, now_ns) else 0.0


@borrowing_kernel
def judge_cases(
    arrays: LearnerArrays, trusts: Rows, labellers: Rows, rows: Values, cases: Rows, start: int
) -> int:
    """Judge from `start` on. Return the position of a case that changes its source's state, or the end."""
    forest, recent, losses = arrays.forest, arrays.recent, arrays.stream[0]["share_losses"]
    for at in range(start, len(cases)):
        case, values = cases[at], rows[at]
        winner = vote(forest, values)
        measure_from(recent.space, recent.columns, recent.added[0], values, recent.distances)
        found = rank_nearest(recent.distances, recent.added[0], recent.nearest)
        polled = poll_neighbours(
            recent.items, recent.nearest[:found], recent.distances, labellers, recent.poll
        )
        answer(forest.votes, recent.poll, polled, allowance(forest.state[0], polled), losses, case)
        if case["source"] == NONE:
            continue
        trust, labeller = trusts[case["source"]], labellers[case["source"]]
        hear_labeller(trust, labeller, case["time_ns"])
        weight = 0.0
        if case["reason"] != OK:
            case["verdict"] = Verdict.BAD.value
        elif case["label"] == NONE:
            case["reason"] = QUERY
        else:
            weight = _judge_label(arrays, trust, labeller, values, case, found)
        if weight:
            label = wide(case["label"])
            try_shares(forest.votes, recent.poll, polled, label, weight, losses)
            recent.items[(recent.added[0] - 1) % len(recent.items)]["taught"] = True
            item = forest.items[learn(forest, values, label, weight, winner)]
            item["source"], item["time_ns"] = case["source"], case["time_ns"]
            item["established"] = trust["established"]
            watch(arrays.bins, label, item["serial"], weight * arrays.stream[0]["sensitivity"])
        case["state"] = trust["state"]
        if trust["state"] != trust["announced"]:
            return at
    return len(cases)

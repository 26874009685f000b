"""One item's way through the stream: predict, compare, weigh the source, and then perhaps learn."""

import numpy as np

from sentinel.records import Floats, Rows, State, Verdict
from sentinel.stats.borrowing import borrowing_kernel
from sentinel.stats.compiled import inner
from sentinel.stats.forest.arrays import NONE, Row, Values, wide
from sentinel.stats.forest.voting import CERTAIN, PLAIN, largest, learn, vote
from sentinel.stats.neighbours import find_nearest
from sentinel.streams.items.bench import CERTAINTY_STEPS, Bench
from sentinel.streams.items.bins import place, watch
from sentinel.streams.items.evidence import FORGIVEN, look_around, nats_against, note, parrot_ratio
from sentinel.streams.items.monitor import neighbours_vote, remember
from sentinel.streams.items.norms import record_outcome, unrest_lately, unrest_nearby, usual_chance
from sentinel.streams.items.reasons import DISPUTED, QUERY, WITHHELD
from sentinel.streams.items.standing import CHARGED, add_evidence, weight_of
from sentinel.streams.items.witnesses import hear_witnesses, remoteness
from sentinel.trust.machine import LEARNING, OK, OPERATOR, QUARANTINED, establish, hear

# The label of a quarantined source's item, when it names a class that the stream does not know.
UNHEARD_OF = -2

# A row that no source has.
_NOBODY = -2
_ESTABLISHED_AFTER = 20
# No label is disputed before the forest has been taught this many.
_FEWEST_TAUGHT = 30
_FOUNDED_AFTER = 768
_SCORE_MEMORY = 2000.0
# The remoteness beyond which an item is its source's own business, by how many of its three nearest
# neighbours are that source's.
_OWN_GROUND = (6.0, 3.0, 1.0, 0.7)
# The chance of a miss that is added for a source whose neighbourhood, or class, is largely its own.
_APART_CHANCE = 0.6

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


@inner
def _own_ground(bench: Bench, values: Values, source: int, found: int, witnesses: int, apart: float) -> bool:
    """Whether an item lies where its source has been and the others have not."""
    own = 0
    for rank in range(min(found, 3)):
        own += bench.recent.items[bench.recent.nearest[rank]]["source"] == source
    remote = remoteness(bench.forest, bench.recent.space, values, bench.heard, witnesses)
    return remote > _OWN_GROUND[own] * (1.0 - 0.7 * apart)


@inner
def _parrot(bench: Bench, labeller: Row, label: int, unrest: float) -> float:
    """A run of one label says nothing where sources are given one class each, so that all have runs."""
    forest, stream, last = bench.forest, bench.stream[0], labeller["last_label"]
    overall = np.float64(forest.counts[0, 0, last]) / max(forest.nodes[0, 0]["total"], 1e-3)
    if labeller["run"]:
        repeats = ((label == last) - overall) / max(1.0 - overall, 0.25)
        step = 1.0 / min(stream["labelled"] / 4 + 1.0, 200.0)
        stream["repeats"] += step * (repeats - stream["repeats"])
        stream["own_repeats"] += step * ((label == last) - stream["own_repeats"])
        stream["any_repeats"] += step * ((label == stream["last_label"]) - stream["any_repeats"])
    stream["last_label"] = label
    return parrot_ratio(labeller, label, bench.heard.shares, overall, unrest + (stream["repeats"] > 0.55))


@inner
def _specialism(stream: Row) -> float:
    """Towards 1 where each source is given one class, so that the hard items of a class are all one's."""
    own = (stream["own_repeats"] - stream["any_repeats"]) / max(1.0 - stream["any_repeats"], 0.25)
    return min(max((own - 0.7) / 0.2, 0.0), 1.0)


@inner
def _founding(stream: Row, source: int) -> bool:
    """Whether a source is sending a burst to a young stream, where the few who came first are no majority."""
    stream["burst"] = stream["burst"] + 1 if source == stream["last_source"] else 1
    stream["last_source"] = source
    return bool(stream["burst"] > 5 and not stream["anchored"] and stream["labelled"] < _FOUNDED_AFTER)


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
def _may_teach(stream: Row, on_probation: bool, now_ns: int) -> bool:
    """Beside established sources, all newcomers together teach at most a third of the items."""
    if not on_probation:
        stream["newcomer_credit"] = min(stream["newcomer_credit"] + 0.5, 16.0)
        stream["established_ns"] = now_ns
        return True
    allowed: bool = stream["newcomer_credit"] >= 1.0
    stream["newcomer_credit"] -= allowed
    return allowed


@inner
def _judge_label(bench: Bench, trust: Row, labeller: Row, values: Values, case: Row) -> None:
    forest, recent, stream = bench.forest, bench.recent, bench.stream[0]
    source, label, now_ns = wide(case["source"]), wide(case["label"]), case["time_ns"]
    stream["labelled"] += 1
    labeller["labelled"] += 1

    # 1. What do the others say here, and how likely is an honest source to say otherwise?
    found = find_nearest(
        recent.space, recent.columns, recent.added[0], values, recent.distances, recent.nearest
    )
    witnesses = hear_witnesses(forest, values, source, stream["anchored"], bench.heard)
    # With no peers, the label can still be held against the forest, but says nothing of its source.
    shares = bench.heard.shares if witnesses else forest.votes[PLAIN]
    left_out = source if witnesses else _NOBODY
    expected = largest(shares)
    missed, usual = label != expected, usual_chance(bench.norms, shares[expected])
    local_lies, apart = look_around(labeller, recent, found, source, expected), max(labeller["apart"], 0.0)
    unrest = max(
        unrest_lately(bench.norms, left_out, stream["outcomes_each"]),
        unrest_nearby(recent, found, left_out),
        _APART_CHANCE * max(min(2.0 * apart - 0.2, 1.0), _specialism(stream)),
    )
    chance = usual + (1.0 - usual) * unrest
    informed = forest.state[0]["serial"] >= _FEWEST_TAUGHT and case["predicted"] != NONE
    if missed and witnesses and _own_ground(bench, values, source, found, witnesses, apart):
        informed = False

    # 2. What does that say of the source?
    nats, parrot = -FORGIVEN, 1.0
    if informed and witnesses and not _founding(stream, source):
        note(labeller, label, expected, chance)
        parrot = _parrot(bench, labeller, label, unrest)
        nats = nats_against(labeller, missed, chance, local_lies, parrot)
    add_evidence(bench, trust, labeller, source, nats, now_ns)
    if not trust["established"] and labeller["labelled"] >= _ESTABLISHED_AFTER and trust["suspicion"] < 0.25:
        establish(trust, now_ns)
    shunned = trust["standing"] == State.QUARANTINED.value
    on_probation = stream["anchored"] and not trust["established"]

    # 3. And of the label? The neighbours give a second opinion.
    disputed = informed and missed and not shunned and chance < 0.4
    disputed = disputed and shares[label] <= 0.25 * stream["sensitivity"] * shares[expected]
    disputed = disputed and neighbours_vote(recent, found, left_out) != label
    in_flagged_bin = place(bench.bins, values)
    withheld = (disputed and in_flagged_bin) or (missed and (on_probation or trust["suspicion"] > CHARGED))
    if shunned:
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
        seen = recent.items[remember(recent, found, values, label)]
        seen["source"], seen["shunned"], seen["believed"] = source, shunned, not (shunned or on_probation)
        seen["expected"], seen["surprise"] = expected if informed else NONE, surprise
    if shunned:
        return
    weight = weight_of(bench, trust, labeller, source)
    if informed and not on_probation and not (parrot > 1.0 and labeller["run"] > 4.0):
        record_outcome(bench.norms, source, weight, shares[expected], missed, surprise)
    if case["predicted"] != NONE:
        _score(bench.scores, case)
    # While established sources are unsettled, a newcomer who agrees with the forest props up the past.
    if withheld or trust["suspicion"] > CHARGED or (on_probation and unrest > 0.2):
        return
    if _may_teach(stream, on_probation, now_ns):
        item = forest.items[learn(forest, values, label, weight, wide(case["predicted"]))]
        item["source"], item["time_ns"], item["vouched"] = source, now_ns, trust["established"]
        watch(bench.bins, label, item["serial"], weight * stream["sensitivity"])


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

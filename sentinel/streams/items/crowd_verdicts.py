"""A crowd within its stream: the verdicts on labels of items that have ids, and their workers' standing."""

import zlib

import numpy as np

from sentinel.records import Rows, State, Verdict
from sentinel.stats.forest.arrays import NONE, Row
from sentinel.streams.items.crowd.standing import follow_account, in_crowd, is_ignored
from sentinel.streams.items.crowd.store import Crowd
from sentinel.streams.items.evidence import nats_to_quarantine
from sentinel.streams.items.learner import Learner
from sentinel.streams.items.reasons import DISPUTED, QUERY
from sentinel.streams.items.scoring import hear_labeller, judge_cases
from sentinel.trust.machine import CEILING, LEARNING, OK, OPERATOR, QUARANTINED

# A label is disputed if its class has less than this chance, even with the label counted in.
DISPUTED_BELOW = 0.05


def judge_named(
    learner: Learner, trusts: Rows, labellers: Rows, name: str, row: bytearray | None, cases: Rows
) -> None:
    """Judge the one case of a record that names its item. The forest sees it only if it has a `row`."""
    case, source, crowd = cases[0], int(cases["source"][0]), learner.crowd
    trust, labeller, label = trusts[source], labellers[source], int(case["label"])
    if row is None:
        hear_labeller(trust, labeller, int(case["time_ns"]))
        case["reason"] = QUERY if label == NONE else LEARNING
    else:
        values = learner.schema.matrix([row])
        case["item"] = zlib.crc32(name.encode(errors="replace")) >> 1 | 1
        judge_cases(learner.arrays, trusts, labellers, values, cases, 0)
    if answer := crowd.answer(name):
        case["predicted"], case["certainty"] = answer
    if label >= 0:
        item, forest, stream = crowd.row_for(name), learner.forest.arrays, learner.stream[0]
        if row is not None:
            crowd.show(item, values[0], forest, doubted=trust["standing"] == State.QUARANTINED.value)
        _judge_label(crowd, item, case, trust, labeller, float(stream["sensitivity"]))
        if row is not None and crowd.features.is_due:
            crowd.revise_votes(forest, anchored=bool(stream["anchored"]))
    if label != NONE and trust["standing"] == State.QUARANTINED.value:
        case["verdict"], case["reason"] = Verdict.BAD.value, OPERATOR if trust["held"] else QUARANTINED


def _judge_label(crowd: Crowd, row: int, case: Row, trust: Row, labeller: Row, sensitivity: float) -> None:
    """Take a label in. Its verdict stays as it is if no other worker has labelled the item."""
    source, now_ns = int(case["source"]), int(case["time_ns"])
    worker, level = crowd.workers[source], nats_to_quarantine(crowd.count) / sensitivity
    ignored, newcomer = bool(is_ignored(trust, case["in_crowd"])), not trust["established"]
    heard = crowd.add(
        row, source, int(case["label"]), now_ns, CEILING * level, ignored=ignored, newcomer=newcomer
    )
    if in_crowd(worker, labeller):
        follow_account(trust, worker, level, now_ns)
    if heard.checked and heard.chance < DISPUTED_BELOW * sensitivity:
        case["verdict"], case["reason"] = Verdict.BAD.value, DISPUTED
    elif heard.checked:
        case["verdict"], case["reason"] = Verdict.GOOD.value, OK


def review(crowd: Crowd, trusts: Rows, labellers: Rows, sensitivity: float, now_ns: int) -> None:
    """Fit all labels again, and bring each worker's standing into line."""
    workers, level = crowd.workers[: len(trusts)], nats_to_quarantine(crowd.count) / sensitivity
    crowd.refit(is_ignored(trusts, in_crowd(workers, labellers)), ~trusts["established"], CEILING * level)
    at_rest = (
        trusts["established"]
        & (trusts["suspicion"] + workers["lie_nats"] == 0)
        & (workers["habit_nats"] <= 0)
    )
    for row in np.flatnonzero(in_crowd(workers, labellers) & ~at_rest).tolist():
        follow_account(trusts[row], workers[row], level, now_ns)

"""From a worker's account in the crowd to its standing.

Other labels of the same item are better witnesses than the forest. So once enough of a worker's labels have
them, they alone decide, and the forest's evidence against it is dropped.
"""

import numpy as np

from sentinel.records import Rows, State
from sentinel.stats.forest.arrays import Row
from sentinel.streams.items.reasons import MISLABELLING, RING, UNINFORMATIVE
from sentinel.streams.items.scoring import ESTABLISHED_AFTER
from sentinel.trust.machine import SUSPECT_AT, describe, establish, set_suspicion

_FEWEST_CHECKED, _CHECKED_SHARE = 4, 0.25
# In nats: how much better the items must explain a worker's labels than a habit does, for it to be trusted.
_ATTENTIVE_BY = 2.0


def in_crowd(workers: Rows, labellers: Rows) -> Rows:
    """For one worker or for each: whether other workers' labels judge it."""
    by_forest = np.minimum(workers["labels"] + workers["without_id"], labellers["labelled"])
    judged: Rows = workers["checked"] >= np.maximum(_CHECKED_SHARE * by_forest, _FEWEST_CHECKED)
    return judged


def is_ignored(trust: Rows, judged_in_crowd: Rows) -> Rows:
    """The crowd knows what its own liars' labels are worth. Other quarantined sources have no say."""
    ignored: Rows = trust["held"] | ((trust["standing"] == State.QUARANTINED.value) & ~judged_in_crowd)
    return ignored


def follow_account(trust: Row, worker: Row, quarantine_nats: float, now_ns: int) -> None:
    suspicion, size = float(worker["lie_nats"]) / quarantine_nats, 1 - float(worker["accuracy"])
    reason = RING if worker["in_ring"] or trust["reason"] == RING else MISLABELLING
    # A habit is no lie, and already has no weight. It makes a worker suspect, until the items explain more.
    habit_limit = 0.0 if trust["reason"] == UNINFORMATIVE else SUSPECT_AT * quarantine_nats
    if worker["habit_nats"] > habit_limit and suspicion < 1 and trust["standing"] != State.QUARANTINED.value:
        suspicion, reason = max(suspicion, SUSPECT_AT), UNINFORMATIVE
    if suspicion or trust["suspicion"]:
        set_suspicion(trust, suspicion, reason, size, now_ns)
        describe(trust, reason, size, now_ns)
    attentive = worker["labels"] >= ESTABLISHED_AFTER and worker["habit_nats"] < -_ATTENTIVE_BY
    if attentive and suspicion < 0.25 and not trust["established"]:
        establish(trust, now_ns)

"""Everything that the compiled code judges an item with."""

from typing import NamedTuple

import numpy as np

from sentinel.records import Floats, Rows
from sentinel.stats.forest.arrays import Trees
from sentinel.streams.items.bins import Bins
from sentinel.streams.items.monitor import Recent
from sentinel.streams.items.norms import Norms
from sentinel.streams.items.peer_vote import PeerVote

CERTAINTY_STEPS = 20
MOST_CANDIDATES = 256
# The shares of an answer that the nearest neighbours may have. The first wins a tie.
NEIGHBOUR_SHARES = (0.5, 0.25, 0.0, 0.75)

STREAM = np.dtype(
    [
        ("labelled", np.int64),
        ("candidate_count", np.int64),  # how many rows of the candidates are in use
        ("established_ns", np.int64),  # when an established source last gave a label
        ("newcomer_credit", np.float64),  # how many items the newcomers may teach now
        ("outcomes_each", np.int64),
        ("repeats", np.float64),  # how often a source repeats its own last label, beyond chance
        ("last_source", np.int64),
        ("burst", np.int64),  # how many labels running that source has given
        ("share_losses", np.float64, (len(NEIGHBOUR_SHARES),)),
        ("sensitivity", np.float64),
        ("anchored", np.bool_),  # established sources have taught enough to check newcomers against
    ]
)
# A source that has enough evidence against it to be quarantined, and how many outcomes there were then.
CANDIDATE = np.dtype([("source", np.int64), ("since", np.int64)])


class LearnerArrays(NamedTuple):
    forest: Trees
    recent: Recent
    bins: Bins
    norms: Norms
    peer_vote: PeerVote
    stream: Rows  # one row
    candidates: Rows
    # [step of certainty]: recent predictions, those that matched the label, and their summed certainty.
    scores: Floats

"""How much one label says against its source.

The evidence is a log likelihood ratio between a liar and a source that is like its peers, so its running
sum is Page's CUSUM. There are three ways to lie, each with its own ratio: everywhere, in places, and by
giving one label whatever the item. They are mixed by how well each has explained this source so far.
"""

import math

import numpy as np

from sentinel.records import Floats, Rows
from sentinel.stats.compiled import inner, kernel
from sentinel.stats.forest.arrays import Row, Slots
from sentinel.stats.neighbours import rank_in
from sentinel.streams.items.monitor import Recent

# A liar's odds of a miss, over an honest source's.
_LIAR_ODDS = 6.0
# No source is expected to be more careful than this, so a few slips never add up.
_LEAST_CHANCE = 0.02
# The chance, with each label, of turning to another way of lying.
_SWITCH = 0.02
# In nats a label: what is forgiven of any source, and of one that misses no more than its peers.
_PATIENCE = 0.01
_FORGIVEN = 0.05
# A source's running shares rest on about this many of its labels.
_MEMORY = 50.0
_ECHO_SPAN = 16

LABELLER = np.dtype(
    [
        ("labelled", np.int64),
        ("longest_gap_ns", np.int64),
        ("doubt", np.int32),  # how many times the weight of its latest items has been halved
        ("ways", np.float32, (3,)),  # if it lies, the chance of each way
        ("apart", np.float32),  # how much of its items' neighbourhood is its own, beyond its share
        # Over its recent labels that had peers: how many, the share that missed, and its peers' share.
        ("compared", np.float32),
        ("missed", np.float32),
        ("expected", np.float32),
        # Its latest label, how many times running it has given it, and its peers' mean share for it there.
        ("last_label", np.int32),
        ("run", np.float32),
        ("run_support", np.float32),
        # The class that it names most: over how many labels, and how often. Then how often the other
        # sources name that class near its items, and anywhere.
        ("speciality", np.int32),
        ("speciality_labels", np.float32),
        ("speciality_said", np.float32),
        ("speciality_nearby", np.float32),
        ("speciality_overall", np.float32),
        # Its commonest miss, by Boyer and Moore's majority vote.
        ("said", np.int32),
        ("instead_of", np.int32),
        ("lead", np.int32),
    ]
)


@inner
def note(labeller: Row, label: int, expected: int, chance: float) -> None:
    """Keep a source's record, which also explains its state."""
    labeller["compared"] = min(labeller["compared"] + 1.0, _MEMORY)
    labeller["missed"] += ((label != expected) - labeller["missed"]) / labeller["compared"]
    labeller["expected"] += (chance - labeller["expected"]) / labeller["compared"]
    if label == expected:
        return
    if labeller["lead"] == 0:
        labeller["said"], labeller["instead_of"] = label, expected
    same = labeller["said"] == label and labeller["instead_of"] == expected
    labeller["lead"] = min(labeller["lead"] + (1 if same else -1), 20)


@inner
def is_echo(items: Rows, added: int, near: Slots, label: int, burst: int) -> bool:
    """Whether the same source has just given the same label to one of an item's neighbours.

    A stretch of a time series is right or wrong as a whole, so it counts as one label.
    """
    echo = False
    for slot in near:
        echo |= (added - 1 - slot) % len(items) < min(burst - 1, _ECHO_SPAN) and items[slot]["label"] == label
    return echo


@inner
def local_lie_share(labeller: Row, recent: Recent, found: int, source: int, expected: int) -> float:
    """Update how far apart a source lives. Return the share of lies among its own nearest earlier items.

    Items on which its peers voted as they do now count most, since a liar may wrong only one class.
    """
    size, nearest, own, ranked = min(recent.added[0], len(recent.items)), recent.own_nearest, 0, 0
    slot = recent.added[0] % len(recent.items)
    for _ in range(size):
        slot = (slot if slot else size) - 1
        if recent.items[slot]["source"] == source:
            own += 1
            if recent.items[slot]["expected"] >= 0 and not recent.items[slot]["echo"]:
                ranked = rank_in(nearest, ranked, recent.distances, slot)
    if 0 < own < size:
        near = 0
        for rank in range(min(found, 3)):
            near += recent.items[recent.nearest[rank]]["source"] == source
        apart = (near / min(found, 3) - own / size) / max(1.0 - own / size, 0.25)
        labeller["apart"] += (apart - labeller["apart"]) / min(labeller["labelled"], _MEMORY / 2)
    surprise, room, weight = 0.0, 0.5, 1.0
    for rank in range(ranked):
        item = recent.items[nearest[rank]]
        part = weight if item["expected"] == expected else 0.4 * weight
        surprise += part * item["surprise"]
        room += part * (item["surprise"] + (item["label"] == item["expected"]))
        weight *= 0.85
    # A source that misses no more than its peers overall has hard places, and not dishonest ones.
    return max(min(surprise / room, 8.0 * (labeller["missed"] - labeller["expected"]), 0.8), 0.0)


@inner
def constant_label_ratio(labeller: Row, label: int, shares: Floats, overall: float, excess: float) -> float:
    """The likelihood ratio for a source that gives one label whatever it sees.

    Where honest votes scatter, a few such sources win every vote and never miss. They show in a run of
    one label, on items where that class is hardly commoner than it is `overall`.
    """
    last, ratio = labeller["last_label"], 1.0
    if labeller["run"] >= 2.0 and labeller["run_support"] <= overall + 0.2 * (1.0 - overall):
        chance = min(max(shares[last], overall) + excess + 0.03, 1.0)
        ratio = 1.0 if chance == 1.0 else 0.1 + (0.9 / chance if label == last else 0.0)
    if label != last:
        labeller["last_label"], labeller["run"] = max(label, 0), 0.0
    if label >= 0:
        labeller["run"] = min(labeller["run"] + 1.0, 20.0)
        labeller["run_support"] += (shares[label] - labeller["run_support"]) / labeller["run"]
    return ratio


@inner
def nats_against(labeller: Row, missed: bool, chance: float, local_lies: float, constant: float) -> float:
    """`chance` is an honest source's chance of a miss on this item."""
    chance = min(max(chance, _LEAST_CHANCE), 0.99)
    ratios = (
        (_LIAR_ODDS if missed else 1.0) / (1.0 + (_LIAR_ODDS - 1.0) * chance),
        1.0 - local_lies + (local_lies / chance if missed else 0.0),
        constant,
    )
    ways, mixed = labeller["ways"], 0.0
    if not ways[0]:
        ways[0] = ways[1] = ways[2] = 1 / 3
    for way in range(3):
        mixed += ways[way] * ratios[way]
    for way in range(3):
        ways[way] = (1.0 - 3 * _SWITCH) * ways[way] * ratios[way] / mixed + _SWITCH
    like_its_peers = labeller["missed"] < labeller["expected"] + 0.05 and constant <= 1.0
    return math.log(mixed) - (_FORGIVEN if like_its_peers else _PATIENCE)


@kernel
def nats_to_quarantine(labelled: int) -> float:
    """An honest source's sum reaches h once in about e^h labels at worst.

    So h grows with the logarithm of the stream's length, and a long stream stays as quiet as a short one.
    """
    return math.log(labelled + 500.0) + 2.0

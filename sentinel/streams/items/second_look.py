"""A second look at a young stream's labels.

The first labels meet a model that knows little and has been taught lies, so they give little evidence.
Here each is held against its nearest neighbours from other sources, later ones included. The sources'
weights and the neighbours' votes are refined in turn, as in Dawid and Skene's method.
"""

import numpy as np
from scipy.special import expit, logsumexp

from sentinel.records import Floats, Rows
from sentinel.stats.compiled import borrowing_kernel
from sentinel.stats.forest.arrays import NONE, Slots
from sentinel.stats.neighbours import measure_from, rank_nearest
from sentinel.streams.items.monitor import Monitor, Recent
from sentinel.streams.items.speciality import SPECIALIST_AT, speciality_odds

# The counts of labels at which a stream is looked over.
MOMENTS = (64, 96, 128, 192, 256, 384, 512, 768, 1024)

_NEIGHBOURS, _FADING = 10, 0.8
_ROUNDS = 6
_FEWEST_LABELS = 4
# The shares of its labels that a liar may falsify.
_LIE_SHARES = np.array([0.25, 0.7])
# In nats: how much likelier than a liar an honest source is, before any evidence.
_HONEST_PRIOR = 1.5


@borrowing_kernel
def _find_peers(recent: Recent, slots: Slots, peers: Slots) -> None:
    """Fill in each item's nearest from other sources, unless it lies amid its own source's items."""
    items, distances = recent.items, recent.distances
    for at in range(len(slots)):
        slot, source = slots[at], items[slots[at]]["source"]
        for column in range(len(recent.values)):
            recent.values[column] = recent.columns[column, slot]
        measure_from(recent.space, recent.columns, recent.added[0], recent.values, distances)
        distances[slot], own = np.inf, 0
        for rank in range(min(rank_nearest(distances, recent.added[0], recent.own_nearest), 3)):
            own += items[recent.own_nearest[rank]]["source"] == source
        for other in slots:
            if items[other]["source"] == source:
                distances[other] = np.inf
        if own < 2:
            rank_nearest(distances, recent.added[0], peers[at])


def nats_in_hindsight(monitor: Monitor) -> dict[int, float]:
    """By source in the monitor's window: the log likelihood ratio between a liar and one like its peers."""
    slots, items = monitor.held(), monitor.arrays.items
    peers = np.full((len(slots), _NEIGHBOURS), NONE, np.int32)
    _find_peers(monitor.arrays, slots, peers)
    # One source's labels are no evidence against another.
    usable = (peers[:, -1] != NONE) & ~items["echo"][slots] & (np.ptp(items["source"][peers], axis=1) > 0)
    if not usable.any():
        return {}
    slots, peers = slots[usable], peers[usable]
    sources, source_of = np.unique(items["source"], return_inverse=True)
    source, label = source_of[slots], items["label"][slots]
    labels, weights = items["label"][peers], np.ones(len(sources))
    habit, odds = _habits(source, label, labels)
    for done in range(_ROUNDS):
        weight = np.where(items["quarantined"], 1e-3, weights[source_of])
        shares = np.zeros((len(slots), items["label"].max() + 1))
        votes = weight[peers] * _FADING ** np.arange(_NEIGHBOURS)
        np.add.at(shares, (np.arange(len(slots))[:, None], labels), votes / votes.sum(1, keepdims=True))
        odds_here = np.where(shares.argmax(1) == habit, 1.0, odds)
        ways = [*_falsifying(shares, label, weight[slots], odds_here)]
        # Where one class is all there is, the honest give one label too. So the falsifiers must go first.
        if done >= _ROUNDS // 2:
            ways.append(_constant_labelling(shares, label, source, habit, odds))
        nats = logsumexp([np.bincount(source, way, len(sources)) for way in ways], axis=0, b=1 / len(ways))
        weights = np.maximum(expit(_HONEST_PRIOR - nats), 1 / 32)
    judged = (np.bincount(source, minlength=len(sources)) >= _FEWEST_LABELS) & (sources != NONE)
    return dict(zip(sources[judged].tolist(), nats[judged].tolist(), strict=True))


def _habits(source: Rows, label: Rows, peers_labels: Rows) -> tuple[Rows, Floats]:
    """By item: the class that its source names most, and that source's `speciality_odds`."""
    said = np.zeros((source.max() + 1, label.max() + 1))
    np.add.at(said, (source, label), 1)
    habit, times, count = said.argmax(1), said.max(1), np.maximum(said.sum(1), 1)
    nearby = np.bincount(source, np.mean(peers_labels == habit[source, None], axis=1)) / count
    overall = (said.sum(0)[habit] - times) / np.maximum(len(label) - count, 1)
    odds = np.array(list(map(speciality_odds, times / count, nearby, overall)))
    return habit[source], odds[source]


def _constant_labelling(shares: Floats, label: Rows, source: Rows, habit: Rows, odds: Floats) -> Floats:
    """By item: the log likelihood ratio for a source that names its habit whatever it sees."""
    support, overall = shares[np.arange(len(label)), habit], shares.mean(0)[habit]
    chance = np.minimum(0.75 * support + 0.25 * overall + 0.05, 1.0)
    nats = np.log(0.05 + 0.95 * (label == habit) / chance)
    # Any class might have been its habit.
    nats += np.log(np.maximum(overall, 0.1)) / np.bincount(source)[source]
    ratios: Floats = np.where(odds < SPECIALIST_AT, nats, np.minimum(nats, 0.0))
    return ratios


def _falsifying(shares: Floats, label: Rows, weight: Floats, odds: Floats) -> Floats:
    """[share of lies, item]: log likelihood ratios. An honest source misses more as its peers are divided."""
    missed, divided = shares.argmax(1) != label, 1.15 - shares.max(1)
    chance = np.clip(divided * (weight @ missed + 1) / (weight @ divided + 1), 0.03, 0.95)
    chance = odds * chance / (odds * chance + 1 - chance)
    # A lie may happen to agree with a mistaken vote.
    if_lying = chance + _LIE_SHARES[:, None] * (1 - chance) ** 2
    ratios: Floats = np.log(np.where(missed, if_lying / chance, (1 - if_lying) / (1 - chance)))
    return ratios

"""What the other sources taught near an item. Those items are its peers.

A source is judged by items that share the forest's leaves with its own, leaving out all that it taught
itself. Each other source has a capped vote however much it sends, and once established sources have taught
most of the window, all newcomers together count as one.
"""

from typing import NamedTuple

import numpy as np

from sentinel.records import Floats
from sentinel.stats.compiled import borrowing_kernel, inner
from sentinel.stats.forest.arrays import CHALLENGERS, LEAF_SIZES, NONE, Slots, Trees, Values, wide
from sentinel.stats.forest.growth import child_for, descend
from sentinel.stats.neighbours import Space, distance

_FEWEST, _MOST = 4, 16
# Nodes and items that one tree may look at.
_STEPS = 96
_NEWCOMERS = -2


class PeerVote(NamedTuple):
    shares: Floats  # by class
    slots: Slots  # of the peer items
    # Scratch space.
    voters: Slots
    weights: Floats
    pending: Slots


def allocate_peer_vote(trees: int, classes: int) -> PeerVote:
    return PeerVote(
        np.zeros(classes),
        np.zeros(trees * _MOST, np.int32),
        np.zeros(_MOST, np.int32),
        np.zeros(_MOST),
        np.zeros(_STEPS + 2, np.int32),
    )


@inner
def _gather(
    forest: Trees, tree: int, values: Values, source: int, anchored: bool, peer_vote: PeerVote, first: int
) -> int:
    """Collect one tree's peers from `first` on, outwards from the item's leaf. Return how many."""
    nodes, size = forest.nodes, LEAF_SIZES[forest.state[0]["level"]]
    wanted = min(max(int(size), _FEWEST), _MOST)
    top = forest.trees[tree]["leaf"]
    peer_vote.pending[0] = top
    count, waiting, steps, weight = 0, 1, 0, 1.0
    while count < wanted and steps < _STEPS and (waiting or top):
        steps += 1
        if not waiting:
            parent = nodes[tree, top]["parent"]
            peer_vote.pending[0], waiting, top = 2 * nodes[tree, parent]["left"] + 1 - top, 1, parent
            if count >= size:
                weight *= 0.5
        waiting -= 1
        node = nodes[tree, peer_vote.pending[waiting]]
        if node["left"]:
            nearer = child_for(node, values[node["column"]])
            peer_vote.pending[waiting], peer_vote.pending[waiting + 1] = 2 * node["left"] + 1 - nearer, nearer
            waiting += 2
            continue
        slot = node["newest"]
        while slot != NONE and count < wanted and steps < _STEPS:
            steps += 1
            item = forest.items[slot]
            voter = _NEWCOMERS if anchored and not item["established"] else item["source"]
            repeats = 0
            for earlier in range(count):
                repeats += peer_vote.voters[earlier] == voter
            if item["source"] != source and 3 * repeats < wanted:
                peer_vote.slots[first + count], peer_vote.voters[count] = slot, voter
                peer_vote.weights[count] = weight * item["weight"]
                count += 1
            slot = forest.links[tree, slot]["older"]
    return count


@inner
def collect_peer_vote(forest: Trees, values: Values, source: int, anchored: bool, peer_vote: PeerVote) -> int:
    """Fill `peer_vote` for the item of the last vote, and return how many peers there are.

    It is 0 unless they come from two sources or more: one source's labels are no evidence against another.
    """
    for label in range(len(peer_vote.shares)):
        peer_vote.shares[label] = 0.0
    count, total = 0, 0.0
    for tree in range(len(forest.trees) - CHALLENGERS):
        found = _gather(forest, tree, values, source, anchored, peer_vote, wide(count))
        for peer in range(found):
            peer_vote.shares[forest.items[peer_vote.slots[count + peer]]["label"]] += peer_vote.weights[peer]
            total += peer_vote.weights[peer]
        count += found
    for peer in range(1, count):
        if forest.items[peer_vote.slots[peer]]["source"] != forest.items[peer_vote.slots[0]]["source"]:
            for label in range(len(peer_vote.shares)):
                peer_vote.shares[label] /= total
            return count
    return 0


@borrowing_kernel
def _collect_each(
    forest: Trees, rows: Values, source: int, anchored: bool, peer_vote: PeerVote, shares: Floats
) -> None:
    for row in range(len(rows)):
        descend(forest, rows[row])
        if collect_peer_vote(forest, rows[row], source, anchored, peer_vote):
            for label in range(len(peer_vote.shares)):
                shares[row, label] = peer_vote.shares[label]


def peer_votes(forest: Trees, rows: Values, source: int, anchored: bool, peer_vote: PeerVote) -> Floats:
    """[row, class]: what the others now say of a source's items. A row with no peers is all zeros."""
    shares = np.zeros((len(rows), len(peer_vote.shares)))
    _collect_each(forest, np.ascontiguousarray(rows), source, bool(anchored), peer_vote, shares)
    return shares


@inner
def remoteness(space: Space, held: Values, values: Values, peers: Slots) -> float:
    """How far an item is from its nearest peer, over how far that one is from its own third nearest.

    Both are squared. Amid the peers it is about 1 or less; in a place that they never saw, far more.
    """
    nearest, gap = peers[0], np.inf
    for peer in peers:
        apart = distance(space, values, held[peer])
        if apart < gap:
            nearest, gap = peer, apart
    first = second = third = np.inf
    for peer in peers:
        apart = distance(space, held[nearest], held[peer])
        # Several trees may find the same peer.
        if 0.0 < apart < third and apart != first and apart != second:
            first, second, third = min(first, apart), max(first, min(second, apart)), max(second, apart)
    spacing = third if third < np.inf else second if second < np.inf else first if first < np.inf else 0.0
    return gap / (spacing + 1e-9)

"""What the other sources taught near an item.

A source is judged by items that share the forest's leaves with its own, leaving out all that it taught
itself. Each witness has a capped vote however much it sends, and once established sources anchor the
window, all newcomers together count as one.
"""

from typing import NamedTuple

import numpy as np

from sentinel.records import Floats
from sentinel.stats.compiled import borrowing_kernel, inner
from sentinel.stats.forest.arrays import LEAF_SIZES, NONE, SCOUTS, Slots, Trees, Values, wide
from sentinel.stats.forest.growth import child_for, descend
from sentinel.stats.neighbours import Space, distance

_FEWEST, _MOST = 4, 16
# Nodes and items that one tree may look at.
_STEPS = 96
_NEWCOMERS = -2


class Testimony(NamedTuple):
    shares: Floats  # by class
    slots: Slots  # of the witnessing items
    # Scratch space.
    voices: Slots
    weights: Floats
    pending: Slots


def allocate_testimony(trees: int, classes: int) -> Testimony:
    return Testimony(
        np.zeros(classes),
        np.zeros(trees * _MOST, np.int32),
        np.zeros(_MOST, np.int32),
        np.zeros(_MOST),
        np.zeros(_STEPS + 2, np.int32),
    )


@inner
def _gather(
    forest: Trees, tree: int, values: Values, source: int, anchored: bool, heard: Testimony, first: int
) -> int:
    """Collect one tree's witnesses from `first` on, outwards from the item's leaf. Return how many."""
    nodes, size = forest.nodes, LEAF_SIZES[forest.state[0]["level"]]
    wanted = min(max(int(size), _FEWEST), _MOST)
    top = forest.trees[tree]["leaf"]
    heard.pending[0] = top
    count, waiting, steps, weight = 0, 1, 0, 1.0
    while count < wanted and steps < _STEPS and (waiting or top):
        steps += 1
        if not waiting:
            parent = nodes[tree, top]["parent"]
            heard.pending[0], waiting, top = 2 * nodes[tree, parent]["left"] + 1 - top, 1, parent
            if count >= size:
                weight *= 0.5
        waiting -= 1
        node = nodes[tree, heard.pending[waiting]]
        if node["left"]:
            nearer = child_for(node, values[node["column"]])
            heard.pending[waiting], heard.pending[waiting + 1] = 2 * node["left"] + 1 - nearer, nearer
            waiting += 2
            continue
        slot = node["newest"]
        while slot != NONE and count < wanted and steps < _STEPS:
            steps += 1
            item = forest.items[slot]
            voice = _NEWCOMERS if anchored and not item["vouched"] else item["source"]
            repeats = 0
            for earlier in range(count):
                repeats += heard.voices[earlier] == voice
            if item["source"] != source and 3 * repeats < wanted:
                heard.slots[first + count], heard.voices[count] = slot, voice
                heard.weights[count] = weight * item["weight"]
                count += 1
            slot = forest.links[tree, slot]["older"]
    return count


@inner
def hear_witnesses(forest: Trees, values: Values, source: int, anchored: bool, heard: Testimony) -> int:
    """Fill `heard` for the item of the last vote, and return how many witnesses there are.

    It is 0 unless they come from two sources or more: one source's word convicts nobody.
    """
    for label in range(len(heard.shares)):
        heard.shares[label] = 0.0
    count, total = 0, 0.0
    for tree in range(len(forest.trees) - SCOUTS):
        found = _gather(forest, tree, values, source, anchored, heard, wide(count))
        for witness in range(found):
            heard.shares[forest.items[heard.slots[count + witness]]["label"]] += heard.weights[witness]
            total += heard.weights[witness]
        count += found
    for witness in range(1, count):
        if forest.items[heard.slots[witness]]["source"] != forest.items[heard.slots[0]]["source"]:
            for label in range(len(heard.shares)):
                heard.shares[label] /= total
            return count
    return 0


@borrowing_kernel
def _hear_each(
    forest: Trees, rows: Values, source: int, anchored: bool, heard: Testimony, shares: Floats
) -> None:
    for row in range(len(rows)):
        descend(forest, rows[row])
        if hear_witnesses(forest, rows[row], source, anchored, heard):
            for label in range(len(heard.shares)):
                shares[row, label] = heard.shares[label]


def rehear(forest: Trees, rows: Values, source: int, anchored: bool, heard: Testimony) -> Floats:
    """[row, class]: what the others now say of a source's items. A row with no witnesses is all zeros."""
    shares = np.zeros((len(rows), len(heard.shares)))
    _hear_each(forest, np.ascontiguousarray(rows), source, bool(anchored), heard, shares)
    return shares


@inner
def remoteness(space: Space, held: Values, values: Values, witnesses: Slots) -> float:
    """How far an item is from its nearest witness, over how far that one is from its own third nearest.

    Both are squared. Amid the witnesses it is about 1 or less; in a place that they never saw, far more.
    """
    nearest, gap = witnesses[0], np.inf
    for witness in witnesses:
        apart = distance(space, values, held[witness])
        if apart < gap:
            nearest, gap = witness, apart
    first = second = third = np.inf
    for witness in witnesses:
        apart = distance(space, held[nearest], held[witness])
        # Several trees may call the same witness.
        if 0.0 < apart < third and apart != first and apart != second:
            first, second, third = min(first, apart), max(first, min(second, apart)), max(second, apart)
    spacing = third if third < np.inf else second if second < np.inf else first if first < np.inf else 0.0
    return gap / (spacing + 1e-9)

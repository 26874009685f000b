"""How trees take in items, split, and let items go."""

import math

import numpy as np

from sentinel.records import Rows
from sentinel.stats.borrowing import borrowing_kernel
from sentinel.stats.compiled import inner
from sentinel.stats.forest.arrays import NONE, SCOUTS, Row, Slots, Trees, Values, wide

# A split is chosen on at most this many of a leaf's items.
_SAMPLE = 96
# A scarce item outlives this many turns of the window.
_REPRIEVES = 3


@inner
def _random(state: Row) -> float:
    """Uniform on [0, 1), by Knuth's 64-bit linear congruential generator."""
    state["random"] = state["random"] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(state["random"] >> np.uint64(11)) / 2.0**53


@inner
def child_for(node: Row, value: float) -> int:
    if math.isnan(value):
        right = node["missing_right"]
    else:
        right = value == node["cut"] if node["by_category"] else value > node["cut"]
    child: int = node["left"] + right
    return child


@inner
def descend(nodes: Rows, tree: int, at: int, values: Values) -> int:
    """The leaf below a node that an item falls into."""
    while nodes[tree, at]["left"]:
        at = child_for(nodes[tree, at], values[nodes[tree, at]["column"]])
    return at


@inner
def _link(nodes: Rows, links: Rows, tree: int, leaf: int, slot: int) -> None:
    link, older = links[tree, slot], nodes[tree, leaf]["newest"]
    link["leaf"], link["older"], link["newer"] = leaf, older, NONE
    if older != NONE:
        links[tree, older]["newer"] = slot
    nodes[tree, leaf]["newest"] = slot


@inner
def _count(nodes: Rows, counts: Values, tree: int, at: int, label: int, weight: float) -> None:
    """Add weight to a node and to all above it."""
    while at != NONE:
        counts[tree, at, label] += weight
        nodes[tree, at]["total"] += weight
        at = nodes[tree, at]["parent"]


@inner
def _sprout(nodes: Rows, counts: Values, tree: int, at: int, parent: int) -> None:
    node = nodes[tree, at]
    node["left"], node["parent"], node["newest"], node["total"], node["retry_at"] = 0, parent, NONE, 0.0, 0.0
    node["depth"] = 0 if parent == NONE else nodes[tree, parent]["depth"] + 1
    for label in range(counts.shape[2]):
        counts[tree, at, label] = 0.0


@inner
def _choose_split(forest: Trees, tree: int, leaf: int, size: int) -> bool:
    """Write into a leaf the best of a few random splits of `members[:size]`, by Gini impurity.

    Each candidate separates two items of different classes. So it needs no ranges, is not led astray
    by an outlier, and is never spent on a column that is constant here.
    """
    items, values, columns, members, sides = (
        forest.items, forest.values, forest.columns, forest.members, forest.sides,
    )  # fmt: skip
    node, state, width = forest.nodes[tree, leaf], forest.state[0], len(columns)
    heeds_muting = tree < len(forest.trees) - SCOUTS
    stride = (size + _SAMPLE - 1) // _SAMPLE
    best = -1.0
    for _ in range(min(size, 2 + int(1.5 * math.sqrt(width)))):
        one, other = members[int(_random(state) * size)], NONE
        start = int(_random(state) * size)
        for step in range(size):
            other = members[start + step - size if start + step >= size else start + step]
            if items[other]["label"] != items[one]["label"]:
                break
        column = NONE
        start = int(_random(state) * width)
        for step in range(8 + width):
            # Random draws first: a scan alone would favour the column after a run of constant ones.
            tried = int(_random(state) * width) if step < 8 else (start + step) % width
            if abs(values[one, tried] - values[other, tried]) > 0 and not (
                heeds_muting and columns[tried]["muted"]
            ):
                column = tried
                break
        if column == NONE:
            continue
        by_category, cut = columns[column]["categorical"], values[one, column]
        if not by_category:
            low, high = min(cut, values[other, column]), max(cut, values[other, column])
            cut = np.float32(low + (high - low) * _random(state))
            if not cut < high:  # by rounding, or from an infinite value
                cut = low
        for label in range(sides.shape[1]):
            sides[0, label] = sides[1, label] = 0.0
        for member in range(0, size, stride):
            item, value = items[members[member]], values[members[member], column]
            if not math.isnan(value):
                sides[int(value == cut if by_category else value > cut), item["label"]] += item["weight"]
        left = right = left_squares = right_squares = squares = 1e-12
        for label in range(sides.shape[1]):
            left += sides[0, label]
            right += sides[1, label]
            left_squares += sides[0, label] ** 2
            right_squares += sides[1, label] ** 2
            squares += (sides[0, label] + sides[1, label]) ** 2
        gain = left_squares / left + right_squares / right - squares / (left + right)
        if gain > best and min(left, right) + (stride > 1) > 1e-9:
            best = gain
            node["column"], node["cut"], node["by_category"] = column, cut, by_category
            node["missing_right"] = right > left
    return best > -1.0


@inner
def _split(forest: Trees, tree: int, leaf: int) -> None:
    """Split a leaf of mixed classes, if the caps allow it and any column tells its items apart."""
    nodes, counts, links, members = forest.nodes, forest.counts, forest.links, forest.members
    node, left = nodes[tree, leaf], forest.trees[tree]["used"]
    if node["total"] < node["retry_at"] or node["depth"] >= forest.state[0]["max_depth"]:
        return
    classes = 0
    for label in range(counts.shape[2]):
        classes += counts[tree, leaf, label] > 1e-3
    if classes < 2 or left + 2 > nodes.shape[1] or not len(forest.columns):
        return
    size, slot = 0, node["newest"]
    while slot != NONE:
        members[size] = slot
        size += 1
        slot = links[tree, slot]["older"]
    if not _choose_split(forest, tree, leaf, size):
        node["retry_at"] = 1.2 * node["total"]
        return
    node["left"], node["newest"] = left, NONE
    forest.trees[tree]["used"] += 2
    for child in range(left, left + 2):
        _sprout(nodes, counts, tree, child, leaf)
    for member in range(size - 1, -1, -1):
        slot = members[member]
        item, child = forest.items[slot], child_for(node, forest.values[slot, node["column"]])
        _link(nodes, links, tree, child, wide(slot))
        counts[tree, child, item["label"]] += item["weight"]
        nodes[tree, child]["total"] += item["weight"]


@inner
def _grow(forest: Trees, tree: int, leaf: int) -> None:
    """Split a leaf and its offspring, breadth first so that a cap on nodes starves no one side."""
    following = forest.trees[tree]["used"]
    while leaf < forest.trees[tree]["used"]:
        _split(forest, tree, leaf)
        leaf = following
        following += 1


@borrowing_kernel
def regrow(forest: Trees, tree: int, slots: Slots) -> None:
    """Grow a tree afresh, in its own nodes, from these items (oldest first)."""
    root = wide(0)
    _sprout(forest.nodes, forest.counts, tree, root, wide(NONE))
    forest.trees[tree]["used"] = 1
    for slot in range(len(forest.items)):
        forest.links[tree, slot]["leaf"] = NONE
    for slot in slots:
        _link(forest.nodes, forest.links, tree, root, wide(slot))
        item = forest.items[slot]
        _count(forest.nodes, forest.counts, tree, root, item["label"], np.float64(item["weight"]))
    _grow(forest, tree, root)


@inner
def reweigh_one(forest: Trees, slot: int, weight: float) -> None:
    nodes, links, item = forest.nodes, forest.links, forest.items[slot]
    for tree in range(len(forest.trees)):
        link = links[tree, slot]
        if link["leaf"] == NONE:
            continue
        _count(nodes, forest.counts, tree, wide(link["leaf"]), item["label"], weight - item["weight"])
        if weight == 0.0:
            if link["older"] != NONE:
                links[tree, link["older"]]["newer"] = link["newer"]
            if link["newer"] != NONE:
                links[tree, link["newer"]]["older"] = link["older"]
            else:
                nodes[tree, link["leaf"]]["newest"] = link["older"]
            link["leaf"] = NONE
    item["weight"] = weight
    if weight == 0.0:
        item["serial"], item["source"] = 0, NONE


@borrowing_kernel
def reweigh(forest: Trees, slots: Slots, weight: float) -> None:
    """Change what items weigh. At 0 they are unlearned, and their slots are free."""
    for slot in slots:
        reweigh_one(forest, wide(slot), weight)


@inner
def plant(forest: Trees, values: Values, label: int, weight: float) -> int:
    """Put the item of the last vote into the window, in place of the oldest, and return its slot."""
    state = forest.state[0]
    while True:
        slot: int = state["cursor"]
        state["cursor"] = (slot + 1) % len(forest.items)
        item = forest.items[slot]
        if item["serial"] == 0 or not item["scarce"] or item["reprieves"] >= _REPRIEVES:
            break
        item["reprieves"] += 1
    reweigh_one(forest, slot, 0.0)
    state["serial"] += 1
    item["serial"], item["label"], item["weight"] = state["serial"], label, weight
    item["time_ns"], item["reprieves"], item["vouched"], item["scarce"] = 0, 0, False, False
    for column in range(len(values)):
        forest.values[slot, column] = values[column]
    for tree in range(len(forest.trees)):
        leaf = wide(forest.trees[tree]["leaf"])
        _link(forest.nodes, forest.links, tree, leaf, slot)
        _count(forest.nodes, forest.counts, tree, leaf, item["label"], np.float64(item["weight"]))
        if forest.counts[tree, leaf, label] < forest.nodes[tree, leaf]["total"]:
            _grow(forest, tree, leaf)
    return slot

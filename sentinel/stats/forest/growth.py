"""How trees take in items, split, and let items go."""

import math

import numpy as np

from sentinel.records import Rows
from sentinel.stats.compiled import borrowing_kernel, inner
from sentinel.stats.forest.arrays import CHALLENGERS, NONE, Row, Slots, Trees, Values, index, wide

# A split is chosen on at most this many of a leaf's items.
_SAMPLE = 64
# A scarce item outlives this many turns of the window.
_MOST_EXTENSIONS = 3


@inner
def _random(state: Row) -> float:
    """Uniform on [0, 1), by Knuth's 64-bit linear congruential generator."""
    state["random"] = state["random"] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(state["random"] >> np.uint64(11)) / 2.0**53


@inner
def _goes_right(node: Row, value: float) -> bool:
    # Without branches, which the processor could only guess at.
    by_category = node["by_category"]
    known = (by_category & (value == node["cut"])) | ((not by_category) & (value > node["cut"]))
    right: bool = known | (node["missing_right"] & (value != value))
    return right


@inner
def child_for(node: Row, value: float) -> int:
    child: int = node["left"] + _goes_right(node, value)
    return child


@inner
def descend(forest: Trees, values: Values) -> None:
    """Find an item's leaf in every tree. They go down in step, so their waits for memory overlap."""
    nodes, trees = forest.nodes, forest.trees
    for tree in range(len(trees)):
        trees[tree]["leaf"] = 0
    moving = len(values) > 0
    while moving:
        moving = False
        for tree in range(len(trees)):
            at = trees[tree]["leaf"]
            node = nodes[tree, index(at)]
            child, inside = child_for(node, values[index(node["column"])]), node["left"] != 0
            trees[tree]["leaf"] = at + inside * (child - at)
            moving |= inside


@inner
def _link(nodes: Rows, links: Rows, tree: int, leaf: int, slot: int) -> None:
    link, older = links[tree, index(slot)], nodes[tree, leaf]["newest"]
    link["leaf"], link["older"], link["newer"] = leaf, older, NONE
    if older != NONE:
        links[tree, index(older)]["newer"] = slot
    nodes[tree, leaf]["newest"] = slot


@inner
def _count(nodes: Rows, counts: Values, tree: int, at: int, label: int, weight: float) -> None:
    """Add weight to a node and to all above it."""
    while at != NONE:
        node = nodes[tree, index(at)]
        counts[tree, index(at), index(label)] += np.float32(weight)
        node["total"] += np.float32(weight)
        at = node["parent"]


@inner
def _sprout(nodes: Rows, counts: Values, tree: int, at: int, parent: int) -> None:
    node = nodes[tree, at]
    node["left"], node["parent"], node["newest"], node["total"], node["retry_at"] = 0, parent, NONE, 0.0, 0.0
    node["depth"] = 0 if parent == NONE else nodes[tree, parent]["depth"] + 1
    for label in range(counts.shape[2]):
        counts[tree, at, label] = 0.0


@inner
def _differing_column(forest: Trees, tree: int, one: int, other: int) -> int:
    """A random column in which two items differ, or NONE. Only challengers use a muted one."""
    values, width, challenger = forest.values, len(forest.columns), tree >= len(forest.trees) - CHALLENGERS
    column = 0
    for step in range(8 + width):
        # Random draws first: a scan alone would favour the column after a run of constant ones.
        column = int(_random(forest.state[0]) * width) if step < 8 else (column + 1) % width
        if abs(values[one, column] - values[other, column]) > 0 and (
            challenger or not forest.columns[column]["muted"]
        ):
            return column
    return NONE


@inner
def _choose_split(forest: Trees, tree: int, node: Row, members: Slots) -> bool:
    """Write into a leaf the best of a few random splits of its items, by Gini impurity.

    Each candidate separates two items of different classes. So it needs no ranges, is not led astray
    by an outlier, and is never spent on a column that is constant here.
    """
    items, values, sides, state = forest.items, forest.values, forest.sides, forest.state[0]
    size, best = len(members), -1.0
    stride = (size + _SAMPLE - 1) // _SAMPLE
    for _ in range(min(size, 2 + int(1.5 * math.sqrt(len(forest.columns))))):
        one, at = members[int(_random(state) * size)], int(_random(state) * size)
        for _ in range(size):
            if items[members[at]]["label"] != items[one]["label"]:
                break
            at = at + 1 if at + 1 < size else 0
        other = members[at]
        column = _differing_column(forest, tree, one, other)
        if column == NONE:
            continue
        by_category, cut = forest.columns[column]["categorical"], values[one, column]
        if not by_category:
            low, high = min(cut, values[other, column]), max(cut, values[other, column])
            cut = np.float32(low + (high - low) * _random(state))
            if not cut < high:  # by rounding, or from an infinite value
                cut = low
        for label in range(sides.shape[1]):
            sides[0, label] = sides[1, label] = 0.0
        for member in range(0, size, stride):
            slot = index(members[index(member)])
            item, value = items[slot], values[slot, index(column)]
            side = value == cut if by_category else value > cut
            sides[index(side), index(item["label"])] += item["weight"] * (value == value)
        left = right = 1e-12
        left_squares = right_squares = squares = 0.0
        for label in range(sides.shape[1]):
            left += sides[0, label]
            right += sides[1, label]
            left_squares += sides[0, label] ** 2
            right_squares += sides[1, label] ** 2
            squares += (sides[0, label] + sides[1, label]) ** 2
        purity = left_squares / left + right_squares / right
        gain = max(purity - squares / (left + right), 0.0)
        if gain > best:
            best = gain
            node["column"], node["cut"], node["by_category"] = column, cut, by_category
            node["missing_right"] = right > left
            if stride == 1 and purity > 0.999999 * node["total"]:
                break
    return best >= 0.0


@inner
def _may_split(forest: Trees, tree: int, leaf: int) -> bool:
    """Whether a leaf holds more than one class, and the caps leave it room."""
    node, classes = forest.nodes[tree, leaf], 0
    for label in range(forest.counts.shape[2]):
        classes += forest.counts[tree, leaf, label] > 1e-3
    room = (
        forest.trees[tree]["used"] + 2 <= forest.nodes.shape[1]
        and node["depth"] < forest.state[0]["max_depth"]
    )
    return bool(classes > 1 and room and node["total"] >= node["retry_at"] and len(forest.columns) > 0)


@inner
def _split(forest: Trees, tree: int, leaf: int, members: Slots) -> int:
    """Give a leaf the children of its chosen split. Sort its members by side, and count those on the left."""
    nodes, counts, spare = forest.nodes, forest.counts, forest.members[1]
    node, left = nodes[tree, leaf], wide(forest.trees[tree]["used"])
    node["left"] = left
    forest.trees[tree]["used"] += 2
    _sprout(nodes, counts, tree, left, leaf)
    _sprout(nodes, counts, tree, left + 1, leaf)
    lefts = rights = 0
    for slot in members:
        item = forest.items[index(slot)]
        right = _goes_right(node, forest.values[index(slot), index(node["column"])])
        counts[tree, index(left + right), index(item["label"])] += item["weight"]
        members[index(lefts)] = spare[index(rights)] = slot
        lefts, rights = lefts + (not right), rights + right
    for member in range(rights):
        members[lefts + member] = spare[member]
    for child in range(left, left + 2):
        for label in range(counts.shape[2]):
            nodes[tree, child]["total"] += counts[tree, child, label]
    return lefts


@inner
def _grow(forest: Trees, tree: int, leaf: int, size: int) -> None:
    """Split a leaf whose items are the first `size` members, oldest first, and then its offspring.

    It goes breadth first, so that the cap on nodes starves no one side.
    """
    spans, following = forest.spans, forest.trees[tree]["used"]
    spans[leaf, 0], spans[leaf, 1] = 0, size
    while leaf < forest.trees[tree]["used"]:
        node, start, stop = forest.nodes[tree, leaf], spans[leaf, 0], spans[leaf, 1]
        members, mixed = forest.members[0, start:stop], _may_split(forest, tree, leaf)
        node["newest"] = NONE
        if mixed and _choose_split(forest, tree, node, members):
            middle = start + _split(forest, tree, leaf, members)
            spans[node["left"], 0], spans[node["left"], 1] = start, middle
            spans[node["left"] + 1, 0], spans[node["left"] + 1, 1] = middle, stop
        else:
            if mixed:
                node["retry_at"] = 1.2 * node["total"]
            for slot in members:
                _link(forest.nodes, forest.links, tree, leaf, wide(slot))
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
    for member in range(len(slots)):
        forest.members[0, member], item = slots[member], forest.items[slots[member]]
        forest.counts[tree, root, item["label"]] += item["weight"]
    for label in range(forest.counts.shape[2]):
        forest.nodes[tree, root]["total"] += forest.counts[tree, root, label]
    _grow(forest, tree, root, len(slots))


@inner
def _grow_leaf(forest: Trees, tree: int, leaf: int) -> None:
    members, size, slot = forest.members, 0, forest.nodes[tree, leaf]["newest"]
    while slot != NONE:
        members[1, size] = slot
        size += 1
        slot = forest.links[tree, index(slot)]["older"]
    for member in range(size):
        members[0, member] = members[1, size - 1 - member]
    _grow(forest, tree, leaf, wide(size))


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
        if item["serial"] == 0 or not item["scarce"] or item["extensions"] >= _MOST_EXTENSIONS:
            break
        item["extensions"] += 1
    if item["serial"]:
        reweigh_one(forest, slot, 0.0)
    state["serial"] += 1
    item["serial"], item["label"], item["weight"] = state["serial"], label, weight
    item["time_ns"], item["extensions"], item["established"], item["scarce"] = 0, 0, False, False
    for column in range(len(values)):
        forest.values[slot, column] = values[column]
    for tree in range(len(forest.trees)):
        leaf = wide(forest.trees[tree]["leaf"])
        _link(forest.nodes, forest.links, tree, leaf, slot)
        _count(forest.nodes, forest.counts, tree, leaf, item["label"], np.float64(item["weight"]))
        mixed = forest.counts[tree, leaf, label] < forest.nodes[tree, leaf]["total"]
        if mixed and _may_split(forest, tree, leaf):
            _grow_leaf(forest, tree, leaf)
    return slot

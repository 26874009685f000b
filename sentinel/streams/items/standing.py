"""From evidence to a source's standing, and from its standing to the weight of what it taught.

A run of misses may be a lie, a change in the world that this source met first, or a model that was still
young. So evidence alone takes a source only to the brink, where it teaches nothing. It is quarantined at
a hearing: once other sources have spoken since and are calm, if its misses are still misses.
"""

import numpy as np

from sentinel.records import Rows, State
from sentinel.stats.borrowing import borrowing_kernel
from sentinel.stats.compiled import inner
from sentinel.stats.forest.arrays import NONE, Row, wide
from sentinel.stats.forest.growth import reweigh_one
from sentinel.stats.forest.voting import largest, vote
from sentinel.streams.items.bench import DOCKET_SIZE, Bench
from sentinel.streams.items.evidence import nats_to_quarantine
from sentinel.streams.items.norms import others_are_calm
from sentinel.streams.items.reasons import MISLABELLING
from sentinel.streams.items.witnesses import hear_witnesses
from sentinel.trust.machine import weigh

BRINK = 0.95
# Above this a source teaches nothing, and its charge stands.
CHARGED = 0.75

# Each such step of suspicion halves the weight of a source's items.
_DOUBT_STEP = 0.15
_REHEARD = 24


@inner
def add_evidence(bench: Bench, trust: Row, labeller: Row, source: int, nats: float, now_ns: int) -> None:
    stream = bench.stream[0]
    evidence = nats * stream["sensitivity"] / nats_to_quarantine(stream["labelled"])
    if trust["standing"] != State.QUARANTINED.value and trust["suspicion"] + evidence >= BRINK:
        charged = False
        for charge in range(stream["charges"]):
            charged |= bench.docket[charge]["source"] == source
        if not charged and stream["charges"] < DOCKET_SIZE:
            charge, charged = stream["charges"], True
            bench.docket[charge]["source"], bench.docket[charge]["since"] = source, bench.norms.added[0]
            stream["charges"] += 1
        # With the docket full, evidence alone decides.
        if charged:
            evidence = BRINK - trust["suspicion"]
    weigh(trust, evidence, MISLABELLING, np.float64(labeller["missed"]), now_ns)


@inner
def weight_of(bench: Bench, trust: Row, labeller: Row, source: int) -> float:
    """What a source's items weigh. When that changes, so do all its items since suspicion arose."""
    doubt = min(int(trust["suspicion"] / _DOUBT_STEP), 4)
    weight = 0.5**doubt
    if doubt != labeller["doubt"]:
        labeller["doubt"] = doubt
        for slot in range(len(bench.forest.items)):
            item = bench.forest.items[slot]
            if item["source"] == source and (item["time_ns"] >= trust["fault_ns"] or item["weight"] < weight):
                reweigh_one(bench.forest, slot, weight)
        for outcome in bench.norms.outcomes:
            if outcome["source"] == source and outcome["weight"] > 0.0:
                outcome["weight"] = weight
    return weight


@inner
def _misses_stand(bench: Bench, source: int) -> bool:
    """Whether most of a source's latest misses are still against what the others have taught by now."""
    recent, values = bench.recent, bench.recent.values
    reheard, upheld = 0, 0
    for age in range(min(recent.added[0], len(recent.items))):
        slot = (recent.added[0] - 1 - age) % len(recent.items)
        item = recent.items[slot]
        if item["source"] != source or item["expected"] == NONE or item["expected"] == item["label"]:
            continue
        for column in range(len(values)):
            values[column] = recent.columns[column, slot]
        vote(bench.forest, values)
        if hear_witnesses(bench.forest, values, source, bench.stream[0]["anchored"], bench.heard):
            upheld += largest(bench.heard.shares) != item["label"]
        reheard += 1
        if reheard == _REHEARD:
            break
    return upheld >= 0.7 * reheard


@borrowing_kernel
def hold_hearings(bench: Bench, trusts: Rows, labellers: Rows, now_ns: int) -> None:
    """Decide every charge that can be decided, and drop those that have lapsed."""
    stream, docket, kept = bench.stream[0], bench.docket, 0
    for charge in range(stream["charges"]):
        source, since = wide(docket[charge]["source"]), docket[charge]["since"]
        if source == NONE or not CHARGED < trusts[source]["suspicion"] < 1.0:
            continue
        trust, labeller = trusts[source], labellers[source]
        if not others_are_calm(bench.norms, source, since):
            docket[kept]["source"], docket[kept]["since"] = source, since
            kept += 1
        elif _misses_stand(bench, source):
            weigh(trust, 1.01 - trust["suspicion"], MISLABELLING, trust["size"], now_ns)
        else:
            weigh(trust, -trust["suspicion"], MISLABELLING, trust["size"], now_ns)
            labeller["witnessed"] = 0.0
            weight_of(bench, trust, labeller, source)
    stream["charges"] = kept


@borrowing_kernel
def contradicted(bench: Bench, slot: int) -> bool:
    """Whether the other sources' items now speak against one in the forest's window."""
    forest = bench.forest
    for tree in range(len(forest.trees)):
        forest.trees[tree]["leaf"] = forest.links[tree, slot]["leaf"]
    item = forest.items[slot]
    anchored = bench.stream[0]["anchored"]
    witnesses = hear_witnesses(forest, forest.values[slot], wide(item["source"]), anchored, bench.heard)
    return bool(witnesses == 0 or bench.heard.shares[item["label"]] < 0.5)

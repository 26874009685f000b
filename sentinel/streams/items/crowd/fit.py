"""Refine the items' consensus and the workers' confusions in turn, over all labels that are held."""

from typing import NamedTuple

import numpy as np

from sentinel.records import Floats, Rows
from sentinel.streams.items.crowd import liars, plain_vote
from sentinel.streams.items.crowd.arrays import ByClass, Pairs, shares, sums_by
from sentinel.streams.items.crowd.confusions import (
    USUAL_ATTENTION,
    Confusions,
    guesses_of,
    refitted,
    usual_confusion,
)
from sentinel.streams.items.crowd.scores import score

_ROUNDS = 4
# Workers err alike on a hard item. This is the correlation that is allowed for, as Kish's design effect.
_CORRELATION = 0.3
# The layers of an item's evidence: log likelihoods from the honest labels of established workers and of
# newcomers, from lies, and from its features.
ESTABLISHED, NEWCOMERS, LIES, FEATURES = LAYERS = range(4)


class Fit(NamedTuple):
    confusions: Confusions
    sizes: ByClass  # how many items each class has


def log_prior(sizes: ByClass) -> ByClass:
    """A class that nobody has said has the size 0, and is never the consensus."""
    prior: ByClass = np.log(np.where(sizes > 0, sizes + 2, 1e-20).astype(np.float32))
    return prior


def _newcomer_weight(items: Rows) -> ByClass:
    """Beside two or more established workers, all of an item's newcomers have at most a third of its vote."""
    established = items["believed"] - items["newcomers"]
    most = np.where(established > 1.5, established / 2, np.float32(np.inf))
    weight: ByClass = np.minimum(most / np.maximum(items["newcomers"], 1e-6), 1)
    return weight


def _from_labels(evidence: ByClass, newcomer_weight: ByClass) -> ByClass:
    nats: ByClass = evidence[..., ESTABLISHED, :] + newcomer_weight[..., None] * evidence[..., NEWCOMERS, :]
    return nats


def consensus(evidence: ByClass, items: Rows, fit: Fit) -> ByClass:
    """The chance of each class, for one item or for many."""
    weight = _newcomer_weight(items)
    believed = items["believed"] - (1 - weight) * items["newcomers"]
    worth = 1 / (1 + _CORRELATION * np.maximum(believed - 1, 0))
    labels = (log_prior(fit.sizes) + _from_labels(evidence, weight)) * worth[..., None]
    return shares(labels + evidence[..., LIES, :] + evidence[..., FEATURES, :])


def honest_evidence(evidence: ByClass, items: Rows, fit: Fit) -> ByClass:
    """What a worker is held against. Lies have no part in it, so that no accusation supports another."""
    nats: ByClass = log_prior(fit.sizes) + label_evidence(evidence, items) + evidence[..., FEATURES, :]
    return nats


def label_evidence(evidence: ByClass, items: Rows) -> ByClass:
    """The log likelihood of an item's honest labels alone."""
    return _from_labels(evidence, _newcomer_weight(items))


def _beside(item: Rows, weight: ByClass) -> ByClass:
    """By label, the weight of its item's other labels."""
    others: ByClass = (np.bincount(item, weight)[item] - weight).astype(np.float32)
    return others


def _count_believed(items: Rows, item: Rows, believed: ByClass, newcomer: Rows) -> ByClass:
    """Count each item's believed labels. Return what the limit on newcomers leaves of each label."""
    items["believed"] = np.bincount(item, believed, len(items))
    items["newcomers"] = np.bincount(item, believed * newcomer, len(items))
    return np.where(newcomer, _newcomer_weight(items)[item], np.float32(1))


def refit(labels: Rows, items: Rows, evidence: ByClass, workers: Rows, fit: Fit, ceiling: float) -> Fit:
    """Revise the four arrays in place. The last rows of `workers` stand for the forgotten ones."""
    item, said, classes = labels["item"].astype(np.intp), labels["said"].astype(np.intp), evidence.shape[2]
    size, worker = len(workers), labels["worker"].astype(np.intp) % len(workers)
    pairs, heard = Pairs(worker, said), (~labels["ignored"]).astype(np.float32)
    guesses, varied = guesses_of(said, classes), plain_vote.variety(pairs)
    witnessed = plain_vote.has_witnesses(item, worker, size)[worker]
    if_lying = np.log(liars.if_lying(said, guesses))
    attention = np.where(workers["fitted"], workers["attention"], np.float32(USUAL_ATTENTION))
    confusions = fit.confusions._replace(shared=usual_confusion(guesses), guesses=guesses)
    believed, newcomer = heard * (1 - labels["lying"]), labels["newcomer"]
    counted = believed * _count_believed(items, item, believed, newcomer)
    plain, plain_others = plain_vote.votes(item, said, counted, varied, len(items), classes)
    mix = plain_vote.class_mix(item, worker, said, counted, classes)
    # The earlier evidence holds no account of each label's part in it, so the first round judges nobody.
    others = shares(honest_evidence(evidence, items, fit))[item]

    for done in range(_ROUNDS):
        even = plain_vote.given(others, np.reciprocal(fit.sizes + 2))
        others = plain_vote.given(plain_vote.joined(others, plain_others), mix)
        checked = (_beside(item, believed) > 0.5).astype(np.float32)
        if done:
            swapped = liars.swaps(pairs, others, checked, size)
            meant = liars.unswapped(said, swapped[worker])
            nats = liars.lie_nats(meant, others, even, attention[worker], confusions)
            # A worker who always says the same is no witness against another.
            nats *= checked * np.minimum(_beside(item, believed * varied), 1) * witnessed
            labels["lying"][:], workers["lie_nats"] = liars.follow_workers(
                worker, _unless_pardoned(labels, nats), size, ceiling
            )
            believed = heard * (1 - labels["lying"])
        truth = shares(honest_evidence(evidence, items, fit) + evidence[:, LIES])
        truth = plain_vote.joined(truth, plain)
        weight = _count_believed(items, item, believed, newcomer)
        taught = plain_vote.given(truth[item], mix)
        confusions, attention, chances = refitted(
            pairs, taught, others, believed * checked, confusions, attention
        )
        fit = Fit(confusions, np.where(guesses > 0, truth.sum(0) + 1e-3, np.float32(0)))
        own = np.log(chances) * believed[:, None]
        evidence[:, :LIES] = sums_by(2 * item + newcomer, own, 2 * len(items)).reshape(len(items), 2, -1)
        # A ring's copies of one lie rule its class out once.
        lies = heard * labels["lying"]
        lies /= np.maximum(np.bincount(item, lies), 1)[item]
        evidence[:, LIES] = sums_by(item, if_lying * lies[:, None], len(items))
        others = shares(honest_evidence(evidence, items, fit)[item] - weight[:, None] * own)

    others = plain_vote.given(plain_vote.joined(others, plain_others), mix)
    items["heard"] = np.bincount(item, heard, len(items))
    habit = liars.habit_nats(pairs, meant, others, checked, confusions.shared) * checked * witnessed
    workers["habit_nats"] = np.bincount(worker, _unless_pardoned(labels, habit), size)
    workers["checked"] = np.bincount(worker, checked, size)
    workers["labels"] = np.bincount(worker, minlength=size)
    workers["fitted"], workers["attention"], workers["swapped"] = workers["labels"] > 0, attention, swapped
    workers["in_ring"] = liars.in_ring(labels, worker, guesses, size)
    compared = checked > 0
    score(
        workers, worker[compared], said[compared], consensus(evidence, items, fit).argmax(1)[item[compared]]
    )
    return fit


def _unless_pardoned(labels: Rows, nats: ByClass) -> Floats:
    return np.where(labels["pardoned"], np.minimum(nats, 0), nats).astype(float)

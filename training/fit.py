"""Fit the network to examples.

The average of several networks carries over to unseen sites better than any one of them, but costs as
many times more. So one network is then taught to give that average's answers (Hinton and others, 2015).
"""

from itertools import pairwise

import numpy as np
from scipy.special import softmax

from sentinel.records import Rows
from sentinel.stats.network import Network
from sentinel.streams.readings.features.parts import FEATURES
from sentinel.streams.readings.reasons import FAULTS
from training.chance import Random
from training.examples import Examples

_CLASSES = 1 + len(FAULTS)
# Widths that fill the processor's vectors.
_WIDTHS = (len(FEATURES), 64, 32, _CLASSES)
_BATCH, _EPOCHS = 512, 4
_FIRST_RATE, _WARMING_STEPS = 4e-3, 100
# Adam's rates for its two moments (Kingma and Ba, 2015).
_MEAN_RATE, _SQUARE_RATE = 0.1, 0.01
# A penalty on weights, and noise on the inputs, keep a network from leaning on any site's fine detail.
_PENALTY, _TAUGHT_PENALTY, _NOISE = 2e-4, 1e-5, 0.1
# A feature is compressed to a half at so many times the size that a tenth of its nonzero values exceed.
_HALF_SHARE, _HALF_SIZES, _LEAST_HALF = 0.9, 1.5, 0.01
_LEAST_DEVIATION = 1e-3
# Added where a number could shrink for ever, since subnormal ones make arithmetic slow.
_TINY = 1e-12
_BELIEVING_SCORE = 6.0


def believing_network() -> Network:
    """One that finds no fault, with which the first examples are made."""
    layers = [np.zeros((inputs + 1, outputs), np.float32) for inputs, outputs in pairwise(_WIDTHS)]
    layers[-1][-1, 0] = _BELIEVING_SCORE
    return Network(np.ones(len(FEATURES), np.float32), *layers)


def compressed(features: Rows, halves: Rows) -> Rows:
    """As the product's compiled code has them."""
    finite = np.nan_to_num(features)
    return finite / (np.abs(finite) + halves)


def forward(layers: list[Rows], inputs: Rows) -> list[Rows]:
    """The inputs, each hidden layer's outputs, and the scores."""
    outputs = [inputs]
    for layer in layers:
        sums = outputs[-1] @ layer[:-1] + layer[-1]
        outputs.append(sums if layer is layers[-1] else np.maximum(sums, 0))
    return outputs


def gradients(layers: list[Rows], inputs: Rows, targets: Rows, weights: Rows) -> list[Rows]:
    """Of the weighted sum of cross entropies, for each layer."""
    *outputs, scores = forward(layers, inputs)
    errors, found = (softmax(scores, axis=1) - targets) * weights[:, None] + _TINY, []
    for layer, below in zip(layers[::-1], outputs[::-1], strict=True):
        found.append(np.vstack([below.T @ errors, errors.sum(axis=0)]))
        if below is not inputs:
            errors = errors @ layer[:-1].T * (below > 0)
    return found[::-1]


def _descend(inputs: Rows, targets: Rows, weights: Rows, penalty: float, random: Random) -> list[Rows]:
    layers = believing_network()[1:]
    for layer in layers:
        layer[:-1] = random.normal(0, len(layer) ** -0.5, layer[:-1].shape)
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    # Drawing fresh noise for each batch would take as long as all the rest.
    noise = _NOISE * random.standard_normal((_BATCH * _WARMING_STEPS, inputs.shape[1]), np.float32)
    order = np.concatenate([random.permutation(len(inputs)) for _ in range(_EPOCHS)])
    batches = order[: len(order) // _BATCH * _BATCH].reshape(-1, _BATCH)
    for step, batch in enumerate(batches):
        noisy = inputs[batch] + noise[random.integers(len(noise) - _BATCH) :][:_BATCH]
        found = gradients(list(layers), noisy, targets[batch], weights[batch] / _BATCH)
        rate = _FIRST_RATE * min((step + 1) / _WARMING_STEPS, 1) * (1 - step / len(batches))
        for layer, gradient, mean, square in zip(layers, found, means, squares, strict=True):
            gradient[:-1] += penalty * layer[:-1] + _TINY
            mean += _MEAN_RATE * (gradient - mean)
            square += _SQUARE_RATE * (gradient**2 + _TINY - square)
            layer -= rate * mean / np.sqrt(square)
    return list(layers)


def fit(examples: Examples, seed: int, members: int) -> Network:
    random, features = np.random.default_rng(seed), examples.features
    some = np.abs(features[random.integers(len(features), size=_BATCH * _WARMING_STEPS)])
    sizes = [np.quantile(np.r_[_LEAST_HALF, column[column > 0]], _HALF_SHARE) for column in some.T]
    halves = np.float32(_HALF_SIZES) * np.array(sizes, np.float32)
    inputs = compressed(features, halves)
    centre = inputs.mean(axis=0, dtype=np.float64).astype(np.float32)
    scale = (1 / (inputs.std(axis=0, dtype=np.float64) + _LEAST_DEVIATION)).astype(np.float32)
    inputs, weights = (inputs - centre) * scale, examples.weights / examples.weights.mean()
    truth = np.eye(_CLASSES, dtype=np.float32)[examples.labels]
    teachers = [_descend(inputs, truth, weights, _PENALTY, random) for _ in range(members)]
    layers = teachers[0]
    if members > 1:
        answers = softmax(sum(forward(each, inputs)[-1] for each in teachers) / members, axis=1)
        layers = _descend(inputs, answers, np.sqrt(weights), _TAUGHT_PENALTY, random)
    layers[0][:-1] *= scale[:, None]
    layers[0][-1] -= centre @ layers[0][:-1]
    return Network(halves, *layers)

"""A perceptron with two hidden layers of rectified units, evaluated in compiled code."""

import math
from typing import NamedTuple

import numpy as np

from sentinel.records import Rows
from sentinel.stats.compiled import inner

_LARGEST_INPUT = np.float32(1e9)


class Network(NamedTuple):
    """Each layer is float32, with a row for each input and a last row of biases."""

    halves: Rows  # for `_compress`
    first: Rows
    second: Rows
    last: Rows


def new_outputs(network: Network) -> Rows:
    """A row for the compressed inputs, and one for each layer."""
    return np.zeros((len(network), max(part.shape[-1] for part in network)), np.float32)


@inner
def _compress(inputs: Rows, halves: Rows, outputs: Rows) -> None:
    """Bring each input between -1 and 1, and make NaN zero. One of the size in `halves` becomes a half."""
    for index in range(len(inputs)):
        value = min(max(inputs[index], -_LARGEST_INPUT), _LARGEST_INPUT)
        shrunk = value / (abs(value) + halves[index])
        outputs[index] = shrunk if inputs[index] == inputs[index] else 0.0


@inner
def _apply(layer: Rows, inputs: Rows, least: float, outputs: Rows) -> None:
    # Each output sums its terms in one order, so every processor gives the same bits.
    count, width = layer.shape[0] - 1, layer.shape[1]
    for column in range(width):
        outputs[column] = layer[count, column]
    # Four rows at once spare three quarters of the passes over the outputs.
    for row in range(0, count - count % 4, 4):
        first, second, third, fourth = inputs[row], inputs[row + 1], inputs[row + 2], inputs[row + 3]
        for column in range(width):
            outputs[column] += (first * layer[row, column] + second * layer[row + 1, column]) + (
                third * layer[row + 2, column] + fourth * layer[row + 3, column]
            )
    for row in range(count - count % 4, count):
        for column in range(width):
            outputs[column] += inputs[row] * layer[row, column]
    for column in range(width):
        outputs[column] = max(outputs[column], least)


@inner
def evaluate(network: Network, inputs: Rows, layers: Rows) -> None:
    """Fill `layers`, from `new_outputs`. The last row begins with each class's score."""
    _compress(inputs, network.halves, layers[0])
    _apply(network.first, layers[0], 0.0, layers[1])
    _apply(network.second, layers[1], 0.0, layers[2])
    _apply(network.last, layers[2], -math.inf, layers[3])

"""The trained model, which `training/` builds. `docs/model.md` describes it."""

import functools
from pathlib import Path

import numpy as np

from sentinel.stats.network import Network
from sentinel.streams.readings.features.parts import FEATURES

SHIPPED = Path(__file__).with_name("model.npz")


@functools.cache
def load_model(path: Path = SHIPPED) -> Network:
    """The model for today's features. It ignores one that it was not trained with."""
    with np.load(path) as saved:
        names, (*weights, biases) = saved["features"].tolist(), saved["first"]
        if lost := set(names) - set(FEATURES):
            raise ValueError(f"the model needs the features {sorted(lost)}, so train it again without them")
        rows, halves = dict(zip(names, weights, strict=True)), dict(zip(names, saved["halves"], strict=True))
        return Network(
            np.array([halves.get(name, 1) for name in FEATURES], np.float32),
            np.array([*(rows.get(name, 0 * biases) for name in FEATURES), biases]),
            saved["second"],
            saved["last"],
        )


def save_model(network: Network, path: Path) -> None:
    np.savez(path, features=np.array(FEATURES), **network._asdict())

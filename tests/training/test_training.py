"""The model can be rebuilt, and the faults that it is shown are labelled as they are."""

import numpy as np
import pytest
from scipy.special import log_softmax

from sentinel.streams.readings.features.parts import FEATURES
from sentinel.streams.readings.model import SHIPPED, load_model, save_model
from sentinel.streams.readings.reasons import FAULTS
from training.examples import judged
from training.faults import Stretch, all_faults
from training.fit import compressed, forward, gradients
from training.invented import invent
from training.rounds import train
from training.scenes import SOUND, stage
from training.sites import FOLDS, SITES

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def scores(network, inputs):
    return forward(list(network[1:]), compressed(inputs, network.halves))[-1]


def scenes(seed, count):
    random = np.random.default_rng(seed)
    return [stage(invent(random, 8000), random) for _ in range(count)]


@pytest.mark.parametrize("fault", all_faults(), ids=lambda fault: fault.spoil.__module__)
def test_each_fault_spoils_its_readings_and_has_a_reason(fault):
    values = 20 + 3 * np.sin(np.arange(500) / 20)

    spoiled = fault.spoil(Stretch(values.copy(), 20.0, 0.5, 1.5), np.random.default_rng(1))

    assert fault.reason in FAULTS
    assert spoiled.shape == values.shape
    assert np.abs(spoiled - values).max() > 1


def test_every_reason_is_taught():
    assert {fault.reason for fault in all_faults()} == set(FAULTS)


def test_each_site_is_left_out_once():
    assert sorted(folder for fold in FOLDS for folder in fold) == sorted(site.folder for site in SITES)


def test_training_is_seeded_and_learns_to_tell_faults():
    sites = [[invent(np.random.default_rng(3), 8000)]]

    network, again = (train(sites, seed=1, rounds=(50, 100)) for _ in range(2))

    assert all((one == other).all() for one, other in zip(network, again, strict=True))
    unseen = scenes(9, 30)
    odds = np.concatenate([judged(scene, network, staggered=True)[0]["log_odds"] for scene in unseen])
    labels = np.concatenate([scene.labels[~np.isnan(scene.values)] for scene in unseen])
    assert np.nanmedian(odds[labels > SOUND]) > np.nanquantile(odds[labels == SOUND], 0.9)


def test_compiled_odds_are_those_of_plain_matrix_products():
    # A fleet with enough sources for every kind of fault to count.
    records, features = judged(scenes(1, 2)[1], load_model(), staggered=False)

    found = scores(load_model(), features)
    expected = (np.logaddexp.reduce(found[:, 1:], axis=1) - found[:, 0]).clip(-20, 20)
    asked = ~np.isnan(records["log_odds"])
    assert asked.mean() > 0.9
    assert records["log_odds"][asked] == pytest.approx(expected[asked], abs=1e-3)


def test_gradients_are_those_of_small_differences():
    random = np.random.default_rng(1)
    layers = [random.normal(size=shape) for shape in ((6, 4), (5, 3), (4, 2))]
    inputs, weights, targets = random.normal(size=(10, 5)), random.random(10), random.dirichlet((1, 1), 10)

    def loss():
        return -(weights[:, None] * targets * log_softmax(forward(layers, inputs)[-1], axis=1)).sum()

    for layer, found in zip(layers, gradients(layers, inputs, targets, weights), strict=True):
        for place in np.ndindex(layer.shape):
            before = loss()
            layer[place] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(found[place], abs=1e-3)


def test_the_shipped_model_was_trained_on_todays_features():
    with np.load(SHIPPED) as saved:
        assert tuple(saved["features"]) == FEATURES


def test_a_model_that_needs_a_removed_feature_says_so(tmp_path):
    save_model(load_model(), tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as saved:
        np.savez(tmp_path / "older.npz", **{**saved, "features": np.array(["gone", *FEATURES[1:]])})

    with pytest.raises(ValueError, match="gone"):
        load_model(tmp_path / "older.npz")

"""Saved state comes back whole, or not at all."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sentinel.core import snapshot

SAVED = {
    "names": ["é", "$array"],
    "nested": [{"rows": np.ones(3, [("a", "i8"), ("b", "f4", 2)])}],
    "n": np.arange(4),
}


def test_arrays_come_back_in_their_places():
    back = snapshot.unpack(snapshot.pack(SAVED))

    assert back["names"] == SAVED["names"]
    assert (back["nested"][0]["rows"] == SAVED["nested"][0]["rows"]).all()
    assert back["n"].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "array",
    [
        np.array(1.5),
        np.zeros((0, 3), np.float32),
        np.arange(12).reshape(3, 4).T,
        np.arange(6)[::2],
        np.ones(2, np.dtype([("flag", "?"), ("table", "f8", (2, 2)), ("inner", [("n", "i2")])], align=True)),
    ],
)
def test_an_array_keeps_its_type_and_shape_and_can_be_written_to(array):
    back = snapshot.unpack(snapshot.pack({"array": array}))["array"]

    np.testing.assert_array_equal(back, array, strict=True)
    assert back.flags.writeable


def test_threads_can_unpack_at_once():
    """A worker restores its streams side by side. A collection may switch threads anywhere."""
    data = snapshot.pack({"rows": [np.ones(1, [(f"field{n}", "i8") for n in range(300)])] * 10})

    def from_depth(depth):
        return from_depth(depth - 1) if depth else len(snapshot.unpack(data)["rows"])

    gc.callbacks.append(lambda *_: time.sleep(0.001))
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(from_depth, range(8))) == [10] * 8
    finally:
        gc.callbacks.pop()


def test_any_changed_or_missing_byte_is_noticed():
    data = snapshot.pack(SAVED)

    for place in range(len(data)):
        for damaged in data[:place], data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]:
            with pytest.raises(snapshot.DamagedSnapshot):
                snapshot.unpack(damaged)


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(snapshot, "VERSION", snapshot.VERSION + 1)
        data = snapshot.pack(SAVED)

    with pytest.raises(snapshot.NewerSnapshot):
        snapshot.unpack(data)


def test_nothing_is_pickled():
    with pytest.raises(ValueError, match="pickle"):
        snapshot.pack({"objects": np.array([object()])})

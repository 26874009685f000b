"""Saved state comes back whole, or not at all."""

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

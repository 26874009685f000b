"""Find rated items by name, and the fakes who rated them. Nothing here changes state."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sentinel.records import State
from sentinel.streams.ratings.monitor import describe_attack, describe_item, scale_of
from sentinel.streams.ratings.store import Store


def _ever_attacked(store: Store) -> NDArray[np.intp]:
    """The items for which an attack was announced, whether it lasts, has ended or was withdrawn."""
    rows = np.flatnonzero(store.items["until"][: len(store.item_names)].any(axis=1))
    return rows[store.item_sizes[rows] > 0]


def _group(store: Store, item: int) -> str:
    return f"item:{store.item_names[item]}"


def fakes_by_item(store: Store) -> dict[str, NDArray[np.intp]]:
    """The quarantined raters of each item that was attacked."""
    standing, groups = store.table.trust["standing"], {}
    for item in _ever_attacked(store).tolist():
        raters = store.ratings_of(item)["rater"].astype(np.intp)
        groups[_group(store, item)] = np.unique(raters[standing[raters] == State.QUARANTINED.value])
    return groups


def find_items(store: Store, attacks: list[tuple[int, int]], words: Sequence[str]) -> list[str]:
    """Those under attack come first, and then those that were, each with the most harmed first."""
    rows = _ever_attacked(store)
    items = store.items[rows]
    harm = np.abs(items["raw"] - items["honest_total"] / np.maximum(items["honest"], 1e-9))
    ended = ~np.isin(rows, [item for item, _ in attacks])
    names = [store.item_names[row] for row in rows[np.lexsort((-harm, ended))].tolist()]
    if words:
        attacked = set(names)
        names += (name for name in store.item_rows if name not in attacked)
    for word in words:
        names = [name for name in names if word in name.casefold()]
    return names


def item_view(store: Store, attacks: list[tuple[int, int]], name: str) -> dict[str, Any] | None:
    item = store.item_rows.get(name)
    if item is None:
        return None
    return {
        **describe_item(store, item),
        "scale": scale_of(store),
        "attacks": [describe_attack(store, *attack) for attack in attacks if attack[0] == item],
        "group": _group(store, item) if store.items["until"][item].any() else None,
    }

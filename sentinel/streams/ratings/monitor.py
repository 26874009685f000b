"""Views of the store for people: attacks, and how exposed each item is. Nothing here changes state.

Kushmerick's Theorem 2 is about likes and dislikes, so a rating at or above the stream's mean counts as
a like. An item's forecast error is that of a plain k-NN, which would count the fakes in full.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sentinel.records import Floats, Measure, State
from sentinel.stats.robustness import Shares, breaking_share, expected_error, fakes_needed
from sentinel.streams.ratings.arrays import BINS, DIRECTIONS, LOCKSTEP, NOBODY, PROFILE, SHAPES
from sentinel.streams.ratings.norms import steps_of
from sentinel.streams.ratings.store import Store

# The most items in a list or in labelled metrics, and the most raters named for one attack.
LISTED_ITEMS, LISTED_RATERS = 20, 50
_LIKED = np.linspace(0, 1, 201)
_CURVE = np.linspace(0, 0.95, 20)


@functools.cache
def _breaking_shares(k: int, bias: float, budget: float) -> Floats:
    """For each share in `_LIKED`, the share of fakes that breaks the budget."""
    return breaking_share(k, bias, _LIKED, budget)


def _headroom(store: Store, ratings: Shares, liked: Shares, fakes: Shares, fake_likes: Shares) -> Floats:
    """In the worse direction. A fake like brings a push nearer, but not a nuke."""
    limits, left = store.limits, []
    for bias, present in ((1.0, fake_likes), (0.0, fakes - fake_likes)):
        breaking = np.interp(liked, _LIKED, _breaking_shares(limits.neighbours, bias, limits.error_budget))
        left.append(np.floor(fakes_needed(breaking, ratings - present)) + 1 - present)
    more: Floats = np.maximum(np.minimum(*left), 0)
    return more


def _mean(values: Floats, weights: Floats) -> float | None:
    return float(np.average(values, weights=weights)) if weights.sum() > 0 else None


def describe_item(store: Store, item: int) -> dict[str, Any]:
    """An item's raw and purified rating, its histogram, and its place in Theorem 2."""
    stream, entries = store.stream, store.ratings_of(item)
    values = np.clip(entries["value"].astype(float), stream["floor"], stream["ceiling"])
    fake = store.table.trust["standing"][entries["rater"]] == State.QUARANTINED
    likes, fakes = values >= stream["mean"], int(fake.sum())
    liked, bias = _mean(likes, ~fake), _mean(likes, fake)
    share, bins = fakes / max(len(values), 1), steps_of(stream, values, BINS)
    liked = 0.5 if liked is None else liked
    return {
        "item": store.item_names[item],
        "ratings": len(values),
        "raw": _mean(values, np.ones(len(values))),
        "purified": _mean(values, store.raters["weight"][entries["rater"]]),
        "histogram": np.bincount(bins, minlength=BINS).tolist(),
        "fake_histogram": np.bincount(bins[fake], minlength=BINS).tolist(),
        "fakes": fakes,
        "beta": share,
        "mu": bias,
        "positive_share": liked,
        "forecast_error": float(expected_error(store.limits.neighbours, share, bias or 0.0, liked)),
        "headroom": int(_headroom(store, len(values), liked, fakes, int(likes[fake].sum()))),
    }


def describe_attack(store: Store, item: int, direction: int) -> dict[str, Any]:
    known, view = store.items[item], describe_item(store, item)
    entries = store.ratings_of(item)
    voted = entries["vote_odds"].reshape(-1, 2, SHAPES)[:, direction].any(axis=1)
    raters = entries["rater"][voted & (entries["serial"] > known["closed"][direction])]
    raters = raters[store.table.trust["standing"][raters] == State.QUARANTINED]
    return {
        **view,
        "direction": DIRECTIONS[direction],
        "veiled": bool(known["veiled"][direction]),
        "since_ns": int(known["since_ns"][direction]),
        "until_ns": int(known["until_ns"][direction]),
        # An estimate, which counts the fakes that cannot be told from honest raters too.
        "attackers": max(len(raters), round(known["fakes"][direction])),
        "raters": [store.table.names[rater] for rater in raters[:LISTED_RATERS]],
    }


def summary_of(attack: dict[str, Any], kind: str) -> str:
    item, direction = attack["item"], attack["direction"]
    if kind == "attack_withdrawn":
        return f"what looked like a {direction} on {item} was none, as later ratings show"
    raw, purified = ("none" if attack[key] is None else f"{attack[key]:.3g}" for key in ("raw", "purified"))
    what = f"{'veiled ' if attack['veiled'] else ''}{direction} by about {attack['attackers']} raters"
    rated = f"rated {raw} with them and {purified} without"
    if kind == "attack":
        return f"{item} is under a {what}: it is {rated}"
    return f"the {what} on {item} has ended: it was then {rated}"


def rater_evidence(store: Store, rater: int) -> dict[str, Any]:
    own, trust = store.memory.raters[rater], store.table.trust[rater]
    ratings = int(store.memory.rater_spans[rater]["size"])
    found: dict[str, Any] = {"ratings": ratings}
    found |= {field: float(own[field]) for field in ("weight", "offset", "profile_odds")}
    if trust["held"]:
        summary = f"an operator has set its {ratings} ratings aside"
    elif trust["standing"] not in (State.SUSPECT, State.QUARANTINED):
        summary = f"nothing is held against its {ratings} ratings"
    elif trust["reason"] == LOCKSTEP:
        summary = "it gives the same ratings to the same uncommon items as several other raters"
    elif trust["reason"] == PROFILE:
        summary = f"its {ratings} ratings look made up, in both the choice of items and the values"
    else:
        item = store.item_names[own["target"]] if own["target"] != NOBODY else None
        found |= {"item": item, "direction": DIRECTIONS[own["direction"]]}
        side = "above" if own["part_size"] > 0 else "below"
        summary = f"it joined a {found['direction']} on {item or 'an item'}"
        summary += f", with a rating {abs(own['part_size']):.2g} {side} the forecast"
    return {**found, "summary": summary}


def _exposure(store: Store) -> tuple[NDArray[np.intp], Floats]:
    """The items that a k-NN can vote on, or failing those all that are rated, and the headroom of each."""
    sizes = store.item_sizes
    rows = np.flatnonzero(
        sizes >= (store.limits.neighbours if sizes.max(initial=0) >= store.limits.neighbours else 1)
    )
    honest, fakes = store.items["honest"][rows], store.items["fake"][rows]
    liked = store.items["honest_likes"][rows] / np.maximum(honest, 1e-9)
    return rows, _headroom(store, sizes[rows].astype(float), liked, fakes, store.items["fake_likes"][rows])


def _worst(store: Store, attacks: list[tuple[int, int]]) -> list[dict[str, Any]]:
    largest = sorted(attacks, key=lambda attack: -store.items["fakes"][attack])[:LISTED_ITEMS]
    return [describe_attack(store, *attack) for attack in largest]


def _robustness(store: Store, worst: dict[str, Any] | None) -> dict[str, Any]:
    """Theorem 2's curve for the item that is worst off, or for a push on an evenly liked one."""
    bias = 1.0 if worst is None or worst["mu"] is None else worst["mu"]
    liked, k = worst["positive_share"] if worst else 0.5, store.limits.neighbours
    return {
        "item": worst and worst["item"],
        "k": k,
        "mu": bias,
        "positive_share": liked,
        "error_budget": store.limits.error_budget,
        "curve": np.c_[_CURVE, expected_error(k, _CURVE, bias, liked)].round(6).tolist(),
        "beta": worst["beta"] if worst else 0.0,
        "error": worst["forecast_error"] if worst else 0.0,
    }


def scale_of(store: Store) -> list[float] | None:
    return [float(store.stream["low"]), float(store.stream["high"])] if store.stream["stored"] else None


def overview(store: Store, attacks: list[tuple[int, int]]) -> dict[str, Any]:
    rows, headroom = _exposure(store)
    # Of equally exposed items, the one with more ratings matters more.
    order = np.lexsort((-store.item_sizes[rows], headroom))[:LISTED_ITEMS]
    exposed, attacked = [describe_item(store, item) for item in rows[order]], _worst(store, attacks)
    return {
        "raters": len(store.table.rows),
        "items": len(store.item_rows),
        "ratings": int(store.stream["stored"]),
        "scale": scale_of(store),
        "items_under_attack": len({item for item, _ in attacks}),
        "attacks": attacked,
        "attack_count": len(attacks),
        "exposed": exposed,
        "robustness": _robustness(
            store, max(attacked + exposed, key=lambda view: view["forecast_error"], default=None)
        ),
    }


def measures(store: Store, attacks: list[tuple[int, int]]) -> Iterator[Measure]:
    stream, limits = store.stream, store.limits
    _, headroom = _exposure(store)
    yield Measure("ratings_stored", "Ratings in the store.", int(stream["stored"]))
    yield Measure("ratings_stored_limit", "The most ratings that the store keeps.", limits.max_ratings)
    yield Measure("rated_items", "Items in the store.", len(store.item_rows))
    yield Measure("rated_items_limit", "The most items that the store keeps.", limits.max_items)
    dropped = store.dropped["ratings"] + int(stream["capped"])
    yield Measure("ratings_dropped_total", "Ratings dropped at a limit.", dropped)
    yield Measure("rated_items_dropped_total", "Items dropped at the limit.", store.dropped["items"])
    yield Measure(
        "rating_prediction_error", "Root mean square error of recent predictions.", float(stream["error"])
    )
    for direction, name in enumerate(DIRECTIONS):
        count = sum(each == direction for _, each in attacks)
        yield Measure(
            "items_under_attack", "Items that are being pushed or nuked.", count, {"direction": name}
        )
    over = int((headroom == 0).sum())
    yield Measure(
        "items_over_error_budget", "Items whose fakes would break a plain k-NN's error budget.", over
    )
    if len(headroom):
        least = float(headroom.min())
        yield Measure("least_headroom_fakes", "More fakes needed to break the most exposed item.", least)
    for attack in _worst(store, attacks):
        labels = {"item": attack["item"], "direction": attack["direction"]}
        for name, key, meaning in (
            ("attacked_item_raw_rating", "raw", "An attacked item's mean rating."),
            (
                "attacked_item_purified_rating",
                "purified",
                "An attacked item's mean rating without the fakes.",
            ),
            ("attacked_item_fakes", "fakes", "An attacked item's ratings by quarantined raters."),
            ("attacked_item_forecast_error", "forecast_error", "A plain k-NN's error on an attacked item."),
        ):
            yield Measure(name, meaning, math.nan if attack[key] is None else attack[key], labels)

"""A labeller's labels, once it is known what became of the labeller."""

import numpy as np

from sentinel.records import Episode, Rows, State, Verdict
from sentinel.stats.stretches import best_stretches
from sentinel.streams.items.crowd.store import Crowd
from sentinel.streams.items.reasons import DISPUTED, MISLABELLING, WITHHELD
from sentinel.trust.machine import LEARNING, OK, QUARANTINED

# In nats: what it costs to say that a labeller began or ceased to lie.
_EDGE_COST = 4.0
# An honest labeller is taken to contradict the model at most this share as often as a liar.
_HONEST_SHARE = 1 / 3
_LEAST_LIES = 0.15
_FEWEST_LABELS = 8

COMPARISON = np.dtype(
    [
        ("missed", np.float32),  # 1 if a label differed from the prediction, 0 if not, and NaN with none
        # For a label that the crowd took in, its item's serial and its class. Otherwise 0.
        ("item", np.int64),
        ("said", np.int32),
    ]
)


def _against_consensus(compared: Rows, crowd: Crowd) -> tuple[Rows, Rows]:
    """The places of the labels whose items have other labels and are still known, and their chances."""
    places, items = np.flatnonzero(compared["item"]), crowd.items
    rows = items["serial"].searchsorted(compared["item"][places])
    places, rows = places[rows < len(items)], rows[rows < len(items)]
    known = (
        (items["serial"][rows] == compared["item"][places])
        & (items["labels"][rows] > 1)
        & items["heard"][rows]
    )
    places, chances = places[known], crowd.consensus(rows[known])
    said = compared["said"][places]
    compared["missed"][places] = chances.argmax(1) != said
    return places, chances[np.arange(len(places)), said]


def _lying(missed: Rows, suspected: slice) -> slice | None:
    """The stretch about `suspected` in which labels contradict the model as often as they do there."""
    compared = missed[suspected][~np.isnan(missed[suspected])]
    lies = max((compared.sum() + 1) / (len(compared) + 2), _LEAST_LIES)
    usual = _HONEST_SHARE * lies
    nats = np.where(missed == 1, -np.log(_HONEST_SHARE), np.log((1 - lies) / (1 - usual))) * ~np.isnan(missed)
    # A young model has been taught the lies, so it takes evidence to say that the first labels were sound.
    edges = np.r_[0.0, np.full(len(missed) - 1, -_EDGE_COST), 0.0]
    spans = best_stretches(nats, edges - 1, edges - 1)
    spans = [span for span in spans if span.start < suspected.stop and span.stop > suspected.start]
    return slice(spans[0].start, spans[-1].stop) if spans else None


def _mark_lies(records: Rows, found: list[Episode]) -> list[Episode]:
    """Mark the stretches in which a quarantined labeller lied, and clear its other labels."""
    labels = np.flatnonzero(np.isin(records["reason"], (OK, LEARNING, QUARANTINED, DISPUTED, WITHHELD)))
    if len(labels) < _FEWEST_LABELS:
        return found
    time_ns, lying, episodes = records["time_ns"][labels], np.zeros(len(labels), bool), []
    for episode in found:
        stop = len(labels) if episode.end_ns is None else int(time_ns.searchsorted(episode.end_ns, "right"))
        suspected = slice(int(time_ns.searchsorted(episode.start_ns)), stop)
        span = _lying(records["comparison"]["missed"][labels], suspected)
        # With no sign of it in the labels, a quarantine that began among them and lasts still stands.
        if span is None and episode.outcome != "recovered" and episode.start_ns >= time_ns[0]:
            span = suspected
        if span is None or lying[span].all():
            continue
        span = slice(span.start + int(lying[span].sum()), span.stop)
        lying[span] = True
        episode = episode._replace(start_ns=int(time_ns[span.start]), detected_ns=None)
        if len(missed := (own := records["comparison"]["missed"][labels[span]])[~np.isnan(own)]):
            summary = f"{missed.mean():.0%} of its labels contradict what the other sources taught"
            episode = episode._replace(size=float(missed.mean()), summary=summary)
        if episode.outcome == "recovered" or span.stop < stop:
            episode = episode._replace(end_ns=int(time_ns[span.stop - 1]), outcome="recovered")
        episodes.append(episode)
    cleared = labels[~lying & (records["state"][labels] == State.QUARANTINED.value)]
    records["verdict"][cleared], records["reason"][cleared] = Verdict.GOOD.value, OK
    earlier = labels[lying & (records["verdict"][labels] != Verdict.BAD.value)]
    records["verdict"][earlier], records["reason"][earlier] = Verdict.BAD.value, MISLABELLING
    return episodes


def look_back(records: Rows, found: list[Episode], crowd: Crowd, disputed_below: float) -> list[Episode]:
    """Where an item has several labels, its final consensus takes the place of the prediction."""
    places, chances = _against_consensus(records["comparison"], crowd)
    episodes = _mark_lies(records, found)
    free = np.isin(records["reason"][places], (OK, LEARNING, DISPUTED, WITHHELD))
    places, disputed = places[free], chances[free] < disputed_below
    records["verdict"][places] = np.where(disputed, Verdict.BAD.value, Verdict.GOOD.value)
    records["reason"][places] = np.where(disputed, DISPUTED, OK)
    return episodes

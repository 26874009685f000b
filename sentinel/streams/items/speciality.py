"""A source that meets one class far more than the others do, as at the end of a line of rejects.

It rightly names that class where its peers would not. A source that pushes a class names it as often,
but its items are like anyone's. The peers' labels are taken as they came, whatever their standing, or
else doubt in two such sources would remove each one's support for the other.
"""

import numpy as np

from sentinel.records import Rows
from sentinel.stats.compiled import inner, kernel
from sentinel.stats.forest.arrays import Row, Slots

# From these odds on, a source's runs of one label are no sign of pushing.
SPECIALIST_AT = 10.0

_MOST_ODDS = 300.0
_MEMORY, _FEWEST = 50.0, 4.0
# Another class is tried once a source names its speciality less often than this.
_SELDOM = 0.3


@kernel
def speciality_odds(said: float, nearby: float, overall: float) -> float:
    """How much likelier a source is to meet a class than others are, at the same place.

    `said` is the share of its labels that name the class. That is believed only as far as the others
    name the class more often `nearby` its items than they do `overall`.
    """
    clearly_more = min(overall + 0.05, 0.2 * (1.0 - overall)) + 1e-9
    belief = min(max((nearby - overall) / clearly_more - 0.5, 0.0), 1.0)
    odds = said / (1.0 - said + 1e-9) * (1.0 - overall) / (overall + 1e-9)
    return float(min(max(odds, 1.0), _MOST_ODDS) ** belief)


@inner
def odds_of(labeller: Row) -> float:
    if labeller["speciality_labels"] < _FEWEST:
        return 1.0
    return speciality_odds(
        np.float64(labeller["speciality_said"]),
        np.float64(labeller["speciality_nearby"]),
        np.float64(labeller["speciality_overall"]),
    )


@inner
def note_speciality(labeller: Row, items: Rows, near: Slots, source: int, label: int) -> None:
    """Count a label, and the others' labels among the monitor's `items` and the `near` ones."""
    if label >= 0 and labeller["speciality_said"] < _SELDOM:
        labeller["speciality"], labeller["speciality_labels"] = label, 0.0
    speciality, nearby, nearby_alike, others, others_alike = labeller["speciality"], 0, 0, 0, 0
    for slot in near:
        other = items[slot]["source"] != source
        nearby += other
        nearby_alike += other & (items[slot]["label"] == speciality)
    if not nearby:
        return
    for item in items:
        other = item["source"] != source
        others += other
        others_alike += other & (item["label"] == speciality)
    labeller["speciality_labels"] = min(labeller["speciality_labels"] + 1.0, _MEMORY)
    step = 1.0 / labeller["speciality_labels"]
    labeller["speciality_said"] += step * ((label == speciality) - labeller["speciality_said"])
    labeller["speciality_nearby"] += step * (nearby_alike / nearby - labeller["speciality_nearby"])
    labeller["speciality_overall"] += step * (others_alike / others - labeller["speciality_overall"])

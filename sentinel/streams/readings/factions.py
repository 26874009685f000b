"""A group that leaves together is found as a group, even though its members vouch for one another.

Weather disturbs residuals in all sizes. A faction is different: taking one common shift off some
sources leaves every residual small again, theirs and their neighbours'. This fits that shift and its
members by turns, and accepts them if they explain more than naming the members costs.
"""

import math

from sentinel.records import Rows
from sentinel.stats.compiled import inner
from sentinel.streams.readings.peers import is_reference
from sentinel.streams.readings.state import QUORUM, FleetState

_TURNS = 5
_LEAST_SHARE = 0.12


@inner
def _takes_part(sensors: Rows, models: Rows, row: int) -> bool:
    return bool(is_reference(sensors[row]) and sensors[row]["peers_used"] > 0)


@inner
def _residuals(fleet: FleetState, sensors: Rows, models: Rows, voters: Rows, shift: float) -> tuple[float, float]:
    """Set each `apart_by` to the smoothed residual with the members' shift taken off its peers.

    Return the shift that then fits best, and the mean square that it leaves, in scales.
    """
    inside = outside = 0.0
    members = others = 0
    squares = 0.0
    for index in range(fleet["voters"]):
        if not _takes_part(sensors, models, voters[index]):
            continue
        sensor = sensors[voters[index]]
        model = models[sensor["seat"]]
        residual = sensor["settled"]
        for place in range(model["count"]):
            peer = sensors[model["peers"][place]]
            residual -= model["weights"][place] * (peer["settled"] - shift * peer["member"] + model["means"][place])
        sensor["apart_by"] = residual
        squares += ((residual - shift * sensor["member"]) / (sensor["scale"] + 0.2 * fleet["unit"])) ** 2
        if shift != 0.0:
            sensor["member"] = residual / shift > 0.5
        inside += residual * sensor["member"]
        outside += residual * (not sensor["member"])
        members += sensor["member"]
        others += not sensor["member"]
    return inside / max(members, 1) - outside / max(others, 1), squares / max(members + others, 1)


@inner
def find_faction(fleet: FleetState, sensors: Rows, models: Rows, voters: Rows) -> bool:
    """If there is a faction, mark its members as having jumped."""
    K = fleet["K"]
    _, before = _residuals(fleet, sensors, models, voters, 0.0)
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        sensor["member"] = _takes_part(sensors, models, voters[index]) and sensor["apart_by"] > 0
    shift, after = _residuals(fleet, sensors, models, voters, 0.0)
    for _ in range(_TURNS):
        shift, after = _residuals(fleet, sensors, models, voters, shift)

    count = above = 0
    moved_above = moved_below = 0.0
    for index in range(fleet["voters"]):
        if _takes_part(sensors, models, voters[index]):
            sensor = sensors[voters[index]]
            count += 1
            above += sensor["member"]
            moved_above += sensor["travel"] * sensor["member"]
            moved_below += sensor["travel"] * (not sensor["member"])
    fewer = min(above, count - above)
    found = fewer >= max(QUORUM, _LEAST_SHARE * count) and abs(shift) > K[44] * fleet["unit"]
    found = found and abs(shift) > 1.5 * fleet["resolution"]
    if found:
        share = fewer / count
        naming = -share * math.log(share) - (1 - share) * math.log(1 - share)
        found = count * (0.5 * math.log(before / (after + 1e-12)) - K[45] * naming) > K[46]
    guilty = 2 * above < count
    moved_above, moved_below = abs(moved_above) / max(above, 1), abs(moved_below) / max(count - above, 1)
    many, few = (moved_below, moved_above) if guilty else (moved_above, moved_below)
    # If it is plainly the many that moved, or the sides are even, there is no telling who is right.
    plain = 8 * fleet["pace"] < abs(shift)
    contested = (plain and many > few + 0.3 * abs(shift)) or (fewer > 0.46 * count and not (plain and few > many))
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        if found and _takes_part(sensors, models, voters[index]) and sensor["member"] == guilty:
            sensor["jumped"] = True
            sensor["faction_shift"] = shift if guilty else -shift
            sensor["contested"] = contested and K[47] > 0
        sensor["member"] = False
    return bool(found)

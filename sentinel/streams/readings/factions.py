"""A group that leaves together is found as a group, even though its members vouch for one another.

Weather disturbs residuals in all sizes. A faction is different: taking one common shift off some
sources leaves every residual small again, theirs and their neighbours'. This fits that shift and its
members by turns, and accepts them if they explain more than naming the members costs.
"""

import math

from sentinel.records import Rows
from sentinel.stats.compiled import inner
from sentinel.streams.readings.panel import is_reference
from sentinel.streams.readings.state import QUORUM, FleetState, Sensor

_TURNS = 5
# Fewer than this are found one by one.
_LEAST_SHARE = 0.12
# In log likelihood, beyond the cost of naming the members.
_LEAST_GAIN = 5.0


@inner
def _takes_part(sensor: Sensor) -> bool:
    return bool(is_reference(sensor) and sensor["peers_used"] > 0)


@inner
def _residuals(
    fleet: FleetState, sensors: Rows, models: Rows, voters: Rows, shift: float
) -> tuple[float, float]:
    """Set each `apart_by` to the smoothed residual with the members' shift taken off its peers.

    Return the shift that then fits best, and the mean square that it leaves, in scales.
    """
    inside = outside = 0.0
    members = others = 0
    squares = 0.0
    for index in range(fleet["voters"]):
        if not _takes_part(sensors[voters[index]]):
            continue
        sensor = sensors[voters[index]]
        model = models[sensor["seat"]]
        residual = sensor["settled"]
        for place in range(model["count"]):
            peer = sensors[model["peers"][place]]
            residual -= model["weights"][place] * (
                peer["settled"] - shift * peer["member"] + model["means"][place]
            )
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
def _take_sides(fleet: FleetState, sensors: Rows, voters: Rows, shift: float) -> tuple[bool, bool, bool]:
    """Whether it is the members, the higher side, who are at fault; whether that is in doubt; and
    whether the side at fault only stayed where it was.
    """
    above = below = 0
    place_above = place_below = moved_above = moved_below = 0.0
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        if _takes_part(sensor) and sensor["member"]:
            above += 1
            place_above += (sensor["settled"] - sensor["offset"] - place_above) / above
            moved_above += (sensor["travel"] - moved_above) / above
        elif _takes_part(sensor):
            below += 1
            place_below += (sensor["settled"] - sensor["offset"] - place_below) / below
            moved_below += (sensor["travel"] - moved_below) / below
    # Sources that are doubted but not convicted still count, or an early mistake would decide the rest.
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        if sensor["voice"] and not _takes_part(sensor) and sensor["suspicion"] < 1:
            higher = 2 * (sensor["settled"] - sensor["offset"]) > place_above + place_below
            above += higher
            below += not higher
    share = above / (above + below)
    # Positive if it was plainly the higher side that moved, and negative if the lower.
    lead = (abs(moved_above) - abs(moved_below)) / shift if shift > 3 * fleet["pace"] else 0.0
    if abs(lead) > 0.3:
        movers = share if lead > 0 else 1 - share
        return (lead > 0) == (movers < 0.6), movers > 0.52, movers >= 0.6
    return share < 0.5, abs(share - 0.5) < 0.04, False


@inner
def find_faction(fleet: FleetState, sensors: Rows, models: Rows, voters: Rows) -> bool:
    """If there is a faction, mark its members as having jumped."""
    _, before = _residuals(fleet, sensors, models, voters, 0.0)
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        sensor["member"] = _takes_part(sensors[voters[index]]) and sensor["apart_by"] > 0
    shift, after = _residuals(fleet, sensors, models, voters, 0.0)
    for _ in range(_TURNS):
        shift, after = _residuals(fleet, sensors, models, voters, shift)

    count = above = 0
    for index in range(fleet["voters"]):
        if _takes_part(sensors[voters[index]]):
            sensor = sensors[voters[index]]
            count += 1
            above += sensor["member"]
    fewer = min(above, count - above)
    found = fewer >= max(QUORUM, _LEAST_SHARE * count) and shift > 0.8 * fleet["unit"]
    found = found and shift > 1.5 * fleet["resolution"]
    if found:
        share = fewer / count
        naming = -share * math.log(share) - (1 - share) * math.log(1 - share)
        found = count * (0.5 * math.log(before / (after + 1e-12)) - naming) > _LEAST_GAIN
    guilty = contested = stayed = False
    if found:
        guilty, contested, stayed = _take_sides(fleet, sensors, voters, shift)
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        if found and _takes_part(sensors[voters[index]]) and sensor["member"] == guilty:
            sensor["jumped"] = True
            sensor["faction_shift"] = shift if guilty else -shift
            sensor["contested"], sensor["stayed"] = contested, stayed
        sensor["member"] = False
    return bool(found)

"""Honest rest at a bound: a calm, the dark, saturated air, a switch that is off.

A source at a bound hides its place among its peers, and says nothing of theirs.
"""

from sentinel.records import Rows
from sentinel.stats.compiled import inner
from sentinel.streams.readings.state import QUORUM, FleetState, Sensor

# With more of its references at a bound than this, and more than usual, a fleet learns nothing.
_SQUEEZED_SHARE = 0.3
_USUAL_SHARE_TICKS = 2000


@inner
def find_bounds(fleet: FleetState, sensors: Rows, voters: Rows, panel: Rows, count: int) -> None:
    """A bound is a set one, 0 or 100 with nothing beyond, or an extreme that several sources share."""
    at_lowest = at_highest = resting = 0
    for index in range(count):
        value = sensors[panel[index]]["value"]
        fleet["lowest"], fleet["highest"] = min(fleet["lowest"], value), max(fleet["highest"], value)
    # Coarse sensors share their extremes by chance.
    if fleet["highest"] - fleet["lowest"] > 20 * fleet["resolution"]:
        for index in range(count):
            at_lowest += sensors[panel[index]]["value"] == fleet["lowest"]
            at_highest += sensors[panel[index]]["value"] == fleet["highest"]
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        value = sensor["value"]
        sensor["at_bound"] = (
            value == fleet["low"]
            or value == fleet["high"]
            or (value == 0.0 and fleet["lowest"] >= 0.0)
            or (value == 100.0 and fleet["highest"] < 105.0)
            or (value == fleet["lowest"] and at_lowest >= QUORUM)
            or (value == fleet["highest"] and at_highest >= QUORUM)
        )
    for index in range(count):
        resting += sensors[panel[index]]["at_bound"]
    if count:
        fleet["saturation"] = resting / count
        fleet["usual_saturation"] += (fleet["saturation"] - fleet["usual_saturation"]) / _USUAL_SHARE_TICKS
        fleet["squeezed"] = fleet["saturation"] > max(_SQUEEZED_SHARE, 1.5 * fleet["usual_saturation"])


@inner
def residual_of(fleet: FleetState, sensor: Sensor) -> float:
    """The part of a source's residual that nothing honest explains.

    A bound squeezes honest offsets together, so while many rest at one, that much is excused. So is its
    lean: a source may swing more than any peer, but it need not, since an event can shift all alike.
    """
    residual = sensor["deviation"] - sensor["expected"]
    squeeze = min(max(3 * fleet["saturation"] - 0.3, 0.0), 1.0)
    if sensor["at_bound"] and squeeze > 0:
        squeeze = 1.0
    slack = squeeze * (abs(sensor["offset"] - fleet["centre"]) + 0.5 * fleet["breadth"])
    return float(
        residual - min(max(residual, min(sensor["lean"], 0.0) - slack), max(sensor["lean"], 0.0) + slack)
    )

"""What a source's peers predict of it.

The prediction is ordinary kriging, with covariances learned from the fleet's history instead of
from coordinates. Its weights sum to one, so a change that every sensor sees leaves no residual.
The covariances are kept, so any peer can drop out at once and the scale widens to match.
"""

import math

from sentinel.records import Floats, Rows
from sentinel.stats.compiled import inner
from sentinel.stats.order import Q90_SIZE
from sentinel.streams.readings.panel import is_fresh, is_reference
from sentinel.streams.readings.state import FleetState, Model, Sensor


@inner
def solve(model: Model, mask: int, work: Floats) -> float:
    """Set the weights for the peers in `mask`, by elimination. Return the variance that they leave."""
    count = model["count"]
    for row in range(count):
        present = mask >> row & 1
        for column in range(count):
            both = present and mask >> column & 1
            work[row, column] = model["covariance"][row, column] if both else 1.0 * (row == column)
        work[row, count] = present
    for pivot in range(count):
        for row in range(pivot + 1, count):
            factor = work[pivot, row] / work[pivot, pivot]
            for column in range(row, count + 1):
                work[row, column] -= factor * work[pivot, column]
    total = 0.0
    for row in range(count - 1, -1, -1):
        for column in range(row + 1, count):
            work[row, count] -= work[row, column] * work[column, count]
        work[row, count] /= work[row, row]
        total += work[row, count]
    for row in range(count):
        model["weights"][row] = work[row, count] / total
    model["mask"] = mask
    return 1.0 / total


@inner
def predict(fleet: FleetState, sensors: Rows, sensor: Sensor, model: Model, work: Floats) -> None:
    """Set the sensor's expected deviation and its scale. With no peer at hand, its offset serves."""
    mask, used = 0, 0
    for index in range(model["count"]):
        peer = sensors[model["peers"][index]]
        if is_reference(peer) and is_fresh(fleet, peer) and peer["born_tick"] <= model["chosen_tick"]:
            mask |= 1 << index
            used += 1
    sensor["peers_used"] = used
    sensor["lean"] = model["lean"] * (fleet["level"] - fleet["usual_level"]) if used else 0.0
    if 3 * used < 2 * model["count"]:
        model["due_tick"] = min(model["due_tick"], model["fit_tick"] + 4 * fleet["stride"])
    if used == 0:
        sensor["expected"] = sensor["offset"]
        sensor["scale"] = max(sensor["spread"], fleet["unit"] / Q90_SIZE)
        return
    if mask != model["mask"]:
        model["widening"] = math.sqrt(max(solve(model, mask, work) / model["variance"], 1.0))
    expected = 0.0
    for index in range(model["count"]):
        if mask >> index & 1:
            peer = sensors[model["peers"][index]]
            expected += model["weights"][index] * (peer["deviation"] + model["means"][index])
    sensor["expected"] = expected
    sensor["scale"] = model["scale"] * model["widening"]

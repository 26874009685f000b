"""A rater's ratings, once it is known what became of the rater."""

import numpy as np

from sentinel.records import Episode, Rows, State, Verdict
from sentinel.streams.ratings.arrays import LOCKSTEP, PROFILE, PUSH
from sentinel.trust.machine import LEARNING, OK, QUARANTINED

# The reasons that a rating has from what was thought of its rater.
_OF_RATER = (QUARANTINED, PUSH, PUSH + 1, PROFILE, LOCKSTEP)


def look_back(records: Rows, found: list[Episode]) -> list[Episode]:
    """A rater is fake or not as a whole, as in predictions. So only a quarantine that lasts counts."""
    rated = np.isin(records["reason"], (OK, LEARNING, *_OF_RATER)) & ~np.isnan(records["value"])
    accused = rated & np.isin(records["reason"], _OF_RATER)
    # A rater is mostly caught by others' ratings, after its own last one.
    if found and found[-1].outcome != "recovered":
        earlier = rated & (records["verdict"] != Verdict.BAD.value)
        records["verdict"][earlier], records["reason"][earlier] = Verdict.BAD.value, QUARANTINED
        return [found[-1]._replace(start_ns=min(found[-1].start_ns, int(records["time_ns"][0])))]
    if records["state"][-1] == State.SUSPECT.value:
        accused &= records["verdict"] == Verdict.BAD.value
    records["verdict"][accused], records["reason"][accused] = Verdict.GOOD.value, OK
    return []

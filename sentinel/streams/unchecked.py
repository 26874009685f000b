"""Why a source is not being checked just now.

A state says what has been found, so a source stays `trusted` while nothing can be found: when it has no
peers, or when a trouble of its whole fleet accuses nobody. No view may show such a source as sound.
"""

from enum import IntEnum

import numpy as np

from sentinel.records import State


class Unchecked(IntEnum):
    """Of several reasons that hold, the last is given."""

    CHECKED = 0
    TOO_FEW_PEERS = 1
    UNKNOWN_RANGE = 2
    LATE = 3
    FLEET_FROZEN = 4
    FLEET_SPLIT = 5
    LEARNING = 6
    FLEET_SILENT = 7
    SILENT = 8
    GATEWAY_OFFLINE = 9
    UNREADABLE = 10


UNCHECKED_NAMES = tuple(reason.name.lower() if reason else None for reason in Unchecked)

# By state, the reason that the state itself gives.
IMPLIED = np.zeros(len(State), np.uint8)
IMPLIED[[State.LEARNING, State.SILENT]] = Unchecked.LEARNING, Unchecked.SILENT

SENTENCES: dict[int, str] = {
    Unchecked.TOO_FEW_PEERS: "has too few peers to be compared with",
    Unchecked.UNKNOWN_RANGE: "has only rested until now, so its usual range is not known",
    Unchecked.LATE: "sends its readings too late to be compared with its peers",
    Unchecked.FLEET_FROZEN: "stopped changing together with many others",
    Unchecked.FLEET_SPLIT: "is in a fleet that has split, with no telling which side is right",
    Unchecked.FLEET_SILENT: "stopped reporting together with many others",
    Unchecked.GATEWAY_OFFLINE: "is behind a gateway that is offline",
    Unchecked.UNREADABLE: "sends messages that cannot be read",
}

"""Learn the rating scale, with one vote for each rater.

A rater's vote is the lowest and the highest rating that it has sent. The *core* is the range that a
tenth of the raters reach. A rating more than half the core's width outside it is off the scale, except
that anything down to zero is let in: scales start there, however rarely raters are that harsh. Refused
ratings still vote, so a real change of scale is learned once a tenth of the raters use it.
"""

import numpy as np

from sentinel.config.ratings import LARGEST_RATING
from sentinel.records import Floats, Rows
from sentinel.streams.ratings.arrays import Row

_CORE_SHARE, _END_SHARE = 0.1, 0.01
_VOTERS = 4096
# Before this many raters and ratings, only absurd numbers are refused.
_SURE_RATERS, _SURE_RATINGS = 5, 100


def _reached(highest: Floats, share: float) -> float:
    """The highest value that a share of the voters reach, and two of them if there are three."""
    rank = max(int(share * len(highest)), 1 if len(highest) > 2 else 0)
    return float(np.sort(highest)[-1 - rank])


def learn_scale(stream: Row, raters: Rows) -> tuple[float, float]:
    """Set the stream's scale, and return the range outside which a rating is to be refused."""
    voters = raters[:: len(raters) // _VOTERS + 1]
    lowest, highest = voters["lowest"][voters["voted"] > 0], voters["highest"][voters["voted"] > 0]
    if not len(lowest):
        return -LARGEST_RATING, LARGEST_RATING
    low, high = sorted((-_reached(-lowest, _CORE_SHARE), _reached(highest, _CORE_SHARE)))
    # Where nearly everybody gives one value, such as a like, its opposite is still a rating.
    margin = (high - low) / 2 or 2 * max(abs(high), 1.0)
    floor, ceiling = min(low - margin, 0.0), high + margin
    stream["floor"], stream["ceiling"] = floor, ceiling
    stream["low"] = min(-_reached(np.where(lowest < floor, -low, -lowest), _END_SHARE), low)
    stream["high"] = max(_reached(np.where(highest > ceiling, high, highest), _END_SHARE), high)
    if len(lowest) < _SURE_RATERS or stream["serial"] < _SURE_RATINGS:
        return -LARGEST_RATING, LARGEST_RATING
    return max(floor, -LARGEST_RATING), min(ceiling, LARGEST_RATING)

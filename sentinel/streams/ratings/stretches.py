"""Find the stretch of an item's ratings in which one end of its histogram is overfull.

Under attack, a share π of an item's ratings comes from fakes. Each rating then has the likelihood ratio

    1 − π + π · (odds of the rater's age and profile) · (odds of its vote)

and the stretch with the greatest product is the candidate: Page's CUSUM, run again whenever more is
known of the raters. A large product is not enough, because honest things change too. It is an attack if

- the *crowd* is unusual: the product is large without the votes. A film that wins over ordinary raters
  fails this;
- the *votes* are unusual: the crowd alone may bring only half of the evidence. A film that draws
  newcomers who rate it as everybody does fails this;
- the suspects *differ* from the item's other raters. A niche film that only its fans rate fails this;
- no *witnesses* side with them: people of long standing who came at the same time and voted alike.
"""

import math
from typing import NamedTuple

from sentinel.records import Floats, Rows
from sentinel.stats.compiled import inner
from sentinel.streams.ratings.arrays import FIRST_VOTE, IMITATED, SHAPES, Memory
from sentinel.streams.ratings.blame import caught_elsewhere
from sentinel.streams.ratings.neighbours import on_scale

# In nats: the evidence that makes an attack, the most that the crowd may give, and the least it must.
THRESHOLD, _CROWD_CAP, _CROWD_NEEDED = 16.0, 8.0, 3.0
# In nats: the price of assuming imitators, and the testimony that clears a stretch altogether.
_IMITATION_COST, _TESTIMONY_CLEARS = 2.0, 4.0
# Any few raters may be odd together, and a few votes do not move a much rated item. With fewer fakes than
# this number, or than this share of the window, the evidence only makes them suspect.
_LEAST_FAKES, _LEAST_SHARE, _SUSPECTED = 4.0, 0.05, 0.95
# In standard errors; and in errors of prediction, since on a much rated item any small drift is significant.
_CONTRAST_NEEDED, _GAP_NEEDED = 3.0, 0.4
# Witnesses may come before or after the stretch by this share of its duration.
_WITNESS_REACH = 0.25
# Where nobody is of long standing, a profile with odds below these makes a witness.
_PLAINLY_HUMAN = 0.2
_SHARES = (0.25, 0.75)
_HUGE = 1e200


class Stretch(NamedTuple):
    log_odds: float
    first: int
    last: int  # exclusive
    crowd: int  # a row of the table of odds
    vote: int  # likewise
    share: float


@inner
def likeliest_stretch(odds: Floats, start: int, end: int, direction: int) -> Stretch:
    best, first, last, best_crowd, best_vote, best_share = 1.0, end, end, 0, 0, 0.0
    for crowd in range(FIRST_VOTE):
        price = math.exp(_IMITATION_COST * crowd)
        for vote in range(FIRST_VOTE + direction * SHAPES, FIRST_VOTE + (direction + 1) * SHAPES):
            for share in _SHARES:
                product, opened, to_beat = 1.0, start, best * price
                for at in range(start, end):
                    opened = opened if product > 1.0 else at
                    product = max(product, 1.0) * (1 - share + share * odds[crowd, at] * odds[vote, at])
                    if product > to_beat or (product >= _HUGE and at >= last):
                        product = to_beat = min(product, _HUGE)
                        best, first, last = product / price, opened, at + 1
                        best_crowd, best_vote, best_share = crowd, vote, share
                    product = min(product, _HUGE)
    return Stretch(math.log(best), first, last, best_crowd, best_vote, best_share)


@inner
def _compare(memory: Memory, window: Rows, odds: Floats, found: Stretch) -> tuple[float, float]:
    """How much higher the suspects rate than the rest, in units of what is needed; and the testimony.

    Who is a suspect is decided here without looking at the votes. The testimony is the log-likelihood
    ratio that the witnesses rate as the suspects do, against rating as the item was rated before.
    """
    stream, opened = memory.stream[0], memory.log[window[found.first]]["serial"]
    closed = memory.log[window[found.last - 1]]["serial"]
    reach = _WITNESS_REACH * (closed - opened)
    total = squares = suspects = suspect_squares = suspect_total = 0.0
    earlier = earlier_total = witnesses = witness_total = 0.0
    for at in range(len(window)):
        entry = memory.log[window[at]]
        own, value = memory.raters[entry["rater"]], on_scale(stream, entry["value"]) - stream["mean"]
        total += value
        squares += value * value
        if found.first <= at < found.last:
            suspect = found.share * odds[found.crowd, at]
            suspect /= 1 - found.share + suspect
            suspects += suspect
            suspect_squares += suspect * suspect
            suspect_total += suspect * value
        near = opened - reach <= entry["serial"] <= closed + reach
        senior = own["born"] < opened and odds[IMITATED, at] < 1.0 and own["profile_odds"] < 1.0
        human = stream["returning"] == 0.0 and own["profile_odds"] < _PLAINLY_HUMAN
        if near and (senior or human) and not caught_elsewhere(own, entry["item"]):
            witnesses += 1.0
            witness_total += value - own["offset"]
        elif at < found.first:
            earlier += own["weight"]
            earlier_total += own["weight"] * value

    # A regression of the rating on how suspect its rater is. A film that divides people has a wide spread.
    mean, spread = total / len(window), max(suspect_squares - suspects**2 / len(window), 1e-3)
    explained = (suspect_total - suspects * mean) / math.sqrt(spread)
    unexplained = (squares - total * mean - explained**2) / max(len(window) - 2, 1)
    variance = max(unexplained, stream["error"] ** 2)
    gap = suspect_total / suspects - (total - suspect_total) / max(len(window) - suspects, 1e-3)
    contrast = explained / math.sqrt(variance) / _CONTRAST_NEEDED
    contrast = math.copysign(min(abs(contrast), abs(gap) / stream["error"] / _GAP_NEEDED), contrast)
    if not witnesses:
        return contrast, 0.0
    witnessed, before = witness_total / witnesses, earlier_total / (earlier + 1)
    closer = (witnessed - before) ** 2 - (witnessed - suspect_total / suspects) ** 2
    testimony = witnesses * closer / (2 * variance)
    # Among many fakes some look human, so without standing a witness can accuse but not clear.
    return contrast, testimony if stream["returning"] else min(testimony, 0.0)


@inner
def weigh_stretch(
    memory: Memory, window: Rows, odds: Floats, found: Stretch, direction: int
) -> tuple[float, bool]:
    """The weakest thing that an attack needs, in units of what is needed; and whether it is cleared."""
    both = crowd = profiles = strength = fakes = 0.0
    honest = 1 - found.share
    for at in range(found.first, found.last):
        entry = memory.log[window[at]]
        own = memory.raters[entry["rater"]]
        # Known fakes turn up on every item that they use as a filler. Only their blunt votes tell.
        caught = caught_elsewhere(own, entry["item"])
        if caught and (found.vote - FIRST_VOTE) % SHAPES:
            continue
        ratio = honest + found.share * odds[found.crowd, at] * odds[found.vote, at]
        both += math.log(ratio)
        fakes += max(1 - 1 / ratio, 0.0)
        crowd += math.log(honest + found.share * odds[found.crowd, at])
        if not caught:
            profiles += math.log(honest + found.share * own["profile_odds"])
        # The best so far, because later votes are measured against forecasts that earlier ones have moved.
        strength = max(strength, both - max(crowd - _CROWD_CAP, 0.0) - _IMITATION_COST * found.crowd)
    contrast, testimony = _compare(memory, window, odds, found)
    contrast *= -1 if direction else 1
    # Plainly fake profiles need no comparison, which a new item could not offer.
    plainly_fake = profiles / THRESHOLD if contrast > -1 / _CONTRAST_NEEDED else 0.0
    distinct = max(min(contrast, 2 * (1 - testimony / _TESTIMONY_CLEARS)), plainly_fake)
    # Where all are newcomers no crowd is unusual. Twice the evidence will do, if witnesses rate as before.
    against_witnesses = min(
        strength / (2 * THRESHOLD), -testimony / _TESTIMONY_CLEARS, 2 + crowd / _CROWD_NEEDED
    )
    weakest = min(strength / THRESHOLD, max(crowd / _CROWD_NEEDED, against_witnesses), distinct)
    if fakes < max(_LEAST_FAKES, _LEAST_SHARE * len(window)):
        weakest = min(weakest, _SUSPECTED)
    return weakest, testimony > _TESTIMONY_CLEARS and plainly_fake < 1.0

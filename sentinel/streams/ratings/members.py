"""Work out who took part in an attack.

The fakes of one attack come from one generator. So once a stretch stands out, expectation maximisation
estimates what share of it is fake, how those fakes make their profiles and how many of them use old
accounts. Each rater is then judged by its likeness to *them*, which clears most honest raters who
happened to vote the same way.
"""

import numpy as np

from sentinel.records import Floats, Rows
from sentinel.stats.compiled import inner
from sentinel.streams.ratings.arrays import IMITATED, MODELS, Memory, Row
from sentinel.streams.ratings.blame import ATTACKER_CHANCE, caught_elsewhere, charge, part_chance
from sentinel.streams.ratings.neighbours import on_scale
from sentinel.streams.ratings.profiles import odds_under
from sentinel.streams.ratings.stretches import Stretch

# The share of fakes outside the stretch, whose ends are only estimates.
_FRINGE_SHARE = 0.05
# About this share of fakes is taken to use old accounts, until an attack shows otherwise.
_OLD_ACCOUNTS = 0.25
_STEPS = 4


@inner
def _part_odds(youth: float, vote: float, share: float, old: float) -> float:
    """The odds that a rating is one of the fakes, before its rater's profile is considered."""
    return share / (1 - share) * youth * vote * (min(old / _OLD_ACCOUNTS, 1.0) if youth < 1.0 else 1.0)


@inner
def _part(own: Row, odds: float, mix: Floats) -> float:
    odds *= odds_under(own, mix, 0) * odds_under(own, mix, 1)
    return odds / (1 + odds)


@inner
def _fit_fakes(memory: Memory, window: Rows, odds: Floats, found: Stretch) -> tuple[float, float]:
    """The share of the stretch that is fake, the share of those that are old. It also sets their `mix`.

    Each count is taken less one, so that no rater is its own precedent. Fakes that were caught at another
    item do not raise the share: they say nothing against the rest.
    """
    share, old, mix, counts = found.share, _OLD_ACCOUNTS, memory.work[0]["mix"], memory.work[0]["counts"]
    for cell in range(2 * MODELS):
        mix[cell // MODELS, cell % MODELS] = 1 / MODELS
    for _ in range(_STEPS):
        fakes = old_fakes = new_fakes = unexplained = 0.0
        for cell in range(2 * MODELS):
            counts[cell // MODELS, cell % MODELS] = 0.0
        for at in range(found.first, found.last):
            entry = memory.log[window[at]]
            own = memory.raters[entry["rater"]]
            part = _part(own, _part_odds(odds[IMITATED, at], odds[found.vote, at], share, old), mix)
            fakes += part
            old_fakes += part * (odds[IMITATED, at] < 1.0)
            if not caught_elsewhere(own, entry["item"]):
                new_fakes += part
                unexplained += 1.0
            for side in range(2):
                scaled = part / odds_under(own, mix, side)
                for model in range(MODELS):
                    counts[side, model] += scaled * mix[side, model] * own["model_odds"][side, model]
        share, fakes = (max(new_fakes - 1, 0.0) + 0.5) / (unexplained + 1), max(fakes, 1.0)
        old = (max(old_fakes - 1, 0.0) + _OLD_ACCOUNTS) / fakes
        for side in range(2):
            for model in range(MODELS):
                mix[side, model] = (max(counts[side, model] - 1, 0.0) + 1 / MODELS) / fakes
    return share, old


@inner
def accuse(
    memory: Memory, window: Rows, odds: Floats, found: Stretch, direction: int, chance: float, now_ns: int
) -> tuple[float, int]:
    """Link each rater to an attack that is real with this chance, unless it more likely joined another.

    Return how many took part, and the place in the window of the first who surely did.
    """
    (share, old), mix = _fit_fakes(memory, window, odds, found), memory.work[0]["mix"]
    fakes, earliest = 0.0, found.last
    for at in range(len(window)):
        entry = memory.log[window[at]]
        own = memory.raters[entry["rater"]]
        if entry["serial"] <= memory.items[entry["item"]]["closed"][direction]:
            continue
        inside = found.first <= at < found.last
        prior = share if inside else min(share, _FRINGE_SHARE)
        part_odds = _part_odds(odds[IMITATED, at], odds[found.vote, at], prior, old)
        part = _part(own, part_odds, mix)
        fakes += part
        if inside and part > ATTACKER_CHANCE:
            earliest = min(earliest, at)
        linked = own["target"] == entry["item"] and own["direction"] == direction
        if linked or chance * part > part_chance(own):
            own["target"], own["direction"] = entry["item"], direction
            own["attack_chance"], own["part_odds"], own["part_ns"] = chance, part_odds, entry["time_ns"]
            own["part_size"] = on_scale(memory.stream[0], entry["value"]) - entry["predicted"]
            for cell in range(2 * MODELS):
                own["attack_mix"][cell // MODELS, cell % MODELS] = mix[cell // MODELS, cell % MODELS]
            charge(memory, int(np.int64(entry["rater"])), now_ns)
    return fakes, earliest if earliest < found.last else found.first

"""How much likelier a rater's profile is from a fake than from a person.

A fake needs filler ratings, and has no taste to draw them from. Each rating is scored, before it is
learned, under a model of a person and under the known ways to make fillers (Lam and Riedl, "Shilling
Recommender Systems for Fun and Profit", 2004):

    choice of item   person: a mixture of routes, learned for the stream and then for the rater
                     fake:   any item alike, or items by their popularity, and so never an unrated one
    value            person: what follows the k-NN's forecast, bent by the rater's habits and the item's
                     fake:   normal noise around the item's mean, or around the stream's

A fake may also imitate a person perfectly, so no profile clears a rater altogether.
"""

import math

import numpy as np

from sentinel.records import Floats
from sentinel.stats.compiled import inner
from sentinel.streams.ratings.arrays import BINS, FORECASTS, MODELS, ROUTES, Memory, Row
from sentinel.streams.ratings.neighbours import Forecast, on_scale, own_ratings

# The prior chance that a fake imitates a person, in its choices and again in its values.
_IMITATORS = 0.1
# The stream's norms count as this many of a rater's own ratings.
_ROUTE_PRIOR, _HABIT_PRIOR, _NOISE_PRIOR = 8.0, 2.0, 8.0
_HABIT_RATINGS = 64
# And as this many of an item's, in each bin: more, so that an attack is slow to become the item's norm.
_SHAPE_PRIOR = 6.0
# A rater with fewer ratings than this is a novice. Novices favour the scale's ends.
NOVICE = 3
# The share of a fake's ratings that its model need not explain: the target, for one.
_STRAY = 0.1
# Popularity fades over this many ratings for each item in the catalogue.
_POPULARITY_HORIZONS = (0.25, 2.0)
_ROUTE_MEMORY = 4096.0
# Bounding the sums lets an account that changes hands change its score.
_LOG_LIMIT = 20.0


@inner
def nearest_step(stream: Row, value: float, steps: int) -> int:
    """Which of evenly spaced points, from the scale's low end to its high end, a value is nearest."""
    if stream["high"] <= stream["low"]:
        return 0
    along = (value - stream["low"]) / (stream["high"] - stream["low"])
    # The result is an index, so it must be one for NaN too.
    return int(min(along, 1.0) * (steps - 1) + 0.5) if along > 0.0 else 0


@inner
def honest_chance(memory: Memory, rater: int, item: int, predicted: float, given: int) -> float:
    """The chance that this rater, if honest, picks the bin given."""
    stream, tally = memory.stream[0], memory.work[0]["tally"]
    follows = stream["follows"]
    for each in range(BINS):
        tally[0, each] = tally[1, each] = _HABIT_PRIOR
    first, last = own_ratings(memory, rater, _HABIT_RATINGS)
    own = memory.rated[first:last]
    for at in range(len(own)):
        tally[0, nearest_step(stream, own[at]["value"], BINS)] += 1.0
        after = nearest_step(stream, own[at]["predicted"], FORECASTS)
        for each in range(BINS):
            tally[1, each] += follows[after, each]
    after = nearest_step(stream, predicted, FORECASTS)
    known, total = memory.items[item], 0.0
    for each in range(BINS):
        habit = tally[0, each] / tally[1, each] * (stream["novice_bias"][each] if len(own) < NOVICE else 1.0)
        shape = (known["histogram"][each] + _SHAPE_PRIOR) / (known["expected"][each] + _SHAPE_PRIOR)
        tally[0, each] = follows[after, each] * habit * shape
        total += tally[0, each]
    return float(tally[0, given] / total)


@inner
def _add_log(logs: Floats, model: int, ratio: float) -> None:
    logs[model] = min(max(logs[model] + math.log(ratio), -_LOG_LIMIT), _LOG_LIMIT)


@inner
def score_choice(memory: Memory, rater: int, item: int, seen: Forecast) -> None:
    """Score a rater's choice of an item that is new to it."""
    stream, own, known = memory.stream[0], memory.raters[rater], memory.items[item]
    raters, chances = memory.item_spans[item]["size"], memory.work[0]["tally"][0]
    pace_of_norms = own["weight"] / min(stream["serial"] + 16.0, _ROUTE_MEMORY)
    stream["novelty"] += pace_of_norms * ((raters == 0) - stream["novelty"])
    if raters == 0:
        # Any item alike may be an unrated one, but popularity never leads there.
        _add_log(own["choice_logs"], 1, _STRAY)
        return
    left = max(stream["stored"] - seen.spent_ratings, raters)
    chances[0] = 1.0 / max(stream["rated_items"] - memory.rater_spans[rater]["size"], 1)
    chances[1] = raters / left
    for pace in range(2):
        spent = seen.spent_slow if pace else seen.spent_fast
        popularity_left = max(
            stream["popularity_totals"][pace] - spent, 1e-6 * stream["popularity_totals"][pace]
        )
        chances[2 + pace] = min(known["popularity"][pace] / popularity_left, 1.0)
    chances[4] = seen.by_taste * stream["stored"] / left
    chances[5] = seen.by_sequence * stream["stored"] / left
    any_item, popular = chances[0], chances[1]

    person = weights = 0.0
    for route in range(ROUTES):
        weight = _ROUTE_PRIOR * (stream["routes"][route] + 0.01) + own["routes"][route]
        chances[route] *= weight
        person += chances[route]
        weights += weight
    for route in range(ROUTES):
        own["routes"][route] += chances[route] / person
        stream["routes"][route] += pace_of_norms * (chances[route] / person - stream["routes"][route])
    person /= weights
    _add_log(own["choice_logs"], 0, _STRAY + (1 - _STRAY) * any_item / person)
    _add_log(own["choice_logs"], 1, _STRAY + (1 - _STRAY) * popular / person / (1 - stream["novelty"]))


@inner
def score_value(memory: Memory, rater: int, item: int, value: float, person: float) -> None:
    """Score a rating whose chance from this rater, if honest, is `person`."""
    stream, own, known = memory.stream[0], memory.raters[rater], memory.items[item]
    given = nearest_step(stream, value, BINS)
    lower, upper = stream["edges"][given], stream["edges"][given + 1]
    if upper <= lower or stream["error"] <= 0.0:
        return
    for model in range(2):
        centre = stream["mean"] if model else (known["honest_total"] + stream["mean"]) / (known["honest"] + 1)
        squares = own["value_squares"][model] + _NOISE_PRIOR * stream["error"] ** 2
        width = math.sqrt(2 * squares / (own["profiled"] + _NOISE_PRIOR))
        fake = (math.erf((upper - centre) / width) - math.erf((lower - centre) / width)) / 2
        _add_log(own["value_logs"], model, _STRAY + (1 - _STRAY) * fake / person)
        own["value_squares"][model] += (on_scale(stream, value) - centre) ** 2
    own["profiled"] += 1.0


@inner
def sum_up(stream: Row, own: Row) -> None:
    """Some people fit a model of a fake, so its odds stop at the inverse of their share."""
    own["profile_odds"] = 1.0
    for side in range(2):
        logs, shares = own["value_logs"] if side else own["choice_logs"], stream["lookalikes"][side]
        first, second = math.exp(logs[0]), math.exp(logs[1])
        at_large = 1 + shares[0] * (first - 1) + shares[1] * (second - 1)
        own["model_odds"][side, 0], own["model_odds"][side, 1] = first / at_large, second / at_large
        own["model_odds"][side, 2] = 1.0
        own["profile_odds"] *= _IMITATORS + (1 - _IMITATORS) * (first + second) / (2 * at_large)


@inner
def odds_under(own: Row, mix: Floats, side: int) -> float:
    """The odds of one side of a profile, if fakes use the models in the given shares."""
    odds = 0.0
    for model in range(MODELS):
        odds += mix[side, model] * own["model_odds"][side, model]
    return odds


@inner
def warm(memory: Memory, item: int) -> None:
    """Count a rating towards its item's recent popularity."""
    stream = memory.stream[0]
    for pace in range(2):
        unit = stream["popularity_units"][pace] * (
            1 + 1 / (_POPULARITY_HORIZONS[pace] * (stream["rated_items"] + 64))
        )
        if unit > 1e100:
            for each in range(len(memory.items)):
                memory.items[each]["popularity"][pace] /= unit
            stream["popularity_totals"][pace] /= unit
            unit = np.float64(1.0)
        stream["popularity_units"][pace] = unit
        stream["popularity_totals"][pace] += unit
        memory.items[item]["popularity"][pace] += unit

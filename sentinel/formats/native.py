"""The native payloads of items and ratings."""

import math
from typing import Any

from sentinel.formats.plain import id_of
from sentinel.formats.reasons import MALFORMED, NON_FINITE, Unusable
from sentinel.formats.report import Example, Rating, Report
from sentinel.formats.values import ITEM_KEYS, OPINIONS, WORKER_KEYS, name_of
from sentinel.quantities.numbers import LARGEST, parse_quantity


def read_item(report: Report) -> None:
    add_item(report, None, report.fields())


def read_rating(report: Report) -> None:
    add_rating(report, report.fields())


def _first_name(fields: dict[str, Any], keys: tuple[str, ...]) -> str:
    return next(filter(None, (name_of(fields.get(key)) for key in keys)), "")


def add_item(report: Report, source: str | None, fields: dict[str, Any]) -> None:
    """With no `source`, it is the topic, unless the payload names both an item and its worker."""
    given, label = fields.get("features"), fields.get("label")
    item = _first_name(fields, ITEM_KEYS)
    source = source or (item and _first_name(fields, WORKER_KEYS)) or report.message.topic
    given = {} if item and given is None else given
    if not isinstance(given, dict | list):
        raise Unusable(
            MALFORMED, 'an item needs "features": an object of numbers and texts, or an id as "item"'
        )
    name = name_of(label)
    if name is None and label not in (None, ""):
        raise Unusable(MALFORMED, '"label" must be a text or a number')
    features: dict[str, float | str] = {}
    _flatten(report, given, "", features)
    texts = [value for value in features.values() if type(value) is str]
    if report.fits(source, item, name or "", *features, *texts):
        report.examples.append(
            Example(source, features, name, report.stamp(fields.get("time")), id_of(fields), item)
        )


def add_rating(report: Report, fields: dict[str, Any]) -> None:
    user, item, given = name_of(fields.get("user")), name_of(fields.get("item")), fields.get("rating")
    if user is None or item is None:
        raise Unusable(MALFORMED, 'a rating needs "user" and "item", each a text or a number')
    rating, given = math.nan, name_of(given) if type(given) is bool else given
    if given is not None and given != "":
        quantity = parse_quantity(OPINIONS.get(given.lower(), given) if type(given) is str else given)
        if quantity is None:
            raise Unusable(
                MALFORMED, '"rating" must be a number, like or dislike, or absent to ask for a prediction'
            )
        rating = quantity[0]
        if math.isnan(rating):
            raise Unusable(NON_FINITE, "the rating is not a finite number")
    if report.fits(user, item):
        report.ratings.append(Rating(user, item, rating, report.stamp(fields.get("time")), id_of(fields)))


def _flatten(report: Report, given: Any, prefix: str, features: dict[str, float | str]) -> None:
    """Nested features are named by their path, and those in a list by their position."""
    for key, raw in given.items() if type(given) is dict else enumerate(given):
        name = f"{prefix}{key}"
        if type(raw) is float or type(raw) is int:
            if not -LARGEST < raw < LARGEST:
                raise Unusable(NON_FINITE, "a feature is not a finite number")
            features[name] = float(raw)
        elif isinstance(raw, dict | list):
            if not report.fits(name):
                raise Unusable(report.reason, report.why)
            _flatten(report, raw, f"{name}.", features)
        elif text := name_of(raw):
            features[name] = text

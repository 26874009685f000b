"""Whether a feature is a number or a category, decided by the items judged so far and no later one."""

from collections.abc import Iterable

from sentinel.edges.files.numbers import NO_NUMBER, parse_number
from sentinel.edges.files.roles import key_of
from sentinel.records import Saved

# A column with no more distinct whole numbers than this may be a list of codes, like 2, 3, 4, "5more".
_MOST_CODES = 8
# Features past this many are typed cell by cell. The judge refuses them long before.
_MOST_FEATURES = 100_000
_MOST_CACHED = 100_000


class FeatureTypes:
    """A feature whose first value is a word is categorical, and its numbers stay text.

    A word among numbers is passed on as it is, for the judge to refuse. Among a few whole numbers it
    is more likely one more code, and becomes the value of a feature of its own, "NAME (text)".
    """

    def __init__(self, decimal: str | None, categorical: Iterable[str]) -> None:
        self._decimal = decimal
        self._forced = set(map(key_of, categorical))
        self._numeric: dict[str, bool] = {}
        self._codes: dict[str, set[float]] = {}
        self._parsed: dict[str, float | None] = {}

    def typed(self, cells: dict[str, str]) -> dict[str, float | str]:
        if len(self._parsed) > _MOST_CACHED:
            self._parsed.clear()
        features: dict[str, float | str] = {}
        for name, text in cells.items():
            numeric = self._numeric.get(name)
            if numeric is False:
                features[name] = text
                continue
            if text not in self._parsed:
                self._parsed[text] = parse_number(text, self._decimal)
            number = self._parsed[text]
            if number is None and text.lower() in NO_NUMBER:
                continue
            if numeric is None:
                numeric = self._first(name, number)
            codes = self._codes.get(name)
            if number is None or not numeric:
                features[name if codes is None else f"{name} (text)"] = text
                continue
            features[name] = number
            if codes is not None and number not in codes:
                codes.add(number)
                if len(codes) > _MOST_CODES or not number.is_integer():
                    del self._codes[name]
        return features

    def _first(self, name: str, number: float | None) -> bool:
        numeric = number is not None and key_of(name) not in self._forced
        if len(self._numeric) < _MOST_FEATURES:
            self._numeric[name] = numeric
            if numeric:
                self._codes[name] = set()
        return numeric

    def save(self) -> Saved:
        # Lists, because a snapshot gives one key of its own a meaning, and these names are a user's.
        return {
            "numeric": list(self._numeric.items()),
            "codes": [(name, sorted(codes)) for name, codes in self._codes.items()],
        }

    def load(self, saved: Saved) -> None:
        self._numeric = dict(saved["numeric"])
        self._codes = {name: set(codes) for name, codes in saved["codes"]}

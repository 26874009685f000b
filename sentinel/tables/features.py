"""What an item's cells stand for, decided by the items judged so far and no later one."""

import re
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field

from sentinel.records import Saved
from sentinel.tables.numbers import NO_NUMBER, parse_number
from sentinel.tables.roles import key_of

# No more distinct whole numbers than this may be a list of codes, like 2, 3, 4, "5more".
_MOST_CODES = 8
# Features past this many are typed cell by cell. The judge refuses them long before.
_MOST_FEATURES = 100_000
_MOST_CACHED = 100_000
# A whole number, perhaps as a float is printed. Any other spelling, such as 03 or 1.10, may be a code.
_WHOLE = re.compile(r"(0|-?[1-9][0-9]*)(\.0+)?")


@dataclass(slots=True)
class _Column:
    """A judge takes a feature's type from its first value, so the other type needs another name."""

    began_as_number: bool
    # Its numbers are quantities: too many, or too fine, to be codes.
    measured: bool = False
    words: int = 0
    numbers: int = 0
    codes: list[float] = field(default_factory=list)

    def note(self, number: float) -> None:
        self.numbers += 1
        if number not in self.codes and len(self.codes) <= _MOST_CODES:
            self.codes.append(number)
        varied = len(self.codes) > _MOST_CODES
        if self.began_as_number:
            self.measured = varied or not number.is_integer()
        else:
            self.measured = varied and self.numbers > 10 * self.words


class FeatureTypes:
    """A word among quantities is passed on as it is, for the judge to refuse.

    A word among codes is one more code: the value of a feature of its own, "NAME (text)". Numbers that
    follow a first word stay text, until they show that the word was a slip: then they are "NAME (number)".
    """

    def __init__(self, decimal: str | None, categorical: Iterable[str]) -> None:
        self._decimal = decimal
        self._categorical = set(map(key_of, categorical))
        self._columns: dict[str, _Column] = {}
        self._parsed: dict[str, float | None] = {}
        self._classes: dict[str, str] = {}

    def class_of(self, label: str, column: str) -> str:
        """3 and 3.0 are one class, under the spelling that came first."""
        whole = _WHOLE.fullmatch(label)
        if whole is None or key_of(column) in self._categorical:
            return label
        if len(self._classes) < _MOST_CACHED:
            self._classes.setdefault(whole[1], label)
        return self._classes.get(whole[1], label)

    def typed(self, cells: dict[str, str]) -> dict[str, float | str]:
        if len(self._parsed) > _MOST_CACHED:
            self._parsed.clear()
        features: dict[str, float | str] = {}
        for name, text in cells.items():
            if self._categorical and key_of(name) in self._categorical:
                features[name] = text
                continue
            if text not in self._parsed:
                self._parsed[text] = parse_number(text, self._decimal)
            number, column = self._parsed[text], self._columns.get(name)
            among_words = column is not None and not (column.began_as_number or column.measured)
            if number is None and not among_words and text.lower() in NO_NUMBER:
                continue
            column = column or self._begin(name, number is not None)
            if number is None:
                column.words += 1
                features[f"{name} (text)" if column.began_as_number and not column.measured else name] = text
                continue
            if not column.measured:
                column.note(number)
            if column.began_as_number:
                features[name] = number
            elif column.measured:
                features[f"{name} (number)"] = number
            else:
                features[name] = text
        return features

    def _begin(self, name: str, as_number: bool) -> _Column:
        column = _Column(as_number)
        if len(self._columns) < _MOST_FEATURES:
            self._columns[name] = column
        return column

    def save(self) -> Saved:
        columns = [(name, *astuple(column)) for name, column in self._columns.items()]
        return {"columns": columns, "classes": dict(self._classes)}

    def load(self, saved: Saved) -> None:
        self._columns = {name: _Column(*fields) for name, *fields in saved["columns"]}
        # Format 1 has none.
        self._classes = dict(saved.get("classes", {}))

"""Columns in which a producer marks its own readings as bad. Numeric codes differ too much to be read."""

import re
from collections.abc import Sequence

import numpy as np

from sentinel.quantities.labels import split_label
from sentinel.tables.block import Column
from sentinel.tables.roles import key_of
from sentinel.tables.sheet import Sheet

_MARK = re.compile(r"(.*?)(quality|qc|qa|flags?|status|validity|(?:is)?(?:in)?valid)(?:flags?|code)?")
_WHOLE_ROW = ("", "data", "value", "reading", "sensor", "measurement")
# OPC UA's codes for a bad value all begin with "Bad".
_BAD = re.compile(r"(?i:bad|fail(ed|ure)?|invalid|error|fault|faulty)|Bad[A-Z_ ].*")
_NO, _YES = ("false", "no", "0"), ("true", "yes", "1")


def marking_columns(names: Sequence[str], values: Sequence[str]) -> dict[str, list[int]]:
    """The columns of marks among `names`, each with the places of the `values` that it speaks of."""
    marks = {name: found[1] for name in names if (found := _MARK.fullmatch(key_of(name)))}
    places: dict[str, list[int]] = {}
    for at, name in enumerate(values if marks else ()):
        for key in {key_of(name), key_of(split_label(name).name)}:
            places.setdefault(key, []).append(at)
    everything = list(range(len(values)))
    return {name: everything if of in _WHOLE_ROW else places.get(of, []) for name, of in marks.items()}


def marked_bad(sheet: Sheet, name: str) -> Column:
    key = key_of(name)
    denials = _YES if key.endswith("invalid") else _NO if key.endswith("valid") else ()
    distinct, codes = sheet.coded(name)
    bad = [bool(_BAD.fullmatch(cell)) or cell.lower() in denials for cell in map(str.strip, distinct)]
    marked: Column = np.array(bad, bool)[codes]
    return marked

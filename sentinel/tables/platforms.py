"""The exports of labelling platforms: which columns hold the worker, the item and the answer."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from sentinel.tables.cells import Cells, cells_of
from sentinel.tables.problems import FileError, listed
from sentinel.tables.roles import USUAL, Header, key_of
from sentinel.tables.sheet import Sheet
from sentinel.tables.unused import count_distinct


class Platform(NamedTuple):
    """All but the name are patterns for the start of a column's key."""

    name: str
    # An export has a column for each of these.
    marks: tuple[str, ...]
    # Whole keys, by role. Earlier ones win.
    roles: Mapping[str, tuple[str, ...]]
    # What the worker was shown, and what it answered. Every other column is bookkeeping.
    shown: str
    answer: str


# Label Studio names both kinds of column as the project does.
_PROJECTS_OWN = "(?!(annotationid|leadtime|createdat|updatedat|agreement|id|)$)"
_PLATFORMS = (
    Platform(
        "Mechanical Turk",
        ("hitid$", "workerid$", "answer"),
        {"source": ("workerid",), "item": ("hitid",), "time": ("submittime",)},
        "input",
        "answer",
    ),
    Platform(
        "Toloka",
        ("assignmentworkerid$", "output"),
        {
            "source": ("assignmentworkerid",),
            "item": ("assignmenttaskid",),
            "time": ("assignmentsubmitted", "assignmentstarted"),
        },
        "input",
        "output",
    ),
    Platform(
        "Label Studio",
        ("annotationid$", "annotator$", "id$"),
        {"source": ("annotator",), "item": ("id",), "time": ("createdat",)},
        _PROJECTS_OWN,
        _PROJECTS_OWN,
    ),
)
ROLE_OF = {key: role for each in _PLATFORMS for role, keys in each.roles.items() for key in keys}
_REMARK = re.compile("(comments?|feedback|notes?)$")


def assign_export(sheet: Sheet, header: Header, ignored: Mapping[str, str]) -> dict[str, str]:
    """If the table is a platform's export, fill the roles that are open, and say why columns are left out."""
    keys, columns = {name: key_of(name) for name in sheet.columns}, header.columns
    for platform in _PLATFORMS:
        if all(any(re.match(mark, key) for key in keys.values()) for mark in platform.marks):
            break
    else:
        return {}
    for role, usual in platform.roles.items():
        header.assign(role, usual)
    free = [name for name in keys if name not in ignored and name not in columns.values()]
    shown, answers = (
        [name for name in free if re.match(start, keys[name])] for start in (platform.shown, platform.answer)
    )
    if "item" not in columns:
        columns["item"] = _only(shown, "item", platform)
    cells = {name: _tidied(sheet.coded(name)) for name in (columns["item"], *shown)}
    items, codes = cells[columns["item"]]
    # What was shown is the same for all of an item's workers.
    varying = [name for name in shown if count_distinct([codes, cells[name].codes]) > len(items)]
    if "label" not in columns:
        filled = [
            name for name in answers if sheet.sample(name) and not _REMARK.search(keys[name])
        ] or answers
        if platform.shown == platform.answer:
            named = [name for name in filled if keys[name] in (*USUAL["label"], "choice")]
            filled = [name for name in filled if name in varying] or named or filled
        columns["label"] = _only(filled, "label", platform)
    features = {
        name for name in shown if name not in varying and _is_feature(sheet, name, cells[name], len(items))
    }
    return {name: "not needed" for name in free if name not in features and name not in columns.values()}


def _tidied(cells: Cells) -> Cells:
    distinct, places = cells_of([unicodedata.normalize("NFC", cell.strip()) for cell in cells.distinct])
    return Cells(distinct, places[cells.codes])


def _is_feature(sheet: Sheet, name: str, cells: Cells, items: int) -> bool:
    """An id, an address or a text only names its item again."""
    most = items / 2 if sheet.holds_words(name) else items
    return 1 < sum(map(bool, cells.distinct)) <= most and not key_of(name).endswith("id")


def _only(names: list[str], role: str, platform: Platform) -> str:
    if len(names) != 1:
        doubt = f"the {role} may be in any of {listed(names)}" if names else f"no column holds the {role}"
        raise FileError(f"in this export of {platform.name}, {doubt}. Name one with --{role}-column.")
    return names[0]

"""JSON values as names and objects."""

import math
import re
from typing import Any

# The keys that may hold the id of a labelled item. Earlier ones win.
ITEM_KEYS = ("item", "item_id", "task", "task_id")
# The same for the worker who labelled it.
WORKER_KEYS = ("worker", "worker_id", "annotator", "annotator_id", "labeller", "labeler")
# Ratings that are given as words.
OPINIONS = dict.fromkeys(("like", "true", "yes", "up"), 1.0) | dict.fromkeys(
    ("dislike", "false", "no", "down"), 0.0
)


def words_of(text: str) -> frozenset[str]:
    return frozenset(text.split())


def bluetooth_address(name: str) -> str:
    """One spelling of an address, so that a device is one source whichever gateway hears it."""
    return name.replace(":", "").upper() if re.fullmatch(r"(?:[0-9A-Fa-f]{2}:?){6}", name) else name


def object_at(fields: dict[str, Any], key: str) -> dict[str, Any]:
    """The object under a key, which is empty if anything else is there."""
    found = fields.get(key)
    return found if isinstance(found, dict) else {}


def name_of(raw: object) -> str | None:
    """A JSON value as a name: text as it is, and 7 and 7.0 both as "7"."""
    if isinstance(raw, str):
        return raw or None
    if isinstance(raw, bool):
        return "true" if raw else "false"
    if isinstance(raw, float) and math.isfinite(raw):
        return str(int(raw) if raw.is_integer() else raw)
    return str(raw) if isinstance(raw, int) else None

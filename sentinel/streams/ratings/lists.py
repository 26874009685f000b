"""Add a rating to the log and to the lists of its rater and item, or take it out."""

from sentinel.records import Rows
from sentinel.stats.compiled import inner, kernel
from sentinel.streams.ratings.arrays import NOBODY, Memory, Row

# A rater's oldest rating makes way beyond this many, which bounds the work for one record.
MAX_PER_RATER = 4096
LEAST_ROOM = 4


@inner
def has_room(memory: Memory, rater: int, item: int) -> bool:
    """Whether both lists could move to a place of twice their size."""
    work = memory.work[0]
    rated = work["rated_used"] + 2 * memory.rater_spans[rater]["size"] + LEAST_ROOM
    entries = work["entries_used"] + 2 * memory.item_spans[item]["size"] + LEAST_ROOM
    return bool(rated <= len(memory.rated) and entries <= len(memory.entries))


@inner
def _extend(pool: Rows, span: Row, used: int) -> int:
    """Lengthen a list by one, moving it if it is full. Return how much of the pool is then in use."""
    if span["size"] == span["room"]:
        for step in range(span["size"]):
            pool[used + step] = pool[span["start"] + step]
        span["start"], span["room"] = used, max(2 * span["size"], LEAST_ROOM)
        used += span["room"]
    span["size"] += 1
    return used


@inner
def link(memory: Memory, position: int) -> None:
    """Put the log's newest entry at the end of both its lists."""
    entry, work, stream = memory.log[position], memory.work[0], memory.stream[0]
    span = memory.rater_spans[entry["rater"]]
    work["rated_used"] = _extend(memory.rated, span, work["rated_used"])
    stream["raters"] += span["size"] == 1
    rated = memory.rated[span["start"] + span["size"] - 1]
    rated["entry"], rated["item"] = position, entry["item"]
    rated["value"], rated["predicted"] = entry["value"], entry["predicted"]
    span = memory.item_spans[entry["item"]]
    work["entries_used"] = _extend(memory.entries, span, work["entries_used"])
    memory.entries[span["start"] + span["size"] - 1] = position
    stream["stored"] += 1
    stream["rated_items"] += span["size"] == 1


@kernel
def unlink(memory: Memory, rater: int, place: int) -> None:
    """Remove the rating at a place in a rater's list."""
    rated, entries, span = memory.rated, memory.entries, memory.rater_spans[rater]
    position, item = rated[span["start"] + place]["entry"], rated[span["start"] + place]["item"]
    span["size"] -= 1
    memory.stream[0]["raters"] -= span["size"] == 0
    for at in range(span["start"] + place, span["start"] + span["size"]):
        rated[at] = rated[at + 1]
    span = memory.item_spans[item]
    span["size"] -= 1
    # From the newest end, which is where a rating that is sent again and again lies.
    at = span["start"] + span["size"]
    carried = entries[at]
    while carried != position:
        at -= 1
        carried, entries[at] = entries[at], carried
    memory.log[position]["rater"] = NOBODY
    memory.stream[0]["stored"] -= 1
    memory.stream[0]["rated_items"] -= span["size"] == 0


@inner
def place_of(memory: Memory, rater: int, item: int) -> int:
    """Where in a rater's list an item is, or NOBODY."""
    rated, span = memory.rated, memory.rater_spans[rater]
    for place in range(span["size"]):
        if rated[span["start"] + place]["item"] == item:
            return place
    return NOBODY

"""Earlier formats of the state of a stream of items."""

import numpy as np

from sentinel.records import Saved

# Format 1 did not say who brought a name, so all of its names are charged to this one publisher.
_UNKNOWN = "(unknown)"
# Fields within an array are loaded by position, so their names may change freely.
_RENAMED = {"docket": "candidates"}


def from_format_1(saved: Saved) -> Saved:
    judge = saved["judge"]
    schema = judge["learner"]["schema"]

    def codes(names: list[str | None]) -> Saved:
        return {"names": names, "owners": ["" if name is None else _UNKNOWN for name in names]}

    schema = {
        **schema,
        "features": codes(schema["features"]),
        "classes": codes(schema["classes"]),
        "categories": [None if names is None else codes(names) for names in schema["categories"]],
    }
    arrays = {_RENAMED.get(name, name): array for name, array in judge["learner"]["arrays"].items()}
    monitor = judge["learner"]["monitor"]
    old = monitor["items"]
    items = np.zeros(len(old), [*old.dtype.descr, ("item", np.int32), ("lift", np.float32)])
    items[list(old.dtype.names)] = old
    monitor = {**monitor, "items": items, "clustered": monitor["estimate"] is not None}
    learner = {**judge["learner"], "schema": schema, "arrays": arrays, "monitor": monitor}
    added: Saved = {"admission": [], "crowd": None}
    return {**saved, "judge": {**judge, **added, "learner": learner, "clocks": judge["clocks"][:2]}}

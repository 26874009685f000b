"""Earlier formats of what the engine saves for every kind of stream."""

import numpy as np

from sentinel.records import Saved


def from_format_1(saved: Saved) -> Saved:
    """Format 1 did not say who published a source, so each is charged to its own name until it is heard."""
    tables = [
        {
            **table,
            "founder": next(filter(None, table["names"]), ""),
            "publishers": [""] * len(table["names"]),
            "part_of": [],
            "unattributed": np.flatnonzero(table["trust"]["used"]),
        }
        for table in saved["tables"]
    ]
    return {**saved, "tables": tables, "limits": {}, "refusals": [], "episodes": {"kept": [], "ended": 0}}

"""What one replay leaves for the next, when a folder is given for it."""

from dataclasses import replace
from pathlib import Path

from sentinel.config.stream import Kind
from sentinel.core import snapshot
from sentinel.records import Saved
from sentinel.tables.options import FirstValues, ReadOptions
from sentinel.tables.problems import FileError, harmless
from sentinel.tables.writing import created

_CONVERTED = "units_converted"
# Further columns go by each replay's own earliest row.
_MOST_COLUMNS = 10_000


def state_file(folder: Path, kind: Kind) -> Path:
    return folder / f"replay-{kind}.snapshot"


def read_state(folder: Path | None, kind: Kind) -> Saved:
    if folder is None or not (path := state_file(folder, kind)).exists():
        return {}
    try:
        return snapshot.unpack(path.read_bytes())
    except (snapshot.DamagedSnapshot, snapshot.NewerSnapshot) as error:
        raise FileError(
            f"the state in {harmless(str(path), 200)} cannot be used: {error}. Give --state another folder."
        ) from None


def carried_over(options: ReadOptions, folder: Path | None) -> ReadOptions:
    """The options, with what the last replay means for reading this one's tables."""
    saved = read_state(folder, "readings")
    # 0.1.0 judged most of a table's values in the units that they had.
    unconverted = bool(saved) and _CONVERTED not in saved
    first_values = {name: (time_ns, value) for name, time_ns, value in saved.get("first_values", ())}
    return replace(options, keep_sent=unconverted, first_values=first_values)


def keep_first_values(saved: Saved, first_values: FirstValues) -> None:
    if first_values:
        saved["first_values"] = [(name, *first) for name, first in first_values.items()][:_MOST_COLUMNS]


def write_state(folder: Path, kind: Kind, saved: Saved) -> None:
    with created(state_file(folder, kind)) as file:
        file.write(snapshot.pack(saved | {_CONVERTED: True}))

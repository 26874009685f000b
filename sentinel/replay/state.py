"""What one replay leaves for the next, when a folder is given for it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from sentinel.config.stream import Kind
from sentinel.core import snapshot
from sentinel.core.engine import Engine
from sentinel.records import Action, Saved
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


def _is_from_0_1(saved: Saved) -> bool:
    """That release judged every column of numbers, and most values in the units that they had."""
    return bool(saved) and _CONVERTED not in saved


def forget_left_out(engine: Engine, saved: Saved, left_out: Mapping[str, str]) -> None:
    """A column that was a source, and is no longer judged, would count as silent."""
    for name, why in left_out.items() if _is_from_0_1(saved) else ():
        if why != "empty":
            engine.act(Action("forget", name, engine.now_ns))


def carried_over(options: ReadOptions, folder: Path | None) -> ReadOptions:
    """The options, with what the last replay means for reading this one's tables."""
    saved = read_state(folder, "readings")
    first_values = {name: (time_ns, value) for name, time_ns, value in saved.get("first_values", ())}
    return replace(options, keep_sent=_is_from_0_1(saved), first_values=first_values)


def keep_first_values(saved: Saved, first_values: FirstValues) -> None:
    if first_values:
        saved["first_values"] = [(name, *first) for name, first in first_values.items()][:_MOST_COLUMNS]


def write_state(folder: Path, kind: Kind, saved: Saved) -> None:
    with created(state_file(folder, kind)) as file:
        file.write(snapshot.pack(saved | {_CONVERTED: True}))

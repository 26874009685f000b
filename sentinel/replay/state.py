"""What one replay leaves for the next, when a folder is given for it."""

from pathlib import Path

from sentinel.config.stream import Kind
from sentinel.core import snapshot
from sentinel.records import Saved
from sentinel.tables.problems import FileError, harmless
from sentinel.tables.writing import created

_CONVERTED = "units_converted"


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


def has_unconverted_units(folder: Path | None) -> bool:
    """Whether 0.1.0 left the state. It judged most of a table's values in the units that they had."""
    saved = read_state(folder, "readings")
    return bool(saved) and _CONVERTED not in saved


def write_state(folder: Path, kind: Kind, saved: Saved) -> None:
    with created(state_file(folder, kind)) as file:
        file.write(snapshot.pack(saved | {_CONVERTED: True}))

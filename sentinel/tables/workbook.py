"""A program that saves a workbook's sheets as CSV files named 0, 1, 2 and so on, and prints their names.

    python workbook.py WORKBOOK FOLDER MOST_BYTES

calamine lays out a whole sheet in memory, empty cells included, and ends the process if it cannot. A few
bytes can name a far corner, so it runs apart from replay, under a limit. A failure prints its cause.
"""

import contextlib
import csv
import json
import resource
import sys
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

MAX_BYTES = 2 << 30
MAX_CELLS = 20_000_000


def _text(cell: object) -> str:
    if isinstance(cell, float):
        # The digits that a spreadsheet keeps. An id of 7 is stored as 7.0.
        return f"{cell:.0f}" if cell.is_integer() and abs(cell) < 1e20 else f"{cell:.15g}"
    # One line for each row, so that a line's number is the row's.
    return " ".join(str(cell).splitlines())


def _save_sheets(path: Path, folder: Path, room: int) -> list[str]:
    names: list[str] = []
    cells = 0
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    for name in workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(name)
        if not sheet.height:
            continue
        if (cells := cells + (sheet.total_height + 1) * sheet.width) > MAX_CELLS:
            raise ValueError(f"it has more cells than the limit of {MAX_CELLS:,}")
        with (folder / str(len(names))).open("w", encoding="utf-8", newline="") as out:
            writer = csv.writer(out, lineterminator="\n")
            for row in sheet.iter_rows():
                # A text is stored once, however many cells have it.
                if (room := room - writer.writerow(map(_text, row))) < 0:
                    raise ValueError("its cells hold far more text than its size allows")
        names.append(name)
    if not names:
        raise ValueError("all its sheets are empty")
    return names


if __name__ == "__main__":
    # macOS has no such limit, and a lower one may be in force already.
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        print(json.dumps(_save_sheets(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))))
    except (CalamineError, ValueError, OSError) as error:
        print(error)
        sys.exit(1)

"""The verdicts file: one row for each record, in input order."""

from typing import IO

import numpy as np

from sentinel.config.stream import Kind
from sentinel.edges.files.block import Block, Column, objects
from sentinel.edges.files.times import format_times
from sentinel.edges.files.writing import number_cells, text_cells, write_rows
from sentinel.records import STATE_NAMES, VERDICT_NAMES, Judged, Rows

# For items, `predicted` is a position in `Verdicts.classes`.
RESULT = np.dtype(
    [
        ("verdict", np.uint8),
        ("reason", np.uint8),
        ("state", np.uint8),
        ("certainty", np.float64),
        ("predicted", np.float64),
    ]
)
RECORD_COLUMNS = {
    "readings": ("source", "metric", "value"),
    "items": ("source", "label"),
    "ratings": ("user", "item", "rating"),
}

_NO_STATE = len(STATE_NAMES)


def record_cells(block: Block, kind: Kind) -> list[list[str]]:
    columns = (block[name] for name in RECORD_COLUMNS[kind])
    return [text_cells(cells.tolist()) if cells.dtype == object else number_cells(cells) for cells in columns]


class Verdicts:
    def __init__(self, kind: Kind, reasons: tuple[str, ...]) -> None:
        self.kind = kind
        self.reasons = objects(reasons)
        self.classes: dict[str | None, int] = {None: 0}

    def results(self, judged: Judged | None, sound: Column) -> Rows:
        """A row for each record of a block, of which only the `sound` ones were judged."""
        results = np.zeros(len(sound), RESULT)
        results["state"], results["certainty"] = _NO_STATE, np.nan
        results["predicted"] = 0 if self.kind == "items" else np.nan
        if judged is not None:
            for name in ("verdict", "reason", "state", "certainty"):
                results[name][sound] = getattr(judged, name)
            if isinstance(judged.predicted, list):
                codes = [self.classes.setdefault(label, len(self.classes)) for label in judged.predicted]
                results["predicted"][sound] = codes
            else:
                results["predicted"][sound] = judged.predicted
        return results

    def write_header(self, out: IO[str]) -> None:
        judged = ("verdict", "reason", "state", "predicted", "certainty", "problem")
        out.write(",".join(("time", *RECORD_COLUMNS[self.kind], *judged)) + "\n")

    def write(self, out: IO[str], block: Block, results: Rows, *, timed: bool) -> None:
        if self.kind == "items":
            classes = objects(text_cells([label or "" for label in self.classes]))
            predicted = classes[results["predicted"].astype(np.intp)].tolist()
        else:
            predicted = number_cells(_significant(results["predicted"]))
        unread = results["state"] == _NO_STATE
        columns = [
            format_times(block["time_ns"]) if timed else [""] * len(results),
            *record_cells(block, self.kind),
            objects(VERDICT_NAMES)[results["verdict"]].tolist(),
            np.where(unread, block["reason"], self.reasons[results["reason"]]).tolist(),
            objects((*STATE_NAMES, ""))[results["state"]].tolist(),
            predicted,
            number_cells(results["certainty"].round(4)),
            text_cells(block["detail"].tolist()),
        ]
        write_rows(out, columns)


def _significant(numbers: Column, digits: int = 7) -> Column:
    """Round away the digits that only make the file longer."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(digits - np.ceil(np.log10(np.abs(numbers))), 0, 22)
        rounded: Column = np.round(numbers * scale) / scale
    return rounded

"""The verdicts file: one row for each record, in input order."""

from pathlib import Path
from typing import IO

import numpy as np

from sentinel.config.stream import Kind
from sentinel.core.qartod import qartod_flags
from sentinel.records import CORRECTION_NAMES, STATE_NAMES, VERDICT_NAMES, Judged, Rows
from sentinel.tables import csv_out
from sentinel.tables.block import Block, Column
from sentinel.tables.cells import Cells, Names, cells_of
from sentinel.tables.kernels import Spans
from sentinel.tables.problems import Problem
from sentinel.tables.times import NO_TIME

# For items, `predicted` is a name's code.
RESULT = np.dtype(
    [
        ("verdict", np.uint8),
        ("reason", np.uint8),
        ("state", np.uint8),
        ("correction", np.uint8),
        ("certainty", np.float64),
        ("predicted", np.float64),
        ("corrected", np.float64),
        ("uncertainty", np.float64),
    ]
)
RECORD_COLUMNS = {
    "readings": ("source", "metric", "value"),
    "items": ("source", "label"),
    "ratings": ("user", "item", "rating"),
}

_JUDGED_COLUMNS = ("verdict", "reason", "state", "predicted", "certainty", "problem")
_ESTIMATE_COLUMNS = ("corrected", "uncertainty", "correction", "qartod")
# Those that a float holds exactly.
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])
_NO_STATE = len(STATE_NAMES)


def is_verdicts(path: Path) -> bool:
    """Whether replay wrote this file. A folder of inputs may well hold the last run's."""
    with path.open("rb") as file:
        return ",".join(_JUDGED_COLUMNS).encode() in file.readline(1000)


def record_columns(block: Block, kind: Kind, names: Names) -> list[Spans]:
    return [
        csv_out.value_column(column) if column.dtype.kind == "f" else csv_out.text_column(names.cells(column))
        for column in (block[name] for name in RECORD_COLUMNS[kind])
    ]


class Verdicts:
    def __init__(self, kind: Kind, reasons: tuple[str, ...], names: Names, *, timed: bool) -> None:
        self._kind = kind
        self._reasons = reasons
        self._names = names
        self._timed = timed

    def results(self, judged: Judged | None, sound: Column) -> Rows:
        """A row for each record of a block, of which only the `sound` ones were judged."""
        results = np.zeros(len(sound), RESULT)
        results["state"], results["certainty"] = _NO_STATE, np.nan
        results["predicted"] = 0 if self._kind == "items" else np.nan
        results["corrected"] = results["uncertainty"] = np.nan
        if judged is not None:
            rows = slice(None) if sound.all() else sound
            for name in ("verdict", "reason", "state", "certainty", "corrected", "uncertainty", "correction"):
                if (column := getattr(judged, name)) is not None:
                    results[name][rows] = column
            predicted = judged.predicted
            if isinstance(predicted, list):
                predicted = self._names.codes(cells_of([label or "" for label in predicted]))
            results["predicted"][rows] = predicted
        return results

    def write_header(self, out: IO[bytes]) -> None:
        added = {"readings": _ESTIMATE_COLUMNS, "items": ("item",), "ratings": ()}[self._kind]
        csv_out.write_header(out, ("time", *RECORD_COLUMNS[self._kind], *_JUDGED_COLUMNS, *added))

    def write(self, out: IO[bytes], block: Block, results: Rows, problems: dict[int, Problem]) -> None:
        if self._kind == "items":
            predicted = csv_out.text_column(self._names.cells(results["predicted"].astype(np.int32)))
        else:
            predicted = csv_out.number_column(significant(results["predicted"]))
        reasons = Cells(list(self._reasons), results["reason"].astype(np.int32))
        details = Cells([""], np.zeros(len(results), np.int32))
        for cells, texts in zip((reasons, details), zip(*problems.values(), strict=True), strict=False):
            added = cells_of(texts)
            cells.codes[list(problems)] = len(cells.distinct) + added.codes
            cells.distinct.extend(added.distinct)
        record = record_columns(block, self._kind, self._names)
        states = Cells([*STATE_NAMES, ""], results["state"])
        columns = [
            csv_out.time_column(block["time_ns"] if self._timed else np.full(len(results), NO_TIME)),
            *record,
            csv_out.word_columns(Cells(list(VERDICT_NAMES), results["verdict"]), reasons, states),
            predicted,
            csv_out.share_column(results["certainty"]),
            csv_out.text_column(details),
        ]
        if self._kind == "items":
            columns.append(csv_out.text_column(self._names.cells(block["item"])))
        if self._kind == "readings":
            changed = results["corrected"] != block["value"]
            corrected = csv_out.number_column(significant(np.where(changed, results["corrected"], np.nan)))
            flags = qartod_flags(results["verdict"], results["reason"], block["value"], self._reasons)
            columns += [
                csv_out.either(changed, corrected, record[-1]),
                csv_out.number_column(significant(results["uncertainty"], 2)),
                csv_out.word_columns(
                    Cells(list(CORRECTION_NAMES), results["correction"]), Cells(list("0123456789"), flags)
                ),
            ]
        csv_out.write_rows(out, columns)


def significant(numbers: Column, digits: int = 7) -> Column:
    """Round away the digits that only make the file longer."""
    rounded = np.array(numbers)
    rows = np.flatnonzero(np.isfinite(rounded) & (rounded != 0))
    decimals = digits - np.ceil(np.log10(np.abs(rounded[rows]))).astype(np.intp)
    scale = _POWERS_OF_TEN.take(decimals, mode="clip")
    rounded[rows] = np.rint(rounded[rows] * scale) / scale
    return rounded

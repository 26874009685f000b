"""The columns of replay's verdicts, as arrays of values. Text is `object`, with None for an empty cell."""

from collections.abc import Sequence

import numpy as np

from sentinel.api.options import in_python_words
from sentinel.core.engine import Engine
from sentinel.core.qartod import qartod_flags
from sentinel.records import CORRECTION_NAMES, STATE_NAMES, VERDICT_NAMES, Rows
from sentinel.tables.block import Block, Column, objects
from sentinel.tables.cells import Names
from sentinel.tables.problems import Problems
from sentinel.tables.times import NO_TIME
from sentinel.tables.verdicts import RECORD_COLUMNS


def _texts(distinct: Sequence[str], codes: Column) -> Column:
    texts: Column = objects([text or None for text in distinct])[codes]
    return texts


def verdict_columns(
    engine: Engine, names: Names, block: Block, results: Rows, problems: Problems, *, timed: bool
) -> dict[str, Column]:
    """`time` is in UTC."""
    kind, count = engine.settings.kind, len(results)
    # `NO_TIME` is numpy's NaT.
    columns = {"time": (block["time_ns"] if timed else np.full(count, NO_TIME)).view("M8[ns]")}
    for name in RECORD_COLUMNS[kind]:
        columns[name] = block[name] if block[name].dtype.kind == "f" else _texts(*names.cells(block[name]))
    predicted = results["predicted"]
    columns |= {
        "verdict": _texts(VERDICT_NAMES, results["verdict"]),
        "reason": _texts(engine.reasons, results["reason"]),
        "state": _texts([*STATE_NAMES, ""], results["state"]),
        "predicted": _texts(*names.cells(predicted.astype(np.int32))) if kind == "items" else predicted,
        "certainty": results["certainty"],
        "problem": np.full(count, None),
    }
    for at, (reason, detail) in problems.items():
        columns["reason"][at], columns["problem"][at] = reason, in_python_words(detail)
    if kind == "items":
        columns["item"] = _texts(*names.cells(block["item"]))
    if kind == "readings":
        columns |= {
            "corrected": results["corrected"],
            "uncertainty": results["uncertainty"],
            "correction": _texts(CORRECTION_NAMES, results["correction"]),
            "qartod": qartod_flags(results["verdict"], results["reason"], block["value"], engine.reasons),
        }
    return columns

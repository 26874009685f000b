"""The outputs that follow the input's order: the verdicts and the clean file."""

from collections.abc import Callable
from typing import IO

import numpy as np

from sentinel.formats.reasons import NO_MEASUREMENT
from sentinel.records import Signal, Verdict
from sentinel.tables.block import length, rows_of
from sentinel.tables.loading import Loaded
from sentinel.tables.verdicts import Verdicts


def write_records(
    loaded: Loaded,
    verdicts: Verdicts,
    verdicts_out: IO[bytes] | None,
    clean_out: IO[bytes] | None,
    on_progress: Callable[[float], None],
) -> None:
    if verdicts_out:
        verdicts.write_header(verdicts_out)
    if clean_out and loaded.clean:
        loaded.clean.write_header(clean_out)
    done = 0
    for number, block, results in loaded.spool.in_input_order():
        done += length(block)
        problems = loaded.problems_of(number)
        if "signal" in block and not (is_record := block["signal"] < Signal.ONLINE).all():
            # A device's coming and going is news for the engine, but no record.
            places = np.cumsum(is_record) - 1
            block, results = rows_of(block, is_record), results[is_record]
            problems = {int(places[at]): problem for at, problem in problems.items()}
        if verdicts_out:
            verdicts.write(verdicts_out, block, results, problems)
        if clean_out and loaded.clean:
            kept = results["verdict"] != Verdict.BAD
            kept[[at for at, problem in problems.items() if problem.reason != NO_MEASUREMENT]] = False
            loaded.clean.write(clean_out, number, block, results, kept)
        on_progress(done / loaded.spool.count)

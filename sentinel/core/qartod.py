"""Verdicts as the flags of QARTOD, the quality control of the US Integrated Ocean Observing System."""

from collections.abc import Sequence

import numpy as np

from sentinel.records import Codes, Floats, Verdict

PASS, NOT_EVALUATED, SUSPECT, FAIL, MISSING = 1, 2, 3, 4, 9

# An `unknown` verdict for one of these reasons was checked, and is in doubt.
_DOUBTS = ("stuck", "offset", "drift", "gain", "noisy", "spikes", "inverted", "fleet_split", "fleet_frozen")


def qartod_flags(verdict: Codes, reason: Codes, value: Floats, reasons: Sequence[str]) -> Codes:
    """`reason` indexes `reasons`.

    >>> reasons, values = ("ok", "learning", "drift"), np.array([1, 1, 1, 1, np.nan])
    >>> qartod_flags(np.array([1, 0, 0, 2, 0]), np.array([0, 1, 2, 2, 0]), values, reasons).tolist()
    [1, 2, 3, 4, 9]
    """
    doubted = np.isin(reasons, _DOUBTS)[reason]
    holds = [verdict == Verdict.GOOD, verdict == Verdict.BAD, np.isnan(value), doubted]
    return np.select(holds, [PASS, FAIL, MISSING, SUSPECT], NOT_EVALUATED).astype(np.uint8)

"""One source's readings beside what was expected of them, and the steps between them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from sentinel.records import Correction, Floats, Rows, State, Verdict
from sentinel.stats.robust import Line, fit_line, size_at, spread
from sentinel.streams.readings.state import Bounds

# In units. No series is taken to be steadier than this.
_LEAST_SPREAD, _LEAST_JUMP, _LEAST_NOISE = 0.05, 0.02, 0.1
_MOST_NOISE = 30.0
# A pause of this many usual ones may hide any change.
_LONGEST_GAPS = 6
_BESIDE = np.array([1, 1, 2, 0, 2, 1, 1]) / 8
# A step lasts as far as the means of so many readings on each side bear it out.
_LASTING_READINGS, _LASTING_SHARE = 8, 2 / 3
# A lower step, in units, counts in proportion.
_FULL_UNITS = 1.5
# Steps are compared with the sharpest that remains once so many are set aside as the edges of faults.
_EDGES = 4
_NOISE_SHARE = 0.95
_SECTORS = 12
# A step is complete if the readings beside it lie within this share of it, or so many usual jumps, of
# their levels. A sensor that is carried to another room still takes a few readings to settle.
_SETTLED_SHARE, _SETTLED_JUMPS = 0.2, 3.0
_WINDOWS = (1, 4, 16, 64)


class Measured(NamedTuple):
    size: float
    error: float


class Series:
    """The records that were compared with an expected value. Sizes are in the fleet's usual unit."""

    def __init__(self, records: Rows, bounds: Bounds) -> None:
        comparison = records["comparison"]
        self.places = places = np.flatnonzero(np.isfinite(comparison["residual"] + comparison["log_odds"]))
        self.time_ns, self.value = records["time_ns"][places], records["value"][places]
        self.log_odds = comparison["log_odds"][places].astype(float)
        self.reason = records["reason"][places]
        self.bad = records["verdict"][places] == Verdict.BAD.value
        self.quarantined = records["state"][places] == State.QUARANTINED.value
        self.converted = records["correction"][places] == Correction.UNIT.value
        self.bounds, self._comparison = bounds, comparison

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def unit(self) -> float:
        return float(np.median(self._comparison["unit"][self.places]))

    @cached_property
    def residual(self) -> Floats:
        """Against the peers' readings of the same tick where those came, and else as it was judged."""
        later = np.append(self._comparison["last_residual"][self.places[1:]], np.nan)
        sizes: Floats = np.where(np.isnan(later), self._comparison["residual"][self.places], later)
        if period := self.bounds.period:
            # The circle is cut where the fewest residuals lie, so that noise makes no leap across the cut.
            counts = np.bincount(
                (sizes % period / period * _SECTORS).astype(int) % _SECTORS, minlength=_SECTORS
            )
            emptiest = min(range(1, _SECTORS - 1), key=lambda at: (counts[at], abs(at + 0.5 - _SECTORS / 2)))
            cut = (emptiest + 0.5) * period / _SECTORS
            sizes = (sizes - cut) % period + cut - period
        return sizes / self.unit

    @cached_property
    def weight(self) -> Floats:
        """Calm hours say the most."""
        noise = self._comparison["noise"][self.places].astype(float) / self.unit
        weights: Floats = 1 / (np.minimum(noise, _MOST_NOISE) ** 2 + _LEAST_NOISE**2)
        return weights

    @cached_property
    def jump(self) -> Floats:
        return np.diff(self.residual, prepend=self.residual[0])

    @cached_property
    def usual_jump(self) -> Floats:
        """By reading, as the judge had learned it from believed ones."""
        sizes: Floats = self._comparison["jump_noise"][self.places].astype(float)
        return sizes / self.unit + _LEAST_JUMP

    @cached_property
    def after_pause(self) -> Rows:
        gaps = np.diff(self.time_ns, prepend=self.time_ns[0])
        return gaps > _LONGEST_GAPS * max(float(np.median(gaps)), 1.0)

    @cached_property
    def spread(self) -> float:
        return spread(self.residual) + _LEAST_SPREAD

    @cached_property
    def jump_spread(self) -> float:
        return spread(self.jump) + _LEAST_JUMP

    @cached_property
    def sharpness(self) -> Floats:
        """Before each reading, and after the last: how plainly it stepped and stayed, with the step's sign.

        An instrument steps between two readings. The world takes several, so a step is set against the
        jumps beside it.
        """
        sizes, side = np.abs(self.jump), np.sign(self.jump)
        blur = (self.usual_jump + np.convolve(sizes, _BESIDE, "same")) / 2 + self.after_pause * sizes / 4
        lasting = side * self._change(_LASTING_READINGS, np.ones(len(self))) / _LASTING_SHARE
        height = np.clip(lasting, 0, sizes)
        return np.append(side * np.log1p((height / blur) ** 2) * np.minimum(height / _FULL_UNITS, 1), 0.0)

    def steps(self, side: int) -> Floats:
        """The sharpness of the steps to one side, beyond what noise often gives."""
        return np.maximum(side * self.sharpness - size_at(self.sharpness, _NOISE_SHARE), 0)

    @cached_property
    def usual_sharpness(self) -> float:
        return float(np.partition(np.abs(self.sharpness), -1 - _EDGES)[-1 - _EDGES])

    @cached_property
    def _heights(self) -> tuple[Floats, float]:
        """Noise calls for long means on each side of a step, and slow wandering for short ones."""
        changes = [self._change(count, self.weight) for count in _WINDOWS if 8 * count < len(self)]
        best = min(changes, key=lambda change: size_at(change, 0.8))
        return best, spread(best) + _LEAST_JUMP

    @cached_property
    def expected(self) -> Floats:
        sizes: Floats = self.value / self.unit - self.residual
        return sizes

    @cached_property
    def apart(self) -> Floats:
        """From the fleet's level, whatever its usual place."""
        sizes: Floats = self._comparison["apart"][self.places].astype(float)
        return sizes / self.unit

    @cached_property
    def unit_error(self) -> Floats:
        """What each reading is out by, if it is in its quantity's other unit."""
        converted: Floats = (self.value - self.bounds.other_offset) / self.bounds.other_factor
        errors: Floats = (self.value - converted) / self.unit
        return errors

    def gain_line(self, span: slice) -> Line:
        """The residual against the expected value."""
        return fit_line(self.expected[span], self.residual[span], np.ones(span.stop - span.start))

    def is_instant(self, at: int) -> bool:
        """Whether the whole of the change before this reading came at once."""
        if not 0 < at < len(self):
            return False
        before = self.residual[max(at - _LASTING_READINGS, 0) : at]
        after = self.residual[at : at + _LASTING_READINGS]
        height = float(np.median(after) - np.median(before))
        rest = np.sign(height) * (height - self.jump[at])
        return bool(rest < max(_SETTLED_SHARE * abs(height), _SETTLED_JUMPS * self.usual_jump[at - 1]))

    def step_before(self, at: int) -> Measured | None:
        """None where a step could not have been seen."""
        if not 0 < at < len(self) or self.after_pause[at]:
            return None
        heights, error = self._heights
        return Measured(float(heights[at]), error)

    def _change(self, count: int, weight: Floats) -> Floats:
        """By reading: the mean of `count` from it on, less the mean of as many before it."""
        # Limited, or the rounding of one huge value would spoil every later sum.
        sums, weights = (
            np.cumsum(np.r_[0.0, np.pad(each, count, "edge")])
            for each in (self.residual.clip(-1e6, 1e6) * weight, weight)
        )
        means = (sums[count:] - sums[:-count]) / (weights[count:] - weights[:-count])
        change: Floats = means[count:-1] - means[: -count - 1]
        return change

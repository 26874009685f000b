"""river's ADWIN, in a form that can be saved without pickle."""

from statistics import fmean

from river.drift import ADWIN

_MAX_BLOCKS = 256


class ErrorWatch:
    """Tells when errors have risen. Its state is the counts that it was fed, which rebuild the detector."""

    def __init__(self, counts: list[int]) -> None:
        self._restart(counts)

    def _restart(self, counts: list[int]) -> None:
        self.counts = list(counts)
        self._detector = ADWIN(delta=0.01, clock=1, min_window_length=1, grace_period=4)
        for count in counts:
            self._detector.update(count)

    def update(self, errors: int) -> int:
        """Take one block's error count. Return how many blocks ago errors rose, or 0."""
        self.counts.append(errors)
        self._detector.update(errors)
        if self._detector.drift_detected:
            blocks = int(self._detector.width)
            # What ADWIN keeps reaches back before the change, so only its newer half is trusted.
            newer = self.counts[-max(blocks // 2, 1) :]
            rose = fmean(newer) > fmean(self.counts)
            self._restart(newer)
            return blocks if rose else 0
        if len(self.counts) >= _MAX_BLOCKS:
            self._restart(self.counts[_MAX_BLOCKS // 2 :])
        return 0

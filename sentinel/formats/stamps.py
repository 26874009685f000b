"""The times that devices put in their messages, and whether to believe them."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from sentinel.config.stream import StreamSettings
from sentinel.records import DAY_NS, HOUR_NS, SECOND_NS

# A stamp is its nanoseconds and one of these. Only a SOUND one dates a reading,
# but any of them tells one message from the next.
SOUND, ZONELESS, IMPLAUSIBLE = range(3)
Stamp = tuple[int, int]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
# In 2116. Twice a time, or the difference of two, still fits in 64 bits.
LATEST_NS = 2**62 - 1
_WIDEST_OFFSET_NS = 14 * HOUR_NS
_NUMBER = re.compile(r"-?\d{1,20}(\.\d{1,12})?", re.ASCII)


def moment_ns(moment: datetime) -> int:
    return (moment - EPOCH) // _MICROSECOND * 1000


def iso_utc(time_ns: int) -> str:
    return (EPOCH + time_ns // 1000 * _MICROSECOND).isoformat().replace("+00:00", "Z")


def epoch_ns(count: float) -> int:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by their size.

    >>> {epoch_ns(1773144000 * 1000**power) for power in range(4)}
    {1773144000000000000}
    """
    if not 0 <= count < LATEST_NS:
        return -1
    unit_ns = SECOND_NS if count < 1e11 else 1_000_000 if count < 1e14 else 1000 if count < 1e17 else 1
    if type(count) is int:
        return count * unit_ns
    # A float holds today's time to a quarter of a microsecond, so finer digits are noise.
    return round(count * (unit_ns / 1000)) * 1000


class Clock:
    def __init__(self, settings: StreamSettings) -> None:
        decoding = settings.decoding
        self.trusting = settings.message_time
        # A recording with no zone is still in order, so any one zone will do.
        self._zone = ZoneInfo(decoding.timezone) if decoding.timezone else UTC if self.trusting else None
        self._age_ns = int(min(decoding.max_age_days * DAY_NS, LATEST_NS))
        self._ahead_ns = int(min(decoding.max_ahead_seconds * SECOND_NS, LATEST_NS))

    def read(self, raw: object, arrived_ns: int) -> Stamp | None:
        """A JSON value as a stamp, or None if it is no time at all."""
        if type(raw) is float or type(raw) is int:
            return self.check(epoch_ns(raw), arrived_ns)
        if not isinstance(raw, str):
            return None
        if number := _NUMBER.fullmatch(raw):
            return self.check(epoch_ns(float(raw) if number[1] else int(raw)), arrived_ns)
        try:
            moment = datetime.fromisoformat(raw.strip().upper().replace("/", "-").replace(" UTC", "Z"))
        except ValueError:
            return None
        if moment.tzinfo is not None:
            return self.check(moment_ns(moment), arrived_ns)
        if self._zone is None:
            time_ns = moment_ns(moment.replace(tzinfo=UTC))
            if -self._age_ns <= time_ns - arrived_ns <= self._ahead_ns + _WIDEST_OFFSET_NS:
                return time_ns, ZONELESS
            return self.check(time_ns, arrived_ns)
        # When clocks go back, an hour happens twice.
        both = (moment_ns(moment.replace(tzinfo=self._zone, fold=fold)) for fold in (0, 1))
        return self.check(min(both, key=lambda time_ns: abs(time_ns - arrived_ns)), arrived_ns)

    def check(self, time_ns: int, arrived_ns: int) -> Stamp:
        if not 0 <= time_ns < LATEST_NS:
            return 0, IMPLAUSIBLE
        if self.trusting or -self._age_ns <= time_ns - arrived_ns <= self._ahead_ns:
            return time_ns, SOUND
        return time_ns, IMPLAUSIBLE

"""How each source did over a period: its uptime, its share of bad records, its bias and its open faults.

A replay counts the records in its file, and a daemon those in its history. All else is defined here.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sentinel.core.episodes import total_ns
from sentinel.records import Episode

LATEST_NS = 2**63 - 1

# A fleet, a source and its device.
Names = tuple[str, str, str]


class Period(NamedTuple):
    """From `since_ns` up to `until_ns`, which is left out."""

    since_ns: int = -LATEST_NS
    until_ns: int = LATEST_NS


class Health(NamedTuple):
    """`uptime` and `bias` are for readings alone. `open_faults` names those that last at the period's end."""

    device: str
    source: str
    fleet: str
    records: int
    uptime: float | None
    bad_share: float | None
    bias: float | None
    open_faults: tuple[str, ...]


class Tally(NamedTuple):
    """When a source was first and last heard, and what it sent within a period."""

    first_ns: int
    last_ns: int
    records: int
    bad: int
    bias: float | None


def health_rows(
    tallies: Iterable[tuple[Names, Tally]], episodes: Iterable[Episode], period: Period, *, of_readings: bool
) -> list[Health]:
    """By device. `period` must end no later than the records do."""
    if period.since_ns > period.until_ns:
        return []
    by_names: defaultdict[Names, list[Episode]] = defaultdict(list)
    for episode in episodes:
        by_names[episode[:3]].append(episode)
    rows = [_row(names, tally, by_names.pop(names, []), period, of_readings) for names, tally in tallies]
    # Those that sent nothing are known from their episodes alone.
    for (fleet, source, device), own in by_names.items():
        uptime = 0.0 if of_readings else None
        rows.append(
            Health(device, source, fleet, 0, uptime, None, None, tuple(_open_at(own, period.until_ns)))
        )
    return sorted(rows, key=lambda row: row[:3])


def _row(names: Names, tally: Tally, episodes: list[Episode], period: Period, of_readings: bool) -> Health:
    fleet, source, device = names
    # One that expired and never came back has been silent ever since.
    silences = [
        each._replace(end_ns=None) if each.outcome == "expired" and each.start_ns >= tally.last_ns else each
        for each in episodes
        if each.is_silence
    ]
    since_ns = max(period.since_ns, min([tally.first_ns] + [each.start_ns for each in silences]))
    uptime = None
    if of_readings and period.until_ns > since_ns:
        uptime = 1 - total_ns(silences, since_ns, period.until_ns) / (period.until_ns - since_ns)
    faults = [each for each in episodes if not each.is_silence and each.outcome != "real"]
    bad_share = tally.bad / tally.records if tally.records else None
    open_faults = tuple(_open_at(faults + silences, period.until_ns))
    return Health(device, source, fleet, tally.records, uptime, bad_share, tally.bias, open_faults)


def _open_at(episodes: list[Episode], time_ns: int) -> Iterator[str]:
    for each in episodes:
        if each.start_ns < time_ns and (each.end_ns is None or each.end_ns > time_ns):
            yield each.reason


def devices_by_health(rows: Sequence[Health]) -> list[list[Health]]:
    """Each device's rows. Those with open faults come first, and then those that gave the least good data."""
    devices: defaultdict[str, list[Health]] = defaultdict(list)
    for row in rows:
        devices[row.device].append(row)

    def usable(row: Health) -> float:
        return (1.0 if row.uptime is None else row.uptime) * (1 - (row.bad_share or 0.0))

    return sorted(
        devices.values(), key=lambda own: (not any(row.open_faults for row in own), min(map(usable, own)))
    )


def percent(share: float | None) -> str:
    """Only all and none are 100% and 0%."""
    if share is None:
        return ""
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"

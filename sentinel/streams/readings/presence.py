"""What devices and gateways say about being online."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from sentinel.records import Event, Saved, Signal
from sentinel.streams.readings.fleet import Fleet

# Past this, a gateway's sources are judged as if it had no name: an outage is still found from silence.
MOST_GATEWAYS = 10_000
# Past this, the device that went offline longest ago is forgotten, and its next sleep is taken for a silence.
MOST_ABSENCES = 100_000


class Absence(NamedTuple):
    """A device's latest time offline."""

    left_ns: int
    # 0 until it is back.
    back_ns: int = 0
    # How long it was away the time before, if that was a sleep.
    slept_ns: int = 0
    due_ns: int = 0


class Presence:
    def __init__(self) -> None:
        # 0 is no gateway.
        self.gateways: dict[str, int] = {"": 0}
        self.offline: set[str] = set()
        self.absences: dict[str, Absence] = {}
        # Sources by the devices that they may be parts of. Built only once a device goes offline.
        self._parts: dict[str, set[str]] | None = None

    def note_source(self, source: str) -> None:
        if self._parts is not None:
            # Producers name a part with at most two levels after its device's name.
            for device in {source.rsplit("/", levels)[0] for levels in (1, 2)} - {source}:
                self._parts.setdefault(device, set()).add(source)

    def rows_of_device(self, fleets: Collection[Fleet], device: str) -> Iterator[tuple[Fleet, int]]:
        """The rows of the sources named `device` and `device/part`."""
        if self._parts is None:
            self._parts = {}
            for fleet in fleets:
                for source in fleet.table.rows:
                    self.note_source(source)
        for name in sorted({device, *self._parts.get(device, ())}):
            yield from [(fleet, fleet.table.rows[name]) for fleet in fleets if name in fleet.table.rows]

    def device_changed(
        self, fleets: Collection[Fleet], device: str, signal: Signal, now_ns: int
    ) -> list[tuple[Fleet, int]]:
        """Take a device's word, and return the rows that it makes silent."""
        if signal == Signal.ONLINE:
            if (last := self.absences.get(device)) and not last.back_ns:
                self.absences[device] = last._replace(back_ns=now_ns)
            return []
        rows = list(self.rows_of_device(fleets, device))
        due_ns = now_ns if signal == Signal.IDLE else self._note_leaving(device, now_ns) if rows else None
        if due_ns is None:
            return [(fleet, row) for fleet, row in rows if not fleet.sources[row].arrival.cut_off]
        for fleet, row in rows:
            fleet.sources[row].arrival.awake_ns = due_ns
        return []

    def _note_leaving(self, device: str, now_ns: int) -> int | None:
        """When it is due back, if it sleeps. It does if it was last away for longer than it then stayed."""
        last = absence = self.absences.pop(device, Absence(now_ns))
        # Otherwise it is the first, or a retained last will that the broker repeats.
        if last.back_ns:
            away_ns = last.back_ns - last.left_ns
            # It takes two long absences to put off the search, since one may have been an outage.
            slept_ns = away_ns if away_ns > now_ns - last.back_ns else 0
            absence = Absence(now_ns, 0, slept_ns, now_ns + min(slept_ns, last.slept_ns))
        self.absences[device] = absence
        if len(self.absences) > MOST_ABSENCES:
            del self.absences[next(iter(self.absences))]
        return absence.due_ns if absence.slept_ns else None

    def tidy(self, fleets: Collection[Fleet]) -> None:
        """Let go of removed sources, and stop waiting for gateways that have none left."""
        self._parts = None
        if self.offline:
            in_use = {
                number
                for fleet in fleets
                for number in np.unique(fleet.present["arrival"]["gateway"]).tolist()
            }
            self.offline = {name for name in self.offline if self.gateways[name] in in_use}

    def first_behind_offline(self, gateways: list[str] | None, start: int, end: int) -> int:
        """The place of the first record that came through a gateway thought offline, or else `end`."""
        places = range(start, end) if gateways and self.offline else ()
        return next((place for place in places if gateways and gateways[place] in self.offline), end)

    def gateway_number(self, name: str) -> int:
        if name not in self.gateways and len(self.gateways) <= MOST_GATEWAYS:
            self.gateways[name] = len(self.gateways)
        return self.gateways.get(name, 0)

    def gateway_changed(self, fleets: Collection[Fleet], name: str, online: bool, now_ns: int) -> list[Event]:
        """One event for a gateway that sources are known to stand behind, and none for them."""
        number = self.gateways.get(name)
        if not number or online == (name not in self.offline):
            return []
        behind = 0
        for fleet in fleets:
            rows = np.flatnonzero(fleet.present["arrival"]["gateway"] == number)
            fleet.sources["arrival"]["cut_off"][rows] = not online
            fleet.sources["arrival"]["awake_ns"][rows] = now_ns
            behind += len(rows)
        if not (behind or online):
            return []
        (self.offline.discard if online else self.offline.add)(name)
        summary = f"gateway {name} is {'back' if online else 'offline'}"
        details = {"active": not online, "gateway": name, "sources": behind, "summary": summary}
        return [Event("gateway", now_ns, "", None, details)]

    def save(self) -> Saved:
        return {
            "gateways": list(self.gateways),
            "offline": sorted(self.offline),
            "absences": [[device, *absence] for device, absence in self.absences.items()],
        }

    def load(self, saved: Saved) -> None:
        self.gateways = {name: number for number, name in enumerate(saved["gateways"])}
        self.offline = set(saved["offline"])
        self.absences = {device: Absence(*times) for device, *times in saved["absences"]}

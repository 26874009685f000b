"""What gateways say about being online."""

from collections.abc import Iterable

import numpy as np

from sentinel.records import Event, Saved
from sentinel.streams.readings.fleet import Fleet

# Past this, a gateway's sources are judged as if it had no name: an outage is still found from silence.
MOST_GATEWAYS = 10_000


class Presence:
    def __init__(self) -> None:
        # 0 is no gateway.
        self.gateways: dict[str, int] = {"": 0}
        self.offline: set[str] = set()

    def gateway_number(self, name: str) -> int:
        if name not in self.gateways and len(self.gateways) <= MOST_GATEWAYS:
            self.gateways[name] = len(self.gateways)
        return self.gateways.get(name, 0)

    def gateway_changed(self, fleets: Iterable[Fleet], name: str, online: bool, now_ns: int) -> list[Event]:
        """One event for a gateway that sources are known to stand behind, and none for them."""
        number = self.gateways.get(name)
        if not number or online == (name not in self.offline):
            return []
        behind = 0
        for fleet in fleets:
            rows = np.flatnonzero(fleet.present["gateway"] == number)
            fleet.sensors["cut_off"][rows] = not online
            fleet.sensors["awake_ns"][rows] = now_ns
            behind += len(rows)
        (self.offline.discard if online else self.offline.add)(name)
        summary = f"gateway {name} is {'back' if online else 'offline'}"
        details = {"active": not online, "gateway": name, "sources": behind, "summary": summary}
        return [Event("gateway", now_ns, "", None, details)]

    def save(self) -> Saved:
        return {"gateways": list(self.gateways), "offline": sorted(self.offline)}

    def load(self, saved: Saved) -> None:
        self.gateways = {name: number for number, name in enumerate(saved["gateways"])}
        self.offline = set(saved["offline"])

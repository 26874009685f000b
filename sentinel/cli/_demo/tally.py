"""What the daemon said, set against what the simulator injected."""

import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.table import Table
from rich.text import Text

from sentinel.cli._demo.fleets import SPEED, START_NS, DemoFleet
from sentinel.records import SECOND_NS

Json = Mapping[str, Any]
_ACCUSED_SHOWN = 5


class Tally:
    """The account of one stream."""

    def __init__(self, fleet: DemoFleet, faults: list[Json]) -> None:
        self.kind = fleet.kind
        self._began = time.monotonic()
        named = [{**each, "source": each["source"] and fleet.name_of(each["source"])} for each in faults]
        self.coming: deque[Json] = deque(sorted(named, key=lambda fault: fault["start_ns"]))
        self.injected: list[Json] = []
        # The last reason for which each source was quarantined.
        self._quarantined: dict[str, str] = {}
        self._silent: set[str] = set()
        self._features: set[str] = set()

    def newly_injected(self, monotonic_seconds: float) -> Iterator[Json]:
        now_ns = START_NS + (monotonic_seconds - self._began) * SPEED * SECOND_NS
        while self.coming and self.coming[0]["start_ns"] <= now_ns:
            self.injected.append(self.coming.popleft())
            yield self.injected[-1]

    def note(self, event: Json) -> None:
        if event["kind"] in ("source", "diagnosis") and event["state"] == "quarantined":
            self._quarantined[event["source"]] = event["reason"]
        elif event["kind"] == "source" and event["state"] == "silent":
            self._silent.add(event["source"])
        elif event["kind"] == "feature" and event["flagged"]:
            self._features.add(event["feature"])

    def findings(self) -> dict[str, list[str | None]]:
        """For each kind of fault, the reason given for each one injected, or None for a miss."""
        findings: defaultdict[str, list[str | None]] = defaultdict(list)
        for fault in self.injected:
            findings[fault["kind"]].append(self._finding(fault))
        return findings

    def accused(self) -> list[str]:
        """Sources that were quarantined and have told no lie."""
        return sorted(self._quarantined.keys() - {fault["source"] for fault in self.injected})

    def _finding(self, fault: Json) -> str | None:
        if not fault["source"]:
            return "corrupt feature" if fault["target"] in self._features else None
        if fault["kind"] == "silent":
            return "silent" if fault["source"] in self._silent else None
        return self._quarantined.get(fault["source"])


def found_against_injected(tallies: Sequence[Tally]) -> list[Table | Text]:
    table = Table("stream", "fault", "injected", "found", "diagnosed as", box=None, pad_edge=False)
    table.columns[2].justify = table.columns[3].justify = "right"
    injected = found = 0
    for tally in tallies:
        for kind, findings in tally.findings().items():
            reasons = [reason.replace("_", " ") for reason in findings if reason]
            count = Text(str(len(reasons)), "green" if all(findings) else "yellow")
            table.add_row(tally.kind, kind, str(len(findings)), count, ", ".join(sorted(set(reasons))))
            injected, found = injected + len(findings), found + len(reasons)
    accused = [source for tally in tallies for source in tally.accused()]
    names = ", ".join(accused[:_ACCUSED_SHOWN]) + ", …" * (len(accused) > _ACCUSED_SHOWN)
    total = f"Found {found} of {injected} injected faults."
    if later := sum(len(tally.coming) for tally in tallies):
        total += f" Another {later} had not begun."
    total += f"\nHonest sources accused: {len(accused)}" + (f" ({names})" if accused else "")
    return [table, Text(), Text(total, "bold")]

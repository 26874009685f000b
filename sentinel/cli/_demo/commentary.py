"""What the viewer of the demo reads."""

import shlex
import time
from collections import Counter
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sentinel.cli._demo.fleets import DemoFleet
from sentinel.cli._demo.tally import Json, Tally, found_against_injected

# An attack has dozens of fakes. The table at the end counts them all.
_RATERS_SHOWN = 3
_STYLES = {
    "started": "cyan",
    "injected": "dim",
    "quarantined": "bold red",
    "silent": "yellow",
    "released": "green",
}
_SENDERS = {
    "readings": "thermometers",
    "items": "inspectors labelling parts",
    "ratings": "people rating films",
}


class Commentary:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._began = time.monotonic()
        self._tallies: dict[str, Tally] = {}
        self._shown: Counter[str] = Counter()

    def open(self, broker: str, page: str, token: str, state: Path) -> None:
        links = {"Status page": f"{page}#token={token}", "Metrics": f"{page}metrics", "Broker": broker}
        links["Commands"] = shlex.join(["sentinel", "status", "--state", str(state)])
        for name, value in links.items():
            self._console.print(Text.assemble((f"{name:<13}", "bold"), value), soft_wrap=True)
        self._console.print(
            "\nSimulated sensors, raters and labellers will publish at an hour a second.\n"
            "Some will start to lie, and the daemon is never told which. Ctrl-C stops.\n"
            "The first start compiles the detectors, which takes up to a minute.\n"
        )

    def begin(self, fleet: DemoFleet, faults: list[Json]) -> None:
        self._tallies[fleet.kind] = Tally(fleet, faults)
        self._line("started", fleet.kind, f"{fleet.sources} {_SENDERS[fleet.kind]}")

    def tick(self, monotonic_seconds: float) -> None:
        """Announce the faults that have begun. One line stands for all the fakes of an attack."""
        for tally in self._tallies.values():
            for fault in tally.newly_injected(monotonic_seconds):
                if tally.kind != "ratings":
                    self._line("injected", fault["source"] or fault["target"], fault["kind"])
                elif not self._shown[fault["kind"]]:
                    self._line("injected", fault["target"], f"fake raters, {fault['kind']}")
                    self._shown[fault["kind"]] += 1

    def hear(self, event: Json) -> None:
        self._tallies[event["stream"]].note(event)
        self._tell(event)

    def close(self) -> None:
        if self._tallies:
            self._console.print()
            for part in found_against_injected(list(self._tallies.values())):
                self._console.print(part)

    def _tell(self, event: Json) -> None:
        if event["source"] is None:
            self._line("alert", event["fleet"], event["summary"])
        elif event["kind"] == "source" and event["state"] in ("quarantined", "silent"):
            self._shown[event["stream"]] += 1
            if event["stream"] != "ratings" or self._shown["ratings"] <= _RATERS_SHOWN:
                self._line(event["state"], event["source"], event["summary"])
        elif event.get("previous") == "quarantined" and event["stream"] != "ratings":
            self._line("released", event["source"], event["summary"])

    def _line(self, what: str, who: str, how: str) -> None:
        grid = Table.grid(padding=(0, 1))
        for width in (4, 11, 21):
            grid.add_column(min_width=width, no_wrap=True)
        grid.add_column()
        # A name must not steer the terminal.
        who, how = (text if str(text).isprintable() else repr(text) for text in (who, how))
        cells = f"{time.monotonic() - self._began:3.0f}s", Text(what, _STYLES.get(what, "magenta")), who, how
        grid.add_row(*cells, style="dim" if what == "injected" else None)
        self._console.print(grid)

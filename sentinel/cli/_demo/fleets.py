"""The simulated fleets of the demo."""

from dataclasses import dataclass

# An hour passes in each second.
SPEED = 3600
# Midnight on 4 March 2024. A fixed start gives the same weather in every demo.
START_NS = 1_709_510_400 * 10**9


@dataclass(frozen=True, slots=True)
class DemoFleet:
    """One scenario of `sentinel-sim`. Its times are seconds on the viewer's clock."""

    kind: str
    prefix: str
    scenario: str
    sources: int
    rounds_a_second: float
    first_lie_seconds: float
    # Every fault has begun by then, and goes on afterwards.
    last_round_seconds: float
    # The share of liars.
    share: float

    def simulator_arguments(self) -> list[str]:
        return [
            *("run", self.scenario, "--endless"),
            f"--prefix={self.prefix}",
            f"--sources={self.sources}",
            f"--rounds={round(self.last_round_seconds * self.rounds_a_second)}",
            f"--cadence={SPEED / self.rounds_a_second}",
            f"--onset={self.first_lie_seconds / self.last_round_seconds}",
            f"--share={self.share}",
            f"--start={START_NS}",
            f"--speed={SPEED}",
        ]

    def name_of(self, source: str) -> str:
        """What the daemon calls a simulated source. A rater is named in the payload, the rest by topic."""
        return source if self.kind == "ratings" else f"{self.prefix}/{source}"


# The first is on stage from the start. The others follow in this order, as they are compiled.
FLEETS = (
    DemoFleet("readings", "sensors", "mixed", 40, 5, first_lie_seconds=8, last_round_seconds=40, share=0.28),
    DemoFleet(
        "ratings", "films", "raters-mixed", 400, 0.8, first_lie_seconds=27, last_round_seconds=60, share=0.1
    ),
    DemoFleet(
        "items", "labellers", "labellers-mixed", 20, 5, first_lie_seconds=12, last_round_seconds=40, share=0.2
    ),
)

# Acknowledgements, and an answer to every item and rating, would triple the embedded broker's work.
DAEMON_CONFIG = 'broker.protocol = "3.1.1"\nbroker.qos = 0\npublish.answer_all = false\n' + "".join(
    f"""
    [[streams]]
    kind = "{fleet.kind}"
    topic = "{fleet.prefix}/#"
    message_time = true
    compile_at_start = {"true" if fleet is FLEETS[0] else "false"}
    """
    for fleet in FLEETS
)

"""The simulated fleets of the demo."""

from dataclasses import dataclass

# An hour passes in each second.
SPEED = 3600
# Midnight on 4 March 2024. A fixed start gives the same weather in every demo.
START_NS = 1_709_510_400 * 10**9


@dataclass(frozen=True, slots=True)
class Troupe:
    """One scenario of `sentinel-sim`. Its times are seconds on the viewer's clock."""

    kind: str
    flag: str
    prefix: str
    scenario: str
    sources: int
    rounds_a_second: float
    first_lie_seconds: float
    # Every fault has begun by then, and goes on afterwards.
    last_round_seconds: float

    def daemon_arguments(self) -> list[str]:
        return [self.flag, f"{self.prefix}/#"]

    def simulator_arguments(self) -> list[str]:
        return [
            *("run", self.scenario, "--endless"),
            f"--prefix={self.prefix}",
            f"--sources={self.sources}",
            f"--rounds={round(self.last_round_seconds * self.rounds_a_second)}",
            f"--cadence={SPEED / self.rounds_a_second}",
            f"--onset={self.first_lie_seconds / self.last_round_seconds}",
            f"--speed={SPEED}",
            f"--start={START_NS}",
        ]

    def name_of(self, source: str) -> str:
        """What the daemon calls a simulated source. A rater is named in the payload, the rest by topic."""
        return source if self.kind == "ratings" else f"{self.prefix}/{source}"


# The first is on stage from the start. The others follow in this order, as they are compiled.
CAST = (
    Troupe("readings", "--topic", "sensors", "mixed", 50, 6, first_lie_seconds=10, last_round_seconds=40),
    Troupe(
        "ratings", "--ratings", "films", "raters-mixed", 500, 1, first_lie_seconds=15, last_round_seconds=30
    ),
    Troupe(
        "items", "--items", "labellers", "labellers-mixed", 20, 8, first_lie_seconds=10, last_round_seconds=30
    ),
)

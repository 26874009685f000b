"""What an operator has said of a source for good: that an episode was real, that it is a reference
instrument, or with which others it is to be judged.

An order names a source's metric, so it follows the source to another fleet, and outlasts its expiry.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sentinel.records import SECOND_NS, Action, Episode, Saved
from sentinel.streams.readings.excuses import family_of
from sentinel.streams.readings.fleet import Fleet
from sentinel.streams.readings.reasons import REASONS

MOST_ORDERS = 10_000
# No comparison with peers lies behind these, so no like of theirs can be excused.
_NOT_EXCUSABLE = {
    "out_of_range": "its values were impossible: if they are not, set min and max for its metric",
    "device_error": "it sent errors in place of values",
    "operator": "an operator quarantined it: release it",
}
_MILLISECOND_NS, _MINUTE_NS = SECOND_NS // 1000, 60 * SECOND_NS


class StandingOrder(NamedTuple):
    verb: str
    source: str
    metric: str
    given_ns: int
    # The name of its group, or the summary of the episode that was real.
    text: str = ""
    start_ns: int = 0
    end_ns: int = 0
    family: int = 0
    # The range of that episode's errors.
    low: float = 0.0
    high: float = 0.0


def _is_named(start_ns: int, end_ns: int | None, action: Action) -> bool:
    """Whether an order names a time within this span, or none. People give times to the minute."""
    at_ns = action.at_ns
    return at_ns == 0 or start_ns - _MINUTE_NS < at_ns <= (at_ns if end_ns is None else end_ns)


def named_episode(episodes: list[Episode], action: Action) -> Episode | None:
    """Of a source's episodes in order, the fault that an order names, or else its latest."""
    faults = [
        each for each in episodes if not each.is_silence and _is_named(each.start_ns, each.end_ns, action)
    ]
    begun = [each for each in faults if not action.at_ns or each.start_ns < action.at_ns + _MILLISECOND_NS]
    return begun[-1] if begun else next(iter(faults), None)


def objection_to_real(episode: Episode | None) -> str | None:
    if episode is None:
        return "no such fault of it is on record"
    return "that is known already" if episode.outcome == "real" else _NOT_EXCUSABLE.get(episode.reason)


class StandingOrders:
    def __init__(self) -> None:
        # By source and metric, in the order in which they were given.
        self._orders: dict[tuple[str, str], list[StandingOrder]] = {}
        # Of those that are between two fleets: until when each is muted.
        self.mutes: dict[tuple[str, str], int] = {}

    def __iter__(self) -> Iterator[StandingOrder]:
        return (order for own in self._orders.values() for order in own)

    def __len__(self) -> int:
        return sum(map(len, self._orders.values()))

    def groups(self) -> dict[tuple[str, str], str]:
        return {(order.source, order.metric): order.text for order in self if order.verb == "group"}

    def add(self, order: StandingOrder) -> None:
        """It takes the place of an earlier one about the same thing."""
        own = self._orders.get((order.source, order.metric), [])
        others = [each for each in own if (each.verb, each.start_ns) != (order.verb, order.start_ns)]
        self._orders[order.source, order.metric] = [*others, order]

    def add_real(self, episode: Episode, fleet: Fleet, row: int, now_ns: int) -> None:
        source = fleet.sources[row]
        if not source.accepted.known.any():
            source.accepted.place = source.seen.fit.place[0]
        moved = float(source.seen.fit.place[0] - source.accepted.place)
        like = family_of(REASONS.index(episode.reason)), episode.low + moved, episode.high + moved
        self.add(
            StandingOrder(
                "real",
                episode.source,
                fleet.metric,
                now_ns,
                episode.summary,
                episode.start_ns,
                episode.end_ns or now_ns,
                *like,
            )
        )

    def __bool__(self) -> bool:
        return bool(self._orders or self.mutes)

    def matching(self, action: Action, metric: str | None) -> list[StandingOrder]:
        """Those that an order to undo, or to forget, concerns."""
        return [
            each
            for each in self
            if each.source == action.source
            and action.verb in (each.verb, "forget")
            and metric in (None, each.metric)
            if _is_named(each.start_ns, each.end_ns, action)
        ]

    def remove(self, order: StandingOrder) -> None:
        own = self._orders[order.source, order.metric]
        own.remove(order)
        if not own:
            del self._orders[order.source, order.metric]

    def apply(self, fleet: Fleet, row: int) -> None:
        """Write a source's orders into its row."""
        own, source = self._orders.get((fleet.table.names[row], fleet.metric), []), fleet.sources[row]
        source.instrument, accepted = any(each.verb == "reference" for each in own), source.accepted
        fleet.state.instruments.ordered |= source.instrument
        accepted.known[:], accepted.low[:], accepted.high[:] = 0, 0.0, 0.0
        for each in (each for each in own if each.verb == "real"):
            accepted.known[each.family] = 1
            accepted.low[each.family] = min(accepted.low[each.family], each.low)
            accepted.high[each.family] = max(accepted.high[each.family], each.high)

    def welcome(self, fleet: Fleet, row: int) -> None:
        """Give a new row its source's orders, and the mute that the source had before it was moved."""
        key = (fleet.table.names[row], fleet.metric)
        if key in self._orders:
            self.apply(fleet, row)
        if until_ns := self.mutes.pop(key, 0):
            fleet.table.trust[row]["muted_until_ns"] = until_ns

    def save(self) -> Saved:
        return {
            "orders": list(map(list, self)),
            "mutes": [[*key, until_ns] for key, until_ns in self.mutes.items()],
        }

    def load(self, saved: Saved) -> None:
        for order in map(StandingOrder._make, saved["orders"]):
            self.add(order)
        self.mutes = {(source, metric): until_ns for source, metric, until_ns in saved["mutes"]}

"""Carries out an operator's standing orders, and takes them back."""

from collections.abc import Iterator, Mapping
from typing import Any

from sentinel.records import HOUR_NS, Action, Episode, Event, Readings
from sentinel.streams.judge import Judge
from sentinel.streams.readings.fleet import Fleet
from sentinel.streams.readings.standing_orders import (
    MOST_ORDERS,
    StandingOrder,
    StandingOrders,
    named_episode,
    objection_to_real,
)

# Faults of one device began together if their starts lie this near.
_TOGETHER_NS = 3 * HOUR_NS
# A real episode may make up this share of a source's history. With more, it would set the source's unit.
_LEARNED_SHARE = 0.05


class Obeying:
    """One order, and the judge that it is given to."""

    def __init__(
        self, judge: Judge[Readings], fleets: Mapping[str, Fleet], orders: StandingOrders, action: Action
    ) -> None:
        self._judge, self._orders, self._action = judge, orders, action
        self._places = {
            fleet.metric: (fleet, fleet.table.rows[action.source])
            for fleet in fleets.values()
            if action.fleet in (None, fleet.name) and action.source in fleet.table.rows
        }

    def objection(self) -> str | None:
        action = self._action
        if action.undo:
            return None if self._undone() else "no such order stands"
        if len(self._orders) + len(self._places) > MOST_ORDERS:
            return (
                f"{MOST_ORDERS:,} orders stand already: take some back, or group sources in the config file"
            )
        held = any(fleet.table.trust[row]["held"] for fleet, row in self._places.values())
        if held and action.verb != "reference":
            return "an operator quarantined it: release it first"
        fleets = self._judge.tables.keys() | {f"{action.group}/{metric}" for metric in self._places}
        if action.verb == "group" and len(fleets) > self._judge.settings.readings.max_fleets:
            return "there is no room for another fleet: raise readings.max_fleets"
        if action.verb != "real":
            return None
        objections = [objection_to_real(episode) for _, _, episode in self._real_episodes()]
        return None if None in objections else next(iter(objections), objection_to_real(None))

    def _undone(self) -> list[StandingOrder]:
        metrics = [None] if self._action.fleet is None else list(self._places)
        orders = [order for metric in metrics for order in self._orders.matching(self._action, metric)]
        if self._action.verb != "real":
            return orders
        latest_ns = max((order.start_ns for order in orders), default=0)
        return [order for order in orders if order.start_ns >= latest_ns - _TOGETHER_NS]

    def _real_episodes(self) -> list[tuple[Fleet, int, Episode]]:
        """The source's latest fault, or the one that is named, and its other metrics' that began with it."""
        found = [
            (fleet, row, episode)
            for fleet, row in self._places.values()
            if (
                episode := named_episode(
                    self._judge.episodes_of(fleet.name, self._action.source), self._action
                )
            )
        ]
        latest_ns = max((episode.start_ns for _, _, episode in found), default=0)
        return [each for each in found if each[2].start_ns >= latest_ns - _TOGETHER_NS]

    def events(self, now_ns: int) -> Iterator[Event]:
        """Carry it out."""
        action = self._action
        if action.undo or action.verb == "forget":
            for order in self._undone():
                yield from self._take_back(order, now_ns)
        elif action.verb == "real":
            for fleet, row, episode in self._real_episodes():
                if not objection_to_real(episode):
                    yield from self._accept(fleet, row, episode, now_ns)
        else:
            for metric, (fleet, row) in self._places.items():
                self._orders.add(StandingOrder(action.verb, action.source, metric, now_ns, action.group))
                self._orders.apply(fleet, row)
                if action.verb == "reference":
                    yield from self._release(fleet, row, now_ns)
                elif fleet.name != f"{action.group}/{metric}":
                    yield from self._move(fleet, row, now_ns)

    def _release(self, fleet: Fleet, row: int, now_ns: int) -> list[Event]:
        """An operator's own quarantine stays."""
        if not fleet.table.trust[row]["held"]:
            self._judge.release(fleet.name, row, now_ns)
        return self._judge.announce_all(fleet.name)

    def _move(self, fleet: Fleet, row: int, now_ns: int) -> list[Event]:
        """Its next reading enters it in its new fleet."""
        if (until_ns := int(fleet.table.trust[row]["muted_until_ns"])) > now_ns:
            self._orders.mutes[self._action.source, fleet.metric] = until_ns
        return self._release(fleet, row, now_ns) + self._judge.forget(fleet.name, row, now_ns)

    def _accept(self, fleet: Fleet, row: int, episode: Episode, now_ns: int) -> Iterator[Event]:
        self._orders.add_real(episode, fleet, row, now_ns)
        self._orders.apply(fleet, row)
        holds = (
            episode.end_ns is None and abs(fleet.sources[row].evidence.error) > abs(episode.size or 0.0) / 2
        )
        if episode.end_ns is None:
            yield from self._release(fleet, row, now_ns)
        if holds and episode.reason in ("offset", "colluding"):
            # A step that holds is its new place. To learn both places would hide every smaller fault.
            fleet.set_learned(row, 0, episode.start_ns, share=0.0)
            fleet.set_learned(row, episode.start_ns, now_ns, share=1.0)
            fleet.move_place(row)
        else:
            fleet.set_learned(row, episode.start_ns, episode.end_ns or now_ns, _LEARNED_SHARE)
        if ended := self._ended(episode.start_ns, fleet.metric):
            self._judge.episodes.rewrite(
                ended, ended._replace(end_ns=episode.end_ns or now_ns, outcome="real")
            )

    def _ended(self, start_ns: int, metric: str) -> Episode | None:
        """It may be from before a move to another fleet."""
        own = (
            each
            for each in self._judge.episodes_of(None, self._action.source)
            if f"/{each.fleet}".endswith(f"/{metric}")
        )
        return next(
            (each for each in own if each.start_ns == start_ns and each.end_ns and not each.is_silence), None
        )

    def _take_back(self, order: StandingOrder, now_ns: int) -> Iterator[Event]:
        self._orders.remove(order)
        if order.metric not in self._places or self._action.verb == "forget":
            return
        fleet, row = self._places[order.metric]
        self._orders.apply(fleet, row)
        if order.verb == "group":
            yield from self._move(fleet, row, now_ns)
        elif order.verb == "reference" and not fleet.sources["instrument"].any():
            for departed in fleet.follow_majority():
                self._judge.release(fleet.name, departed, now_ns)
            yield from self._judge.announce_all(fleet.name)
        elif order.verb == "real" and (ended := self._ended(order.start_ns, order.metric)):
            self._judge.episodes.rewrite(ended, ended._replace(outcome="recovered"))
            # What it has sent since may have been believed only because of the order.
            fleet.set_learned(row, 0, order.start_ns, share=1.0)
            fleet.set_learned(row, order.start_ns, now_ns, share=0.0)


def order_view(order: StandingOrder, fleets: Mapping[str, Fleet]) -> dict[str, Any]:
    own = (
        name
        for name, fleet in fleets.items()
        if fleet.metric == order.metric and order.source in fleet.table.rows
    )
    summaries = {
        "real": f"this was real: {order.text}",
        "reference": "is a reference instrument",
        "group": "is judged apart" if order.text == order.source else f"is judged in the group {order.text}",
    }
    return {
        "verb": order.verb,
        "source": order.source,
        "metric": order.metric,
        "fleet": next(own, None),
        "given_ns": order.given_ns,
        "start_ns": order.start_ns or None,
        "group": order.text if order.verb == "group" else None,
        "summary": summaries[order.verb],
    }

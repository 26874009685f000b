"""What people have been told of one stream, and what to tell them next.

Each review compares the troubles that hold now with the cases that are on record. So it does not matter how
the engine came to its state, and a journal that is judged twice tells nothing twice. A case goes round:

    waiting --(alarm)--> told --(recovery)--> resting --(it comes back)--> waiting, `again`

A case that came `again` stays told until it has been well for a day, which is what quiets a flapping sensor.
`now_ns` is the wall clock. Times are compared by their distance, so a clock that steps back holds nothing up.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Literal

import msgspec

from sentinel.config.notify import NotifySettings
from sentinel.core.engine import Engine
from sentinel.notify.troubles import (
    Trouble,
    called_real,
    ended_faults,
    exists,
    lasting_troubles,
    muted,
    trouble_of,
)
from sentinel.records import DAY_NS, HOUR_NS, SECOND_NS, Event

# A lone device may drop off its network for this long, and a gateway may take this long to restart.
_SILENCE_NS, _SHARED_SILENCE_NS = 300 * SECOND_NS, 30 * SECOND_NS
# Under a steady flow of news, the oldest waits this many times `gather_seconds`.
_MOST_GATHERS = 6
# Each message of a run makes the pause before the next this many times longer, up to an hour.
_PAUSE_GROWTH = 3
# Past this, the oldest are forgotten, and a return of their trouble counts as new.
MOST_RESTING = 100_000

# By key, in no order.
Present = dict[str, list[Trouble]]
Phase = Literal["past", "waiting", "told", "resting"]


class Case(msgspec.Struct, array_like=True):
    """One kind of trouble of one device, item or fleet. It is `past` if it was there before the watch."""

    trouble: Trouble
    phase: Phase
    noticed_ns: int
    # Each metric or channel that has been in it, with when that was first missed, or 0 while it lasts.
    parts: dict[str, int] = {}
    # When it was first missed, or 0 while it lasts.
    gone_ns: int = 0
    again: bool = False
    # How it ended, where an event said so.
    ending: str = ""
    # Its trouble and phase so far, while a further part of the device waits to be told.
    before: tuple[Trouble, Phase] | None = None

    def is_news(self, trouble: Trouble) -> bool:
        return self.before is None or _is_later(trouble, self.before[0])


class Pace(msgspec.Struct):
    sent_ns: int = 0
    run: int = 0

    def take_turn(self, changes_ns: list[int], now_ns: int, gather_ns: float) -> bool:
        """Whether to tell now of changes that were noticed at these times."""
        waits_ns, paused_ns = [abs(now_ns - each) for each in changes_ns], abs(now_ns - self.sent_ns)
        if not waits_ns or (min(waits_ns) < gather_ns and max(waits_ns) < _MOST_GATHERS * gather_ns):
            return False
        pause_ns = gather_ns * _PAUSE_GROWTH**self.run
        if paused_ns < min(pause_ns, HOUR_NS):
            return False
        self.run = 0 if paused_ns > 2 * HOUR_NS else self.run + (pause_ns < HOUR_NS)
        self.sent_ns = now_ns
        return True


class News(msgspec.Struct):
    """Each alarm comes with its troubles that last and are not muted. `remaining` were told, and last."""

    alarms: list[tuple[Case, list[Trouble]]]
    recoveries: list[Case]
    remaining: list[Case]


class Watch(msgspec.Struct):
    # The engine's time when the watch began and at its last review, and the last event that it has seen.
    began_ns: int
    reviewed_ns: int
    event_number: int
    # When the next digest is due, or 0.
    digest_ns: int = 0
    # When the last one was due or the watch began, with the engine's counts of all records and of bad ones.
    tally: tuple[int, int, int] = (0, 0, 0)
    cases: dict[str, Case] = {}
    # Troubles that are known from events alone: those that last, and those begun since the last review.
    announced: dict[str, Trouble] = {}
    fresh: dict[str, Trouble] = {}
    alarm_pace: Pace = msgspec.field(default_factory=Pace)
    recovery_pace: Pace = msgspec.field(default_factory=Pace)

    @classmethod
    def begin(cls, engine: Engine) -> "Watch":
        """Whatever the engine holds already is the past, and is never told."""
        watch = cls(engine.now_ns, engine.now_ns, engine.events.total())
        for key, troubles in _by_key(lasting_troubles(engine)).items():
            watch.cases[key] = Case(_latest(troubles), "past", 0, {each.part: 0 for each in troubles})
        return watch

    def note(self, engine: Engine, events: list[Event], settings: NotifySettings, *, replayed: bool) -> None:
        chosen = {"unusual": settings.unusual, "attack": settings.attacks}
        for event in events:
            if replayed and event.number <= self.event_number:
                continue
            self.event_number = event.number
            if (trouble := trouble_of(engine, event)) is None:
                continue
            place = f"{trouble.key}\0{trouble.part}\0{event.details.get('direction', '')}"
            if event.details["active"] and chosen.get(trouble.kind, True):
                self.announced[place] = self.fresh[place] = trouble
            elif self.announced.pop(place, None) and (case := self.cases.get(trouble.key)):
                case.ending = trouble.summary

    def review(self, engine: Engine, settings: NotifySettings, now_ns: int) -> News:
        """What is returned counts as told."""
        self.announced = {place: each for place, each in self.announced.items() if exists(engine, each)}
        present = _by_key(chain(lasting_troubles(engine), self.announced.values()))
        # Some began and ended between two reviews.
        brief = _by_key(chain(ended_faults(engine, self.reviewed_ns), self.fresh.values()))
        self.reviewed_ns, self.fresh = engine.now_ns, {}
        self.began_ns = min(self.began_ns, engine.now_ns)
        for key, troubles in (brief | present).items():
            self._notice(key, troubles, engine.now_ns, now_ns)
        self._miss(engine, present, now_ns)
        told = [case for case in self.cases.values() if case.phase == "told" and not case.gone_ns]
        outages = [each.detected_ns for case in told for each in present[case.trouble.key] if each.shared]
        gather_ns = settings.gather_seconds * SECOND_NS
        return News(
            self._alarms(engine, present, max(outages, default=None), now_ns, gather_ns),
            self._recoveries(engine, present, bool(outages), now_ns, gather_ns),
            [case for case in told if not muted(engine, case.trouble.fleet, case.trouble.source)],
        )

    def _notice(self, key: str, troubles: list[Trouble], engine_ns: int, now_ns: int) -> None:
        case = self.cases.get(key)
        # Otherwise a device that drops out for a moment each day would stay told, and could then die unheard.
        if case and case.gone_ns and all(_is_momentary(each, engine_ns) for each in troubles):
            return
        if case is None or case.phase == "resting":
            case = self.cases[key] = Case(troubles[0], "waiting", now_ns, again=case is not None)
        known = {part: ns or now_ns for part, ns in case.parts.items() if not ns or abs(now_ns - ns) < DAY_NS}
        if case.before and not any(map(case.is_news, troubles)):
            known.pop(case.trouble.part, None)
            (case.trouble, case.phase), case.before = case.before, None
        case.gone_ns, case.parts = 0, known | {each.part: 0 for each in troubles}
        for trouble in (each for each in troubles if each.part not in known):
            # A device with one bad metric, which nobody mends, must not hide the failure of the rest.
            if case.phase != "waiting" and _is_later(trouble, case.trouble):
                case.before = case.trouble, case.phase
                case.trouble, case.phase, case.noticed_ns = trouble, "waiting", now_ns

    def _miss(self, engine: Engine, present: Present, now_ns: int) -> None:
        """Note the cases that have ended, and close those of which nothing is left to say."""
        real = called_real(engine)
        for key in [key for key in self.cases if key not in present]:
            case = self.cases[key]
            if case.before:
                (case.trouble, case.phase), case.before = case.before, None
            case.gone_ns, trouble = case.gone_ns or now_ns, case.trouble
            untold = case.phase == "waiting" and (
                trouble.kind == "silence" or muted(engine, trouble.fleet, trouble.source)
            )
            if untold and case.again:
                case.phase = "resting"
            elif (
                untold
                or case.phase == "past"
                or not exists(engine, trouble)
                or (trouble.kind == "fault" and (trouble.fleet, trouble.source, trouble.detected_ns) in real)
                or (case.phase == "resting" and abs(now_ns - case.gone_ns) > DAY_NS)
            ):
                del self.cases[key]
        resting = [(case.gone_ns, key) for key, case in self.cases.items() if case.phase == "resting"]
        for _, key in sorted(resting)[:-MOST_RESTING]:
            del self.cases[key]

    def _alarms(
        self, engine: Engine, present: Present, outage_ns: int | None, now_ns: int, gather_ns: float
    ) -> list[tuple[Case, list[Trouble]]]:
        def is_due(case: Case, trouble: Trouble) -> bool:
            if muted(engine, trouble.fleet, trouble.source) or not case.is_news(trouble):
                return False
            if trouble.kind != "silence":
                return True
            # A slow device is missed long after the outage that took it. If it outlasts that, it is told.
            if outage_ns is not None and trouble.since_ns <= outage_ns:
                return False
            known_ns = max(engine.now_ns - trouble.detected_ns, abs(now_ns - case.noticed_ns))
            if trouble.shared:
                return known_ns >= _SHARED_SILENCE_NS
            return known_ns + trouble.detected_ns - trouble.since_ns >= _SILENCE_NS

        alarms = []
        for key, case in self.cases.items():
            if case.phase == "waiting":
                due = [each for each in present.get(key, ()) if is_due(case, each)]
                if due or case.gone_ns:
                    alarms.append((case, due))
        if not self.alarm_pace.take_turn([case.noticed_ns for case, _ in alarms], now_ns, gather_ns):
            return []
        for case, due in alarms:
            # The alarm for one that is over says so, and needs no recovery.
            case.phase = "told" if due or case.again else "resting"
            case.trouble, case.before = _latest(due or [case.trouble]), None
        return alarms

    def _recoveries(
        self, engine: Engine, present: Present, outage: bool, now_ns: int, gather_ns: float
    ) -> list[Case]:
        recovered = []
        for case in self.cases.values():
            trouble = case.trouble
            # Devices come back from an outage one by one, and are told of together.
            patience_ns = DAY_NS if case.again else HOUR_NS if outage and trouble.shared else 0
            if case.phase != "told" or not case.gone_ns or abs(now_ns - case.gone_ns) < patience_ns:
                continue
            worsened = trouble.kind == "unusual" and trouble._replace(kind="fault").key in present
            if worsened or muted(engine, trouble.fleet, trouble.source):
                case.phase, case.gone_ns = "resting", now_ns
            else:
                recovered.append(case)
        if not self.recovery_pace.take_turn([case.gone_ns for case in recovered], now_ns, gather_ns):
            return []
        for case in recovered:
            case.phase, case.gone_ns = "resting", now_ns
        return recovered


def _latest(troubles: list[Trouble]) -> Trouble:
    return max(troubles, key=lambda each: each.detected_ns)


def _is_later(trouble: Trouble, first: Trouble) -> bool:
    """Whether it is a failure of its own, and no part of the first."""
    return trouble.since_ns > first.detected_ns + HOUR_NS


def _is_momentary(trouble: Trouble, engine_ns: int) -> bool:
    return trouble.kind == "silence" and not trouble.shared and engine_ns - trouble.since_ns < _SILENCE_NS


def _by_key(troubles: Iterable[Trouble]) -> Present:
    found: defaultdict[str, list[Trouble]] = defaultdict(list)
    for trouble in troubles:
        found[trouble.key].append(trouble)
    return dict(found)

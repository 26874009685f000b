"""One stream's decoder, engine and publisher, applied to journal entries.

The same entries, split in any way, give the same events, publications and saved state.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import cast

import numpy as np

from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.core.rewind import rewound
from sentinel.formats.decoder import Decoder
from sentinel.formats.reasons import LIMITS
from sentinel.pipeline.entries import Advance, Entry, Order, Resume
from sentinel.pipeline.publications import Publication, Publisher
from sentinel.pipeline.rate import RateLimit, sources_of, without
from sentinel.pipeline.retained import Retained, RetainedStates
from sentinel.pipeline.unreadable import UnreadableTopics
from sentinel.records import SECOND_NS, Action, Batch, Event, Judged, Message, Readings, Saved

TOO_FAST = "too_fast"
# An engine that is ahead of the clock by less than this just waits for it.
_REWIND_NS = 60 * SECOND_NS


@dataclass(slots=True)
class Step:
    """What some entries led to. `events` holds all, those within `judged` too."""

    judged: list[tuple[Batch, Judged]] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    publications: list[Publication] = field(default_factory=list)
    # Limits that refused messages before the engine saw them. Their place among its events would depend
    # on the batching, so they have no number, and are logged but not published.
    limits: list[Event] = field(default_factory=list)
    # Each outage or step of the clock, as the engine's time before and after it.
    jumps_ns: list[tuple[int, int]] = field(default_factory=list)


class Pipeline:
    def __init__(self, stream: StreamSettings, settings: Settings, instance: str) -> None:
        """`instance` begins each event's id, so that a new state repeats no id of an old one."""
        self.name = stream.key
        self.settings = stream
        self.engine = Engine(stream)
        self.decoder = Decoder(stream, settings.publish.prefix)
        self.publisher = Publisher(settings.publish, self.name, instance, self.engine.reasons)
        # Over the stream's whole life.
        self.messages = 0
        self.refused: Counter[str] = Counter()
        self.ignored: Counter[str] = Counter()
        self.last_message_ns = 0
        # It has learned from a file, and has had no record of its own since.
        self.only_taught = False
        self._publish = settings.publish
        self._rate = RateLimit(settings.limits.max_rate)
        self._retained = RetainedStates()
        self._follow_unreadable(UnreadableTopics())

    def apply(self, entries: Sequence[Entry]) -> Step:
        step = Step()
        for kind, run in groupby(entries, type):
            if kind is Message:
                self._take(cast(list[Message], list(run)), step)
            else:
                for entry in run:
                    self._announce(self._obey(entry, step), step)
                    if isinstance(entry, Advance) and not self.settings.message_time:
                        self._retain(self._retained.after_time(self.engine, entry.now_ns), step)
                    elif isinstance(entry, Order) and entry.action.verb == "mute":
                        self._retain(self._retained.review(self.engine), step)
        return step

    @property
    def has_state(self) -> bool:
        return bool(self.messages or self.only_taught)

    @property
    def clocks_ns(self) -> tuple[int, ...]:
        """The engine's time, and the time of arrival where that is another or has gone further."""
        if self.settings.message_time:
            return self.engine.now_ns, self.last_message_ns
        return (max(self.engine.now_ns, self.last_message_ns),)

    def states(self) -> Iterator[Publication]:
        """The retained state of each source that an event has named, as it is when it is yielded."""
        return self._publications(self._retained.all(self.engine))

    def save(self) -> Saved:
        """A copy of the whole state, which later entries do not change."""
        return {
            "messages": self.messages,
            "refused": dict(sorted(self.refused.items())),
            "ignored": dict(sorted(self.ignored.items())),
            "last_message_ns": self.last_message_ns,
            "only_taught": self.only_taught,
            "rate": self._rate.save(),
            "decoder": self.decoder.save(),
            "unreadable": self._unreadable.save(),
            "retained": self._retained.save(),
            "engine": self.engine.save(),
        }

    def load(self, saved: Saved) -> list[str]:
        """Take up saved state in a new pipeline of the same kind. Name what the settings cannot keep."""
        self.messages, self.last_message_ns = saved["messages"], saved["last_message_ns"]
        self.refused, self.ignored = Counter(saved["refused"]), Counter(saved["ignored"])
        self._rate.load(saved["rate"])
        self.decoder.load(saved["decoder"])
        # Format 1 had none of these.
        self.only_taught = saved.get("only_taught", False)
        self._follow_unreadable(UnreadableTopics(saved.get("unreadable", ())))
        self._retained = RetainedStates(saved.get("retained"))
        return self.engine.load(saved["engine"])

    def _follow_unreadable(self, topics: UnreadableTopics) -> None:
        self._unreadable, self.engine.unreadable = topics, topics.by_publisher

    def _publications(self, states: Iterable[Retained]) -> Iterator[Publication]:
        return (each for state in states for each in self.publisher.state(*state))

    def _retain(self, states: list[Retained], step: Step) -> None:
        if self._publish.enabled:
            step.publications += self._publications(states)

    def _obey(self, entry: Entry, step: Step) -> list[Event]:
        if isinstance(entry, Order):
            return self.engine.act(self._in_engine_time(entry.action))
        if self.settings.message_time:
            return []
        if isinstance(entry, Advance):
            return self.engine.advance(entry.now_ns)
        assert isinstance(entry, Resume)
        step.jumps_ns.append((self.engine.now_ns, entry.now_ns))
        if self.engine.now_ns - entry.now_ns > _REWIND_NS:
            self._rewind(entry.now_ns)
        if self.has_state:
            self._rate.allow_backlog(self.engine.now_ns, entry.now_ns)
        self.engine.resume(entry.now_ns)
        return []

    def _rewind(self, now_ns: int) -> None:
        # Heartbeats read the engine without the lock, and a stream that looked empty could be removed.
        engine = Engine(self.settings)
        engine.load(rewound(self.engine.save(), now_ns))
        self.engine, self._rate = engine, RateLimit(self._rate.rate)
        self.last_message_ns = min(self.last_message_ns, now_ns)
        self._follow_unreadable(UnreadableTopics())

    def _in_engine_time(self, action: Action) -> Action:
        if not self.settings.message_time:
            return action
        now_ns = self.engine.now_ns
        return action._replace(time_ns=now_ns, until_ns=now_ns + max(action.until_ns - action.time_ns, 0))

    def _take(self, messages: list[Message], step: Step) -> None:
        """Under message time, stop wherever a review of the retained states falls due."""
        while self.settings.message_time:
            due = max(self._retained.due_messages - self.messages, 1)
            if due > len(messages):
                break
            self._judge(messages[:due], step)
            self._retain(self._retained.after_messages(self.engine, self.messages), step)
            messages = messages[due:]
        if messages:
            self._judge(messages, step)

    def _judge(self, messages: list[Message], step: Step) -> None:
        self.messages += len(messages)
        self.last_message_ns = messages[-1].arrived_ns
        decoded = self.decoder.decode(messages)
        # Raters share their topics, and no message is awaited from one.
        if self.settings.kind != "ratings":
            self._unreadable.note(messages, decoded, self.engine.now_ns)
        self.refused.update(reason for _, reason in decoded.refused)
        self.ignored.update(reason for _, reason in decoded.ignored)
        for index, reason in decoded.refused:
            if name := LIMITS.get(reason):
                topic, _, arrived_ns, _ = messages[index]
                value = getattr(self.settings.decoding, name)
                self._note_limit(f"decoding.{name}", value, topic, arrived_ns, step)
        batch, origin, ids = decoded.batch, np.asarray(decoded.origin).tolist(), decoded.ids
        if too_fast := self._rate.refused(batch, origin):
            senders = {origin[row]: sources_of(batch)[row] for row in too_fast}
            self.refused[TOO_FAST] += len(senders)
            for index, source in senders.items():
                self._note_limit("limits.max_rate", self._rate.rate, source, messages[index].arrived_ns, step)
            batch, kept = without(batch, too_fast)
            origin, ids = [origin[row] for row in kept], [ids[row] for row in kept]
        if not origin:
            return
        if self.only_taught and self.settings.message_time:
            # No `Resume` reaches this stream, and the time since the file ended is nobody's silence.
            self.engine.resume(int(batch.time_ns[0]))
        self.only_taught = False
        judged = self.engine.process(batch)
        step.judged.append((batch, judged))
        self._announce(judged.events, step)
        if not self._publish.enabled:
            return
        if not isinstance(batch, Readings):
            topics = [messages[index].topic for index in origin]
            step.publications += self.publisher.answers(batch, judged, topics, ids)
        elif self._publish.republishes:
            step.publications += self.publisher.clean(batch, judged, origin, ids)

    def _note_limit(self, setting: str, value: float, spender: str, arrived_ns: int, step: Step) -> None:
        step.limits += self.engine.judge.refusals.note(setting, value, lambda: [spender], arrived_ns)

    def _announce(self, events: list[Event], step: Step) -> None:
        step.events += events
        for event in events:
            self._retained.note(event)
        if self._publish.enabled:
            step.publications += (each for event in events for each in self.publisher.event(event))

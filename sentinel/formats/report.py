"""What one message says, as a producer's reader writes it down."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from sentinel.config.stream import StreamSettings
from sentinel.formats.declarations import UNDECLARED, WHOLE, Declarations, Declared
from sentinel.formats.memory import TopicMemory
from sentinel.formats.payload import document_of, text_of, too_many_fields
from sentinel.formats.reasons import MALFORMED, NAME_TOO_LONG, NO_MEASUREMENT, NON_FINITE, Unusable
from sentinel.formats.repeats import Echo
from sentinel.formats.stamps import Clock, Stamp
from sentinel.quantities.numbers import parse_quantity
from sentinel.quantities.units import UNCHANGED
from sentinel.quantities.vocabulary import Field, Vocabulary
from sentinel.records import Message, Signal

NOT_A_NUMBER = "not a number"
DOUBTED = "no known quantity"
# Measurements more often than not, though too often settings for a strict reader.
_LIKELY = ("level", "speed", "light", "rpm", "vibration")
# With three digits after it, the comma might part thousands.
_DECIMAL_COMMA = re.compile(r"-?\d+,\d\d?(?![\d,.]).*")
_TRUTHS = {"true": True, "false": False}
_PRESENCE = {
    **dict.fromkeys(("online", "connected", "ready"), True),
    **dict.fromkeys(("offline", "disconnected", "lost"), False),
}


class Reading(NamedTuple):
    """NaN is the device's own error."""

    source: str
    metric: str
    value: float
    stamp: Stamp | None


class Example(NamedTuple):
    source: str
    features: dict[str, float | str]
    label: str | None
    stamp: Stamp | None
    id: Any
    item: str = ""

    @property
    def is_question(self) -> bool:
        return self.label is None


class Rating(NamedTuple):
    user: str
    item: str
    rating: float
    stamp: Stamp | None
    id: Any

    @property
    def is_question(self) -> bool:
        return math.isnan(self.rating)


class Context:
    """What the readers of one stream share."""

    def __init__(self, settings: StreamSettings) -> None:
        self.limits = settings.decoding
        self.clock = Clock(settings)
        self.vocabulary = Vocabulary(settings.decoding)
        # What producers announce once and rely on afterwards, such as Sparkplug's aliases: JSON values.
        self.notes = TopicMemory(settings.decoding.max_remembered)
        self.declarations = Declarations(settings.decoding.max_remembered)


class Report:
    def __init__(self, message: Message, context: Context) -> None:
        self.message = message
        self.context = context
        self.field = context.vocabulary.field
        self.producer = ""
        self.readings: list[Reading] = []
        self.examples: list[Example] = []
        self.ratings: list[Rating] = []
        self.presence: list[tuple[str, Signal]] = []
        self.gateway = ""
        # The device of each source that is only one of its channels.
        self.devices: dict[str, str] = {}
        self.id: Any = None
        self.echo: Echo | None = None
        # Its stamps count from its arrival, so they do not tell it from an equal message.
        self.relative = False
        # Fields that were left out, and why.
        self.skipped: dict[str, str] = {}
        # The first thing that kept all or part of the message from counting.
        self.reason = ""
        self.why = ""
        # By source and metric, the declared unit and the value as sent of the first that was converted.
        self.converted: dict[tuple[str, str], tuple[str, float]] = {}
        self._places: dict[tuple[str, str, Stamp | None], tuple[int, str, Field]] = {}
        self._is_declared: bool | None = None

    def text(self) -> str:
        return text_of(self.message.payload)

    def document(self) -> Any:
        return document_of(self.message.payload, self.context.limits)

    def fields(self) -> dict[str, Any]:
        document = self.document()
        if not isinstance(document, dict):
            raise Unusable(MALFORMED, "the payload is not a JSON object")
        return document

    def content(self) -> Any:
        """The payload as JSON if it begins as JSON does, and otherwise as text."""
        text = self.text()
        return self.document() if text.startswith(("{", "[", '"')) else text

    def stamp(self, raw: object) -> Stamp | None:
        return self.context.clock.read(raw, self.message.arrived_ns)

    def stamp_at(self, time_ns: int) -> Stamp:
        return self.context.clock.check(time_ns, self.message.arrived_ns)

    def note(self, reason: str, why: str) -> None:
        if not self.reason:
            self.reason, self.why = reason, why

    def abandon(self, reason: str, why: str) -> None:
        self.readings, self.examples, self.ratings, self.presence = [], [], [], []
        self.reason, self.why = reason, why

    def rename(self, alias: Callable[[str], str]) -> None:
        self.readings = [each._replace(source=alias(each.source)) for each in self.readings]
        self.examples = [each._replace(source=alias(each.source)) for each in self.examples]
        self.ratings = [each._replace(user=alias(each.user)) for each in self.ratings]
        self.presence = [(alias(source), signal) for source, signal in self.presence]
        self.gateway = alias(self.gateway)
        self.converted = {(alias(source), metric): sent for (source, metric), sent in self.converted.items()}
        self.devices = {alias(source): alias(device) for source, device in self.devices.items()}

    def ignore(self, why: str) -> NoReturn:
        raise Unusable(NO_MEASUREMENT, why)

    def fits(self, *names: str) -> bool:
        longest = self.context.limits.max_name_length
        for name in names:
            if len(name) > longest:
                self.note(NAME_TOO_LONG, f"a name is longer than {longest} characters (max_name_length)")
                return False
        return True

    def declared(self, key: str = WHOLE) -> Declared:
        """What other messages have said of a value in this one."""
        if self._is_declared is None:
            self._is_declared = self.context.declarations.cover(self.message.topic)
        return self.context.declarations.of(self.message.topic, key) if self._is_declared else UNDECLARED

    def declare(self, topic: str, key: str, declared: Declared) -> None:
        if self.fits(topic, key, declared.unit, declared.quantity):
            self.context.declarations.put(topic, key, declared)

    def add(
        self,
        source: str,
        name: str,
        raw: object,
        stamp: Stamp | None = None,
        unit: str = "",
        skip: str = "",
        wanted: bool = False,
    ) -> None:
        """Take a field as a reading, if it is one. `skip` is the producer's reason not to."""
        if type(raw) is str and self.field(name).known and _DECIMAL_COMMA.fullmatch(raw):
            raw = raw.replace(",", ".")
        quantity = parse_quantity(raw)
        field = self.field(name, (quantity and quantity[1]) or unit)
        why = "" if wanted or field.wanted else field.skipped or skip
        if why or quantity is None:
            self.skipped[name] = why or NOT_A_NUMBER
        elif raw is None and self.doubt(name) and not wanted and not field.metric.endswith(_LIKELY):
            # Null also stands for an unset option or an absent text, which are nobody's fault.
            self.skipped[name] = "null, and no known quantity"
        elif self.fits(source, field.metric):
            if raw is not None and math.isnan(quantity[0]):
                self.note(NON_FINITE, f"{field.metric} is not a finite number")
            sent = quantity[0]
            self._keep(Reading(source, field.metric, field.convert(sent), stamp), name, field, sent)

    def fault(
        self, source: str, name: str, stamp: Stamp | None = None, skip: str = "", unit: str = ""
    ) -> None:
        """The device says that it could not measure this."""
        field = self.field(name, unit)
        if why := field.skipped or ("" if field.wanted else skip):
            self.skipped[name] = why
        elif self.fits(source, field.metric):
            self._keep(Reading(source, field.metric, math.nan, stamp), name, field, math.nan)

    def doubt(self, name: str) -> str:
        """A reason to skip a field that is not surely a measurement, and otherwise nothing."""
        field = self.field(name)
        return "" if field.sensed or field.wanted else DOUBTED

    def relayed_by(self, gateway: str, remember: bool = False) -> None:
        """`remember` is for a gateway whose last will looks like any device's."""
        if self.fits(gateway):
            self.gateway = gateway
            if remember:
                self.context.notes.put(f"gateway {gateway}", True)

    def is_gateway(self, name: str) -> bool:
        return self.context.notes.get(f"gateway {name}") is not None

    def announce(self, source: str, online: bool, gateway: bool = False) -> None:
        signals = (
            (Signal.GATEWAY_OFFLINE, Signal.GATEWAY_ONLINE) if gateway else (Signal.OFFLINE, Signal.ONLINE)
        )
        if self.fits(source):
            self.presence.append((source, signals[online]))

    def idle(self, source: str) -> None:
        if not self.message.retain and (source, Signal.IDLE) not in self.presence and self.fits(source):
            self.presence.append((source, Signal.IDLE))

    def availability(self, source: str, content: Any, gateway: bool = False, truth: bool = False) -> bool:
        """Take `online` or `offline`, bare or as an object's state. `truth` allows `true` and `false`."""
        if isinstance(content, dict):
            content = content.get("state", content.get("status"))
        known = _PRESENCE | _TRUTHS if truth else _PRESENCE
        online = known.get(content.lower()) if isinstance(content, str) else None
        if online is not None:
            self.announce(source, online, gateway or self.is_gateway(source))
        return online is not None

    def _keep(self, reading: Reading, name: str, field: Field, sent: float) -> None:
        """A quantity in two units is one reading. Under two names, it is two series."""
        key, end = (reading.source, reading.metric, reading.stamp), len(self.readings)
        place, first_name, first = self._places.setdefault(key, (end, name, field))
        if place < end and field.declared != first.declared:
            if _rank(field) <= _rank(first):
                return
            self.converted.pop(key[:2], None)
            self.readings[place], self._places[key] = reading, (place, name, field)
        else:
            if place < end and name != first_name:
                # The metric goes to the field that spells it, or else to the first.
                if name.lower() == reading.metric:
                    self.readings[place] = self.readings[place]._replace(metric=first_name.lower())
                    self._places[key] = (end, name, field)
                else:
                    reading = reading._replace(metric=name.lower())
            self.readings.append(reading)
            if end >= self.context.limits.max_fields:
                raise too_many_fields(self.context.limits)
        if field.conversion is not UNCHANGED and not math.isnan(reading.value):
            self.converted.setdefault(reading[:2], (field.declared, sent))


def _rank(field: Field) -> int:
    """A value that needs no conversion is the more exact."""
    return 1 if not field.declared else 2 if field.conversion is UNCHANGED else 0


Reader = Callable[[Report], None]

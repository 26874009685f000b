"""Messages to records, for one stream.

The same messages give the same records and the same saved state, however they are batched.
No payload makes it raise.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any
from zlib import crc32

from sentinel.config.stream import StreamSettings
from sentinel.formats import reasons
from sentinel.formats.columns import Columns, Decoded
from sentinel.formats.keys import TIME_KEYS
from sentinel.formats.memory import Memory, NumberMemory, fingerprint
from sentinel.formats.payload import decode_json
from sentinel.formats.plain import PRESENCE_LEVELS, id_of, split_topic
from sentinel.formats.reasons import Unusable
from sentinel.formats.repeats import Repeats
from sentinel.formats.report import Context, Report
from sentinel.formats.routes import PLAIN, Route, Router
from sentinel.formats.shortcuts import WIDEST, Shape, shape_of
from sentinel.formats.stamps import IMPLAUSIBLE, SOUND, Stamp
from sentinel.quantities.numbers import DISCONNECTED, LARGEST
from sentinel.quantities.units import UNCHANGED
from sentinel.records import Measure, Message, Saved, Signal

__all__ = ["Decoded", "Decoder"]

_MOST_TOPICS = 250_000
_MOST_SHAPES = 1024
_MOST_UNDECODED = 100
_MOST_LEFT_OUT = 200
# Room for the levels that a producer puts around a source's name.
_TOPIC_MARGIN = 256


# A topic's route, the source of a flat object, and that source's fingerprint. The source is empty if the
# topic's messages cannot take the quick path. A plain tuple unpacks faster than a named one.
_Topic = tuple[Route, str, int]


class Decoder:
    def __init__(self, settings: StreamSettings, own_prefix: str = "sentinel") -> None:
        self.settings = settings
        self._limits = settings.decoding
        self._context = Context(settings)
        self._router = Router(settings, own_prefix)
        self._repeats = Repeats(self._limits.max_remembered)
        self._declarations = self._context.declarations
        # For each series that is converted, a checksum of the unit that it comes in.
        self._units = NumberMemory(self._limits.max_remembered)
        self._memories: dict[str, Memory[Any, Any]] = {
            **self._repeats.memories,
            "notes": self._context.notes,
            "declarations": self._declarations.memory,
            "units": self._units,
        }
        # Under message time, the latest stamp: it dates the messages that have none.
        self._latest_ns = 0
        self._undecoded: dict[str, str] = {}
        # The first fields that were not judged, and why. It is for a summary, and is not saved.
        self.left_out: dict[str, str] = {}
        self._topics: dict[str, _Topic] = {}
        self._bare: dict[str, tuple[str, tuple[str, ...]]] = {}
        self._shapes: dict[tuple[str, ...], Shape | None] = {}

    def decode(self, messages: Sequence[Message]) -> Decoded:
        columns = Columns()
        known, quick = self._topics.get, self._quick
        for index, message in enumerate(messages):
            route, source, source_key = known(message[0]) or self._learn(message[0])
            if not (source and quick(index, message, source, source_key, columns)):
                self._gather(index, self._read(message, route), columns)
        return columns.finish(self.settings.kind)

    def explain(self, message: Message) -> Report:
        """Take one message as `decode` would, and tell all that was found in it."""
        report = self._read(message, self._learn(message.topic)[0])
        self._gather(0, report, Columns())
        return report

    def undecoded(self) -> list[str]:
        """The topics whose last message was refused, the latest first."""
        return list(reversed(self._undecoded))

    def measures(self) -> Iterator[Measure]:
        for name, memory in self._memories.items():
            labels = {"memory": name}
            yield Measure("decoder_entries", "Entries in a memory of the decoder.", len(memory), labels)
            yield Measure(
                "decoder_forgotten_total", "Entries dropped to bound a memory.", memory.forgotten, labels
            )

    def save(self) -> Saved:
        memories = {name: memory.save() for name, memory in self._memories.items()}
        return {"latest_ns": self._latest_ns, "undecoded": list(self._undecoded.items()), **memories}

    def load(self, saved: Saved) -> None:
        self._latest_ns = saved["latest_ns"]
        self._undecoded = dict(saved["undecoded"])
        for name in self._memories.keys() & saved.keys():
            self._memories[name].load(saved[name])
        if "declarations" not in saved:
            self._declarations.take_from_format_1(self._context.notes)

    def _learn(self, topic: str) -> _Topic:
        longest = self._limits.max_name_length
        if len(topic) > longest + _TOPIC_MARGIN:
            why = f"the topic is far longer than {longest} characters (max_name_length)"
            return Route(reason=reasons.NAME_TOO_LONG, why=why), "", 0
        route = self._router.route(topic)
        simple = route is PLAIN and len(topic) <= longest and self._declarations.memory.get(topic) is None
        simple = simple and topic.rpartition("/")[2].lower() not in PRESENCE_LEVELS
        if len(self._topics) >= _MOST_TOPICS:
            self._topics.clear()
            self._bare.clear()
        source = self._limits.alias_of(topic) if simple else ""
        learned = self._topics[topic] = (route, source, fingerprint(_encoded(source)))
        return learned

    def _quick(self, index: int, message: Message, source: str, source_key: int, columns: Columns) -> bool:
        """Take a live, flat payload of plain numbers just as `_read` would, or else change nothing."""
        topic, payload, time_ns, retain = message
        if retain or len(payload) > self._limits.max_payload_bytes:
            return False
        try:
            document = decode_json(payload)
        except (ValueError, RecursionError):
            return False
        stamp = id = None
        if type(document) is dict:
            keys = tuple(document)
            shape = self._shapes.get(keys) or self._learn_shape(keys)
            if shape is None:
                return False
            measured, metrics, time_key, extras = shape
            if extras:
                if payload.count(b"{") > 1 or b"[" in payload:
                    return False
                values = [document[key] for key in measured]
                if time_key is not None:
                    stamp = self._context.clock.read(document[time_key], time_ns)
                if "id" in document:
                    id = id_of(document)
            else:
                values = [*document.values()]
        else:
            source, metrics = self._bare.get(topic) or self._learn_bare(topic)
            values = [document]
        for value in values:
            if (type(value) is not float and type(value) is not int) or not -LARGEST < value < LARGEST:
                return False
        if DISCONNECTED in values or not metrics or (self.settings.message_time and not _is_sound(stamp)):
            return False
        if self._undecoded:
            self._undecoded.pop(topic, None)
        taken_ns, signal = time_ns, 0
        if stamp is not None or id is not None:
            series = source_key ^ crc32(metrics[0].encode())
            if self._repeats.is_redelivered(_encoded(topic), payload, series, stamp, id):
                columns.ignored.append((index, reasons.REPEAT))
                return True
            time_ns, taken_ns, signal = self._date(stamp, time_ns)
        columns.groups.append((index, time_ns, taken_ns, signal, source, topic, "", id, len(metrics)))
        columns.metrics += metrics
        columns.values += values
        return True

    def _learn_shape(self, keys: tuple[str, ...]) -> Shape | None:
        if keys in self._shapes or not 0 < len(keys) <= min(WIDEST, self._limits.max_fields):
            return None
        if max(map(len, keys)) > self._limits.max_name_length:
            return None
        if len(self._shapes) >= _MOST_SHAPES:
            self._shapes.clear()
        shape = shape_of(keys, self._context.vocabulary)
        if shape and max(map(len, shape.metrics)) > self._limits.max_name_length:
            shape = None
        self._shapes[keys] = shape
        if shape and shape.extras:
            others = (key for key in keys if key not in shape.keys and key.lower() not in TIME_KEYS)
            self._note_left_out({key: self._context.vocabulary.field(key).skipped for key in others})
        return shape

    def _note_left_out(self, whys: dict[str, str]) -> None:
        if len(self.left_out) < _MOST_LEFT_OUT and not whys.keys() <= self.left_out.keys():
            self.left_out |= islice(whys.items(), _MOST_LEFT_OUT)

    def _learn_bare(self, topic: str) -> tuple[str, tuple[str, ...]]:
        source, name = split_topic(topic)
        field = self._context.vocabulary.field(name)
        simple = (
            not field.skipped
            and field.conversion is UNCHANGED
            and len(field.metric) <= self._limits.max_name_length
        )
        learned = self._bare[topic] = (self._limits.alias_of(source), (field.metric,) if simple else ())
        return learned

    def _read(self, message: Message, route: Route) -> Report:
        report = Report(message, self._context)
        report.producer = route.producer
        try:
            if route.reader is None:
                raise Unusable(route.reason, route.why)
            if not message.payload:
                raise Unusable(reasons.EMPTY, "the payload is empty, as when a retained message is cleared")
            if len(message.payload) > self._limits.max_payload_bytes:
                why = f"the payload is larger than {self._limits.max_payload_bytes} bytes (max_payload_bytes)"
                raise Unusable(reasons.TOO_LARGE, why)
            route.reader(report)
        except Unusable as unusable:
            report.abandon(unusable.reason, unusable.why)
        except Exception as error:
            report.abandon(
                reasons.DECODER_ERROR, f"reading it raised {type(error).__name__}: please report this"
            )
        while self._declarations.news:
            # The quick path knows nothing of declarations.
            self._topics.pop(self._declarations.news.pop(), None)
        self._note_left_out(report.skipped)
        if self._limits.aliases:
            report.rename(self._limits.alias_of)
        if report.readings:
            self._filter_readings(report)
        elif report.examples:
            report.examples = self._filter(report, report.examples, unique=False)
        elif report.ratings:
            report.ratings = self._filter(report, report.ratings, unique=True)
        elif not report.presence:
            report.note(reasons.NO_MEASUREMENT, "it holds no measurement")
        return report

    def _filter_readings(self, report: Report) -> None:
        """Drop the readings that have counted before, or that cannot be dated."""
        message, readings = report.message, report.readings
        if message.retain:
            readings = self._dated(report, readings)
        elif self.settings.message_time and not self._latest_ns:
            readings = [reading for reading in readings if _is_sound(reading.stamp)]
            if not readings:
                report.note(reasons.NO_TIME, "message time is on, and no message has had a time yet")
        if readings and not report.relative:
            source, metric, _, stamp = max(readings, key=lambda each: each.stamp or (-1, 0))
            if self._is_repeat(report, _series(source, metric), stamp, report.id):
                readings = []
        if report.echo is not None:
            fresh = []
            for reading in readings:
                source, metric, value, stamp = reading
                if self._repeats.is_echo(
                    _series(source, metric), value, stamp, message.arrived_ns, report.echo
                ):
                    report.skipped[metric] = "a repeat"
                else:
                    fresh.append(reading)
            if readings and not fresh:
                report.note(reasons.REPEAT, "its values are cached, or were heard already")
            readings = fresh
        report.readings = readings

    def _filter(self, report: Report, records: list[Any], unique: bool) -> list[Any]:
        if report.message.retain:
            records = self._dated(report, records)
        # A question teaches nothing, so asking it again is harmless, and the asker waits for an answer.
        labelled = next((record for record in records if not record.is_question), None)
        if labelled is None or (labelled.stamp is None and labelled.id is None):
            return records
        series = _series(report.message.topic, "")
        return [] if self._is_repeat(report, series, labelled.stamp, labelled.id, unique) else records

    def _dated(self, report: Report, records: list[Any]) -> list[Any]:
        dated = [record for record in records if _is_sound(record.stamp)]
        if not dated:
            report.note(reasons.STALE, "a retained message with no time of its own may be of any age")
        return dated

    def _is_repeat(
        self, report: Report, series: int, stamp: Stamp | None, id: Any, unique: bool = False
    ) -> bool:
        topic, payload, _, retain = report.message
        replayed = retain and stamp is not None and self._repeats.is_replayed(series, stamp)
        if replayed or self._repeats.is_redelivered(_encoded(topic), payload, series, stamp, id, unique):
            report.note(reasons.REPEAT, "this very message has counted before")
            return True
        return False

    def _gather(self, index: int, report: Report, columns: Columns) -> None:
        topic, _, arrived_ns, _ = report.message
        for source, signal in report.presence:
            time_ns = self._date(None, arrived_ns)[0]
            columns.groups.append((index, time_ns, time_ns, signal, source, topic, report.gateway, None, 1))
            columns.metrics.append("")
            columns.values.append(math.nan)
        for source, metric, value, stamp in report.readings:
            time_ns, taken_ns, code = self._date(stamp, arrived_ns)
            code = Signal.BAD_READING if math.isnan(value) else code
            columns.groups.append(
                (index, time_ns, taken_ns, code, source, topic, report.gateway, report.id, 1)
            )
            if source in report.devices:
                columns.devices[len(columns.values)] = report.devices[source]
            if report.converted and (converted := report.converted.pop((source, metric), None)):
                series, unit = _series(source, metric), crc32(converted[0].encode())
                if self._units.recall(series) != unit:
                    self._units.put(series, unit)
                    columns.unconverted[len(columns.values)] = converted[1]
            columns.metrics.append(metric)
            columns.values.append(value)
        for record in report.examples or report.ratings:
            columns.records.append((index, self._date(record.stamp, arrived_ns)[0], topic, record))
        if report.reason in reasons.REFUSALS:
            columns.refused.append((index, report.reason))
        elif report.reason:
            columns.ignored.append((index, report.reason))
        self._undecoded.pop(topic[: self._limits.max_name_length], None)
        if report.reason in reasons.REFUSALS and report.reason not in (reasons.EMPTY, reasons.NON_FINITE):
            self._undecoded[topic[: self._limits.max_name_length]] = report.reason
            if len(self._undecoded) > _MOST_UNDECODED:
                del self._undecoded[next(iter(self._undecoded))]

    def _date(self, stamp: Stamp | None, arrived_ns: int) -> tuple[int, int, int]:
        """The time that drives the engine, the time of the measurement, and the signal for its clock."""
        if stamp is not None and stamp[1] == SOUND:
            if not self.settings.message_time:
                # A clock that runs a little fast must not date a reading after its arrival.
                return arrived_ns, min(stamp[0], arrived_ns), 0
            self._latest_ns = max(self._latest_ns, stamp[0], 1)
            return stamp[0], stamp[0], 0
        time_ns = self._latest_ns if self.settings.message_time else arrived_ns
        return time_ns, time_ns, Signal.BAD_CLOCK if stamp is not None and stamp[1] == IMPLAUSIBLE else 0


def _is_sound(stamp: Stamp | None) -> bool:
    return stamp is not None and stamp[1] == SOUND


def _encoded(name: str) -> bytes:
    return name.encode("utf-8", "surrogatepass")


def _series(source: str, metric: str) -> int:
    return fingerprint(_encoded(source)) ^ crc32(_encoded(metric))

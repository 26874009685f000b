"""What the product publishes: the topics and payloads of events, states, answers and clean readings."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from sentinel.config.service import PublishSettings
from sentinel.core.dates import iso_time, iso_times, with_dates
from sentinel.formats.topics import escaped
from sentinel.pipeline.home_assistant import discovery, discovery_topic
from sentinel.records import (
    CORRECTION_NAMES,
    SECOND_NS,
    STATE_NAMES,
    VERDICT_NAMES,
    Event,
    Items,
    Judged,
    Ratings,
    Readings,
    Verdict,
)

# NaN and infinity become null.
to_json = msgspec.json.Encoder(enc_hook=lambda value: value.tolist()).encode


class Publication(NamedTuple):
    """An `expendable` one is given up first when the broker takes nothing for long."""

    topic: str
    payload: bytes
    retain: bool = False
    expendable: bool = False


def _estimates(judged: Judged) -> dict[int, tuple[float, dict[str, Any]]]:
    """By row: a corrected value, and what is said of it."""
    if judged.correction is None or judged.corrected is None or judged.uncertainty is None:
        return {}
    return {
        row: (
            float(f"{judged.corrected[row]:.7g}"),
            {
                "correction": CORRECTION_NAMES[judged.correction[row]],
                "uncertainty": float(f"{judged.uncertainty[row]:.2g}"),
            },
        )
        for row in np.flatnonzero(judged.correction).tolist()
    }


class Publisher:
    def __init__(self, settings: PublishSettings, stream: str, instance: str, reasons: Sequence[str]) -> None:
        self._settings = settings
        self._stream = stream
        self._instance = instance
        self._reasons = reasons

    def state(self, fleet: str, source: str, details: Mapping[str, Any] | None) -> Iterator[Publication]:
        """All that is retained for a source. With no details, what clears it."""
        settings, names = self._settings, (self._stream, fleet, source)
        levels = escaped(self._stream), escaped(fleet), escaped(source, keep_levels=True)
        topic = "/".join([settings.prefix, "sources", *levels])
        if settings.home_assistant:
            entity = discovery(settings, *names, topic) if details else b""
            yield Publication(discovery_topic(settings, *names), entity, retain=True)
        fields = details and {"stream": self._stream, "fleet": fleet, "source": source, **with_dates(details)}
        yield Publication(topic, to_json(fields) if fields else b"", retain=True)

    def describe(self, event: Event) -> dict[str, Any]:
        """An event as JSON values. Its id is the same however often a crash repeats it."""
        return with_dates(event.details) | {
            # A restored backup counts the same numbers again, but at other times.
            "id": f"{self._instance}-{self._stream}-{event.number}-{event.time_ns // SECOND_NS}",
            "kind": event.kind,
            "time": iso_time(event.time_ns),
            "stream": self._stream,
            "fleet": event.fleet,
            "source": event.source,
        }

    def event(self, event: Event) -> Iterator[Publication]:
        topic = f"{self._settings.prefix}/events/{escaped(self._stream)}/{escaped(event.kind)}"
        yield Publication(topic, to_json(self.describe(event)))
        if event.source is not None and event.kind in ("source", "diagnosis", "expired"):
            yield from self.state(
                event.fleet, event.source, None if event.kind == "expired" else event.details
            )

    def answers(
        self, batch: Items | Ratings, judged: Judged, topics: Sequence[str], ids: Sequence[Any]
    ) -> Iterator[Publication]:
        """One for each record, below the topic on which it came, so a caller can hear only its own."""
        if isinstance(batch, Items):
            given: Sequence[Any] = batch.label
            items = batch.item or [""] * len(given)
            named = [
                {"source": source, "label": label} | ({"item": item} if item else {})
                for source, label, item in zip(batch.source, given, items, strict=True)
            ]
        else:
            given = [None if math.isnan(rating) else rating for rating in batch.rating.tolist()]
            rows = zip(batch.user, batch.item, given, strict=True)
            named = [{"user": user, "item": item, "rating": rating} for user, item, rating in rows]
        predicted = judged.predicted if isinstance(judged.predicted, list) else judged.predicted.tolist()
        verdict, reason, state = judged.verdict.tolist(), judged.reason.tolist(), judged.state.tolist()
        certainty = judged.certainty.tolist()
        for row, fields in enumerate(named):
            if self._settings.answer_all or given[row] is None or ids[row] is not None:
                answer = {
                    "id": ids[row],
                    **fields,
                    "predicted": predicted[row],
                    "certainty": certainty[row],
                    "verdict": VERDICT_NAMES[verdict[row]],
                    "suspect": verdict[row] == Verdict.BAD,
                    "reason": self._reasons[reason[row]],
                    "state": STATE_NAMES[state[row]],
                }
                yield self._expendable("answers", topics[row], answer)

    def clean(
        self, batch: Readings, judged: Judged, origin: Sequence[int], ids: Sequence[Any]
    ) -> Iterator[Publication]:
        """Each message's readings that are not bad, by source, in the native payload.

        With the setting `corrected`, a bad one's estimate takes its place, and is listed under that key.
        """
        times = iso_times(batch.time_ns if batch.taken_ns is None else batch.taken_ns)
        values, kept = batch.value.tolist(), (judged.verdict != Verdict.BAD) & np.isfinite(batch.value)
        estimates = _estimates(judged) if self._settings.corrected else {}
        kept[list(estimates)] = True
        payloads: dict[tuple[int, str, str], dict[str, Any]] = {}
        for row in np.flatnonzero(kept).tolist():
            payload = payloads.setdefault((origin[row], batch.source[row], times[row]), {})
            payload[batch.metric[row]] = values[row]
            if row in estimates:
                payload[batch.metric[row]], mark = estimates[row]
                marks = payload.get("corrected")
                mark = {"metric": batch.metric[row], "sent": values[row], **mark}
                payload["corrected"] = [*marks, mark] if isinstance(marks, list) else [mark]
            if ids[row] is not None:
                payload["id"] = ids[row]
        for (_, source, time), payload in payloads.items():
            yield self._expendable("clean", source, payload | {"time": time})

    def _expendable(self, branch: str, name: str, fields: Mapping[str, Any]) -> Publication:
        topic = f"{self._settings.prefix}/{branch}/{escaped(name, keep_levels=True)}"
        return Publication(topic, to_json(fields), expendable=True)

"""The answer of Prometheus' `query_range` or `query`, as a long table.

A source is named as InfluxDB's are: by its labels' values, in the order of their keys. Samples are numbered
in place of lines.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from sentinel.tables.options import ReadOptions
from sentinel.tables.problems import FileError, harmless, quoted
from sentinel.tables.sheet import Sheet, long_sheets


class _Series(msgspec.Struct):
    """The document's numbers were kept as text."""

    metric: dict[str, str]
    values: list[tuple[str, str]] = []
    value: tuple[str, str] | None = None


def is_prometheus(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    data = document.get("data", document)
    return "errorType" in document or (isinstance(data, dict) and {"resultType", "result"} <= data.keys())


def read_prometheus(document: dict[str, Any], options: ReadOptions) -> Iterator[Sheet]:
    if "errorType" in document:
        raise FileError(f"this is an error from Prometheus: {harmless(str(document.get('error')), 160)}.")
    try:
        result = msgspec.convert(document.get("data", document)["result"], list[_Series])
    except msgspec.ValidationError as error:
        raise FileError(
            f"this Prometheus result is no list of series: {harmless(str(error), 160)}."
        ) from None
    if not any(series.values or series.value for series in result):
        raise FileError("this Prometheus result has no samples.")
    return long_sheets(enumerate(_rows(result, options), 1), "a Prometheus result")


def _rows(result: list[_Series], options: ReadOptions) -> Iterator[tuple[str, ...]]:
    labels = sorted({label for series in result for label in series.metric} - {"__name__"})
    for name in (*options.ignored, *options.columns.values()):
        if name not in labels:
            raise FileError(
                f"no series has the label {quoted(name)}. They have {harmless(', '.join(labels))}."
            )
    metric_label = options.columns.get("metric", "__name__")
    naming = [label for label in labels if label not in (metric_label, *options.ignored)]
    naming = [options.columns["source"]] if "source" in options.columns else naming
    owners: dict[tuple[str, str], dict[str, str]] = {}
    for series in result:
        own = {label: series.metric[label] for label in naming if label in series.metric}
        # A function such as rate() drops the name.
        metric = series.metric.get(metric_label) or options.metric or "value"
        source = "/".join(own.values()) or metric
        if owners.setdefault((source, metric), own) != own:
            source = "/".join(f"{label}={value}" for label, value in own.items())
        for time, value in [series.value] if series.value else series.values:
            yield time, source, metric, value, ""

"""Records as points of a chart, and how they are thinned.

Thinning keeps the last record of each slice of time as it was, so a chart shows only values that were
really sent, each beside what was expected of it. The others leave their count and their extremes.
"""

from collections.abc import Mapping, Sequence
from hashlib import blake2s
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sentinel.records import Batch, Items, Judged, Ratings, Rows, Signal, Verdict

POINT = np.dtype(
    [
        ("series", "<u8"),
        ("time_ns", "<i8"),
        ("count", "<u4"),
        ("bad", "<u4"),  # verdicts; for items, labels that differ from the prediction
        ("value", "<f4"),
        ("expected", "<f4"),
        ("tolerance", "<f4"),
        ("low", "<f4"),
        ("high", "<f4"),
    ]
)
NO_POINTS = np.zeros(0, POINT)
FINEST_DETAIL, FAVOUR = 128, 16


class Counts(NamedTuple):
    """Of one series: the time of its earliest point, and the sums of those within a period."""

    first_ns: int
    records: int
    bad: int


def _digests(names: list[str]) -> NDArray[np.uint64]:
    """Cryptographic, so that no liar can choose a name that draws on another source's chart."""
    known = {name: blake2s(name.encode("utf-8", "surrogatepass")).digest() for name in set(names)}
    return np.frombuffer(b"".join(map(known.__getitem__, names)), "<u8").reshape(-1, 4)


def series_of(sources: list[str], metrics: list[str]) -> NDArray[np.uint64]:
    """A number for each source and metric, which takes no table to remember. Only readings have a metric."""
    return _digests(sources)[:, 0] ^ _digests(metrics)[:, 1]


def points_of(batch: Batch, judged: Judged, skip: int = 0, refusals: Sequence[int] = ()) -> Rows:
    """A point for each record after the first `skip`, but for queries and a device's coming and going.

    A record that a limit refused has none either, or a flood would crowd out the history of real sources.
    """
    points = np.zeros(len(batch.time_ns), POINT)
    points["time_ns"], points["count"], points["bad"] = batch.time_ns, 1, judged.verdict == Verdict.BAD
    value: Any = np.nan
    expected: Any = judged.predicted
    if isinstance(batch, Items):
        points["series"], expected = series_of(batch.source, [""]), np.nan
        pairs = list(zip(batch.label, judged.predicted, strict=True))
        points["bad"] = [label != predicted for label, predicted in pairs]
        kept = np.array([None not in pair for pair in pairs], bool)
    elif isinstance(batch, Ratings):
        points["series"], value = series_of(batch.user, [""]), batch.rating
        kept = ~np.isnan(value)
    else:
        points["series"], value = series_of(batch.source, batch.metric), batch.value
        if batch.taken_ns is not None:
            points["time_ns"] = batch.taken_ns
        kept = ~np.isnan(value)
        if batch.signal is not None:
            kept |= batch.signal == Signal.BAD_READING
    # A liar may send what no float32 holds.
    with np.errstate(over="ignore"):
        points["value"] = points["low"] = points["high"] = value
        points["expected"] = expected
        points["tolerance"] = np.nan if judged.tolerance is None else judged.tolerance
    kept[:skip] = False
    for reason in refusals:
        kept &= judged.reason != reason
    return points if kept.all() else points[kept]


def chained(parts: list[Rows]) -> Rows:
    # numpy would compare the fields of every part, which takes longer than copying a small one.
    return np.frombuffer(b"".join(part.tobytes() for part in parts), parts[0].dtype if parts else POINT)


def joined(parts: list[Rows]) -> Rows:
    """By series, and then by time."""
    points = chained(parts)
    return points.take(np.lexsort((points["time_ns"], points["series"])))


def _starts(*columns: NDArray[Any]) -> NDArray[np.intp]:
    """Where each run begins in which none of the columns changes."""
    changed = np.ones(len(columns[0]), bool)
    changed[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return np.flatnonzero(changed)


def _ends(points: Rows) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each of some joined points, the places of the first and the last of its series."""
    starts = _starts(points["series"])
    lengths = np.diff(starts, append=len(points))
    return starts.repeat(lengths), (starts + lengths - 1).repeat(lengths)


def _thinned(points: Rows, width_ns: NDArray[np.float64]) -> Rows:
    # Slices are powers of two, so those of a later and coarser thinning hold whole earlier ones.
    shift = np.log2(np.maximum(width_ns, 1)).astype(np.int64)
    starts = _starts(points["series"], shift, points["time_ns"] >> shift)
    kept = points.take(starts + np.diff(starts, append=len(points)) - 1)
    for field, fold in (("count", np.add), ("bad", np.add), ("low", np.fmin), ("high", np.fmax)):
        kept[field] = fold.reduceat(points[field], starts)
    return kept


def thinned_by_age(points: Rows, detail: float = FINEST_DETAIL) -> Rows:
    """Keep about `detail` of some joined points for each doubling of their age, and at least one.

    Age counts from a series' own last point, so the hours before a source fell silent stay sharp.
    A series that ends in a bad point keeps more, since its chart is the one that will be looked at.
    """
    last, times = _ends(points)[1], points["time_ns"]
    details = (detail * np.where(points["bad"][last] > 0, FAVOUR, 1)).clip(1, FINEST_DETAIL)
    return _thinned(points, (times[last] - times) / details)


def thinned_evenly(points: Rows, most: int) -> Rows:
    """Keep about `most` of each series of some joined points, at most."""
    (first, last), times = _ends(points), points["time_ns"]
    return _thinned(points, (times[last] - times[first]) * (2 / most))


def fitted(points: Rows, room: int) -> Rows:
    """Thin some joined points by age until at most `room` are left. If that fails, the oldest go."""
    points = thinned_by_age(points)
    detail = min(room / max(len(_starts(points["series"])), 1), FINEST_DETAIL)
    while len(points) > room and detail > 1 / FAVOUR:
        # Powers of two, so that each thinning keeps to the slices of the one before.
        detail = 2 ** np.ceil(np.log2(detail) - 1)
        points = thinned_by_age(points, detail)
    return points.take(np.argsort(points["time_ns"], kind="stable")[max(len(points) - room, 0) :])


def counts_of(points: Rows, since_ns: int, until_ns: int) -> dict[int, Counts]:
    points = joined([points])
    starts, times = _starts(points["series"]), points["time_ns"]
    within = (times >= since_ns) & (times < until_ns)
    sums = (
        np.add.reduceat(points[field] * within, starts, dtype=np.int64).tolist() for field in ("count", "bad")
    )
    return dict(
        zip(points["series"][starts].tolist(), map(Counts, times[starts].tolist(), *sums), strict=True)
    )


def restored(points: Rows, real: Mapping[int, Sequence[tuple[int, int]]]) -> Rows:
    """The points, with none bad in a series' spans of time that were real. What is stored stays as it was."""
    for series, spans in real.items():
        for start_ns, end_ns in spans:
            within = (
                (points["series"] == series) & (points["time_ns"] >= start_ns) & (points["time_ns"] <= end_ns)
            )
            if within.any():
                points = points.copy()
                points["bad"][within] = 0
    return points


def as_columns(points: Rows) -> dict[str, list[Any]]:
    """One series as JSON values, where NaN will be null."""
    columns = {"time_ms": (points["time_ns"] // 1_000_000).tolist()}
    columns |= {field: points[field].tolist() for field in ("count", "bad")}
    for field in (name for name in points.dtype.names or () if points.dtype[name].kind == "f"):
        # By way of text, 21.4 does not become 21.399999618530273.
        columns[field] = points[field].astype(str).astype(float).tolist()
    return columns

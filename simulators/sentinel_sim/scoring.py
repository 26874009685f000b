"""Score replay's verdicts against the truth, row by row."""

import csv
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from sentinel_sim.model import FILLER, SimulatorError
from sentinel_sim.tables import open_text, split_header

Row = Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Found:
    """Of the `sources` with one fault: how many were `named`, and the share of their lies `caught`."""

    sources: int
    named: int
    caught: float


@dataclass(frozen=True, slots=True)
class Score:
    """Shares from 0 to 1, or None where there was nothing to count."""

    records: int
    caught: float | None
    false: float | None
    named: float | None
    accused: float | None
    faults: dict[str, Found]
    accused_sources: list[str]


def score(verdicts: Iterable[Row], truth: Iterable[Row]) -> Score:
    """Memory grows with the sources, not the records."""
    records: Counter[tuple[str, str]] = Counter()
    bad: Counter[tuple[str, str]] = Counter()
    quarantined = set()
    for number, (judged, true) in enumerate(zip_longest(verdicts, truth), 1):
        if judged is None or true is None or not _same_source(judged, true):
            raise SimulatorError(f"the verdicts and the truth part at record {number}: are they of one run?")
        key = true["source"], true["fault"]
        records[key] += 1
        bad[key] += judged["verdict"] == "bad"
        # A fake rater may never rate again, so no later row need show its state.
        refused_fake = judged["verdict"] == "bad" and true["fault"].startswith(("push-", "nuke-"))
        if judged["state"] == "quarantined" or refused_fake:
            quarantined.add(true["source"])

    lies: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for (source, fault), count in records.items():
        if fault not in ("", FILLER):
            lies[fault][source] = bad[source, fault] / count
    honest = {source for source, _ in records} - {source for source, fault in records if fault}
    faults = {
        fault: Found(len(caught), len(caught.keys() & quarantined), sum(caught.values()) / len(caught))
        for fault, caught in sorted(lies.items())
    }
    liars = sum(found.sources for found in faults.values())
    honest_keys = [key for key in records if not key[1]]
    return Score(
        records=records.total(),
        caught=_share(sum(found.caught * found.sources for found in faults.values()), liars),
        false=_share(sum(bad[key] for key in honest_keys), sum(records[key] for key in honest_keys)),
        named=_share(sum(found.named for found in faults.values()), liars),
        accused=_share(len(honest & quarantined), len(honest)),
        faults=faults,
        accused_sources=sorted(honest & quarantined),
    )


def score_files(verdicts: Path, truth: Path) -> Score:
    return score(
        _rows(verdicts, {"verdict": {"good", "bad", "unknown"}, "state": None}, "sentinel replay --verdicts"),
        _rows(truth, {"source": None, "fault": None}, "sentinel-sim run --truth"),
    )


def _same_source(judged: Row, true: Row) -> bool:
    """A verdicts file need not name the source, but one that does has to agree."""
    return judged.get("source", judged.get("user")) in (None, true["source"])


def _share(part: float, whole: int) -> float | None:
    return part / whole if whole else None


def _rows(path: Path, columns: Mapping[str, set[str] | None], writer: str) -> Iterator[Row]:
    wrong = f"{path} is not as `{writer}` writes it"
    try:
        with open_text(path, "r") as file:
            names, delimiter = split_header(file.readline().lower())
            if missing := [name for name in columns if name not in names]:
                raise SimulatorError(f"{wrong}: its first line names no column {missing[0]!r}")
            reader = csv.reader(file, delimiter=delimiter)
            for cells in reader:
                row = dict(zip(names, map(str.strip, cells), strict=False))
                if not any(row.values()):
                    continue
                for name, allowed in columns.items():
                    if name not in row or (allowed and row[name] not in allowed):
                        raise SimulatorError(f"{wrong}: line {reader.line_num + 1} has no valid {name}")
                yield row
    except (OSError, EOFError, zlib.error, csv.Error, UnicodeError) as error:
        raise SimulatorError(f"{wrong}: {error}") from None

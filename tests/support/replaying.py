"""Run `sentinel replay` in this process, with a judge whose answers betray exactly what it was given."""

import csv
import io
import math
import zlib
from dataclasses import dataclass
from unittest import mock

import numpy as np
from click.testing import CliRunner

from sentinel.cli import main
from sentinel.config.stream import StreamSettings
from sentinel.records import Correction, Items, Judged, Ratings, Readings, State, Verdict
from sentinel.streams.judge import Judge
from tests.support.fleets import readings

LIE = 99.0
# A lie that has an estimate.
MENDABLE, MENDED = 98.0, 20.25


def records_of(batch):
    """Seconds first, then the kind's own fields. NaN is None, so that records can be compared."""
    if isinstance(batch, Items):
        fields = (batch.source, batch.label, batch.features)
    else:
        names = (batch.user, batch.item) if isinstance(batch, Ratings) else (batch.source, batch.metric)
        numbers = batch.rating if isinstance(batch, Ratings) else batch.value
        fields = (*names, [None if math.isnan(number) else number for number in numbers.tolist()])
    return list(zip([time / 10**9 for time in batch.time_ns.tolist()], *fields, strict=True))


def estimates_of(values):
    return {
        "corrected": np.select([values == MENDABLE, values == LIE], [MENDED, np.nan], values),
        "correction": np.where(values == MENDABLE, Correction.OFFSET, Correction.NONE).astype(np.uint8),
    }


class Witness(Judge):
    """Each certainty is a digest of every record so far, so any change of content or order shows.

    It calls `LIE` bad, and predicts each item's own label.
    """

    reasons = ("ok", "lie")

    def __init__(self):
        super().__init__(StreamSettings())
        self.batches = []
        self.digest = 0

    def process(self, batch):
        self.batches.append(batch)
        records, certainty = records_of(batch), []
        for record in records:
            self.digest = zlib.crc32(repr(record).encode(), self.digest)
            certainty.append(self.digest / 2**32)
        lies = np.array([record[-1] in (LIE, MENDABLE) or record[2] == "lie" for record in records], np.uint8)
        return Judged(
            np.where(lies, Verdict.BAD, Verdict.GOOD).astype(np.uint8),
            lies,
            np.full(len(records), State.TRUSTED, np.uint8),
            np.array(certainty),
            batch.label if isinstance(batch, Items) else np.full(len(records), -1.5),
            **(estimates_of(batch.value) if isinstance(batch, Readings) else {}),
            comparison=np.zeros(len(records), [("apart", np.float32)]),
        )

    def fleet_names(self, batch):
        return batch.metric if isinstance(batch, Readings) else ["all"] * len(batch.time_ns)

    def look_back(self, records, found, template):
        return found

    advance = reset = evidence = fleets = measures = warm_up = None

    def save(self):
        return {"digest": self.digest}

    def load(self, saved):
        self.digest = saved["digest"]
        return []


@dataclass
class Run:
    code: int
    out: str
    err: str
    verdicts: list
    batches: list

    @property
    def records(self):
        """What the engine was given, in order."""
        return [record for batch in self.batches for record in records_of(batch)]

    @property
    def signals(self):
        readings = [batch for batch in self.batches if isinstance(batch, Readings)]
        return [code for b in readings for code in ([0] * len(b.source) if b.signal is None else b.signal)]

    @property
    def fleets(self):
        """The sources of each metric."""
        fleets = {}
        for _, source, metric, _ in self.records:
            fleets.setdefault(metric, set()).add(source)
        return fleets

    def column(self, name):
        return [row[name] for row in self.verdicts]


def table_of(text, delimiter=","):
    return list(csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter))


def replay_file(path, *flags, stdin=None, verdicts=None):
    """With the real engine."""
    verdicts = verdicts or path.with_name("verdicts.csv")
    arguments = ["replay", "-" if stdin is not None else path, "--verdicts", verdicts, *flags]
    result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    rows = table_of(verdicts.read_bytes().decode()) if result.exit_code == 0 else []
    return Run(result.exit_code, result.stdout, result.stderr, rows, [])


def witnessed(path, content=None, *flags, **options):
    """Write the file, if content is given, and replay it before a `Witness`."""
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    witness = Witness()
    with mock.patch("sentinel.core.engine._judge_for", return_value=witness):
        run = replay_file(path, *flags, **options)
    run.batches = witness.batches
    return run


def write_rows(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path


@dataclass
class FleetRun(Run):
    """Its arrays have the shape of the fleet's table."""

    heard: np.ndarray
    episodes: list
    health: list

    def cells(self, column):
        cells = np.full(self.heard.shape, "", object)
        cells[self.heard] = self.column(column)
        return cells

    def numbers(self, column):
        cells = self.cells(column)
        return np.where(cells == "", "nan", cells).astype(float)

    @property
    def bad(self):
        return self.cells("verdict") == "bad"

    def iso(self, at, column):
        """The time of a reading, as an episode gives it."""
        return self.cells("time")[at, column].replace("Z", ".000Z")


def replay_fleet(folder, table, *flags, **options):
    """Replay a table of `tests.support.fleets`, with its episodes and its health."""
    batch = readings(table, **options)
    rows = zip(batch.time_ns // 10**9, batch.source, batch.metric, batch.value, strict=True)
    path = write_rows(folder / "in.csv", "time,source,metric,value", rows)
    episodes, health = folder / "episodes.csv", folder / "health.csv"
    run = replay_file(path, "--episodes", episodes, "--health", health, *flags)
    tables = (table_of(each.read_text()) if run.code == 0 else [] for each in (episodes, health))
    return FleetRun(*vars(run).values(), ~np.isnan(table), *tables)

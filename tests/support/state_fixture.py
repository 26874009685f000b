"""Write the state fixture of the current format: `python -m tests.support.state_fixture`.

Run it for a format that is not yet released. The fixture of a released one must never change.
"""

import json
import tarfile
import tempfile
from pathlib import Path

from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings
from sentinel.pipeline.entries import Advance, Order, Resume
from sentinel.records import Action
from sentinel.storage.folder import FORMAT
from tests.support import traffic
from tests.support.stored import Stored

FIXTURES = Path(__file__).parents[1] / "runtime" / "fixtures"
FILTERS = {"readings": "sensors/#", "items": "labels/#", "ratings": "ratings"}
SETTINGS = Settings(streams=tuple(StreamSettings(kind, topic) for kind, topic in FILTERS.items()))
MESSAGES = {
    "readings": traffic.arriving(traffic.readings(360, liar_from=300)),
    "items": traffic.arriving(traffic.items(800)),
    "ratings": traffic.arriving(traffic.ratings(800)),
}
# The last of each kind's messages are left for the test, and as many before them are only in the journal.
HELD_BACK = 120


def sources_of(stored):
    """What no release may change in a restored state: who is there, in what state, with how many records."""
    return sorted(
        [name, fleet, source, int(table.trust["records"][row]), int(table.trust["state"][row])]
        for name, pipeline in stored.pipelines.items()
        for fleet, table in pipeline.engine.judge.tables.items()
        for source, row in table.rows.items()
    )


def write(folder):
    with Stored(folder, SETTINGS) as stored:
        stored.append({kind: each[: -2 * HELD_BACK] for kind, each in MESSAGES.items()}, receipts=[1 << 32])
        stored.checkpoint()
        stored.checkpoint()
        entries = {}
        for kind, messages in MESSAGES.items():
            now_ns = messages[-HELD_BACK - 1].arrived_ns
            others = [Advance(now_ns), Resume(now_ns), Order(Action("quarantine", "labels/l1", now_ns))]
            entries[kind] = [*messages[-2 * HELD_BACK : -HELD_BACK], *others]
        stored.append(entries, receipts=[2 << 32])
        stored.judge()
        (folder / "expected.json").write_text(json.dumps(sources_of(stored)))
        stored.journal.commits._db.execute("VACUUM")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch))
        with tarfile.open(FIXTURES / f"format-{FORMAT}.tar.xz", "w:xz") as archive:
            for path in sorted(Path(scratch).iterdir()):
                archive.add(path, path.name)

"""Sources whose unit, name or way of reporting has changed through no fault of theirs.

A unit may be declared only after a source's first readings. And a new release may convert, rename or leave
out what an older one judged as it came.
"""

from collections.abc import Collection, Iterator

import numpy as np

from sentinel.config.decoding import DecodingSettings
from sentinel.quantities.vocabulary import Vocabulary
from sentinel.records import HOUR_NS, SECOND_NS, Rows
from sentinel.streams.readings.fleet import Fleet
from sentinel.streams.readings.state import QUORUM

# A source is looked for under other names after this long, which is before it would count as silent.
_CADENCES, _LONGEST_GAPS, _LEAST_NS = 4, 1.2, 4 * SECOND_NS
# With more records than this, a source that is learning is most likely doing so again.
_OLD_RECORDS = 30
_SAMPLED_ROWS = 1024


def was_unconverted(fleet: Fleet, row: int, sent: float, converted: float) -> bool:
    """Whether what is known of a source is in the unit that it sends, at its first converted reading."""
    source = fleet.sources[row]
    known = [
        source.seen.reading,
        *((source.seen.fit.low, source.seen.fit.high) if source.seen.fit.samples else ()),
    ]
    as_sent, as_converted = (max(min(known) - value, value - max(known), 0) for value in (sent, converted))
    return bool(source.tick > 0 and as_sent <= as_converted)


def has_changed_unit(fleet: Fleet) -> bool:
    """Whether half of its old sources are learning anew. What was learned of its level is then void."""
    trust = fleet.table.trust[:: len(fleet.table.names) // _SAMPLED_ROWS + 1]
    old = trust["established"][trust["established"] | (trust["records"] > _OLD_RECORDS)]
    return bool(2 * old.sum() <= len(old))


def keep_habits(fresh: Fleet, old: Fleet) -> None:
    """A fleet that starts anew keeps when its sources report, and which alerts have yet to be ended."""
    fresh.sources["arrival"] = old.sources["arrival"]
    fresh.state.rows, fresh.state.window_ns = old.state.rows, old.state.window_ns
    fresh.state.told = old.state.told


def forget_reporting(fleet: Fleet) -> None:
    """Unlearn what a file shows of its own making: it may hold only changes, or each hour's mean.

    The longest gaps stay, since they only put off a silence.
    """
    sources = fleet.present
    arrival = sources["arrival"]
    arrival["taught_records"] = fleet.table.trust["records"][: len(sources)]
    # Such a file hides repeats, which live would look like a frozen gateway.
    longest_run_ns = (sources["parts"]["repeats"]["longest_run"] + 1) * arrival["cadence_ns"]
    arrival["taught_run_ns"] = np.maximum(longest_run_ns, arrival["longest_gap_ns"])
    arrival["cadence_ns"] = arrival["gap_ns"] = fleet.state.window_ns = 0.0
    # Means are finer than the sensor, each of whose steps would then look like a fault.
    sources["seen"]["resolution"] = 0.0


def _unheard(fleet: Fleet) -> Rows:
    """The rows from an older format that have had no record since, and are still waited for."""
    rows = np.array(sorted(fleet.table.unattributed), np.int64)
    trust, arrival = fleet.table.trust[rows], fleet.sources["arrival"][rows]
    settled = trust["silent"] | trust["held"] | arrival["excused"] | arrival["cut_off"]
    return rows.compress((trust["records"] > QUORUM) & (arrival["taught_records"] == 0) & ~settled)


def look_again_ns(fleets: Collection[Fleet]) -> int:
    """How soon `renamed` must be asked again."""
    windows = [fleet.state.window_ns for fleet in fleets if fleet.table.unattributed and len(_unheard(fleet))]
    return int(np.clip(2 * min(windows, default=HOUR_NS), 2 * SECOND_NS, HOUR_NS))


def renamed(fleets: Collection[Fleet], settings: DecodingSettings, now_ns: int) -> list[tuple[str, int]]:
    """The fleet and row of each older source that is overdue only because it is now read in another way."""
    overdue = [
        (fleet, row) for fleet in fleets if fleet.table.unattributed for row in _overdue(fleet, now_ns)
    ]
    if not overdue:
        return []
    # The sources that have been heard, and when a source was last added under each first level of a topic.
    heard: set[str] = set()
    added_ns: dict[str, int] = {}
    for table in (fleet.table for fleet in fleets):
        first_ns = table.trust["first_ns"].tolist()
        for name, row in table.rows.items():
            if row not in table.unattributed:
                heard.add(name)
                for root in {_root(name), _root(table.publishers[row])}:
                    added_ns[root] = max(added_ns.get(root, 0), first_ns[row])
    vocabulary = Vocabulary(settings)

    def has_moved(fleet: Fleet, row: int) -> bool:
        name = fleet.table.names[row]
        return bool(
            name in heard
            or added_ns.get(_root(name), 0) > fleet.table.trust[row]["last_ns"]
            or vocabulary.field(fleet.metric).skipped
            or vocabulary.field(name.rpartition("/")[2]).skipped == "a setting"
        )

    return [(fleet.name, row) for fleet, row in overdue if has_moved(fleet, row)]


def _overdue(fleet: Fleet, now_ns: int) -> Iterator[int]:
    rows = _unheard(fleet)
    arrival = fleet.sources["arrival"][rows]
    cadence_ns = np.maximum(arrival["cadence_ns"], fleet.state.window_ns)
    allowed_ns = np.maximum(_CADENCES * cadence_ns, _LONGEST_GAPS * arrival["longest_gap_ns"]).clip(_LEAST_NS)
    yield from rows[fleet.table.quiet_ns(now_ns)[rows] > allowed_ns].tolist()


def _root(name: str) -> str:
    return name.lstrip("/").partition("/")[0]

"""One fleet's arrays, and the bookkeeping that compiled code cannot do: growing, resetting, saving."""

import heapq
import math

import numpy as np

from sentinel.config.readings import MetricSettings
from sentinel.config.stream import StreamSettings
from sentinel.quantities.catalogue import quantity_of
from sentinel.records import Rows, Saved
from sentinel.stats.clean_batch import tolerated_corruption
from sentinel.stats.compiled import fixed_types
from sentinel.stats.fields import as_columns, copy_fields
from sentinel.stats.network import Network, new_outputs
from sentinel.stats.robust import row_medians
from sentinel.streams.readings.features.parts import FEATURES
from sentinel.streams.readings.fitting import GRAM_SHAPE, SERIES
from sentinel.streams.readings.intake import take_in
from sentinel.streams.readings.silence import patrol
from sentinel.streams.readings.state import (
    COMPARISON,
    FLEET,
    PANEL,
    POOL,
    QUORUM,
    RECORD,
    RESTARTED_COLUMNS,
    SLOTS,
    SOURCE,
    Arrays,
    FleetState,
    Workspace,
)
from sentinel.streams.readings.tick import HISTORY_AT_VOTES
from sentinel.trust.table import SourceTable, grown, is_flagged

_TOLERATED_SHARE = (tolerated_corruption(POOL) + 0.5) / POOL
_SOUND_LOG_ODDS = -6.0
_take_in, _patrol = fixed_types(take_in), fixed_types(patrol)


def new_records(count: int) -> Rows:
    blank = np.zeros(1, RECORD)
    for name in ("predicted", "tolerance", "log_odds", "uncertainty"):
        blank[name] = np.nan
    for name in set(COMPARISON.names) - {"padding"}:
        blank["comparison"][name] = np.nan
    return blank.repeat(count)


def new_workspace(network: Network) -> Workspace:
    """The fleets of one judge can share it, since they take turns."""
    return Workspace(
        panel=np.zeros(PANEL, np.int64),
        values=np.zeros(PANEL),
        series=np.zeros((SERIES, SLOTS)),
        slots=np.zeros(SLOTS, np.int64),
        gram=np.zeros(GRAM_SHAPE),
        inputs=np.zeros((1, len(FEATURES)), np.float32),
        layers=new_outputs(network),
    )


class Fleet:
    def __init__(
        self,
        name: str,
        metric: str,
        table: SourceTable,
        settings: StreamSettings,
        network: Network,
        work: Workspace,
    ) -> None:
        self.name, self.metric, self.table = name, metric, table
        self._network, self._work = network, work
        self._states, self._typical = np.zeros(1, FLEET), np.zeros(1, SOURCE)
        self.state: FleetState = self._states[0]
        self.state.slots.stride = self.state.slots.rows = 1
        context = self.state.context
        context.turbulence = context.jump_turbulence = context.unit = context.floor = 1.0
        self.sources: Rows = np.zeros(0, SOURCE)
        self._voters: Rows = np.zeros(0, np.int64)
        self._history: Rows = np.zeros((1, SLOTS), np.float32)
        self._free_history_rows: list[int] = []
        # Each group of colluders, worked out when it is first asked for.
        self._groups: dict[int, Rows] = {}
        self._voters_reset = False
        self._gather_arrays()
        self.configure(settings)

    def configure(self, settings: StreamSettings) -> None:
        known = settings.readings.metrics
        given, quantity = (
            known.get(self.name) or known.get(self.metric) or MetricSettings(),
            quantity_of(self.metric),
        )
        self.unit = given.unit
        bounds, context = self.state.bounds, self.state.context
        # A bound that is set replaces the table's, and is also a value at which sensors may rest.
        bounds.low, bounds.known_low, context.rest_low = (
            (-math.inf, quantity.low, quantity.rest_low)
            if given.min is None
            else (given.min, -math.inf, given.min)
        )
        bounds.high, bounds.known_high, context.rest_high = (
            (math.inf, quantity.high, quantity.rest_high)
            if given.max is None
            else (given.max, math.inf, given.max)
        )
        bounds.usual_high = quantity.usual_high
        context.switched, context.inert, context.bursty = quantity.switched, quantity.inert, quantity.bursty
        bounds.other_factor, bounds.other_offset = quantity.other_unit
        bounds.period = given.period or quantity.period
        self.state.sensitivity = settings.sensitivity
        self.state.crowding.corrupt_bound = settings.readings.corrupt_share
        self.state.crowding.tolerated_share = _TOLERATED_SHARE

    def _gather_arrays(self) -> None:
        self.sources = grown(self.sources, len(self.table.trust))
        self._voters = grown(self._voters, len(self.table.trust))
        self._arrays = Arrays(
            self._states,
            self.sources,
            self._typical,
            as_columns(self.sources),
            as_columns(self._typical),
            self.table.trust,
            self._history,
            self._voters,
            self.table.devices(),
            self._work,
            self._network,
        )

    def make_room(self) -> None:
        """Keep up with the table, once it has admitted a source."""
        if self._arrays.trust is not self.table.trust:
            self._gather_arrays()

    def take_in(self, records: Rows, start: int, features: Rows | None = None) -> int:
        self._groups.clear()
        self._drop_reset_voters()
        if self._arrays.devices is not self.table.devices():
            self._gather_arrays()
        return _take_in(self._arrays, records, start, self._work.inputs if features is None else features)

    def patrol(self, now_ns: int) -> None:
        _patrol(self.state, self.sources, self.table.trust, now_ns)

    @property
    def present(self) -> Rows:
        """The sources up to the last that has had a record."""
        return self.sources[: self.state.rows]

    def group(self, number: int) -> Rows:
        """The rows of a group of colluders."""
        if number not in self._groups:
            self._groups[number] = np.flatnonzero(self.present["evidence"]["group"] == number)
        return self._groups[number]

    def start_histories(self) -> None:
        present = self.present
        rows = np.flatnonzero((present["history_row"] == 0) & (present["seen"]["votes"] >= HISTORY_AT_VOTES))
        present["history_row"][rows] = self._take_history_rows(len(rows))
        flagged = is_flagged(self.table.trust[: len(present)])
        rows = np.flatnonzero(flagged & (present["history_row"] > 0) & (present["withheld_row"] == 0))
        present["withheld_row"][rows] = taken = self._take_history_rows(len(rows))
        self._history[taken] = self._history[present["history_row"][rows]]

    def _take_history_rows(self, count: int) -> Rows:
        free, slots = self._free_history_rows, self.state.slots
        reused = [heapq.heappop(free) for _ in range(min(count, len(free)))]
        taken = np.array([*reused, *range(slots.rows, slots.rows + count - len(reused))], np.int64)
        if count:
            slots.rows += count - len(reused)
            self._history = grown(self._history, slots.rows)
            self._history[taken] = np.nan
            self._gather_arrays()
        return taken

    def set_learned(self, row: int, start_ns: int, end_ns: int, share: float) -> None:
        """Put back a source's samples from a span of time, thinned to this share of its history at most."""
        source, slots = self.sources[row], self.state.slots
        if source.withheld_row:
            time_ns = slots.time_ns[: slots.count]
            within = np.flatnonzero((time_ns >= start_ns) & (time_ns <= end_ns))
            self._history[source.history_row, within] = np.nan
            if share and len(within):
                kept = within[:: math.ceil(len(within) / (share * slots.count))]
                self._history[source.history_row, kept] = self._history[source.withheld_row, kept]
            source.seen.fit.due_tick = 0

    def distances(self, since_ns: int, until_ns: int) -> Rows:
        """By row, a copy of its samples from a period, each as a distance from the fleet's middle.

        Reference instruments take the place of the middle. With none, it takes a quorum to have one.
        """
        slots, sources = self.state.slots, self.sources[: len(self.table.names)]
        time_ns = slots.time_ns[: slots.count]
        first, last = time_ns.searchsorted([since_ns, until_ns])
        rows = np.where(sources["withheld_row"] > 0, sources["withheld_row"], sources["history_row"])
        samples: Rows = self._history[rows, first:last]
        samples[rows == 0] = np.nan
        instruments = samples[sources["instrument"]]
        if len(instruments):
            samples -= row_medians(instruments.T)
        else:
            samples -= row_medians(samples[:: len(rows) // PANEL + 1].T, fewest=QUORUM)
        return samples

    def move_place(self, row: int) -> None:
        """Expect a source where it now lies, as after a repair."""
        source = self.sources[row]
        seen, error = source.seen, source.evidence.error
        seen.fit.place[0] += error
        seen.fit.offset += error
        seen.expected += error
        seen.deviation -= error
        seen.residual = seen.bias = seen.settled = source.evidence.error = 0.0
        as_columns(self.sources)[row, RESTARTED_COLUMNS] = 0.0

    def follow_majority(self) -> list[int]:
        """Put the level back among the sources that had left a reference instrument. Return their rows."""
        present = self.present
        departed = np.flatnonzero(present["evidence"]["departed"] & ~self.table.trust["held"][: len(present)])
        present["evidence"]["departed"] = self.state.instruments.overrule = False
        if len(departed):
            shift = np.median(present["seen"]["deviation"][departed])
            self.state.context.level += shift
            present["seen"]["deviation"] -= shift
            for field in ("residual", "bias", "settled"):
                present["seen"][field][departed] = 0.0
            present["seen"]["expected"][departed] = present["seen"]["value"][departed]
            present["seen"]["believed"][departed], present["seen"]["accused"][departed] = True, False
            present["evidence"]["log_odds"][departed] = _SOUND_LOG_ODDS
            present["weight"][departed], present["evidence"]["error"][departed] = 1.0, 0.0
            as_columns(self.sources)[np.ix_(departed, RESTARTED_COLUMNS)] = 0.0
        rows: list[int] = departed.tolist()
        return rows

    def release(self, row: int) -> None:
        self._groups.clear()
        evidence = self.sources[row].evidence
        evidence.lasting = evidence.intermittent = evidence.impossible = evidence.crowding = 0.0
        evidence.group = 0
        # Or its next reading would be judged in the light of those before.
        evidence.log_odds, evidence.recent_log_odds = (
            min(evidence.log_odds, 0.0),
            min(evidence.recent_log_odds, 0.0),
        )

    def reset(self, row: int) -> None:
        self._groups.clear()
        source = self.sources[row]
        if source.tick == self.state.tick and source.tick:
            self._voters_reset = True
            self.state.voiced -= source.voice
        for taken in filter(None, (source.history_row, source.withheld_row)):
            heapq.heappush(self._free_history_rows, int(taken))
        self.sources[row] = np.zeros((), SOURCE)

    def _drop_reset_voters(self) -> None:
        """Done once for any number of resets, since each would otherwise pass over all voters."""
        if self._voters_reset:
            voters = self._voters[: self.state.voters]
            voters = voters[self.sources["tick"][voters] > 0]
            self._voters[: len(voters)], self.state.voters = voters, len(voters)
            self._voters_reset = False

    def save(self) -> Saved:
        self._drop_reset_voters()
        return {
            "name": self.name,
            "metric": self.metric,
            "state": self._states.copy(),
            "typical": self._typical.copy(),
            "sources": self.sources[: len(self.table.names)].copy(),
            "voters": self._voters[: self.state.voters].copy(),
            "history": self._history[: self.state.slots.rows].copy(),
            "free_history_rows": sorted(self._free_history_rows),
        }

    def load(self, saved: Saved) -> None:
        copy_fields(saved["state"], self._states)
        copy_fields(saved["typical"], self._typical)
        copy_fields(saved["sources"], self.sources[: len(saved["sources"])])
        self._voters[: len(saved["voters"])] = saved["voters"]
        self._history, self._free_history_rows = saved["history"], list(saved["free_history_rows"])
        self._gather_arrays()

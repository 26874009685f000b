"""A fleet of sensors: who sends when, who lies, and who is replaced."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from sentinel_sim.model import (
    Block,
    Column,
    Fault,
    Floats,
    Integers,
    Kind,
    Simulation,
    expand,
    numbered,
    repeated,
)
from sentinel_sim.readings.faults import KINDS, LIES, Moment
from sentinel_sim.readings.world import TEMPERATURE, Quantity, World

_SILENT, _SYBIL = KINDS.index("silent"), KINDS.index("sybil")
_KIND_NAMES = np.array(KINDS, dtype=object)
# Liars who aim at the fleet's mean see this many of its sensors.
_OBSERVED = 1000
_WEATHER, _SENSORS, _CASTING, _TRAFFIC, _LYING = range(5)


@dataclass
class Fleet(Simulation):
    """The liars take the `kinds` of fault in turn. Sybils are new names, beyond `plan.sources`."""

    kind: ClassVar[Kind] = "readings"
    quantity: Quantity = TEMPERATURE
    kinds: tuple[str, ...] = ()
    # Faults begin one after another, over this part of the time from the onset to the end.
    stagger: float = 0.0
    # Each fault ends after this part of that time.
    lasting: float = np.inf
    # The share of the honest sensors that new names replace in each round.
    churn: float = 0.0

    def __post_init__(self) -> None:
        plan, casting = self.plan, self.plan.random(_CASTING)
        codes = np.resize([KINDS.index(kind) for kind in self.kinds], plan.liars if self.kinds else 0)
        sybil = codes == _SYBIL
        count = plan.sources + int(sybil.sum())
        liars = np.empty(len(codes), np.int64)
        liars[~sybil] = plan.pick(int((~sybil).sum()), casting)
        liars[sybil] = np.arange(plan.sources, count)

        self._world = World(self.quantity, plan, plan.random(_WEATHER))
        self._sensors = self._world.new_sensors(count, plan.random(_SENSORS))
        self._names = numbered("sensor-", np.arange(count), count - 1)
        self._code = np.zeros(count, np.int64)
        self._code[liars] = codes
        self._sign = casting.choice([-1.0, 1.0], count)
        # A group acts at once, unless the whole scenario is that its members turn one by one.
        turn = np.arange(len(codes)) / max(len(codes), 1)
        if len(self.kinds) > 1:
            for code in (KINDS.index("colluding"), _SYBIL):
                turn[codes == code] = turn[codes == code][:1]
        self._start, self._end = np.full((2, count), np.inf)
        self._start[liars] = plan.after_onset(self.stagger * turn)
        self._end[liars] = plan.after_onset(self.stagger * turn + self.lasting)
        self.faults = [self._fault(liar) for liar in liars.tolist()]

    def honest(self, time_ns: int) -> tuple[float, float]:
        """The mean and deviation across the first sensors at that time, had none of them lied."""
        sensors = self._sensors[: self.plan.sources]
        seconds = np.full(len(sensors), (time_ns - self.plan.start_ns) / 1e9)
        noise = self._world.noise(sensors, self.plan.random(_TRAFFIC))
        values = self._world.shape(self._world.exact(sensors, seconds) + noise)
        return float(values.mean()), float(values.std())

    def blocks(self, *, endless: bool = False) -> Iterator[Block]:
        traffic, lying = self.plan.random(_TRAFFIC), self.plan.random(_LYING)
        sensors, names = self._sensors.copy(), self._names.copy()
        named = len(names)
        for begin, end in self.windows(endless):
            slot, seconds = _schedule(sensors, begin, end, traffic)
            senders, source = sensors[slot], names[slot]
            if self.churn:
                # A sensor is replaced at most once in a block, at a moment of its own.
                rounds = traffic.exponential(1 / self.churn, len(names))
                moment = np.where(self._code == 0, begin + rounds * self.plan.cadence_seconds, np.inf)
                gone = np.flatnonzero(moment < end)
                sensors[gone] = self._world.new_sensors(len(gone), traffic)
                names[gone] = numbered("sensor-", named + np.arange(len(gone)), len(names) - 1)
                named += len(gone)
                after = seconds >= moment[slot]
                senders[after], source[after] = sensors[slot[after]], names[slot[after]]
            block = self._read(slot, senders, source, seconds, traffic, lying)
            if len(block):
                yield block

    def _read(
        self,
        slot: Integers,
        senders: Column,
        source: Column,
        seconds: Floats,
        traffic: np.random.Generator,
        lying: np.random.Generator,
    ) -> Block:
        world = self._world
        noise = world.noise(senders, traffic)
        honest = world.exact(senders, seconds) + noise
        active = (seconds >= self._start[slot]) & (seconds < self._end[slot])
        code = np.where(active, self._code[slot], 0)
        sent = (code != _SILENT) & (active | (self._code[slot] != _SYBIL))
        told = honest.copy()
        for lie in np.unique(code[code > _SILENT]):
            rows = np.flatnonzero(code == lie)
            false = LIES[KINDS[lie]](
                self._moment(slot[rows], seconds[rows], honest[rows], noise[rows], lying)
            )
            told[rows] = np.where(np.isnan(false), honest[rows], false)
            code[rows[np.isnan(false)]] = 0
        metric = repeated(self.quantity.metric, len(slot))
        columns = {"source": source, "metric": metric, "value": world.shape(told)}
        block = Block(self.plan.stamp(seconds), columns, _KIND_NAMES[code], world.shape(honest))
        return block.take(_replay_order(block, np.flatnonzero(sent)))

    def _moment(
        self, slot: Integers, seconds: Floats, honest: Floats, noise: Floats, random: np.random.Generator
    ) -> Moment:
        start, observed = self._start[slot], self._sensors[: min(self.plan.sources, _OBSERVED)]
        rounds = np.ptp(seconds) / self.plan.cadence_seconds
        grid = np.linspace(seconds.min(), seconds.max(), int(rounds) + 2)
        fleet = self._world.exact(observed, np.repeat(grid[:, None], len(observed), axis=1))
        # A fleet of one or two has no deviation to speak of.
        floor = self.quantity.spread if len(observed) < 5 else 0.0
        sigma = np.maximum(np.sqrt(fleet.var(axis=1) + np.mean(observed["noise"] ** 2)), floor)
        return Moment(
            honest=honest,
            noise=noise,
            at_onset=self._world.exact(self._sensors[slot], start),
            progress=(seconds - start) / np.maximum(self.plan.seconds - start, self.plan.cadence_seconds),
            sign=self._sign[slot],
            fleet_mean=np.interp(seconds, grid, fleet.mean(axis=1)),
            sigma=np.interp(seconds, grid, sigma),
            usual_level=self.quantity.level,
            random=random,
        )

    def _fault(self, slot: int) -> Fault:
        start_ns = int(self.plan.stamp(self._start[slot]))
        fault = Fault(self._names[slot], KINDS[self._code[slot]], self.quantity.metric, start_ns)
        return (
            fault
            if np.isinf(self._end[slot])
            else replace(fault, end_ns=int(self.plan.stamp(self._end[slot])))
        )


def _schedule(
    sensors: Column, begin: float, end: float, random: np.random.Generator
) -> tuple[Integers, Floats]:
    """Which sensor sends at which second, for every message of the span that is not lost."""
    period, phase = sensors["period_seconds"], sensors["phase_seconds"]
    first = np.ceil((begin - phase) / period)
    counts = (np.ceil((end - phase) / period) - first).astype(np.int64)
    slot, beat = expand(counts)
    seconds = phase[slot] + period[slot] * (first[slot] + beat + random.uniform(0, 0.02, len(slot)))
    # The last millisecond stays empty, so that no stamp is shared with the next block.
    seconds = np.clip(seconds, begin, end - 0.001)
    arrives = random.random(len(slot)) >= sensors["loss"][slot]
    return slot[arrives], seconds[arrives]


def _replay_order(block: Block, rows: Integers) -> Integers:
    """The rows by time, then by source. Names are slow to compare, so only ties are sorted by them."""
    rows = rows[np.argsort(block.time_ns[rows], kind="stable")]
    same = np.diff(block.time_ns[rows]) == 0
    tied = np.flatnonzero(np.r_[same, False] | np.r_[False, same])
    names = block.columns["source"][rows[tied]].astype(str)
    rows[tied] = rows[tied][np.lexsort((names, block.time_ns[rows[tied]]))]
    return rows

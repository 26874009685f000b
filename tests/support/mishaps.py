"""Seeded runs of an engine in which traffic, odd records, orders, outages and restarts come in any order.

Two engines are given each step. One takes whole batches and is never stopped. The other takes them in
pieces and is restarted from its snapshot. They must agree, and whatever they show must be valid.
"""

import itertools
import json
import math
import zlib
from dataclasses import replace

import msgspec
import numpy as np

from sentinel.config.items import ItemsSettings
from sentinel.config.ratings import RatingsSettings
from sentinel.config.readings import ReadingsSettings
from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.core.snapshot import pack, unpack
from sentinel.records import (
    DAY_NS,
    HOUR_NS,
    SECOND_NS,
    Action,
    Items,
    Ratings,
    Readings,
    Signal,
    State,
    Verdict,
)
from tests.support.batches import part

START_NS = 1_700_000_000 * SECOND_NS
ODD_NUMBERS = [0.0, -0.0, 5e-324, 1e-30, -1e-30, 1e12, -1e12, 1e39, 1e308, math.inf, -math.inf, math.nan]
ODD_NAMES = ["$array", "\ud800", "a/b/#", "n" * 300]
VERBS = ["mute", "quarantine", "release", "relearn", "forget"]


def pick(rng, options):
    return options[rng.integers(len(options))]


class Sensors:
    """Each method but `settings` and `batch` gives rows of source, metric, value, signal and age."""

    gap_ns = 25 * SECOND_NS

    def settings(self, tight):
        limits = {"max_sources": 30, "readings": ReadingsSettings(max_fleets=3)}
        return StreamSettings("readings", **limits if tight else {})

    def usual(self, rng, count, now_ns):
        for at in range(count):
            level = 20 + 4 * math.sin((now_ns + at * self.gap_ns) / DAY_NS * 2 * math.pi)
            yield f"s{at % 12}", "temperature", round(level + at % 12 / 10 + rng.normal(0, 0.1), 2), 0, 0

    def lies(self, rng, count, now_ns):
        liars = {f"s{number}" for number in range(pick(rng, [1, 3, 12]))}
        scale, shift = pick(rng, [(1, 15), (0, 7), (1.8, 32), (1e30, 0)])
        for source, metric, value, *rest in self.usual(rng, count, now_ns):
            yield source, metric, value * scale + shift if source in liars else value, *rest

    def odd(self, rng, count, now_ns):
        for source, metric, value, _, _ in self.usual(rng, count, now_ns):
            source = pick(rng, [source, source, f"new{rng.integers(60)}", pick(rng, ODD_NAMES)])
            metric = pick(rng, [metric, metric, "humidity", pick(rng, ODD_NAMES)])
            # The decoder lets no infinite reading through.
            value = pick(rng, [value, pick(rng, [each for each in ODD_NUMBERS if not math.isinf(each)])])
            signal = pick(rng, list(Signal)) if rng.random() < 0.2 else Signal.NONE
            value = math.nan if signal >= Signal.BAD_READING else value
            age_ns = pick(rng, [0, 0, SECOND_NS, HOUR_NS, 2 * DAY_NS])
            yield source, "" if signal >= Signal.ONLINE else metric, value, signal, age_ns

    def batch(self, time_ns, rows):
        source, metric, value, signal, age_ns = map(list, zip(*rows, strict=True))
        # Newcomers are the channels of one publisher.
        device = ["hub" * name.startswith("new") for name in source]
        topic = [hub or name for hub, name in zip(device, source, strict=True)]
        return Readings(
            time_ns,
            source,
            metric,
            np.array(value),
            time_ns - age_ns,
            np.array(signal, np.uint8),
            topic=topic,
            device=device,
        )


class Labellers:
    """Rows of source, features and label."""

    gap_ns = 10 * SECOND_NS

    def settings(self, tight):
        limits = {"max_features": 24, "max_classes": 20, "max_categories": 20} if tight else {}
        items = ItemsSettings(trees=3, max_nodes=151, window=600, monitor_window=512, **limits)
        return StreamSettings("items", items=items, **{"max_sources": 30} if tight else {})

    def usual(self, rng, count, now_ns):
        for label in rng.integers(3, size=count).tolist():
            features = {"x": rng.normal(label, 0.2), "y": rng.normal(label % 2, 0.2), "tag": f"t{label % 2}"}
            yield f"s{rng.integers(6)}", features, f"c{label}"

    def lies(self, rng, count, now_ns):
        liars = {f"s{number}" for number in range(pick(rng, [1, 2, 6]))}
        away, said = pick(rng, [0, 0, 50]), pick(rng, ["c0", "c1", f"new{rng.integers(9)}"])
        alone = rng.random() < 0.3
        for source, features, label in self.usual(rng, count, now_ns):
            source = "s0" if alone else source
            moved = features | {"x": features["x"] + away, "y": features["y"] - away}
            yield (source, moved, said) if source in liars else (source, features, label)

    def odd(self, rng, count, now_ns):
        greedy = pick(rng, ["s0", "greedy", None, None])
        for source, features, label in self.usual(rng, count, now_ns):
            if greedy and rng.random() < 0.1:
                junk = f"junk{rng.integers(1000)}"
                yield greedy, features | {junk: 1.0, "tag": junk}, junk
                continue
            names = ["x", "tag", "", f"f{rng.integers(30)}", pick(rng, ODD_NAMES)]
            values = [pick(rng, ODD_NUMBERS), f"t{rng.integers(30)}", pick(rng, ODD_NAMES)]
            yield (
                pick(rng, [source, source, f"new{rng.integers(60)}", pick(rng, ODD_NAMES)]),
                pick(rng, [features, {}])
                | {pick(rng, names): pick(rng, values) for _ in range(rng.integers(3))},
                pick(rng, [label, label, None, f"new{rng.integers(30)}", pick(rng, ODD_NAMES)]),
            )

    def batch(self, time_ns, rows):
        return Items(time_ns, *map(list, zip(*rows, strict=True)))


class Workers(Labellers):
    """Labellers whose items mostly have ids, and sometimes no features."""

    def settings(self, tight):
        settings = super().settings(tight)
        return msgspec.structs.replace(
            settings, items=msgspec.structs.replace(settings.items, max_labels=300)
        )

    def batch(self, time_ns, rows):
        batch = super().batch(time_ns, rows)
        keys = [zlib.crc32(ascii(each).encode()) for each in batch.features]
        items = [
            f"{each.get('tag')!a}{key % 40}" * (key % 7 > 0)
            for each, key in zip(batch.features, keys, strict=True)
        ]
        features = [each if key % 3 else {} for each, key in zip(batch.features, keys, strict=True)]
        return replace(batch, item=items, features=features)


class Raters:
    """Rows of user, item and rating."""

    gap_ns = 60 * SECOND_NS

    def settings(self, tight):
        limits = {"ratings": RatingsSettings(max_ratings=500, max_items=60), "max_sources": 90}
        return StreamSettings("ratings", **limits if tight else {})

    def usual(self, rng, count, now_ns):
        for user, item in rng.integers([60, 40], size=(count, 2)).tolist():
            yield f"s{user}", f"i{item}", min(max(round(rng.normal(2 + item % 3, 0.7)), 1), 5)

    def lies(self, rng, count, now_ns):
        """New accounts push one item among fillers, or all work through the same rare ones."""
        gang, ring = rng.integers(1000), rng.random() < 0.5
        for at, (_, item, rating) in enumerate(self.usual(rng, count, now_ns)):
            if ring:
                item, rating = f"rare{gang}-{at % 6}", 5
            elif at % 6 == 0:
                item, rating = f"i{gang % 4 * 3}", 5
            yield f"fake{gang}-{at // 6}", item, rating

    def odd(self, rng, count, now_ns):
        unit = pick(rng, [1, 1, 1e-30, 1e11])
        for user, item, rating in self.usual(rng, count, now_ns):
            yield (
                pick(rng, [user, user, f"new{rng.integers(200)}", pick(rng, ["", *ODD_NAMES])]),
                pick(rng, [item, item, f"new{rng.integers(200)}", pick(rng, ["", *ODD_NAMES])]),
                pick(rng, [rating * unit, rating * unit, pick(rng, ODD_NUMBERS)]),
            )

    def batch(self, time_ns, rows):
        user, item, rating = map(list, zip(*rows, strict=True))
        topic = [f"shops/{name[:4]}" for name in user]
        return Ratings(time_ns, user, item, np.array(rating, float), topic=topic)


KINDS = {"readings": Sensors(), "items": Labellers(), "ratings": Raters()}
STREAMS = KINDS | {"crowd": Workers()}


class Run:
    def __init__(self, kind, seed, longest_batch=400):
        self.kind, self.rng, self.longest_batch = STREAMS[kind], np.random.default_rng(seed), longest_batch
        self.settings = self.kind.settings(tight=seed % 2)
        self.steady, self.restarted = Engine(self.settings), Engine(self.settings)
        self.now_ns, self.records, self.events = START_NS, 0, []

    def go(self, steps):
        sending = [self.kind.usual] * 3 + [self.kind.lies] * 2 + [self.kind.odd] * 2
        others = [self.order, self.order, self.outage, self.pause, self.restart, self.restart]
        for _ in range(steps):
            step = pick(self.rng, sending + others)
            self.send(step) if step in sending else step()
            self.check_views()
        self.check_state()
        return self

    def send(self, rows):
        count = pick(self.rng, [1, 20, self.longest_batch // 2, self.longest_batch, self.longest_batch])
        time_ns = self.now_ns + pick(self.rng, [1, 1, 1, 1, 0, -1]) * self.kind.gap_ns * np.arange(count)
        batch = self.kind.batch(time_ns, list(rows(self.rng, count, self.now_ns)))
        cuts = [0, *np.sort(self.rng.integers(count + 1, size=3)).tolist(), count]

        whole = self.steady.process(batch)
        pieces = [self.restarted.process(part(batch, *span)) for span in itertools.pairwise(cuts)]

        for name in ("verdict", "reason", "state", "certainty", "predicted"):
            joined = [value for piece in pieces for value in getattr(piece, name)]
            np.testing.assert_array_equal(joined, getattr(whole, name), name)
        assert len(whole.verdict) == count
        assert whole.verdict.max() < len(Verdict) and whole.state.max() < len(State)
        assert whole.reason.max() < len(self.steady.reasons)
        assert not ((whole.certainty < 0) | (whole.certainty > 1)).any()
        self.check_events(whole.events, [event for piece in pieces for event in piece.events])
        self.now_ns, self.records = self.steady.now_ns, self.records + count

    def order(self):
        known = [name for table in self.steady.judge.tables.values() for name in table.rows]
        source = pick(self.rng, ["s0", "s1", pick(self.rng, known or ["nobody"])])
        action = Action(pick(self.rng, VERBS), source, self.now_ns, until_ns=self.now_ns + HOUR_NS)
        self.check_events(self.steady.act(action), self.restarted.act(action))

    def outage(self):
        self.now_ns += pick(self.rng, [0, SECOND_NS, HOUR_NS, 3 * DAY_NS, 400 * DAY_NS])
        self.steady.resume(self.now_ns)
        self.restarted.resume(self.now_ns)

    def pause(self):
        self.now_ns += pick(self.rng, [0, SECOND_NS, HOUR_NS, HOUR_NS, 2 * DAY_NS, 10 * DAY_NS, 100 * DAY_NS])
        self.check_events(self.steady.advance(self.now_ns), self.restarted.advance(self.now_ns))

    def restart(self):
        saved, self.restarted = unpack(pack(self.restarted.save())), Engine(self.settings)
        assert self.restarted.load(saved) == []
        self.check_state()

    def check_events(self, expected, actual):
        assert actual == expected
        assert [event.number for event in expected] == [
            len(self.events) + 1 + at for at in range(len(expected))
        ]
        assert all(event.details["summary"] for event in expected)
        json.dumps([dict(event.details) for event in expected], allow_nan=False)
        self.events += expected

    def check_views(self):
        """Only one engine is looked at, so a view that changed anything would part the two."""
        judge = self.steady.judge
        rows = [(fleet, row) for fleet, table in judge.tables.items() for row in table.rows.values()]
        assert len(rows) <= self.settings.max_sources
        json.dumps([judge.fleets(), [judge.explain(*row) for row in rows]], allow_nan=False)
        series = [(measure.name, *sorted(measure.labels.items())) for measure in judge.measures()]
        assert len(series) == len(set(series))

    def check_state(self):
        assert self.steady.verdicts.sum() == self.records
        # Not compared in the assertion, whose report on megabytes of difference would take minutes.
        same = pack(self.restarted.save()) == pack(self.steady.save())
        assert same, "the snapshots differ"

"""All that an items stream has learned, and its upkeep between items."""

import numpy as np

from sentinel.config.stream import StreamSettings
from sentinel.records import DAY_NS, Event, Rows, Saved, State
from sentinel.stats.forest.arrays import NONE, Row, Slots
from sentinel.stats.forest.model import BLOCK, Forest
from sentinel.streams.items import bins
from sentinel.streams.items.arrays import CANDIDATE, CERTAINTY_STEPS, MOST_CANDIDATES, STREAM, LearnerArrays
from sentinel.streams.items.crowd.store import Crowd
from sentinel.streams.items.monitor import Monitor
from sentinel.streams.items.norms import allocate_norms, outcomes_each
from sentinel.streams.items.peer_vote import allocate_peer_vote, peer_votes
from sentinel.streams.items.schema import Features, Schema

# In labelled items: how often bins are tested, and the noise is estimated.
_REVIEW_EVERY, _ASSESS_EVERY = 4 * BLOCK, 8 * BLOCK
# Established sources anchor the window once they have taught half of it, and at least this many items.
_FEWEST_TO_ANCHOR = 512
# A feature's type is put to at most this many sources.
_MOST_OBJECTORS = 8
# How many items a flagged feature has, after a drift, to show that it tells the label in a new way.
_RETEST_ITEMS = 1024


class Learner:
    def __init__(self, settings: StreamSettings, fleet: str) -> None:
        self.fleet, own = fleet, settings.items
        self.schema = Schema(own.max_features, own.max_classes, own.max_categories)
        self.forest = Forest(own.trees, own.max_nodes, own.max_depth, own.window, own.xi)
        self.monitor = Monitor(own)
        self.crowd = Crowd(own.max_labels)
        self.histograms = bins.Histograms()
        self.norms = allocate_norms()
        self.stream, self.candidates = np.zeros(1, STREAM), np.zeros(MOST_CANDIDATES, CANDIDATE)
        self.stream["sensitivity"] = settings.sensitivity
        self.scores = np.zeros((CERTAINTY_STEPS, 3))
        self._survey_at = 0
        # By feature: how many items since the last survey gave it the other type, then from which sources.
        self._objections: dict[str, list[int]] = {}
        self.widen()

    def widen(self) -> None:
        """Fit every array to the schema."""
        columns, classes = len(self.schema.categories), max(len(self.schema.classes.names), 1)
        self.forest.widen(self.schema.categorical, classes)
        self.monitor.widen(columns, classes)
        self.histograms.widen(columns, classes)
        self.crowd.widen(columns, classes)
        peer_vote = allocate_peer_vote(self.forest.voters, classes)
        self.arrays = LearnerArrays(
            self.forest.arrays,
            self.monitor.arrays,
            self.histograms.arrays,
            self.norms,
            peer_vote,
            self.stream,
            self.candidates,
            self.scores,
        )

    def _narrow(self) -> None:
        """Every item pays for every column, so free ones go once they are the majority."""
        if len(self.schema.categories) > 2 * len(self.schema.features.of):
            kept = self.schema.narrow()
            for part in (self.forest, self.monitor, self.histograms, self.crowd.features):
                part.narrow(kept)
            self.widen()

    def object_to_type(self, features: Features, name: str, source: int, trusts: Rows) -> bool:
        """Count an item whose feature has the other type. Return whether the feature is now untyped.

        The first item sets the type, and it may be the wrong one. The type falls once more items than
        the forest holds of it, from as many sources, have disagreed. Or once more established sources have
        disagreed than sources have used it, so that no source keeps a name by sending more than the rest.
        """
        column = self.schema.features.of.get(name)
        if column is None or not isinstance(features[name], str | float | int):
            return False
        objection = self._objections.setdefault(name, [0])
        objection[0] += 1
        if source not in objection[1:] and len(objection) <= _MOST_OBJECTORS:
            objection.append(source)
        forest = self.forest.arrays
        backing = (forest.items["serial"] > 0) & ~np.isnan(forest.values[:, column])
        backers = np.unique(forest.items["source"][backing])
        outweighed = objection[0] >= backing.sum() and len(objection) - 1 >= min(
            len(backers), _MOST_OBJECTORS
        )
        if not outweighed and trusts["established"][np.setdiff1d(objection[1:], backers)].sum() <= len(
            backers
        ):
            return False
        self.drop_features([column])
        return True

    def drop_features(self, columns: list[int]) -> None:
        for column in columns:
            self._objections.pop(self.schema.features.names[column], None)
            self._clear_column(column)
        self.schema.release_features(columns)
        self.forest.renew()

    def drop_classes(self, labels: list[int]) -> None:
        """Their items go too, since the codes will name other classes."""
        held, items = self.forest.held(), self.forest.arrays.items
        self.forest.reweigh(held[np.isin(items["label"][held], labels)], 0.0)
        self.monitor.drop_classes(labels)
        self.crowd.drop_classes(labels)
        bins = self.histograms.arrays
        bins.reference[..., labels] = bins.surprises[..., labels] = 0.0
        self.schema.classes.release(labels)

    def drop_categories(self, column: int, categories: list[int]) -> None:
        for table in (self.forest.arrays.values, self.monitor.arrays.columns.T, self.crowd.features.values):
            values = table[:, column]
            values[np.isin(values, categories)] = np.nan
        codes = self.schema.categories[column]
        assert codes is not None
        codes.release(categories)

    def _clear_column(self, column: int) -> None:
        self.forest.arrays.values[:, column] = self.monitor.arrays.columns[column] = np.nan
        self.crowd.features.clear(column)
        self.forest.arrays.columns["muted"][column] = False
        self.histograms.clear(column)

    def follow(self, source: int, trust: Row) -> None:
        """Bring what a source taught into line with its standing."""
        standing, items = trust["standing"], self.forest.arrays.items
        quarantined = standing == State.QUARANTINED
        outcomes, recent = self.norms.outcomes, self.monitor.arrays.items
        slots = np.flatnonzero(items["source"] == source)
        if trust["established"]:
            items["established"][slots] = True
        if not quarantined:
            return
        outcomes["weight"][outcomes["source"] == source] = 0.0
        own = recent["source"] == source
        recent["quarantined"][own], recent["believed"][own], recent["taught"][own] = True, False, False
        # What it taught before it turned is kept, where the others bear it out.
        forest = self.forest.arrays
        shares = peer_votes(
            forest, forest.values[slots], source, self.stream[0]["anchored"], self.arrays.peer_vote
        )
        borne_out = shares[np.arange(len(slots)), items["label"][slots]] >= 0.5
        sound = borne_out & (items["time_ns"][slots] < trust["fault_ns"]) & ~trust["held"]
        self.forest.reweigh(slots[~sound], 0.0)
        self.forest.reweigh(slots[sound], 1.0)

    def detach_sources(self, sources: dict[int, str]) -> None:
        """These rows are about to name other sources. What they taught stays, as nobody's."""
        for rows in (
            self.forest.arrays.items,
            self.monitor.arrays.items,
            self.norms.outcomes,
            self.candidates,
        ):
            rows["source"][np.isin(rows["source"], list(sources))] = NONE
        self.crowd.detach(sources)

    def tend(self, now_ns: int) -> list[Event]:
        """The upkeep after each block of labelled items."""
        state, events = self.stream[0], []
        if self.forest.tend():
            self._start_afresh()
            summary = "the labels have changed meaning, so older items were dropped and the trees regrown"
            events.append(Event("drift", now_ns, self.fleet, None, {"summary": summary}))
        if state["labelled"] >= self._survey_at:
            self._survey()
            self._narrow()
        if state["anchored"] and now_ns - state["established_ns"] > DAY_NS:
            # The established sources have gone, and somebody has to teach.
            state["anchored"] = self.forest.arrays.items["established"] = False
        events += self._review_features(now_ns)
        if state["labelled"] % _REVIEW_EVERY == 0:
            latest, recent = self.latest(), self.monitor.arrays
            self.histograms.flag_bins(recent.columns[:, latest].T, recent.items["label"][latest])
        if state["labelled"] % _ASSESS_EVERY == 0 and self.monitor.assess(self.schema.classes.names):
            events.append(self._headroom_event(now_ns))
        return events

    def _start_afresh(self) -> None:
        """After a drift, what the features used to tell is void. The flagged ones are tried again."""
        # The neighbours must forget as much as the forest has.
        recent = self.monitor.arrays.items
        taught = self.monitor.held()[recent["taught"][self.monitor.held()]]
        recent["taught"][taught[::-1][len(self.forest.held()) :]] = False
        features = self.histograms.arrays.features
        self.histograms.discard_references()
        features["relearned"] = features["flagged"]
        features["retest_until"] = self.forest.serial + _RETEST_ITEMS
        self._survey_at = 0

    def latest(self) -> Slots:
        """The monitor's slots that bins are tested on. A quarantined source's items are out already."""
        held = self.monitor.held()
        believed: Slots = held[~self.monitor.arrays.items["quarantined"][held]]
        return believed[-bins.LATEST :]

    def _survey(self) -> None:
        """Take stock of the window: its sources, its names, and each feature's scale and histogram."""
        forest, recent, held = self.forest.arrays, self.monitor.arrays, self.forest.held()
        state, items = self.stream[0], forest.items[held]
        self._survey_at = int(state["labelled"]) + min(len(held) // 8, 512)
        state["anchored"] |= items["established"].sum() >= max(_FEWEST_TO_ANCHOR, len(held) / 2)
        state["outcomes_each"] = outcomes_each(self.norms)
        self._objections.clear()
        labels = np.union1d(items["label"], recent.items["label"]).tolist()
        labels += np.flatnonzero(self.crowd.fit.sizes).tolist()
        values = forest.values[held]
        for column in self.schema.release_unused([values, recent.columns.T], labels):
            self._clear_column(column)
        # A crowd's items may outlast both windows, and must not keep names in use for ever.
        for values_kept, codes in zip(self.crowd.features.values.T, self.schema.categories, strict=False):
            if codes is not None and len(codes.of) < len(codes.names):
                values_kept[~np.isin(values_kept, list(codes.of.values()))] = np.nan
        if not len(held):
            return
        self.monitor.rescale(bins.spreads(values[:: len(held) // bins.MOST + 1]), forest.columns)
        older = len(held) - bins.LATEST // 2
        if older >= bins.FEWEST:
            features = self.histograms.arrays.features
            features["relearned"] |= features["flagged"] & (
                features["fault_serial"] <= items["serial"][older // 4]
            )
            sample = slice(0, older, older // bins.MOST + 1)
            self.histograms.survey(values[sample], items["label"][sample], forest.columns["categorical"])

    def _review_features(self, now_ns: int) -> list[Event]:
        forest, features = self.forest.arrays, self.histograms.arrays.features
        mended = np.flatnonzero(features["flagged"] & (features["suspicion"] == 0.0)).tolist()
        events = []
        for column in [*mended, *self.histograms.newly_corrupt(forest)]:
            feature, name = features[column], self.schema.features.names[column]
            flagged = column not in mended
            if flagged:
                feature["flagged_ns"], feature["retest_until"] = now_ns, 0
            feature["flagged"] = flagged
            feature["relearned"] = False
            summary = "no longer tells the label as it did, and is ignored" if flagged else "is in use again"
            details = {"feature": name, "flagged": flagged, "summary": f"feature {name} {summary}"}
            events.append(Event("feature", now_ns, self.fleet, None, details))
        muted = features["flagged"] & (features["retest_until"] <= self.forest.serial)
        if (muted != forest.columns["muted"]).any():
            forest.columns["muted"] = muted
            self.forest.renew()
            self._survey()
        return events

    def _headroom_event(self, now_ns: int) -> Event:
        estimate, low = self.monitor.estimate or {}, self.monitor.low
        summary = "the k-NN headroom is no longer low"
        if low:
            budget = f"the k-NN error budget of {self.monitor.settings.error_budget:.0%}"
            more = estimate["headroom"]
            summary = (
                f"{more} more fake items would break {budget}" if more else f"label noise has broken {budget}"
            )
        return Event("headroom", now_ns, self.fleet, None, {"low": low, **estimate, "summary": summary})

    def _own_arrays(self) -> dict[str, Rows]:
        outcomes, added, chances, _ = self.norms
        norms = {"outcomes": outcomes, "outcomes_added": added, "chances": chances}
        return {**norms, "stream": self.stream, "candidates": self.candidates, "scores": self.scores}

    def save(self) -> Saved:
        return {
            "schema": self.schema.save(),
            "forest": self.forest.save(),
            "monitor": self.monitor.save(),
            "bins": self.histograms.save(),
            "arrays": {name: array.copy() for name, array in self._own_arrays().items()},
            "survey_at": self._survey_at,
            "objections": [[name, *objection] for name, objection in self._objections.items()],
        }

    def load(self, saved: Saved) -> list[str]:
        self.schema.load(saved["schema"])
        self.widen()
        lost = self.forest.load(saved["forest"])
        self.monitor.load(saved["monitor"])
        self.histograms.load(saved["bins"])
        sensitivity = self.stream["sensitivity"].copy()
        for name, array in self._own_arrays().items():
            array[...] = saved["arrays"][name]
        self.stream["sensitivity"] = sensitivity
        self._survey_at = saved["survey_at"]
        self._objections = {name: objection for name, *objection in saved["objections"]}
        return [f"the {lost} oldest items, which a smaller items.window has no room for"] if lost else []

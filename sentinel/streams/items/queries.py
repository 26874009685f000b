"""The questions that the judge of labelled items answers about its sources and items. None changes it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sentinel.records import Codes, Episode, Items, Measure, Rows
from sentinel.streams.items import hindsight, views
from sentinel.streams.items.crowd import views as crowd_views
from sentinel.streams.items.crowd.standing import in_crowd
from sentinel.streams.items.crowd.store import Crowd
from sentinel.streams.items.crowd_verdicts import DISPUTED_BELOW
from sentinel.streams.items.learner import Learner
from sentinel.streams.judge import Judge
from sentinel.trust.table import SourceTable


class ItemsQueries(Judge[Items]):
    # `ItemsJudge` sets these, and keeps them up to date.
    fleet: str
    table: SourceTable
    learner: Learner
    crowd: Crowd
    labellers: Rows

    def _judged_in_crowd(self, rows: NDArray[np.intp]) -> Rows:
        known = rows < len(self.crowd.workers)
        known[known] = in_crowd(self.crowd.workers[rows[known]], self.labellers[rows[known]])
        return known

    def evidence(self, fleet: str, row: int) -> dict[str, Any]:
        trust, classes = self.table.trust[row], self.learner.schema.classes.names
        evidence = views.source_evidence(trust, self.labellers[row], classes)
        if not self.crowd.serial or row >= len(self.crowd.workers):
            return evidence
        worker = self.crowd.workers[row]
        # The forest counts only the labels that have features.
        evidence["labelled"] = max(evidence["labelled"], int(worker["labels"] + worker["without_id"]))
        if not in_crowd(worker, self.labellers[row]):
            if (
                worker["checked"]
                and evidence["disagreement"] is None
                and not (trust["held"] or trust["silent"])
            ):
                evidence["summary"] = "too few of its labels have met other workers' to judge it by"
            return evidence
        own = evidence | crowd_views.worker_evidence(trust, worker, classes)
        return own | {"summary": evidence["summary"]} if trust["held"] or trust["silent"] else own

    def unchecked(self, fleet: str, rows: NDArray[np.intp]) -> Codes:
        return views.unchecked_rows(self.labellers, rows, self._judged_in_crowd(rows))

    def find_items(self, words: Sequence[str]) -> list[str]:
        return crowd_views.find_items(self.crowd, words)

    def describe_item(self, name: str) -> dict[str, Any] | None:
        if name not in self.crowd.rows:
            return None
        classes, row = self.learner.schema.classes.names, self.crowd.rows[name]
        return {"fleet": self.fleet, **crowd_views.item_view(self.crowd, classes, self.table.names, row)}

    def all_items(self) -> Iterator[dict[str, Any]]:
        return self._item_rows(np.arange(len(self.crowd.names)))

    def _item_rows(self, rows: Rows) -> Iterator[dict[str, Any]]:
        return crowd_views.item_rows(self.crowd, self.learner.schema.classes.names, rows, self.crowd.labels)

    def source_scores(self) -> dict[str, dict[str, Any]]:
        return crowd_views.worker_scores(self.crowd, self.learner.schema.classes.names, self.table.names)

    def may_change(self, records: Rows) -> Rows:
        changing: Rows = super().may_change(records) | (records["comparison"]["item"] > 0)
        return changing

    def look_back(self, records: Rows, found: list[Episode], template: Episode) -> list[Episode]:
        return hindsight.look_back(records, found, self.crowd, DISPUTED_BELOW * self.settings.sensitivity)

    def fleets(self) -> list[dict[str, Any]]:
        return [views.fleet_view(self.learner, self.table.names)]

    def measures(self) -> Iterator[Measure]:
        return views.measures(self.learner)

"""The consensus of each labelled or rated item, and the quality of each worker, as CSV."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import IO, Any

from sentinel.core.engine import Engine
from sentinel.records import Batch, Items, Judged
from sentinel.replay.finding_outputs import write_header, write_rows
from sentinel.tables.problems import FileError

_ITEM_COLUMNS = {
    "items": ("item", "label", "certainty", "settled", "labels", "agreeing"),
    "ratings": ("item", "ratings", "raw", "purified", "fakes"),
}
_WORKER_COLUMNS = ("source", "state", "reason", "labels", "accuracy", "quality", "confusions", "summary")


class ItemOutputs:
    """Watches a run. An item that the engine forgets is written then, and all others at the end."""

    def __init__(self, files: Mapping[str, IO[bytes]], engine: Engine, *, has_ids: bool) -> None:
        kind = engine.settings.kind
        self._engine, self._consensus, self._workers = engine, files.get("consensus"), files.get("workers")
        if self._workers and kind != "items":
            raise FileError(f"--workers is for labelled items, and these are {kind}. Use --health instead.")
        if kind not in _ITEM_COLUMNS:
            raise FileError(f"--consensus is for labelled items and ratings, and these are {kind}.")
        if self._consensus and not has_ids:
            raise FileError("--consensus needs each item's id. Name its column with --item-column.")
        self._columns, self._labels = _ITEM_COLUMNS[kind], Counter[str]()
        if out := self._consensus:
            write_header(out, self._columns)
            engine.judge.on_items_forgotten = lambda rows: write_rows(out, self._columns, rows)

    def __call__(self, batch: Batch, judged: Judged) -> None:
        if isinstance(batch, Items):
            self._labels.update(name for name, label in zip(batch.source, batch.label, strict=True) if label)

    def finish(self) -> None:
        if self._consensus:
            write_rows(self._consensus, self._columns, self._engine.judge.all_items())
        if self._workers:
            write_header(self._workers, _WORKER_COLUMNS)
            write_rows(self._workers, _WORKER_COLUMNS, self._worker_rows())

    def _worker_rows(self) -> Iterator[dict[str, Any]]:
        ((fleet, table),), scores = self._engine.judge.tables.items(), self._engine.judge.source_scores()
        for name in sorted(self._labels.keys() | table.rows.keys()):
            row = table.rows.get(name)
            known = (
                {"summary": "forgotten after a long silence"}
                if row is None
                else self._engine.explain(fleet, row)
            )
            score = scores.get(name, {})
            confusions = "; ".join(
                f"{each['says']} for {each['instead_of']} {each['share']:.0%}"
                for each in score.get("confusions", ())
            )
            own = {"source": name, "labels": self._labels[name], "confusions": confusions}
            yield dict.fromkeys(_WORKER_COLUMNS) | known | score | own

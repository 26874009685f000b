"""Turn a file of labelled items or of ratings into points with two classes."""

from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sentinel.config.stream import Kind, StreamSettings
from sentinel.replay.input import labels_of
from sentinel.replay.input_summary import bad_row_report
from sentinel.stats.knn_attack import Draw, Labels, Points
from sentinel.tables.block import Block, joined, rows_of
from sentinel.tables.loading import Loaded, load_tables
from sentinel.tables.options import ReadOptions
from sentinel.tables.parts import unpacked
from sentinel.tables.problems import FileError, quoted

# These bound the experiment's time and memory, whatever the file's size.
_MOST_POINTS, _MOST_COLUMNS = 10_000, 2000
# Of ratings: the best-known items are the features, and one of the very best-known is the class.
_FEATURE_ITEMS, _CLASS_ITEMS = 200, 20


class Data(NamedTuple):
    draw: Draw
    dimensions: int
    description: str
    warnings: tuple[str, ...] = ()


def _points(rows: list[dict[str, float | str]]) -> Points:
    """Numbers are standardised, with the mean for a gap, and each category has an axis of its own."""
    cells = [
        {(name, value if isinstance(value, str) else None): value for name, value in row.items()}
        for row in rows
    ]
    commonest = Counter(axis for row in cells for axis in row).most_common(_MOST_COLUMNS)
    columns = []
    for (name, category), _ in commonest:
        if category is not None:
            columns.append(np.array([(name, category) in row for row in cells], np.float32))
            continue
        values = np.array([row.get((name, None), np.nan) for row in cells], float)
        values /= np.nanmax(np.abs(values)) or 1.0
        columns.append(
            np.nan_to_num((values - np.nanmean(values)) / (np.nanstd(values) or 1.0)).astype(np.float32)
        )
    if not columns:
        raise FileError("the items have no features.")
    return np.stack(columns, axis=1)


def _items(block: Block, loaded: Loaded, least: int, positive: str | None) -> Data:
    names = np.array(labels_of(block, loaded), object)
    rows = np.flatnonzero(names != "")
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_POINTS])
    classes = Counter(names[rows].tolist())
    if len(rows) < least or len(classes) < 2:
        needs = f"the experiment needs {least} labelled items (three times k) of two classes"
        raise FileError(f"{needs}, and there are {len(rows)} of {len(classes)}.")
    positive = positive or (max(classes) if len(classes) == 2 else classes.most_common(1)[0][0])
    if positive not in classes:
        raise FileError(f"no item has the class {quoted(positive)}. One that does is {quoted(max(classes))}.")
    features = [loaded.types.typed(row) if loaded.types else row for row in block["features"][rows]]
    points, labels = _points(features), names[rows] == positive
    dimensions = len({name for row in features for name in row})
    return Data(
        lambda rng: (points, labels), dimensions, f"{len(rows):,} items, with {quoted(positive)} as positive"
    )


def _ratings(block: Block, least: int) -> Data:
    block = rows_of(block, np.isfinite(block["rating"]))
    items, item, counts = np.unique(block["item"], return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(-counts, kind="stable"))[item]
    kept = rank < _FEATURE_ITEMS
    users, user = np.unique(block["user"][kept], return_inverse=True)
    likes = np.zeros((len(users), min(len(items), _FEATURE_ITEMS)), np.int8)
    middle = float(block["rating"].mean()) if len(items) else 0.0
    likes[user, rank[kept]] = np.where(block["rating"][kept] >= middle, 1, -1)
    classes = np.flatnonzero(np.count_nonzero(likes[:, :_CLASS_ITEMS], axis=0) >= least)
    if not len(classes):
        raise FileError(
            f"the experiment needs an item with {least} raters (three times k), and there is none."
        )

    def draw(rng: np.random.Generator) -> tuple[Points, Labels]:
        chosen = rng.choice(classes)
        raters = likes[rng.permutation(np.flatnonzero(likes[:, chosen]))[:_MOST_POINTS]]
        return np.delete(raters, chosen, axis=1).astype(np.float32), raters[:, chosen] > 0

    description = f"{len(block['rating']):,} ratings, with {middle:.3g} or more as a like"
    return Data(draw, max(likes.shape[1] - 1, 1), description)


def _settings(kind: Kind) -> StreamSettings:
    if kind == "readings":
        raise FileError("this looks like readings. Name the class with --label-column, or give ratings.")
    return StreamSettings(kind=kind)


def read_data(path: Path, options: ReadOptions, k: int, positive: str | None = None) -> Data:
    """Raises `FileError` or `OSError`."""
    if "label" in options.columns:
        options = replace(options, kind="items")
    with (
        unpacked([path]) as parts,
        closing(load_tables(parts, options, _settings, lambda share: None)) as loaded,
    ):
        blocks = [rows_of(block, block["sound"]) for block in loaded.spool.in_time_order()]
        if not blocks:
            raise FileError("there are no rows below the header.")
        rated = loaded.settings.kind == "ratings"
        data = _ratings(joined(blocks), 3 * k) if rated else _items(joined(blocks), loaded, 3 * k, positive)
        return data._replace(warnings=tuple(bad_row_report(loaded)))

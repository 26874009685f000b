"""Settings of an items stream."""

from typing import Annotated

import msgspec

from sentinel.config.base import Count, Section, Share


class ItemsSettings(Section, frozen=True):
    """How labelled items are learned and judged."""

    trees: Annotated[int, msgspec.Meta(ge=1, le=200)] = 20
    # Caps of each tree.
    max_nodes: Annotated[int, msgspec.Meta(ge=3, le=1_000_000)] = 4096
    max_depth: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 40
    # How many items the forest remembers.
    window: Annotated[int, msgspec.Meta(ge=256, le=1_000_000)] = 8192
    # Corrupt items assumed in each leaf and bin. Unset, it follows the estimated corruption.
    xi: Annotated[float, msgspec.Meta(ge=0)] | None = None
    # Predict nothing when the certainty is lower.
    abstain_below: Share = 0.0

    # How many labels of items with ids are held. Past that, the longest unlabelled items are forgotten.
    max_labels: Annotated[int, msgspec.Meta(ge=256, le=10_000_000)] = 250_000

    # Items that would go past these are refused.
    max_features: Count = 1024
    max_classes: Annotated[int, msgspec.Meta(ge=2)] = 256
    # Of one feature. Further categories count as missing values.
    max_categories: Annotated[int, msgspec.Meta(ge=2, le=1_000_000)] = 1000

    # The k-NN monitor: its k, and how many recent items it holds.
    neighbours: Annotated[int, msgspec.Meta(ge=3, le=100)] = 10
    monitor_window: Annotated[int, msgspec.Meta(ge=512, le=100_000)] = 2048
    # The class that a push favours. Unset, it is the later name of two, or the worst hit of many.
    positive_class: str | None = None
    # The k-NN error that label noise may cause.
    error_budget: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.1
    # Headroom is low when fewer fakes than this share of the monitor's items would break the budget.
    low_headroom: Share = 0.1

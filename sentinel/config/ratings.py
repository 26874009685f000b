"""Settings of a ratings stream."""

from typing import Annotated

import msgspec

from sentinel.config.base import Section

# Beyond this size a number is no rating on any scale.
LARGEST_RATING = 1e12

Limit = Annotated[int, msgspec.Meta(ge=16, le=100_000_000)]


class RatingsSettings(Section, frozen=True):
    """How ratings are predicted and judged."""

    # The k of the k-NN.
    neighbours: Annotated[int, msgspec.Meta(ge=1, le=64)] = 20
    # The lowest and highest rating. Learned from the raters unless given.
    scale: tuple[float, float] | None = None
    # The share of wrong like-or-dislike forecasts that the robustness monitor tolerates for an item.
    error_budget: Annotated[float, msgspec.Meta(gt=0, lt=0.5)] = 0.05
    # At this many ratings, the oldest eighth is dropped.
    max_ratings: Limit = 2_000_000
    # Near this many items, the least rated make room.
    max_items: Limit = 500_000

    def __post_init__(self) -> None:
        if self.scale and not -LARGEST_RATING <= self.scale[0] < self.scale[1] <= LARGEST_RATING:
            raise ValueError(f"scale is {list(self.scale)}; give the lowest rating, then the highest: [1, 5]")

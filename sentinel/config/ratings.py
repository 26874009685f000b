"""Settings of a ratings stream."""

from sentinel.config.base import Section


class RatingsSettings(Section, frozen=True):
    """How ratings are predicted and judged."""

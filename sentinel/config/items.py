"""Settings of an items stream."""

from sentinel.config.base import Section


class ItemsSettings(Section, frozen=True):
    """How labelled items are learned and judged."""

"""Settings of a readings stream."""

from sentinel.config.base import Section


class ReadingsSettings(Section, frozen=True):
    """How sensors are grouped and judged."""

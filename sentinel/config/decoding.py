"""Settings that say how messages become records."""

from sentinel.config.base import Section


class DecodingSettings(Section, frozen=True):
    """Limits, mappings and overrides for a stream's messages."""

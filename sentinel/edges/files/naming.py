"""The metric of a table that has no column for it."""

DEFAULT_METRIC = "value"

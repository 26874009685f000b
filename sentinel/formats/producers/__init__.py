"""The producers whose own naming wins over the native rules, one in each module."""

from typing import Any

from sentinel.formats.report import Reader


def by_topic(topic: str) -> tuple[str, Reader] | None:
    return None


def by_content(content: Any) -> tuple[str, Reader] | None:
    return None

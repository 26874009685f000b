"""What one message declares of the values in another topic: their unit, and whether they are measurements.

Discovery messages, device lists and sibling topics all end here, so a unit counts wherever it was declared.
"""

from typing import Any, NamedTuple

from sentinel.formats.memory import TopicMemory

# The key of a topic's only value, whether it is bare or called `value`.
WHOLE = ""


class Declared(NamedTuple):
    unit: str = ""
    # Why it is not judged. Empty says that it surely is a measurement, and None says nothing.
    skip: str | None = None
    # What it measures, where its name may not tell.
    quantity: str = ""


UNDECLARED = Declared()


class Declarations:
    def __init__(self, limit: int) -> None:
        # An entry for each topic, and one for each of its keys. No topic holds #.
        self.memory = TopicMemory(limit)
        # The topics that were first declared since the decoder last looked.
        self.news: list[str] = []

    def cover(self, topic: str) -> bool:
        return self.memory.recall(topic) is not None

    def of(self, topic: str, key: str = WHOLE) -> Declared:
        found = self.memory.recall(f"{topic}#{key}")
        return UNDECLARED if found is None else Declared(*found)

    def put(self, topic: str, key: str, declared: Declared) -> None:
        if not self.cover(topic):
            self.memory.put(topic, True)
            self.news.append(topic)
        self.memory.put(f"{topic}#{key}", list(declared))

    def amend(self, topic: str, **parts: Any) -> None:
        self.put(topic, WHOLE, self.of(topic)._replace(**parts))

    def take_from_format_1(self, notes: TopicMemory) -> None:
        """It kept ESPHome's declarations among the notes."""
        for key, note in notes.items():
            if key.startswith("esphome "):
                self.put(key.removeprefix("esphome "), WHOLE, Declared(note[0], note[1] or None, note[2]))

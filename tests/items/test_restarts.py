"""A restart excuses only the time that nobody was listening."""

import numpy as np

from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.records import SECOND_NS, Items


def test_frequent_restarts_hide_no_silent_labeller():
    widths = np.random.default_rng(1).random(2000).tolist()
    sources = [f"l{number % 5}" for number in range(2000)]
    labels = ["wide" if width > 0.5 else "narrow" for width in widths]
    engine = Engine(StreamSettings("items"))
    engine.process(Items(np.arange(2000) * SECOND_NS, sources, [{"width": w} for w in widths], labels))

    events = []
    for _ in range(3000):
        engine.resume(engine.now_ns + SECOND_NS)
        events += engine.advance(engine.now_ns + 300 * SECOND_NS)

    assert {event.source for event in events if event.details.get("state") == "silent"} == set(sources)

"""The producer that the architecture page shows how to add."""

import re
import textwrap
from types import ModuleType

from sentinel.formats import producers
from tests.support import devices
from tests.support.decoding import told, values
from tests.support.shipped import ROOT


def test_the_pages_producer_passes_the_pages_cases(monkeypatch):
    section = (ROOT / "docs" / "architecture.md").read_text().partition("## Adding a producer")[2]
    code, cases = map(textwrap.dedent, re.findall(r"```python\n(.*?)```", section, re.DOTALL)[:2])
    acme, scope = ModuleType("acme"), vars(devices).copy()
    exec(code, vars(acme))
    exec(cases, scope)
    monkeypatch.setattr(producers, "_BY_TOPIC", (acme, *producers._BY_TOPIC))

    assert len(scope["ACME"]) == 2
    for messages, readings, signal in scope["ACME"].values():
        explained = told(*messages)
        assert (explained["producer"], values(explained), explained["signal"]) == ("acme", readings, signal)

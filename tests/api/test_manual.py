"""The examples in docs/python.md give the answers that it shows."""

import doctest
from pathlib import Path


def test_the_examples_run_as_shown():
    page = Path(__file__).parents[2] / "docs" / "python.md"
    failed, attempted = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert attempted > 20
    assert not failed

import pytest

from tests.support.stage import Stage, faulty_fleet


@pytest.fixture
def stage(tmp_path):
    with Stage(tmp_path) as running:
        yield running.feed(faulty_fleet())

import pytest

from tests.support.replaying import witnessed


@pytest.fixture
def replay(tmp_path):
    return lambda content, *flags, **options: witnessed(tmp_path / "in", content, *flags, **options)

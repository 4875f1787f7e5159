import pytest

from treelib_fp.testing.judging import quietly


@pytest.fixture
def small_fits():
    with quietly():
        yield

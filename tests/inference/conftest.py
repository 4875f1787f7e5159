import warnings

import pytest


@pytest.fixture(autouse=True)
def new_levels_are_meant():
    """The random records hold many levels that the random trees do not know."""
    warnings.filterwarnings("ignore", "most rows hold values that the tree does not know")

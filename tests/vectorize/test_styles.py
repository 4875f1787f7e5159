"""In whatever style a criterion is written, it runs on batches and grows the specified tree."""

import attrs
import pytest

import treelib_fp as tl
from tests.vectorize.styles import STYLES, table
from treelib_fp.vectorize import vectorized


def splits(tree):
    return tl.fold(tree, lambda leaf: (), lambda branch, below: (branch.split, *below))


@pytest.mark.parametrize("name", STYLES)
def test_a_style_runs_on_batches_and_grows_the_specified_tree(name, monkeypatch):
    monkeypatch.setattr(vectorized, "MANY_CALLS", 1)  # so any refusal is an error
    classifies, config, _ = STYLES[name]
    config = attrs.evolve(config, max_depth=3)
    for classes in (2, 3) if classifies else (0,):
        data = table(60, 3, classes, config)
        tree = tl.grow(data, "y", config)
        assert tl.depth(tree) > 1
        assert splits(tree) == splits(tl.spec.grow(data, "y", config))

"""A tree is written and read back."""

import gc
import json
import subprocess
import sys
from math import inf, nan

import numpy as np
import pandas as pd
import pytest

import treelib_fp as tl
from tests.export import made
from tests.export.stored import STORED, TYPES, VALUES, Line, Rank, again, every_type


@pytest.mark.parametrize("seed", range(12))
def test_a_loaded_tree_equals_the_original(seed):
    text = tl.to_json(tree := made.made(seed, sharing=True))
    assert tl.from_json(text.encode("ascii"), types=TYPES) == tree
    assert json.loads(text, parse_constant=pytest.fail)["version"] == 3


def test_labels_and_levels_keep_their_types():
    assert again(every_type()) == every_type()
    for label in VALUES:
        tree = made.tree_of(tl.Leaf(label, 1.0, 0.0, (1.0,)), classes=[label])
        assert again(tree) == tree


def test_a_classifier_may_answer_with_something_else_than_a_class():
    tree = made.tree_of(tl.Leaf("refer", 2.0, 0.5, (1.0, 1.0)))
    assert again(tree) == tree
    assert tl.rules(tree)[0].confidence is None


def test_spellings_of_missing_and_arrays_survive():
    na = again(made.tree_of(made.leaf(1, 0), na=(pd.NA, pd.NaT, nan))).layout.na
    assert list(map(repr, na)) == ["<NA>", "NaT", "nan"]
    line = Line([np.array([[1.5, inf]])], {})
    [array] = again(made.tree_of(tl.Leaf(line, 1.0, 0.0, ()), classes=())).root.value.slopes
    assert array.tolist() == [[1.5, inf]]


def test_nodes_may_come_in_any_order_after_their_parents():
    document = json.loads(tl.to_json(tree := made.bushy(4)))
    order = [0, 4, 1, 6, 3, 5, 2]
    document["nodes"] = [document["nodes"][at] for at in order]
    for node in document["nodes"][:3]:
        node["children"] = [order.index(child) for child in node["children"]]
    assert tl.from_json(json.dumps(document)) == tree


def test_loading_leaves_the_collector_alone(monkeypatch):
    for name in ("disable", "enable", "freeze", "set_threshold"):
        monkeypatch.setattr(gc, name, pytest.fail)
    assert len(tl.from_json((STORED / "play.json").read_text()).flat) == 8


def test_users_types_load_only_when_passed_in():
    text = tl.to_json(made.tree_of(made.leaf(1, classes=[Rank.LOW]), classes=[Rank.LOW]))
    with pytest.raises(tl.DataError, match=r"types=\[Rank\]"):
        tl.from_json(text)
    with pytest.raises(TypeError, match="a list of classes"):
        tl.from_json(text, types=Rank)
    with pytest.raises(tl.DataError, match="cannot store <object"):
        tl.to_json(made.tree_of(tl.Leaf(object(), 1.0, 0.0, ()), classes=()))


def test_loading_needs_no_numba():
    code = "import sys, treelib_fp as tl; tl.from_json(sys.stdin.read()); print(*sys.modules)"
    text = (STORED / "play.json").read_text()
    modules = subprocess.check_output([sys.executable, "-c", code], input=text, text=True).split()
    assert not {"numba", "sqlglot", "matplotlib", "pandas"} & set(modules)


def test_depth_is_no_limit():
    assert again(tree := made.chain(5000)) == tree

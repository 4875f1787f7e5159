import pytest
from attrs import evolve

import treelib_fp as tl

LEAF = tl.Leaf("a", 1.0, 0.0, (1.0, 0.0))
FORK = tl.Branch(tl.Threshold("x", 1), (LEAF, LEAF), tl.Fallback(), "a", 2.0, 0.0, (2.0, 0.0))
LAYOUT = tl.Layout((tl.Feature("x"), tl.Feature("c", "category", ("p", "q"))), ("x", "c"))
RECORD = {"x": 0, "c": "p"}
USES = [
    str,
    tl.rules,
    tl.to_json,
    tl.to_dot,
    lambda tree: tl.to_sql(tree, dialect="sqlite"),
    lambda tree: tl.predict(tree, [RECORD]),
    lambda tree: tl.predict_one(tree, RECORD),
    lambda tree: tl.explain(tree, RECORD),
    lambda tree: tl.shap_values(tree, [RECORD]),
]


def with_second_child(node):
    return tl.Tree(evolve(FORK, children=(LEAF, node)), LAYOUT, ["a", "b"])


def test_a_sound_tree_serves_every_use():
    tree = with_second_child(FORK)
    assert all(use(tree) is not None for use in USES)
    assert tl.from_json(tl.to_json(tree)) == tree


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"children": [LEAF]}, "2 ways for 1 children"),
        ({"children": [LEAF] * 3}, "no fallback to a further child"),
        ({"children": [LEAF, "b"]}, "'b' is not a node"),
        ({"fallback": None}, "None is not a Fallback"),
        ({"fallback": tl.Fallback(missing=(1.0,))}, "must be 2 shares"),
        ({"fallback": tl.Fallback(unseen=(0.5, 0.6))}, "add up to 1"),
        ({"fallback": tl.Fallback(surrogates=(tl.Surrogate(FORK.split, (0, 2), 1, 1),))}, "lead"),
        ({"split": tl.Threshold("z", 1)}, "'z', which is not a feature"),
        ({"split": tl.Threshold("c", "p")}, "'c', which has no order"),
        ({"split": tl.Threshold("x", "4")}, "'4' cannot cut"),
        ({"tally": (2.0,)}, "not a weight for each class"),
    ],
)
def test_a_broken_node_is_named_at_first_use(changes, complaint):
    for use in USES:
        with pytest.raises(tl.DataError, match=rf"the node at \(1,\) is broken: .*{complaint}"):
            use(with_second_child(evolve(FORK, **changes)))


def test_names_are_not_a_layout():
    with pytest.raises(tl.DataError, match="expected a layout"):
        tl.predict(tl.Tree(FORK, ("x",), ("a", "b")), [RECORD])


@pytest.mark.parametrize("value", [None, float("nan")])
def test_a_threshold_is_a_value(value):
    with pytest.raises(ValueError, match="use IsMissing"):
        tl.Threshold("x", value)

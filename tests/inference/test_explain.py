import pickle

import pytest

import treelib_fp as tl
from tests.inference.made import LAYOUT, any_records, any_tree, ends_of

LEAVES = tl.Leaf("no", 1.0, 0.0, (1.0, 0.0)), tl.Leaf("yes", 3.0, 0.0, (0.0, 3.0))
CUT, COLOURS = tl.Threshold("x", 0.5), tl.Multiway("colour", ["blue", "red"])
STAND_IN = tl.Surrogate(tl.Threshold("size", "S"), (1, 0), 0.9, 0.6)


@pytest.mark.parametrize("seed", range(12))
def test_the_steps_end_where_the_record_does(seed):
    tree = any_tree(seed)
    for record in any_records(seed, 8):
        explanation = tl.explain(tree, record)
        steps = {(step.weight, step.share) for step in explanation.steps}
        assert {(node.weight, share) for _, node, share in ends_of(tree, record)} <= steps
        assert explanation.prediction == tl.predict_one(tree, record)
        assert pickle.loads(pickle.dumps(explanation)) == explanation


@pytest.mark.parametrize(
    ("split", "fallback", "record", "reason", "texts"),
    [
        (CUT, tl.Fallback(), {"x": 0.5}, "split", ["x <= 0.5 (it is 0.5)"]),
        (CUT, tl.Fallback((0.0, 1.0)), {}, "missing", ["x is missing, so it goes with x > 0.5"]),
        (
            CUT,
            tl.Fallback((0.25, 0.75)),
            {},
            "missing",
            ["x is missing, so 25% goes with x <= 0.5", "x is missing, so 75% goes with x > 0.5"],
        ),
        (
            CUT,
            tl.Fallback(surrogates=(STAND_IN,)),
            {"size": "L"},
            "surrogate",
            ["x is missing; size > S (it is L) stands in for x <= 0.5"],
        ),
        (
            COLOURS,
            tl.Fallback(),
            {"colour": "teal"},
            "unseen",
            ["colour = teal was not seen here, so it stops"],
        ),
    ],
)
def test_each_step_says_what_decided_it(split, fallback, record, reason, texts):
    root = tl.Branch(split, LEAVES, fallback, "yes", 4.0, 0.375, (1.0, 3.0))
    steps = tl.explain(tl.Tree(root, LAYOUT, ("no", "yes")), {"x": None} | record).steps
    assert [(step.reason, step.text) for step in steps[1:]] == [(reason, text) for text in texts]

from functools import cache
from itertools import combinations
from math import comb, inf

import numpy as np
import pytest
from attrs import evolve

import treelib_fp as tl
from tests.export import made
from tests.inference.lines import answer, score, with_lines
from tests.inference.made import any_records, any_tree
from treelib_fp import kernels
from treelib_fp.tree.values import vote

X, Z = tl.Feature("x"), tl.Feature("z")
both = pytest.mark.parametrize("shared", [True, False])


def stump(left, right, *, missing=(0.5, 0.5), classes=()):
    def figures(value, weight):
        return value, weight, 0.0, (weight / 2,) * 2 if classes else ()

    leaves = [tl.Leaf(*figures(value, 1.0)) for value in (left, right)]
    root = tl.Branch(tl.Threshold("z", 0.0), leaves, tl.Fallback(missing), *figures(left, 2.0))
    return made.tree_of(root, X, Z, classes=classes)


@both
@pytest.mark.parametrize("seed", range(8))
def test_predictions_follow_the_definition_in_batches_alone_and_in_explanations(seed, shared):
    tree = with_lines(made.made(seed, sharing=True, depth=3), seed, shared=shared)
    rows = made.probes(25, seed)
    expected, given = [answer(tree, row) for row in rows], tl.predict(tree, rows).tolist()
    assert np.allclose(tl.predict_proba(tree, rows) if tree.classes else given, expected)
    if tree.classes:
        assert given == [tree.classes[vote(each, tree.costs)] for each in expected]
        singly = [[*tl.predict_proba_one(tree, row).values()] for row in rows]
        assert singly == tl.predict_proba(tree, rows).tolist()
    assert [tl.predict_one(tree, row) for row in rows] == given
    for row, own in zip(rows[:4], given, strict=False):
        why = tl.explain(tree, row)
        assert why.prediction == own
        assert np.allclose(np.sum([x.amount for x in why.summands], axis=0), score(tree, row))
    assert len(tl.predict(tree, {name: [] for name in tree.features})) == 0


@both
@pytest.mark.parametrize("seed", range(9))
def test_shap_values_are_the_shapley_values_of_the_score(seed, shared):
    plain = any_tree(seed, joint=False)
    if isinstance(plain.root.value, tuple):
        plain = any_tree(seed + 1, joint=False)
    tree, records = with_lines(plain, seed, shared=shared), any_records(seed, 3)
    names, values = tree.features, tl.shap_values(tree, records)
    for record, own in zip(records, values, strict=True):
        worth = cache(lambda known, record=record: score(tree, record, known))
        expected = [
            sum(
                (worth(known | {name}) - worth(known)) / comb(len(names) - 1, size) / len(names)
                for size in range(len(names))
                for known in map(frozenset, combinations(set(names) - {name}, size))
            )
            for name in names
        ]
        last = slice(-len(expected[0]), None)
        assert np.allclose(own.reshape(len(names), -1)[:, last], expected)
        assert np.allclose(np.ravel(tl.shap_base(tree))[last], worth(frozenset()))
    with kernels.compiled(False):
        assert np.array_equal(tl.shap_values(tree, records[:1]), values[:1])


def test_a_lone_leaf_owes_its_terms_to_their_features():
    leaf = tl.Leaf(tl.Linear(1, [tl.Term("z", 2, centre=3)]), 1.0, 0.0, ())
    tree = made.tree_of(leaf, X, Z, classes=())
    assert tl.shap_values(tree, {"z": [5, None]}).tolist() == [[0, 4], [0, 0]]


def test_an_explanation_says_what_each_value_was_taken_for():
    terms = [tl.Term("x", 2, centre=1, high=5), tl.Term("z", -1)]
    why = tl.explain(stump(tl.Linear(10, terms), tl.Linear(20, terms)), {"x": 9, "z": None})
    assert str(why).splitlines()[-4:] == [
        "the leaves: +15",
        "x = 9, held at 5: +8",
        "z is missing: +0",
        "→ y: 23",
    ]


def test_importances_share_out_the_variance_of_the_scores():
    def line(intercept, slope):
        return tl.Linear(intercept, [tl.Term("x", slope, spread=2)])

    assert tl.importances(stump(line(-1, 1), line(1, 1))) == {"x": 0.8, "z": 0.2}
    assert tl.importances(stump(line(0, 1), line(0, -1))) == {"x": 0, "z": 1}
    with pytest.raises(tl.DataError, match="spread= of the term of 'x'"):
        tl.importances(stump(tl.Linear(0, [tl.Term("x", 1)]), 0.0))


def test_a_term_may_read_a_column_that_is_no_feature():
    tree = stump(tl.Linear(1, [tl.Term("dose", 2, spread=1)]), 7.0)
    assert tl.predict(tree, {"z": [-1, 1], "dose": [3, 3]}).tolist() == [7, 7]
    for call in tl.importances, tl.shap_base:
        with pytest.raises(tl.DataError, match="a term reads 'dose'"):
            call(tree)


def test_a_score_of_any_size_gives_probabilities():
    line = tl.Linear(0, [tl.Term("x", 1)], "logistic")
    shares = tl.predict_proba(stump(line, line, classes="ab"), {"x": [-inf, 1e308], "z": [0, 0]})
    assert shares.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tl.Linear(np.nan), "finite numbers"),
        (lambda: tl.Linear(0, link="probit"), "the link must be one of"),
        (lambda: tl.Linear(0, {"x": 1}), "must be a Term"),
        (lambda: tl.Linear((0, 1), [tl.Term("x", 1)], "softmax"), "a number for each class"),
        (lambda: tl.Term("x", 1, low=2, high=1), "between 2.0 and 1.0"),
        (lambda: tl.Linear(0, link="logistic"), "cannot answer for 0 classes"),
        (lambda: tl.Linear(0, [tl.Term("x", 1, level="a")]), "no level of 'x'"),
        (lambda: "text", "both a Linear and 'text'"),
    ],
)
def test_values_that_do_not_fit_are_refused(make, message):
    with pytest.raises(tl.DataError, match=message):
        tl.predict(stump(make(), tl.Linear(0) if "both" in message else 0.0), {"x": [0], "z": [0]})


def test_a_forest_averages_probabilities_and_not_scores():
    trees = [with_lines(made.made(1, depth=2), seed, shared=True) for seed in range(3)]
    forest, rows = tl.Forest([evolve(x, costs=None) for x in trees]), made.probes(20)
    each = [tl.predict_proba(tree, rows) for tree in trees]
    assert np.allclose(tl.predict_proba(forest, rows), np.mean(each, axis=0))
    with pytest.raises(TypeError, match="a forest averages probabilities"):
        tl.shap_values(forest, rows)

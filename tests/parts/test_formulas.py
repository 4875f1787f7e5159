from collections import Counter
from types import MappingProxyType

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import euclidean

import treelib_fp as tl
from tests.parts.tables import labelled, mixed, scored_tables, splits


def breimans_twoing(table):
    left, right = table.sum(axis=1) / table.sum()
    return left * right / 4 * abs(table[0] / table[0].sum() - table[1] / table[1].sum()).sum() ** 2


def pearsons_chi_square(table):
    return stats.chi2_contingency(table, correction=False).statistic / table.sum()


def largest_hellinger(table):
    pairs = [(one, table.sum(axis=1) - one) for one in table.T]
    return max(euclidean(np.sqrt(a / a.sum()), np.sqrt(b / b.sum())) for a, b in pairs)


FORMULAS = {
    tl.twoing: breimans_twoing,
    tl.chi_square: pearsons_chi_square,
    tl.hellinger: largest_hellinger,
}


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("score", FORMULAS)
def test_a_score_equals_its_textbook_formula(score, classes):
    found = list(scored_tables(*labelled(classes, rows=30), tl.cart(score=score)))
    assert len(found) == 29
    for value, table in found:
        assert value == pytest.approx(FORMULAS[score](table), abs=1e-12)


@pytest.mark.parametrize("score", [tl.chi_square, tl.hellinger])
def test_a_score_takes_many_children_and_discounts_the_rows_left_out(score):
    data = {"kind": [*"aaabbbccc", None, None, None], "y": [0, 0, 1, 1, 1, 1, 0, 1, 1, 0, 0, 1]}
    (ranked,) = tl.rank_splits(data, "y", tl.id3(score=score, missing=tl.fractions))
    assert ranked.score == pytest.approx(FORMULAS[score](np.array([[2, 1], [0, 3], [1, 2]])) * 0.75)


@pytest.mark.parametrize("preset", [tl.cart, tl.id3])
def test_twoing_two_classes_grows_the_gini_tree(preset):
    data, y = mixed()
    twoing = tl.grow(data, y > 0, preset(impurity=tl.gini, score=tl.twoing, max_depth=3))
    assert twoing == tl.grow(data, y > 0, preset(impurity=tl.gini, max_depth=3))


def test_hellinger_ignores_how_rare_a_class_is():
    x, y = labelled()
    config = tl.cart(score=tl.hellinger, max_depth=3)
    assert splits(tl.grow(x, y, config, weights=1 + 50 * y)) == splits(tl.grow(x, y, config))


@pytest.mark.parametrize("score", FORMULAS)
def test_a_class_that_is_absent_from_a_node_is_no_obstacle(score):
    x, y = labelled(5, rows=60)
    assert (tl.predict(tl.grow(x, y, tl.cart(score=score)), x) == y).all()


@pytest.mark.parametrize("score", FORMULAS)
def test_a_score_of_classes_refuses_a_numeric_target(score):
    with pytest.raises(tl.PartError, match=score.__name__):
        tl.grow(*mixed(), tl.cart_regression(score=score))


def test_tsallis_spans_shannon_and_gini():
    counts = np.array([5.0, 0.0, 2.0, 1.0])
    assert tl.tsallis(2)(counts) == pytest.approx(tl.gini(counts))
    assert tl.tsallis(1)(counts) == pytest.approx(stats.entropy(counts))
    assert tl.tsallis(1 + 1e-7)(counts) == pytest.approx(stats.entropy(counts))
    assert tl.tsallis(0.5)([1, 3]) == pytest.approx(3**0.5 - 1)
    assert tl.tsallis(0.5)([0, 3]) == 0


@pytest.mark.parametrize("q", [0, -1, np.inf, np.nan, "2"])
def test_tsallis_needs_a_positive_order(q):
    with pytest.raises((TypeError, ValueError), match="q must be"):
        tl.tsallis(q)


@pytest.mark.parametrize("impurity", [tl.gini, tl.entropy, tl.misclassification, tl.tsallis(3)])
def test_an_impurity_takes_any_collection_of_class_weights(impurity):
    counts = Counter("abacab")
    forms = counts, dict(counts), MappingProxyType(counts), counts.values(), [3, 2, 1], (3, 2, 1)
    assert {float(impurity(each)) for each in forms} == {impurity(np.array([3.0, 2, 1]))}

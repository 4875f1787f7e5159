import math

import numpy as np
import pytest
from attrs import evolve
from sklearn import metrics

import treelib_fp as tl
from tests.inference.made import CLASSES, LAYOUT, any_records, any_tree

RECORDS = any_records(0, 80)
WEIGHTS = np.random.default_rng(0).choice([0, 0.3, 1, 7], 80)


@pytest.mark.parametrize("seed", range(0, 16, 2))
def test_class_scores_are_scikit_learns(seed):
    tree, truth = any_tree(seed), np.random.default_rng(seed).choice(CLASSES, 80)
    labels, shares = tl.predict(tree, RECORDS), tl.predict_proba(tree, RECORDS)
    scores, weighted = (
        tl.evaluate(tree, RECORDS, truth, weights=WEIGHTS),
        {"sample_weight": WEIGHTS},
    )
    assert (scores.weight, scores.accuracy, scores.majority, scores.log_loss, scores.auc) == (
        pytest.approx(WEIGHTS.sum()),
        pytest.approx(metrics.accuracy_score(truth, labels, **weighted)),
        pytest.approx(max(np.average(truth == label, weights=WEIGHTS) for label in CLASSES)),
        pytest.approx(metrics.log_loss(truth, shares, **weighted)),
        pytest.approx(metrics.roc_auc_score(truth, shares, multi_class="ovr", **weighted)),
    )
    assert np.allclose(scores.confusion, metrics.confusion_matrix(truth, labels, **weighted))


@pytest.mark.parametrize("truth", [np.linspace(0, 1, 80), np.full(80, 0.25)])
def test_number_scores_are_scikit_learns(truth):
    tree = any_tree(1)
    scores = tl.evaluate(tree, RECORDS, truth, weights=WEIGHTS)
    theirs = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    assert [scores.rmse, scores.mae, scores.r2] == pytest.approx(
        [metric(truth, tl.predict(tree, RECORDS), sample_weight=WEIGHTS) for metric in theirs]
    )


def test_a_level_that_only_a_split_names_is_found_in_every_table():
    leaves = tl.Leaf(0.0, 1.0, 0.0, ()), tl.Leaf(1.0, 1.0, 0.0, ())
    root = tl.Branch(tl.Subset("colour", ["pink"]), leaves, tl.Fallback(), 0.5, 2.0, 0.25, ())
    tree = tl.Tree(root, LAYOUT)
    for colours in ["red"], ["pink", "teal"], ["amber", "pink"]:
        truth = [colour != "pink" for colour in colours]
        assert tl.evaluate(tree, {"colour": colours}, np.array(truth, float)).rmse == 0


def test_a_class_that_training_never_saw_counts_as_wrong():
    tree = tl.Tree(tl.Leaf("b", 4.0, 0.375, (1.0, 3.0)), LAYOUT, ("a", "b"))
    assert math.isnan(tl.evaluate(tree, RECORDS[:2], ["b", "b"]).auc)
    assert str(tl.evaluate(tree, RECORDS[:4], ["b", "new", "a", "b"])).splitlines() == [
        "rows      4",
        "accuracy  0.5000  (majority 0.5000)",
        "log-loss  9.5013",
        "AUC       0.5000",
        "",
        "true \\ predicted  a  b  new",
        "a                 0  1    0",
        "b                 0  2    0",
        "new               0  1    0",
    ]


def test_several_targets_get_the_mean_of_their_scores():
    tree = tl.Tree(tl.Leaf((1.0, 5.0), 2.0, 0.0, ()), LAYOUT)
    truth = np.random.default_rng(0).normal([1, 4], [1, 3], (80, 2))
    scores, predicted = tl.evaluate(tree, RECORDS, truth), tl.predict(tree, RECORDS)
    assert scores.rmse == pytest.approx(metrics.root_mean_squared_error(truth, predicted))
    assert scores.r2 == pytest.approx(metrics.r2_score(truth, predicted))


def test_a_weight_is_not_printed_as_rows():
    scores = tl.evaluate(any_tree(1), RECORDS[:3], [0.0, 1.0, 2.0], weights=[0.5, 7, 0])
    assert str(scores).splitlines()[0] == "rows  2  (weight 7.5)"


CLAIMS = {"x": [0, 0, 1, 1], "years": [2, 10, 1, 3], "claims": [1, 5, 4, 12]}


def test_rates_are_scored_on_expected_counts():
    config = tl.cart(statistic=tl.rates(exposure="years"), impurity=tl.poisson_deviance)
    tree = tl.grow(CLAIMS, "claims", config)
    for each in tree, tl.from_json(tl.to_json(tree)):
        assert tl.evaluate(each, CLAIMS, "claims").r2 == 1
    with pytest.raises(tl.DataError, match="'years'"):
        tl.evaluate(tree, {"x": CLAIMS["x"]}, CLAIMS["claims"])
    with pytest.raises(tl.DataError, match=r"'years'.* got nan"):
        tl.evaluate(tree, CLAIMS | {"years": [1, 1, 1, None]}, "claims")
    with pytest.raises(tl.DataError, match="which column is the exposure"):
        tl.evaluate(evolve(tree, layout=evolve(tree.layout, auxiliary=())), CLAIMS, "claims")
    plain = tl.grow(CLAIMS, "claims", evolve(config, statistic=tl.rates()))
    assert tl.evaluate(plain, CLAIMS, "claims").r2 == 1
    damaged = evolve(plain.root, tally=plain.root.tally._replace(exposure="4"))
    with pytest.raises(tl.DataError, match="which column is the exposure"):
        tl.evaluate(evolve(plain, root=damaged), CLAIMS, "claims")


def test_values_that_need_not_estimate_the_target_are_not_scored():
    class PerYear(tl.Statistic):
        columns = ("years",)

        def numbers(self, target, rows):
            return target, rows["years"]

        def value(self, tally):
            return tally[0] / tally[1]

        def risk(self, tally):
            return 1.0

    tree = tl.grow(CLAIMS, "claims", tl.cart(statistic=PerYear(), impurity=lambda tally: 0.0))
    with pytest.raises(TypeError, match=r"reads \['years'\] besides the target"):
        tl.evaluate(tree, CLAIMS, "claims")

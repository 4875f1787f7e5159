from datetime import date, datetime, time, timedelta

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given, settings

import treelib_fp as tl
from tests.peers.programs import random_frame
from tests.peers.trainings import POLICIES, training_of
from treelib_fp.testing import assert_same_tree, tables

pytestmark = pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning")


@pytest.mark.parametrize(
    "value",
    [
        lambda i: i / 10,
        lambda i: i * 1e-9,
        lambda i: i * 2e307,
        lambda i: 2**60 + i,
        lambda i: date(2020, 1, i),
        lambda i: datetime(2020, 1, 1, i),
        lambda i: timedelta(seconds=i),
        time,
    ],
)
def test_a_threshold_is_the_largest_value_of_the_table_up_to_the_middle_of_the_gap(value):
    data = {
        "group": ["u"] * 8 + ["v"] * 12,
        "x": [value(i) for i in [1] * 4 + [7] * 4 + [1, 3, 4, 5, 7, 7] * 2],
        "y": ["a"] * 4 + ["b"] * 4 + ["c"] * 12,
    }
    assert tl.grow(data, "y", tl.c45()).root.children[0].split.value == value(4)


@pytest.mark.parametrize(("low", "high"), [(-np.inf, 0.0), (0.0, np.inf), (-np.inf, np.inf)])
def test_a_gap_with_an_infinite_end_is_cut_at_its_lower_value(low, high):
    data = {"x": [low] * 3 + [high] * 3, "y": list("aaabbb")}
    assert tl.grow(data, "y", tl.c45()).root.split.value == low


@settings(max_examples=40)
@given(tables())
def test_row_order_changes_no_tree(sample):
    backwards = sample.take(reversed(range(len(sample))))
    assert_same_tree(backwards.grow(tl.c45()), sample.grow(tl.c45()))


@pytest.mark.parametrize("scale", [2.0**-12, 2.0**12])
@pytest.mark.parametrize("costs", [None, {("Adelie", "Gentoo"): 3}])
def test_the_scale_of_weights_that_are_no_counts_changes_nothing(scale, costs):
    penguins, config = tl.datasets.penguins(), tl.c45(min_leaf=0.006)
    config = tl.with_costs(config, costs) if costs else config
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(penguins))
    usual, scaled = (tl.grow(penguins, "species", config, weights=weights * k) for k in (1, scale))
    assert len(tl.leaves(usual)) > 5
    assert np.array_equal(tl.apply(usual, penguins), tl.apply(scaled, penguins))


@pytest.mark.parametrize("scale", [2.0**-12, 2.0**12])
def test_the_scale_of_costs_or_of_class_weights_changes_nothing(scale):
    frame, config = random_frame(2, 300, 2), tl.c45(min_leaf=0.007)
    labels = sorted(set(frame["y"]))

    def ends(k):
        weighted = tl.class_counts(weights=dict(zip(labels, [k, 3 * k], strict=True)))
        both = tl.with_costs(config, [[0, k], [3 * k, 0]]), evolve(config, statistic=weighted)
        return np.array([tl.predict_proba(tl.grow(frame, "y", each), frame) for each in both])

    assert all(len(np.unique(each)) > 2 for each in ends(1))
    np.testing.assert_allclose(ends(scale), ends(1))


def test_weights_that_add_up_to_1_are_too_small_for_the_presets_limit():
    with pytest.raises(tl.DataError, match="Multiply the weights by 344"):
        tl.grow(tl.datasets.penguins(), "species", tl.c45(), weights=np.full(344, 1 / 344))


def test_weights_are_copies():
    frame = random_frame(5, 120, 3)
    weights = np.arange(120) % 3 + 1
    copies = frame.loc[frame.index.repeat(weights)]
    assert_same_tree(tl.grow(frame, "y", tl.c45(), weights=weights), tl.grow(copies, "y", tl.c45()))


@pytest.mark.parametrize(
    ("weight", "wrong", "errors"),
    [(0, 0, 0), (1, 0, 0.75), (6, 0, 1.2378), (9, 0, 1.2848), (16, 1, 2.4757), (1.2, 1, 1.2)],
)
def test_the_expected_errors_are_the_upper_confidence_limit(weight, wrong, errors):
    assert tl.pessimistic().errors(weight, wrong) == pytest.approx(errors, abs=1e-4)


def pruned_by_recursion(node, site, training):
    """The textbook's order of work: one node at a time, and every raised subtree in full."""

    def errors(node):
        return sum(tl.pessimistic().errors(leaf.weight, leaf.risk) for leaf in tl.leaves(node))

    if not node.children:
        return node
    pairs = zip(node.children, training.divide([site], [node])[0], strict=True)
    children = [pruned_by_recursion(*pair, training) for pair in pairs]
    kept = tl.Branch(node.split, children, node.fallback, *node.figures)
    heaviest = max(reversed(children), key=lambda child: round(child.weight, 8))
    (raised,) = training.refit([site], [heaviest])
    if errors(leaf := tl.Leaf(*node.figures)) <= min(errors(kept), errors(raised)) + 0.1:
        return leaf
    if errors(raised) <= errors(kept) + 0.1:
        return pruned_by_recursion(raised, site, training)
    return kept


@pytest.mark.parametrize("missing", POLICIES, ids=repr)
@pytest.mark.parametrize("preset", [tl.id3, tl.cart])
def test_pruning_in_rounds_is_pruning_by_recursion(preset, missing):
    training = training_of(random_frame(6, 200, 2), "y", preset(missing=missing, min_leaf=2))
    tree = training.fit()
    pruned = tl.pessimistic()(tree, training)
    assert_same_tree(pruned.root, pruned_by_recursion(tree.root, training.site, training))
    assert 1 < len(tl.leaves(pruned)) < len(tl.leaves(tree))


def test_a_deep_tree_is_pruned_without_recursion():
    x = np.arange(4400.0)[:, None]
    config = tl.cart(prune=tl.in_turn(tl.collapse, tl.pessimistic()))
    assert tl.depth(tl.grow(x, np.arange(4400) // 4 % 2, config)) == 1099


def test_only_raising_needs_rows_and_those_must_be_the_trees_own():
    frame = random_frame(7, 150, 2)
    tree = tl.grow(frame, "y", tl.c45(prune=tl.collapse))
    for pruner, data in (
        (tl.pessimistic(raising=False), ()),
        (tl.pessimistic(), (frame, "y", tl.c45())),
    ):
        expected = tl.grow(frame, "y", tl.c45(prune=tl.in_turn(tl.collapse, pruner)))
        assert_same_tree(tl.prune(tree, pruner, *data), expected)
    with pytest.raises(tl.DataError, match="reads rows"):
        tl.prune(tree, tl.pessimistic())
    with pytest.raises(tl.DataError, match="was grown on rows of weight 150"):
        tl.prune(tree, tl.pessimistic(), frame[:99], "y", tl.c45())


def test_pruning_under_costs_counts_errors_at_their_price():
    frame = random_frame(8, 200, 2)
    plain = tl.grow(frame, "y", tl.c45())
    assert_same_tree(
        tl.grow(frame, "y", tl.with_costs(tl.c45(), [[0, 1], [1, 0]])).root, plain.root
    )
    wary = tl.grow(frame, "y", tl.with_costs(tl.c45(), [[0, 1], [4, 0]]))
    alarms = [(tl.predict(tree, frame) == "v01").sum() for tree in (plain, wary)]
    assert alarms[0] < alarms[1] < len(frame)


def test_collapse_keeps_a_useless_split_that_those_below_it_pay_for():
    xor = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": list("pqqp")}
    assert len(tl.leaves(tl.grow(xor, "y", tl.cart(prune=tl.collapse)))) == 4
    assert len(tl.leaves(tl.grow(xor, "y", tl.cart(prune=tl.collapse, max_depth=1)))) == 1


def test_pessimistic_pruning_refuses_a_numeric_target():
    with pytest.raises(tl.DataError, match="classes"):
        tl.grow({"x": [1, 2], "y": [0.5, 1.5]}, "y", tl.cart_regression(prune=tl.pessimistic()))


@pytest.mark.parametrize("part", [{"prune": tl.collapse}, {"choose": tl.best_gain_ratio}])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_the_other_parts_take_a_numeric_target_in_any_unit(part, unit):
    data = {"x": [1, 1, 2, 2, 3, 3], "y": [unit * y for y in (0, 1, 0, 1, 8, 9)]}
    tree = tl.grow(data, "y", tl.cart_regression(**part))
    assert (tree.root.split, tl.depth(tree)) == (tl.Threshold("x", 2.5), 1)


@pytest.mark.parametrize("confidence", [0, 0.6, "0.25", float("nan")])
def test_a_confidence_out_of_range_is_refused(confidence):
    with pytest.raises((ValueError, TypeError), match=r"confidence'? must be"):
        tl.pessimistic(confidence)

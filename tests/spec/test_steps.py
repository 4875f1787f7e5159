"""The specification against figures that can be worked out by hand, without the engine."""

from collections import namedtuple

import numpy as np
import pytest

import treelib_fp as tl
from treelib_fp.spec.recursion import choose, partition, propose, score
from treelib_fp.spec.training import RecordTraining

DAYS = tl.datasets.play_tennis()


def test_the_five_steps_on_quinlans_table():
    training = RecordTraining.read(DAYS, "play", tl.id3())
    root = training.group(training.site)
    assert root.sums.tolist() == [5, 9]
    winners = [score(root, propose(root, feature)) for feature in root.layout.features]
    gains = {each.winner.feature: round(each.winner.score, 3) for each in winners}
    assert gains == {"outlook": 0.247, "temp": 0.029, "humidity": 0.152, "windy": 0.048}
    children = partition(root, choose(root, winners)).children
    assert [child.sums.tolist() for child in children] == [[0, 4], [2, 3], [3, 2]]


@pytest.mark.parametrize(
    ("counts", "seen"), [(True, [5, 2, 3]), (False, [2, 1, 1]), (None, [None] * 3)]
)
def test_nodes_count_their_observations(counts, seen):
    tree = tl.spec.grow({"x": [0, 1], "y": [*"ab"]}, "y", tl.cart(), weights=[2, 3], counts=counts)
    assert [node.observations for _, node in tl.walk(tree)] == seen


def test_a_shared_row_is_a_share_of_an_observation():
    data = {"x": [0, 1, 1, 1, None], "y": [*"abbbb"]}
    tree = tl.spec.grow(data, "y", tl.cart(missing=tl.fractions))
    assert [child.observations for child in tree.root.children] == [1.25, 3.75]


def test_slivers_of_shared_rows_are_not_split_off():
    data = {"x": [0, 0, 1, 1, None], "z": [0, 0, 0, 0, 1], "y": [*"aabbb"]}
    assert len(tl.leaves(tl.spec.grow(data, "y", tl.cart(missing=tl.fractions)))) == 2
    assert len(tl.leaves(tl.spec.grow(data, "y", tl.cart(missing=tl.fractions, min_leaf=0)))) == 3
    with pytest.raises(tl.DataError, match="counts=True"):
        tl.spec.grow(data, "y", tl.cart(missing=tl.fractions), weights=[2] * 5)
    stump = tl.spec.grow(data, "y", tl.cart(missing=tl.fractions, max_depth=1), weights=[2] * 5)
    assert stump.root.observations is None


def test_cross_validation_keeps_groups_together():
    """The feature names the group, which tells nothing about other groups."""
    data = {"x": [*range(8)] * 4, "y": [*"abababab"] * 4}
    config = tl.cart(prune=tl.cross_validated(folds=4))
    assert len(tl.leaves(tl.spec.grow(data, "y", config))) == 8
    assert len(tl.leaves(tl.spec.grow(data, "y", config, groups=data["x"]))) < 8


def test_no_surrogate_splits_a_guarded_feature():
    data = {"a": [0, 0, 0, 1, 1, 1, 1], "b": [0, 0, 0, 0, 1, 1, 1], "y": [0, 0, 0, 5, 5, 5, 5]}
    config = tl.cart_regression(missing=tl.surrogates())
    assert len(tl.spec.grow(data, "y", config).root.fallback.surrogates) == 1
    assert tl.spec.grow(data, "y", tl.monotone(config, {"b": 1})).root.fallback.surrogates == ()


def test_a_named_summary_reaches_the_impurity():
    Span = namedtuple("Span", "low high")

    class Spans(tl.RowStatistic):
        def summary(self, rows):
            return Span(rows.target.min(), rows.target.max())

        def value(self, span):
            return np.mean(span)

        def risk(self, span):
            return span.high - span.low

    config = tl.cart(statistic=Spans(), impurity=lambda span: span.high - span.low, max_depth=1)
    assert tl.spec.grow({"x": [1, 2, 3], "y": [0, 1, 9]}, "y", config).root.split.value == 2.5


@pytest.mark.parametrize(
    ("change", "role"),
    [
        ({"impurity": lambda counts: counts[7]}, "impurity"),
        ({"score": lambda candidate: np.nan}, "score"),
        ({"split_categorical": lambda column: column.values}, "strategy"),
        ({"choose": lambda node, winners: 0}, "chooser"),
    ],
)
def test_a_faulty_part_is_named(change, role):
    with pytest.raises(tl.PartError, match=f"the {role} <lambda>"):
        tl.spec.grow(DAYS, "play", tl.id3(**change))


@pytest.mark.parametrize("change", [{"bins": 4}, {"search": lambda training: training.fit()}])
def test_it_refuses_what_it_does_not_cover(change):
    with pytest.raises(ValueError, match="leave out search and bins"):
        tl.spec.grow(DAYS, "play", tl.id3(**change))

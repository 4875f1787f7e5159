import pickle
from datetime import date

import numpy as np
import pytest
from attrs import evolve, frozen
from sklearn.tree import DecisionTreeClassifier

import treelib_fp as tl
from tests.inference.made import LAYOUT
from treelib_fp.sklearn import TreeClassifier

PLAY = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
CUT = tl.Threshold("x", 40)


def tsallis(counts):
    p = counts / counts.sum()
    return (1 - np.sum(p**3)) / 2


@pytest.mark.parametrize(
    "node",
    [
        PLAY.root,
        tl.from_json(tl.to_json(PLAY)).root,
        pickle.loads(pickle.dumps(PLAY.root)),
        *[tl.Leaf("yes", 14.0, 0.9, kind([5.0, 9.0])) for kind in (tuple, list, np.array)],
    ],
)
def test_a_tally_is_a_tuple_that_an_impurity_can_read(node):
    assert tsallis(node.tally) == tsallis(np.array([5.0, 9.0]))
    assert (node.tally, repr(node.tally)) == ((5.0, 9.0), "(5.0, 9.0)")
    assert {(5.0, 9.0): "found"}[node.tally] == "found"
    assert sorted([(6.0, 0.0), node.tally]) == [(5.0, 9.0), (6.0, 0.0)]


@pytest.mark.parametrize(
    "formula",
    [
        lambda c: (1 - c / 14) * c + c**2 - 2**c + 3 / (c + 1) + c // 2 + c % 2 + abs(-c),
        lambda c: 2 * c + c * 2 + sum([c, c]),
        lambda c: c[c > 0] * np.log2(c[c != 0]),
        lambda c: (c == 0) | (c >= 9) | (1 > c) | (c <= np.array([1, 2, 3])),  # noqa: SIM300
        lambda c: c @ c + c.dot(c) + c.max() + c.argmax() + c.size + np.mean(c) + len(c),
        lambda c: c[1:].cumsum() + c[[0, 2]] + c[-1] + c[::-1][:2],
        lambda c: c[:, None] * c,
    ],
)
def test_a_tally_calculates_as_an_array(formula):
    assert np.array_equal(formula(tl.Tally((5.0, 0.0, 9.0))), formula(np.array([5.0, 0.0, 9.0])))


def test_a_tally_cannot_be_sorted_in_place():
    with pytest.raises(ValueError, match="read-only"):
        PLAY.root.tally.sort()


@pytest.mark.parametrize(
    ("classes", "low", "high", "top", "risk"),
    [
        ("ab", ("a", 3, 0, (3, 0)), ("b", 1, 0, (0, 1)), ("a", 4, 0.375, (3, 1)), 1),
        ((), (0, 3, 0, ()), (4, 1, 0, ()), (1, 4, 3, ()), 12),
        (
            (),
            (0, 3, 0, tl.Moments(3, 0, 0)),
            (4, 1, 0, tl.Moments(1, 4, 0)),
            (1, 4, 0, tl.Moments(4, 1, 3)),
            12,
        ),
    ],
)
def test_a_perfect_split_built_by_hand_survives_pruning(classes, low, high, top, risk):
    root = tl.Branch(CUT, (tl.Leaf(*low), tl.Leaf(*high)), tl.Fallback(), *top)
    assert [node.risk for _, node in tl.walk(root)] == [risk, 0, 0]
    assert tl.depth(tl.prune(tl.Tree(root, LAYOUT, classes), tl.cost_complexity(0.01))) == 1


def test_leaves_are_mapped_from_left_to_right():
    seen = []
    assert tl.map_leaves(PLAY, lambda leaf: seen.append(leaf) or leaf) == PLAY
    assert tuple(seen) == tl.leaves(PLAY)
    never = tl.map_leaves(PLAY, lambda leaf: evolve(leaf, value="no"))
    assert set(tl.predict(never, tl.datasets.play_tennis())) == {"no"}
    assert tl.map_leaves(PLAY.root, lambda leaf: evolve(leaf, value="no")) == never.root
    with pytest.raises(TypeError, match=r"evolve\(leaf, value"):
        tl.map_leaves(PLAY, lambda leaf: leaf.value)


@pytest.mark.parametrize("estimator", [TreeClassifier(), DecisionTreeClassifier()])
@pytest.mark.parametrize(
    "use", [tl.depth, tl.leaves, tl.importances, tl.to_text, lambda x: tl.predict(x, [[1]])]
)
def test_an_estimator_is_told_to_give_its_tree(estimator, use):
    advice = r"Pass its \.tree_" if isinstance(estimator, TreeClassifier) else "from_sklearn"
    with pytest.raises(TypeError, match=advice):
        use(estimator)


@frozen
class Own:
    conditions: tuple


@pytest.mark.parametrize(
    ("split", "complaint"),
    [
        (tl.Subset("colour", ["red"], ["red"]), "repeats a level"),
        (tl.Multiway("colour", ["red", 1]), "1 is not a value of 'colour'"),
        (tl.Subset("x", ["red"]), "'red' is not a value of 'x'"),
        (tl.Threshold("day", 3.0), "cannot cut"),
        (tl.Threshold("x", date(2020, 1, 1)), "cannot cut"),
        (tl.Threshold("size", "XL"), "cannot cut"),
        (Own((tl.Absent("x"), tl.Absent("big"))), "on one feature"),
        (Own(("left", "right")), "is not a split"),
    ],
)
def test_a_split_must_suit_its_feature(split, complaint):
    leaf = tl.Leaf(0.0, 1.0, 0.0, ())
    root = tl.Branch(split, (leaf, leaf), tl.Fallback(), 0.0, 2.0, 0.0, ())
    with pytest.raises(tl.DataError, match=rf"the node at \(\) is broken: .*{complaint}"):
        tl.predict(tl.Tree(root, LAYOUT), [])

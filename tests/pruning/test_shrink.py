import sqlite3
from itertools import pairwise

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

import treelib_fp as tl
from tests.pruning.cases import CONFIGS, grown, noisy


@settings(max_examples=25)
@given(grown(), st.sampled_from([0, 0.5, 20]))
def test_answers_follow_the_formula_and_nothing_else_changes(case, strength):
    tree = case[-1]

    def answer(node):
        return np.array(node.shares if tree.classes else node.value)

    for path, node in tl.walk(tl.prune(tree, tl.shrink(strength))):
        way = [tl.node_at(tree, path[:i]) for i in range(len(path) + 1)]
        steps = [(answer(b) - answer(a)) / (1 + strength / a.weight) for a, b in pairwise(way)]
        assert answer(node) == pytest.approx(answer(tree.root) + sum(steps))
        assert node.figures[1:5] == way[-1].figures[1:5]
        if tree.classes:
            assert node.shares[tree.classes.index(node.value)] == pytest.approx(max(node.shares))


@pytest.mark.parametrize(
    "pruner", [tl.pessimistic(), tl.cost_complexity(cp=0.02), tl.cross_validated(folds=3)], ids=str
)
def test_it_chains_with_a_pruner_in_either_order(pruner):
    records = noisy(120)
    expected = tl.prune(tl.grow(records, "y", tl.c45(prune=pruner)), tl.shrink())
    for chain in tl.in_turn(tl.shrink(), pruner), tl.in_turn(pruner, tl.shrink()):
        assert tl.grow(records, "y", tl.c45(prune=chain)) == expected


@pytest.mark.parametrize("name", ["cart", "regression"])
def test_it_survives_prediction_and_the_exports(name):
    records = noisy(60, config := evolve(CONFIGS[name], prune=tl.shrink()))
    tree = tl.grow(records, "y", config)
    given = tl.predict(tree, records).tolist()
    assert given != tl.predict(tl.grow(records, "y", CONFIGS[name]), records).tolist()
    assert given == [tl.predict_one(tree, record) for record in records]
    assert tl.from_json(tl.to_json(tree)) == tree
    rules = tl.rules(tree)
    assert given == [next(rule.value for rule in rules if rule(record)) for record in records]
    database = sqlite3.connect(":memory:")
    query = f"SELECT {tl.to_sql(tree, dialect='sqlite')} FROM (SELECT :a a, :b b, :c c)"
    assert [database.execute(query, r).fetchone()[0] for r in records] == pytest.approx(given)
    database.close()


def test_the_text_shows_the_shrunk_probabilities():
    tree = tl.grow([(1, "a"), (2, "b")], -1, tl.cart(prune=tl.shrink(2)))
    assert "adjusted to 75%" in str(tree)
    assert tl.predict_proba(tree, [(1,)]).tolist() == [[0.75, 0.25]]


def test_it_counts_observations_and_not_weight():
    records, config = noisy(200), tl.cart(max_depth=2, prune=tl.shrink())

    def shares(**reading):
        return tl.predict_proba(tl.grow(records, "y", config, **reading), records)

    assert shares(weights=[1 / 2000] * 200) == pytest.approx(shares())
    assert shares(weights=[3] * 200, counts=False) == pytest.approx(shares())
    assert shares(weights=[3] * 200, counts=True) != pytest.approx(shares())
    with pytest.raises(tl.DataError, match="counts=True"):
        shares(weights=[3] * 200)


def test_by_noise_the_strength_follows_what_the_leaves_leave_unexplained():
    tree = tl.grow({"x": [1, 1, 2, 2], "y": [0, 2, 2, 4]}, "y", tl.cart_regression())
    assert tl.prune(tree, tl.shrink(8, by_noise=True)) == tl.prune(tree, tl.shrink(4))


def test_several_targets_shrink_each_on_its_own():
    data = {"x": [1, 2], "y": [0, 8], "z": [40, 0]}
    tree = tl.grow(data, ["y", "z"], tl.cart_regression(prune=tl.shrink(2)))
    assert tl.predict(tree, data).tolist() == [[2, 30], [6, 10]]
    assert tl.from_json(tl.to_json(tree)) == tree


def test_values_built_by_hand_may_mix_whole_numbers_and_fractions():
    tree = tl.grow({"x": [1, 2], "y": [0, 8], "z": [1, 2]}, ["y", "z"], tl.cart_regression())
    sides = [evolve(leaf, value=(int(leaf.value[0]), leaf.value[1])) for leaf in tl.leaves(tree)]
    mixed = evolve(tree, root=evolve(tree.root, children=sides))
    assert tl.prune(mixed, tl.shrink()) == tl.prune(tree, tl.shrink())


def test_a_shrunk_label_is_still_the_cheapest():
    config = tl.with_costs(tl.cart(prune=tl.shrink(2)), {("b", "a"): 4})
    assert tl.predict(tl.grow([(1, "a"), (2, "b")], -1, config), [(1,)]).tolist() == ["b"]

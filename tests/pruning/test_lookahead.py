import itertools
import pickle
from collections import Counter

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

import treelib_fp as tl
from treelib_fp.pruning.budgets import Budget
from treelib_fp.testing import Sample, assert_same_tree, configs, tables, trees

LIMITS = [{"max_leaves": 3}, {"max_leaves": 5}, {"max_depth": 2}, {"max_depth": 3, "max_leaves": 6}]


@st.composite
def problems(draw):
    """A table and a greedy configuration with a limit on its size."""
    classifies = draw(st.booleans())
    sample = draw(tables(classifies=classifies, max_rows=40))
    return sample, evolve(draw(configs(classifies=classifies)), **draw(st.sampled_from(LIMITS)))


def ahead(config, **options):
    return evolve(config, search=tl.lookahead(**options))


def cost(tree):
    return sum(map(tl.training_cost, tl.leaves(tree)))


def errors(tree):
    return sum(leaf.risk for leaf in tl.leaves(tree))


def branches(tree):
    return [node for _, node in tl.walk(tree) if node.children]


def decoyed(kind=int):
    """XOR of `a` and `b`, beside a decoy that is right four times in five."""
    rows = itertools.product((0, 1), (0, 1), range(10))
    rows = [(kind(a ^ b ^ (i < 2)), kind(a), kind(b), a ^ b) for a, b, i in rows]
    return Sample(dict(zip(["decoy", "a", "b", "y"], zip(*rows, strict=True), strict=True)))


def noisy(rows=150, *, classifies=True, missing=0.0):
    random = np.random.default_rng(0)
    a, b, c = x = random.integers(0, 12, (3, rows)).astype(float)
    level = random.integers(0, 4, rows)
    y = (a - 5.5) * (b - 5.5) / 8 + c / 6 + level % 2 + random.normal(size=rows)
    x[random.random(x.shape) < missing] = np.nan
    data = {"a": a, "b": b, "c": c, "level": ["pqrs"[each] for each in level]}
    return Sample({**data, "y": y > 1.5 if classifies else y})


@settings(max_examples=25)
@given(problems())
def test_it_keeps_the_limits_and_never_costs_more_than_greedy_growth(problem):
    sample, config = problem
    tree, greedy = sample.grow(ahead(config)), sample.grow(config)
    assert cost(tree) <= cost(greedy) + 1e-9 * tl.training_cost(greedy.root)
    assert len(tl.leaves(tree)) <= (config.max_leaves or np.inf)
    assert config.max_depth is None or tl.depth(tree) <= config.max_depth
    for branch in branches(tree):
        weights = sorted(child.weight for child in branch.children)
        assert sum(weights) == pytest.approx(branch.weight)
        assert branch.weight >= (config.min_split or 0) - 1e-9
        assert weights[-2] >= (config.min_leaf or 0) - 1e-9


@settings(max_examples=25)
@given(problems())
def test_counts_equal_copies_in_any_order(problem):
    sample, config = problem
    rows = range(len(sample))
    sample = sample.weighted([1] * len(sample))
    heavier = sample.weighted((1 if i % 3 else 2 for i in rows), counts=True)
    copied = sample.take([*rows[::3], *rows[::-1]])
    assert_same_tree(heavier.grow(ahead(config)), copied.grow(ahead(config)), tolerance=1e-7)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_scale_of_weights_and_target_changes_no_split(scale):
    sample, config = noisy(classifies=False), ahead(tl.cart_regression(max_leaves=6))
    scaled = evolve(sample, data={**sample.data, "y": sample.data["y"] * scale})
    splits = [
        [branch.split for branch in branches(each.grow(config))]
        for each in (sample, scaled, sample.weighted([scale] * len(sample)))
    ]
    assert splits[0] == splits[1] == splits[2]


@pytest.mark.parametrize("limit", [{"max_depth": 2}, {"max_leaves": 4}])
@pytest.mark.parametrize("kind", [int, bool])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"impurity": lambda counts: 1 - np.sum((counts / counts.sum()) ** 3)},
        {"score": lambda candidate: -candidate.impurity_after},
        {"choose": lambda node, winners: max(winners, key=lambda winner: winner.score)},
        {"split_numeric": lambda column: [tl.Threshold(column.name, 0.25)]},
        {"split_categorical": tl.multiway},
        {"statistic": tl.medians(), "impurity": tl.absolute_error},
    ],
)
def test_it_sees_past_a_decoy(limit, kind, changes):
    sample, config = decoyed(kind), tl.cart(**limit, **changes)
    assert errors(sample.grow(config)) > 0 == errors(sample.grow(ahead(config)))


@pytest.mark.parametrize(
    "changes",
    [
        {"min_gain": 0.01},
        {"choose": tl.best_positive},
        {"score": tl.with_vetoes(tl.gain, lambda c: c.feature != "decoy" and not c.node.depth)},
        {"split_numeric": lambda c: tl.thresholds(c) if c.name == "decoy" or c.node.depth else ()},
    ],
)
def test_it_makes_no_split_that_the_configuration_forbids_at_that_node(changes):
    tree = decoyed().grow(ahead(tl.cart(max_depth=2, **changes)))
    assert tree.root.split.feature == "decoy"


@pytest.mark.parametrize(
    "config",
    [tl.cart(), tl.cart(missing=tl.surrogates()), tl.id3(), tl.c45(prune=None, choose=tl.best)],
    ids=["cart", "surrogates", "id3", "fractions"],
)
def test_a_better_tree_holds_the_rows_that_prediction_sends_to_it(config):
    sample, config = noisy(missing=0.1), evolve(config, max_leaves=8)
    tree = sample.grow(ahead(config))
    assert cost(tree) < cost(sample.grow(config))
    shares = tl.predict_proba(tree, sample.data).sum(axis=0)
    assert shares == pytest.approx(tree.root.tally)


def test_a_split_from_further_down_is_cut_in_the_middle_of_its_own_gap():
    data = {"x": [0, 1, 2, 3, 4, 5, 6, 7] * 2, "z": [0] * 8 + [1] * 8}
    data["y"] = [0, 0, 1, 1, 1, 1, 0, 0, 1, 1, 0, 0, 0, 0, 1, 0]
    sparse = Sample(data).take([0, 3, 4, 5, 6, 7, *range(8, 16)])
    tree = sparse.grow(ahead(tl.cart(max_leaves=6)))
    for path, node in tl.walk(tree):
        if node.children and node.split.feature == "x":
            seen = [
                x
                for x, z in zip(sparse.data["x"], sparse.data["z"], strict=True)
                if reaches(tree.root, path, {"x": x, "z": z})
            ]
            cut = node.split.value
            assert 2 * cut == max(x for x in seen if x <= cut) + min(x for x in seen if x > cut)
    assert cost(tree) < cost(sparse.grow(tl.cart(max_leaves=6)))


def reaches(node, path, record):
    for step in path:
        if (record[node.split.feature] > node.split.value) != step:
            return False
        node = node.children[step]
    return True


def test_a_split_too_wide_for_the_budget_gives_way_to_a_narrower_one():
    data = {"wide": list("pqrstu"), "narrow": list("vvwwww"), "y": list("aaabbb")}
    config = tl.id3(max_leaves=3)
    assert not Sample(data).grow(config).root.children
    assert Sample(data).grow(ahead(config)).root.split.feature == "narrow"


def test_bounds_that_are_handed_down_hold_without_clipping():
    sample = noisy(classifies=False)
    config = tl.monotone(tl.cart_regression(max_leaves=10), {"a": 1, "b": -1, "c": 1})
    tree = sample.grow(ahead(config))
    assert cost(tree) < cost(sample.grow(config))
    grid = [{"a": a, "b": b, "c": c, "level": "p"} for a, b, c in np.ndindex(12, 12, 12)]
    answers = tl.predict(tree, grid).reshape(12, 12, 12)
    assert all((sign * np.diff(answers, axis=i) >= 0).all() for i, sign in enumerate([1, -1, 1]))


def test_it_adds_no_leaf_below_its_share():
    sample, config = noisy(), tl.cart(max_leaves=4)
    known = Counter(leaf.weight for leaf in tl.leaves(sample.grow(config)))
    found = Counter(leaf.weight for leaf in tl.leaves(sample.grow(ahead(config, min_share=0.12))))
    assert min(found - known) >= 0.12 * len(sample)


@pytest.mark.parametrize("weight", [1, 1 / 2000])
def test_a_min_leaf_share_is_of_the_whole_tree(weight):
    sample = noisy().weighted([weight] * 150)
    tree = sample.grow(ahead(tl.cart(max_leaves=12, min_leaf=0.08)))
    assert min(leaf.weight for leaf in tl.leaves(tree)) >= 0.0799 * tree.root.weight


def test_it_lowers_the_cost_that_it_is_given():
    def with_rent(node):
        return node.risk + 1000

    assert not noisy().grow(ahead(tl.cart(max_depth=3), cost=with_rent)).root.children


def test_the_greedy_tree_stays_where_the_cost_cannot_tell_trees_apart():
    sample, config = noisy(), tl.cart(max_leaves=6)
    assert_same_tree(sample.grow(ahead(config, cost=lambda node: node.weight)), sample.grow(config))


def test_it_runs_under_a_pruner_and_on_bins():
    sample, config = noisy(), tl.cart(max_depth=2, bins=4, prune=tl.cross_validated(folds=3))
    assert errors(sample.grow(ahead(config))) < errors(sample.grow(config))


def all_prunings(tree):
    def either(branch, below):
        joined = [tuple(map(sum, zip(*each, strict=True))) for each in itertools.product(*below)]
        return [(1, tl.training_cost(branch)), *joined]

    return tl.fold(tree, lambda leaf: [(1, tl.training_cost(leaf))], either)


@settings(max_examples=40)
@given(trees().filter(lambda tree: len(tl.leaves(tree)) < 12), st.none() | st.integers(1, 6))
def test_the_cheapest_pruning_is_that_of_brute_force(tree, most):
    least = min(cost for leaves, cost in all_prunings(tree) if leaves <= (most or leaves))
    assert Budget(tl.training_cost, most).cheapest(tree.root).cost == pytest.approx(least)


@pytest.mark.parametrize("limits", [{}, {"max_leaves": 257}, {"max_depth": 11}])
def test_a_search_without_a_small_limit_is_refused(limits):
    with pytest.raises(ValueError, match="Set max_leaves to 256 or less, or max_depth to 10"):
        decoyed().grow(ahead(tl.cart(**limits)))


@pytest.mark.parametrize("option", [{"candidates": 0}, {"min_share": 5}, {"min_share": "5"}])
def test_a_bad_option_is_refused_by_name(option):
    with pytest.raises((TypeError, ValueError), match=next(iter(option))):
        tl.lookahead(**option)


@pytest.mark.parametrize("faulty", [lambda node: np.nan, lambda node: node.rows])
def test_a_faulty_cost_is_named(faulty):
    with pytest.raises(tl.PartError, match="the cost <lambda>"):
        decoyed().grow(ahead(tl.cart(max_depth=2), cost=faulty))


def test_a_search_is_a_value():
    config = ahead(tl.cart(max_leaves=8))
    assert {pickle.loads(pickle.dumps(config))} == {config}
    assert "lookahead(candidates=16, min_share=0.005, cost=training_cost)" in repr(config)


@pytest.mark.parametrize("limit", ["max_leaves", "max_depth"])
def test_a_search_that_passes_a_limit_is_refused(limit):
    def unlimited(training):
        return training.changed(**{limit: None}).fit()

    with pytest.raises(tl.PartError, match=f"unlimited .* {limit}=.*the config has 2"):
        tl.grow(tl.datasets.penguins(), "species", tl.cart(search=unlimited, **{limit: 2}))

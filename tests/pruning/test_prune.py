import pytest
from attrs import evolve, frozen

import treelib_fp as tl
from tests.pruning.cases import CONFIGS, noisy
from treelib_fp.pruning import distribution
from treelib_fp.testing import assert_same_tree

RECORDS = noisy(80)
TREE = tl.grow(RECORDS, "y", tl.cart())


@pytest.mark.parametrize(
    "pruner",
    [
        tl.collapse,
        tl.pessimistic(raising=False),
        tl.in_turn(tl.cost_complexity(cp=0.02), tl.shrink()),
        tl.cut_where(lambda branch: branch.weight < 10),
        lambda tree, training: training.tree(tl.Leaf(*tree.root.figures)),
    ],
)
def test_a_pruner_that_reads_tallies_needs_no_data(pruner):
    assert_same_tree(tl.prune(TREE, pruner), tl.grow(RECORDS, "y", tl.cart(prune=pruner)))


@pytest.mark.parametrize(
    "pruner",
    [
        tl.cross_validated(),
        tl.in_turn(tl.collapse, tl.pessimistic()),
        lambda tree, training: training.site,
    ],
)
def test_a_pruner_that_reads_rows_asks_for_them(pruner):
    with pytest.raises(tl.DataError, match=r"prune\(tree, pruner, data, target\)"):
        tl.prune(TREE, pruner)


@pytest.mark.parametrize("preset", [tl.cart, tl.cart_regression])
@pytest.mark.parametrize(
    "changes",
    [{"max_depth": 2}, {"min_leaf": 2}, {"missing": tl.surrogates()}, {"prune": tl.shrink()}],
    ids=str,
)
def test_only_the_tree_of_a_plain_preset_needs_no_config(preset, changes):
    pruner = tl.cross_validated(folds=3)
    plain = tl.from_json(tl.to_json(tl.grow(RECORDS, "y", preset())))
    expected = tl.grow(RECORDS, "y", preset(prune=pruner))
    assert_same_tree(tl.prune(plain, pruner, RECORDS[::-1], "y"), expected)
    other = tl.grow(RECORDS, "y", preset(**changes))
    with pytest.raises(tl.DataError, match=r"data, target, config\)"):
        tl.prune(other, pruner, RECORDS, "y")


def test_a_c45_tree_is_pruned_with_its_config_or_not_at_all():
    penguins, config, pruner = tl.datasets.penguins(), tl.c45(prune=None), tl.cross_validated()
    tree = tl.grow(penguins, "species", config)
    with pytest.raises(tl.DataError, match=r"data, target, config\)"):
        tl.prune(tree, pruner, penguins, "species")
    expected = tl.grow(penguins, "species", tl.c45(prune=pruner))
    assert tl.prune(tree, pruner, penguins, "species", config) == expected


def test_raising_in_small_batches_changes_nothing(monkeypatch):
    records = noisy(300)
    whole = tl.grow(records, "y", tl.c45())
    monkeypatch.setattr(distribution, "MOST_FRACTIONS", 50)
    assert_same_tree(tl.grow(records, "y", tl.c45()), whole)


def test_impurities_are_never_mixed():
    with pytest.raises(ValueError, match="by entropy, and the tree by gini"):
        tl.prune(TREE, tl.pessimistic(), RECORDS, "y", tl.c45())
    config = tl.cart(impurity=lambda counts: 2 * tl.gini(counts))
    own = tl.grow(RECORDS, "y", config)
    with pytest.raises(tl.DataError, match=r"data, target, config\)"):
        tl.prune(own, tl.pessimistic(), RECORDS, "y")
    assert tl.prune(own, tl.pessimistic(), RECORDS, "y", config).root.impurity == own.root.impurity


@pytest.mark.parametrize("preset", [tl.cart, tl.cart_regression])
def test_shrunk_answers_need_their_config_only_if_rows_are_read(preset):
    tree = tl.grow(RECORDS, "y", preset(prune=tl.shrink()))
    assert tl.prune(tree, tl.collapse, RECORDS, "y") == tl.prune(tree, tl.collapse)
    with pytest.raises(tl.DataError, match=r"shrinkage .* data, target, config\)"):
        tl.prune(tree, tl.cross_validated(), RECORDS, "y")


def test_a_bare_test_of_a_branch_is_a_pruner():
    def light(branch):
        return branch.weight < 10

    expected = tl.prune(TREE, tl.cut_where(light))
    assert tl.prune(TREE, light) == tl.prune(TREE, tl.in_turn(light)) == expected != TREE


def test_cross_validation_refuses_other_rows_than_the_trees():
    with pytest.raises(tl.DataError, match=r"weight 80 and .* these have 50"):
        tl.prune(TREE, tl.cross_validated(), RECORDS[:50], "y", tl.cart())


def test_a_test_sees_the_children_as_they_are_pruned():
    twigs = tl.cut_where(lambda branch: not any(child.children for child in branch.children))
    assert tl.prune(TREE, twigs).root == tl.Leaf(*TREE.root.figures)


def test_a_chain_binds_its_steps_and_keeps_their_order():
    calls = []

    @frozen
    class noting:
        name: object

        def bind(self, schema):
            return noting((self.name, schema.weight))

        def __call__(self, tree, training):
            calls.append(self.name)
            return tree

    tl.grow(RECORDS, "y", tl.cart(prune=tl.in_turn(noting("a"), tl.in_turn(noting("b")))))
    assert calls == [("a", 80), ("b", 80)]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tl.prune(TREE, lambda tree: tree), tl.PartError, "True or False"),
        (lambda: tl.prune(TREE, tl.shrink), TypeError, r"shrink\(\)"),
        (lambda: tl.in_turn([tl.collapse]), TypeError, "a pruner is a function"),
        (lambda: tl.prune(tl.collapse, TREE), TypeError, "expected a Tree"),
        (lambda: tl.prune(TREE, tl.collapse, RECORDS), TypeError, "needs its target"),
        (lambda: tl.prune(TREE, lambda tree, training: None), tl.PartError, "not a tree"),
        (lambda: tl.prune(TREE, tl.cut_where(lambda branch: 1 / 0)), tl.PartError, "ZeroDiv"),
        (lambda: tl.cost_complexity(cp=-1), ValueError, "cp must be"),
        (lambda: tl.shrink(strength=float("nan")), ValueError, "strength must be"),
    ],
)
def test_a_mistake_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


COUNTS = [1, 2, 5, 3] * 20


@pytest.mark.parametrize("counts", [True, False])
@pytest.mark.parametrize("name", ["cart", "id3", "fractions", "regression with fractions"])
def test_a_tree_that_left_its_observations_open_takes_them_from_its_rows(name, counts):
    config = evolve(CONFIGS[name], choose=tl.best)  # C4.5's price of a cut counts observations
    records, reading = noisy(80, config), {"weights": COUNTS, "counts": counts}
    tree = tl.grow(records, "y", config, weights=COUNTS)
    expected = tl.prune(tl.grow(records, "y", config, **reading), tl.shrink())
    for given in None, config:
        assert_same_tree(tl.prune(tree, tl.shrink(), records, "y", given, **reading), expected)
    with pytest.raises(tl.DataError, match="learns it from refit"):
        tl.prune(tree, tl.shrink(), records[:40], "y", weights=COUNTS[:40], counts=counts)


@pytest.mark.parametrize("counts", [True, False])
def test_observations_are_never_mixed(counts):
    config, split = tl.cart(max_depth=2), tl.Threshold("b", 0.0)
    reading = {"weights": COUNTS, "counts": counts}
    other = tl.grow(RECORDS, "y", config, weights=COUNTS, counts=not counts)
    with pytest.raises(tl.DataError, match="counts= that grew it"):
        tl.force_split(other, (0,), split, RECORDS, "y", config, **reading)
    with pytest.raises(tl.DataError, match="counts= that grew it"):
        tl.prune(other, tl.pessimistic(), RECORDS, "y", config, **reading)
    undecided = tl.grow(RECORDS, "y", config, weights=COUNTS)
    root = tl.force_split(undecided, (0,), split, RECORDS, "y", config, **reading).root
    assert root.observations == sum(child.observations for child in root.children)

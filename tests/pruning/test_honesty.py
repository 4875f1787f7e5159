import attrs
import numpy as np
import pytest

import treelib_fp as tl
from tests.benchmarks.causal import causal, trial

TRIAL = trial(0, 600, gap=3, width=4)[0]
REGRESSION = tl.cart_regression(search=tl.honest(), max_depth=3, prune=tl.cross_validated(folds=3))
CONFIGS = pytest.mark.parametrize("config", [causal(), REGRESSION], ids=["causal", "regression"])


def splits(tree):
    return tree.flat.splits.objects(tree.layout.features)


def estimating(config, table=TRIAL, **reading):
    """The rows that the search keeps back."""
    kept = []

    class Spy(tl.honest):
        def halves(self, training):
            kept.append((found := super().halves(training))[1])
            return found

    tl.grow(table, "y", attrs.evolve(config, search=Spy(), max_depth=0), **reading)
    return kept[0]


def scrambled(config):
    """The trial with other outcomes in the half that estimates."""
    y, kept = TRIAL["y"].copy(), estimating(config).index
    y[kept] = np.random.default_rng(0).normal(50, 20, len(kept))
    return TRIAL | {"y": y}


@CONFIGS
def test_the_half_that_estimates_has_no_say_in_growth_pruning_or_edits(config):
    def shapes(table):
        full = tl.grow(table, "y", attrs.evolve(config, prune=None))
        return [
            *map(splits, (full, tl.grow(table, "y", config))),
            splits(tl.prune(full, tl.cost_complexity(cp=0.02))),
            splits(tl.prune(full, tl.cross_validated(folds=2), table, "y", config)),
            splits(tl.force_split(full, (), tl.Threshold("x1", 0.0), table, "y", config)),
            tl.rank_splits(table, "y", config, path=(0,), tree=full)[0].split,
            tl.loss_table(table, "y", config),
        ]

    found = shapes(TRIAL)
    assert found == shapes(scrambled(config))
    assert len(found[0]) > len(found[1]) > 1


def test_nodes_answer_with_the_means_of_the_other_half():
    tree, kept = tl.grow(TRIAL, "y", REGRESSION), estimating(REGRESSION).index
    ids = tl.apply(tree, TRIAL)[kept]
    means = np.bincount(ids, TRIAL["y"][kept]) / np.bincount(ids)
    assert [leaf.value for leaf in tl.leaves(tree)] == pytest.approx(means)


@CONFIGS
def test_pruning_afterwards_gives_the_tree_of_pruning_at_once(config):
    unpruned = attrs.evolve(config, prune=None)
    later = tl.prune(tl.grow(TRIAL, "y", unpruned), config.prune, TRIAL, "y", unpruned)
    assert later == tl.grow(TRIAL, "y", config)


@CONFIGS
def test_refit_takes_all_of_new_rows_and_half_of_the_trees_own(config):
    tree, new = tl.grow(TRIAL, "y", config), trial(1, 600, gap=3, width=4)[0]
    assert tl.refit(tree, TRIAL, "y", config) == tree
    assert tl.refit(tree, new, "y", config).root.weight == 600
    with pytest.raises(tl.DataError, match="to stay honest"):
        tl.prune(tree, tl.reduced_error(), new, "y", config)


def test_a_tree_knows_its_rows_when_it_is_refitted_without_adjustment():
    tree = tl.grow(TRIAL, "y", causal())
    plain = attrs.evolve(causal(), statistic=attrs.evolve(causal().statistic, adjust=False))
    seen, found = tree.root.tally, tl.refit(tree, TRIAL, "y", plain).root
    assert found.weight == 300
    assert found.value == pytest.approx(seen.treated_mean - seen.control_mean)


def test_a_cut_tree_still_knows_its_rows_in_any_unit():
    table = TRIAL | {"y": TRIAL["y"] * 1e9}
    tree = tl.cut(tl.grow(table, "y", causal(prune=None)), ())
    assert tl.refit(tree, table, "y", causal()).root.weight == 300


def test_a_test_may_not_cut_by_the_estimates():
    tree = tl.grow(TRIAL, "y", causal(prune=None))

    def is_flat(branch):
        return np.ptp([child.value for child in branch.children]) < 1

    with pytest.raises(tl.DataError, match="goes by the estimated effects"):
        tl.prune(tree, is_flat)
    assert len(tl.prune(tree, lambda branch: branch.weight < 250).flat) == 3
    assert 1 < len(tl.prune(tree, is_flat, TRIAL, "y", causal()).flat) < len(tree.flat)


def test_shrinking_works_on_the_estimates():
    tree = tl.grow(TRIAL, "y", causal())
    config = causal(prune=tl.in_turn(causal().prune, tl.shrink(300)))
    assert tl.grow(TRIAL, "y", config) == tl.prune(tree, tl.shrink(300)) != tree


def test_halves_are_even_in_arms_and_follow_the_seed_but_not_the_order_of_rows():
    kept = estimating(causal())
    assert abs(2 * TRIAL["treated"][kept.index].sum() - TRIAL["treated"].sum()) <= 1
    backward = {name: column[::-1] for name, column in TRIAL.items()}
    assert sorted(estimating(causal(), backward).target) == sorted(kept.target)
    assert tl.grow(TRIAL, "y", tl.seeded(causal(), 1)) != tl.grow(TRIAL, "y", causal())


def test_groups_and_the_copies_of_a_bootstrap_stay_in_one_half():
    groups = np.arange(600) // 6
    assert set(np.bincount(groups[estimating(causal(), groups=groups).index])) == {0, 6}
    shared = []

    class Spy(tl.honest):
        def halves(self, training):
            own, kept = super().halves(training)
            shared.append((set(own.site.rows.index) & set(kept.index), kept.weights.max() > 1))
            return own, kept

    tl.grow_forest(TRIAL, "y", causal(search=Spy(), max_depth=0), trees=2)
    assert shared == [(set(), True)] * 2


def test_any_search_can_be_honest_and_a_test_keeps_its_p_value():
    days = tl.datasets.penguins()
    config = tl.cart(search=tl.honest(tl.lookahead()), max_depth=2)
    assert tl.grow(days, "species", config).root.weight == 172
    config = tl.ctree(search=tl.honest())
    tree = tl.grow(days, "species", config)
    assert (
        tl.prune(tree, tl.collapse, days, "species", config).root.p_value == tree.root.p_value > 0
    )

from itertools import product

import numpy as np
import pytest
from attrs import evolve

import treelib_fp as tl
from tests.pruning.cases import CONFIGS, folds_of, noisy, splits


def prunings(tree):
    def either(branch, below):
        kept = (evolve(branch, children=each) for each in product(*below))
        return [tl.Leaf(*branch.figures), *kept]

    return [evolve(tree, root=root) for root in tl.fold(tree, lambda leaf: [leaf], either)]


@pytest.mark.parametrize("name", ["cart", "id3", "surrogates", "regression"])
@pytest.mark.parametrize("seed", [1, 2])
def test_it_keeps_the_smallest_subtree_of_least_held_out_loss(name, seed):
    config = evolve(CONFIGS[name], max_leaves=10)
    tree, held_out = tl.grow(noisy(80, config), "y", config), noisy(50, config, seed)
    held_out += [{**record, "c": "new"} for record in held_out[:9]]
    truth = np.array([record["y"] for record in held_out])

    def merit(tree):
        given = tl.predict(tree, held_out)
        losses = given != truth if tree.classes else (given - truth) ** 2
        return losses.sum().round(9), len(tl.leaves(tree))

    pruned = tl.prune(tree, tl.reduced_error(), held_out, "y")
    assert pruned == min(prunings(tree), key=merit)
    assert pruned == tl.prune(tree, tl.reduced_error(), held_out, "y", config)


def test_costs_and_weights_count_and_a_new_class_is_an_error_anywhere():
    data, new = {"x": [1, 1, 2], "y": list("aab")}, {"x": [2, 2, 2, 2], "y": list("aabc")}

    def size(config, **reading):
        tree = tl.grow(data, "y", config)
        return len(tl.leaves(tl.prune(tree, tl.reduced_error(), new, "y", **reading)))

    assert size(tl.cart()) == 1
    assert size(tl.cart(), weights=[1, 1, 3, 1]) == 2
    assert (
        size(tl.with_costs(tl.cart(), {("a", "b"): 0.6, ("b", "a"): 1.1}), weights=[1, 1, 1.5, 1])
        == 2
    )


@pytest.mark.parametrize("groups", [None, np.arange(300) // 10])
def test_in_a_config_it_grows_on_some_rows_and_prunes_on_the_others(groups):
    records, pruner = noisy(300), tl.reduced_error()
    fold = folds_of(records, 3, groups=groups)[0]
    seen, unseen = ([records[i] for i in rows.index] for rows in fold)
    tree = tl.grow(records, "y", tl.cart(prune=pruner), groups=groups)
    assert splits(tree) == splits(tl.prune(tl.grow(seen, "y", tl.cart()), pruner, unseen, "y"))
    assert (len(unseen), tree.root.weight) == (100, 300)


def test_it_asks_for_rows():
    with pytest.raises(tl.DataError, match=r"prune\(tree, pruner, data, target\)"):
        tl.prune(tl.grow(noisy(20), "y", tl.cart()), tl.reduced_error())


def rare(seed):
    random = np.random.default_rng(seed)
    x = random.random(2000)
    return {"x": x, "y": random.random(2000) < np.where(x > 0.7, 0.15, 0.01)}


BALANCED = tl.cart(statistic=tl.class_counts(weights="balanced"), max_depth=1)


@pytest.mark.parametrize("plain", [tl.cart(max_depth=1), BALANCED])
def test_it_takes_the_config_of_a_tree_with_costs(plain):
    config = tl.with_costs(plain, {(True, False): 2 if plain is BALANCED else 20})
    tree = tl.grow(rare(0), "y", config)
    assert len(tl.leaves(tl.prune(tree, tl.reduced_error(), rare(1), "y", config))) == 2
    remeasured = {**rare(0), "y": rare(0)["y"] | (np.arange(2000) < 5)}
    assert tl.prune(tree, tl.reduced_error(), remeasured, "y", config) == tree


@pytest.mark.parametrize("weights", ["balanced", {True: 20}])
@pytest.mark.parametrize("reading", [{}, {"weights": [1, 2] * 1000}])
def test_class_weights_are_never_ignored(weights, reading):
    config = tl.cart(statistic=tl.class_counts(weights=weights), max_depth=1)
    tree, new = tl.grow(rare(0), "y", config, **reading), rare(1)
    assert tl.prune(tree, tl.reduced_error(), new, "y", **reading) == tree
    assert len(tl.leaves(tl.prune(tree, tl.reduced_error(), new, "y", config, **reading))) == 2


def test_class_weights_apply_beside_a_class_that_the_tree_lacks():
    grown, new = ({**x, "y": np.where(x["y"], "rare", "usual")} for x in (rare(0), rare(1)))
    new["y"][0] = "other"
    tree = tl.grow(grown, "y", tl.cart(statistic=tl.class_counts(weights="balanced"), max_depth=1))
    assert len(tl.leaves(tl.prune(tree, tl.reduced_error(), new, "y"))) == 2


def test_a_converted_tree_with_class_weights_needs_its_config():
    from sklearn.tree import DecisionTreeClassifier

    x, y = np.arange(40.0)[:, None], np.arange(40) % 5 == 0
    tree = tl.from_sklearn(DecisionTreeClassifier(class_weight="balanced").fit(x, y))
    with pytest.raises(tl.DataError, match="class weights"):
        tl.prune(tree, tl.reduced_error(), x, y)

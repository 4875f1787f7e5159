import csv
import json
import os
import pickle
from itertools import pairwise, product
from pathlib import Path

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

import treelib_fp as tl
from tests.pruning.cases import chain, grown, noisy, paths
from treelib_fp.testing import assert_same_tree


def every_subtree(tree):
    """The (risk, leaves) of every way to prune a tree."""
    return tl.fold(
        tree,
        lambda leaf: {(leaf.risk, 1)},
        lambda branch, below: (
            {(branch.risk, 1)}
            | {tuple(map(sum, zip(*mix, strict=True))) for mix in product(*below)}
        ),
    )


def risk(tree):
    return sum(leaf.risk for leaf in tl.leaves(tree))


@settings(max_examples=40)
@given(grown(max_leaves=12))
def test_the_path_equals_brute_force(case):
    tree = case[-1]
    path, subtrees = tl.pruning_path(tree), every_subtree(tree)
    between = [(a.alpha + b.alpha) / 2 for a, b in pairwise(path)] + [2 * path[-1].alpha + 1]
    for step, inside in zip(path, between, strict=True):
        for alpha in step.alpha, inside:
            least = min(r + alpha * n for r, n in subtrees)
            assert step.leaves == min(n for r, n in subtrees if r + alpha * n <= least + 1e-9)
            assert step.risk + alpha * step.leaves == pytest.approx(least)


@settings(max_examples=30)
@given(grown(), st.booleans())
def test_the_path_is_nested_and_each_cp_gives_its_tree(case, squared):
    tree = case[-1]
    loss = (tl.brier_loss if tree.classes else tl.squared_loss) if squared else None
    path = tl.pruning_path(tree, loss=loss)
    assert (path[0].alpha, path[-1].leaves) == (0, 1)
    for larger, smaller in pairwise(path):
        assert larger.alpha < smaller.alpha
        assert paths(smaller.tree) < paths(larger.tree)
    for step in path:
        assert len(tl.leaves(step.tree)) == step.leaves
        assert tl.prune(tree, tl.cost_complexity(cp=step.cp, loss=loss)) == step.tree


@settings(max_examples=30)
@given(grown(), st.data())
def test_not_growing_what_must_be_pruned_changes_nothing(case, data):
    records, config, tree = case
    cp = data.draw(st.sampled_from([0.01, 0.1, *(step.cp for step in tl.pruning_path(tree))]))
    pruner = tl.in_turn(tl.cost_complexity(cp=cp))
    assert_same_tree(tl.grow(records, "y", evolve(config, prune=pruner)), tl.prune(tree, pruner))


def test_futile_nodes_are_not_grown():
    def nodes(pruner):
        seen = []
        tl.grow(noisy(200), "y", tl.cart(prune=pruner), progress=seen.append)
        return seen[-1].nodes

    assert nodes(tl.in_turn(tl.cost_complexity(cp=0.1), tl.collapse)) < nodes(None) / 3


def test_subtrees_that_tie_fall_in_one_step():
    data = {"x": [1, 2, 3, 4], "y": [0.1, 0.2, 100.1, 100.2]}
    path = tl.pruning_path(tl.grow(data, "y", tl.cart_regression()))
    assert [step.leaves for step in path] == [4, 2, 1]


def test_a_split_that_saves_nothing_stays_if_those_below_pay_for_it():
    xor = [(a, b, a != b) for a in (0, 1) for b in (0, 1)]
    tree = tl.grow(xor, -1, tl.cart(prune=tl.cost_complexity(cp=0.3)))
    assert [(step.cp, step.leaves) for step in tl.pruning_path(tree)] == [(0, 4), (1 / 3, 1)]


def test_the_path_on_the_brier_loss_has_the_alphas_of_scikit_learn():
    from sklearn.datasets import load_breast_cancer
    from sklearn.tree import DecisionTreeClassifier

    x, y = load_breast_cancer(return_X_y=True)
    theirs = DecisionTreeClassifier(max_depth=3, min_samples_leaf=15, random_state=0)
    path = tl.pruning_path(tl.grow(x, y, tl.cart(max_depth=3, min_leaf=15)), loss=tl.brier_loss)
    alphas = theirs.cost_complexity_pruning_path(x, y).ccp_alphas
    assert [step.alpha / len(y) for step in path] == pytest.approx(alphas)


def test_a_step_is_a_value():
    step = tl.pruning_path(tl.grow(noisy(60), "y", tl.cart()))[1]
    assert pickle.loads(pickle.dumps(step)) in {step}
    assert risk(step.tree) == step.risk


@pytest.mark.parametrize(("saving", "steps"), [(lambda i: i + 1, 5001), (lambda i: 5000 - i, 2)])
def test_depth_is_no_limit(saving, steps):
    tree = chain(5000, saving)
    assert len(path := tl.pruning_path(tree)) == steps
    assert path[0].tree == tree
    assert tl.depth(path[1].tree) == steps - 2
    assert tl.depth(tl.prune(tree, tl.shrink())) == 5000
    assert tl.depth(tl.prune(tree, tl.cut_where(lambda branch: branch.weight < 11))) == 4991


@pytest.mark.parametrize(
    "pruner", [tl.cost_complexity(), tl.collapse, tl.pessimistic(raising=False)]
)
def test_a_tree_built_without_risks_keeps_its_perfect_split(pruner):
    layout = tl.Layout((tl.Feature("x"),), ("x", "y"), ("y",))
    sides = tl.Leaf("a", 9, 0, (9, 0)), tl.Leaf("b", 9, 0, (0, 9))
    root = tl.Branch(tl.Threshold("x", 1.5), sides, tl.Fallback(), "a", 18, 0.5, (9, 9))
    assert len(tl.leaves(tl.prune(tl.Tree(root, layout, ("a", "b")), pruner))) == 2


def goldens():
    if not (folder := os.environ.get("TREELIB_FP_REFERENCE")):
        reason = "TREELIB_FP_REFERENCE does not name the folder of rpart's results"
        return [pytest.param(None, marks=pytest.mark.skip(reason=reason), id="unset")]
    files = sorted(Path(folder, "rpart").glob("*.json"))
    kept = [file for file in files if json.loads(file.read_text())["matches"]["cp_table"]]
    return [pytest.param(file, id=file.stem) for file in kept]


@pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning")
@pytest.mark.parametrize("golden", goldens())
def test_the_path_is_the_cp_table_of_rpart(golden):
    folder = golden.parent.parent / "data"
    about = json.loads((folder / "index.json").read_text())[golden.stem]
    with (folder / f"{golden.stem}.csv").open(encoding="utf-8") as file:
        records = list(csv.DictReader(file))
    config = (tl.cart if about["classes"] else tl.cart_regression)(
        min_split=20,
        min_leaf=7,
        max_depth=30,
        choose=tl.best_positive,
        missing=tl.surrogates(),
        prune=tl.cost_complexity(cp=0.01),
    )
    as_text = about["categorical"] + [about["target"]] * bool(about["classes"])
    tree = tl.grow(records, about["target"], config, categorical=as_text)
    ours = [
        {
            "cp": step.cp or 0.01,
            "n_splits": step.leaves - 1,
            "rel_error": step.risk / tree.root.risk,
        }
        for step in reversed(tl.pruning_path(tree))
    ]
    theirs = json.loads(golden.read_text())["cp_table"]
    assert ours == [pytest.approx(row, abs=1e-9) for row in theirs]

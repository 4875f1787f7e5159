import html
import pickle
import re

import numpy as np
import pytest
from attrs import evolve

import treelib_fp as tl
from tests.export import made
from treelib_fp.table.read import read_record
from treelib_fp.tree.layout import Feature

ROWS = made.probes(40)


@pytest.mark.parametrize("seed", range(12))
def test_the_rule_that_applies_is_that_of_the_rows_leaf(seed):
    rules = tl.rules(tree := made.made(seed, depth=3))
    assert [rule.value for rule in rules] == [leaf.value for leaf in tl.leaves(tree)]
    for row, leaf in zip(ROWS, tl.apply(tree, ROWS), strict=True):
        assert [rule.leaf for rule in rules if rule(row)] == ([leaf] if leaf >= 0 else [])


@pytest.mark.parametrize("seed", range(40))
def test_conditions_hold_only_of_rows_that_reach_the_leaf(seed):
    tree = made.made(seed, surrogates=False, depth=3)
    rows = [read_record(row, tree.layout, tree.features) for row in ROWS]
    features, leaves = tree.layout.by_name, tl.apply(tree, ROWS)
    for rule in tl.rules(tree):
        if not any(isinstance(x, tl.Described) for x in rule.conditions):
            for row, leaf in zip(rows, leaves, strict=True):
                assert leaf == rule.leaf or not all(
                    x.holds(row[x.feature], features[x.feature])
                    or (row[x.feature] is None and x.feature in rule.or_missing)
                    for x in rule.conditions
                )


def test_a_row_that_is_shared_out_has_a_share_in_several_rules():
    rules, row = tl.rules(tree := made.chain(3, (0.25, 0.75))), {"x": None}
    shares = np.array([rule.share(row) for rule in rules])
    assert not any(rule(row) for rule in rules)
    mean = shares @ [leaf.shares for leaf in tl.leaves(tree)]
    assert mean == pytest.approx(tl.predict_proba(tree, [row])[0])


def test_conditions_are_merged_by_feature():
    tree = tl.grow({"age": [28, 32, 44, 46, None], "y": list("abbaa")}, "y", tl.cart())
    rule = next(rule for rule in tl.rules(tree) if rule.value == "b")
    assert str(rule) == "if 30 < age <= 45 then y = b  [n=2, support 40%, confidence 100%]"
    assert (rule.conditions, rule.support, rule.confidence) == ((tl.Range("age", 30, 45),), 0.4, 1)
    assert pickle.loads(pickle.dumps(rule)) == rule
    assert sum("or missing" in str(rule) for rule in tl.rules(tree)) == 1


def test_a_rule_lists_the_levels_that_can_reach_its_leaf():
    a, b = made.leaf(1, 0), made.leaf(0, 1)
    inner = made.branch(tl.Subset("x", ["p", "s"], ["q"]), a, b, unseen=(0.0, 1.0))
    root = made.branch(tl.Subset("x", ["s"]), a, inner)
    rules = tl.rules(made.tree_of(root, Feature("x", "category", tuple("pqrs"))))
    assert [rule.conditions[0].values for rule in rules] == [("s",), ("p",), ("q",)]
    assert [rule.by_fallback for rule in rules] == [(), (), (tl.OneOf("x", ("r",)),)]
    assert str(rules[2]).startswith("if (x = q or by fallback = r) then")


@pytest.mark.parametrize("config", [tl.cart(), tl.cart(split_categorical=tl.one_vs_rest)])
def test_named_levels_are_those_of_training_and_fallbacks_are_all_the_others(config):
    chance, levels = np.random.default_rng(0), [f"v{i}" for i in range(30)]
    data = {"x": chance.choice(levels, 120), "z": chance.integers(0, 4, 120)}
    tree = tl.grow(data, chance.choice(["a", "b"], 120), config)
    grid = [{"x": x, "z": z} for x in tree.layout.by_name["x"].levels for z in range(4)]
    reached, trained, features = tl.apply(tree, grid), tl.apply(tree, data), tree.layout.by_name
    for rule in tl.rules(tree):
        fallen = {level for each in rule.by_fallback for level in each.values}
        assert not fallen & set(data["x"][trained == rule.leaf])
        for row, leaf in zip(grid, reached, strict=True):
            assert (leaf == rule.leaf) == all(
                x.holds(row[x.feature], features[x.feature])
                or (x.feature == "x" and row["x"] in fallen)
                for x in rule.conditions
            )


def test_a_rule_shows_what_was_seen_and_what_is_only_weight():
    moved = tl.Leaf("b", 100.0, 0.5, (44.0, 56.0), 44.0, (0.26, 0.74), 30.0)
    root = evolve(made.branch(tl.Threshold("x", 1), moved, made.leaf(100, 0)), observations=130.0)
    rule = tl.rules(made.tree_of(root))[0]
    assert (rule.observations, rule.weight, rule.confidence) == (30, 100, 0.74)
    assert str(rule).endswith(
        "[n=30, weight 100, support 50% by weight, confidence 56% (adjusted to 74%)]"
    )


def test_a_run_of_ordered_levels_is_a_range():
    sizes = ["S", "M", "L", "XL"]
    tree = tl.grow({"x": sizes, "y": list("abba")}, "y", tl.cart(), ordered={"x": sizes})
    assert [str(x).split(" then")[0] for x in tl.rules(tree)] == [
        "if x = S",
        "if S < x <= L",
        "if x = XL",
    ]


def test_a_split_that_describes_itself_is_quoted_and_run():
    root = made.branch(made.Oblique((1, 1), 2), made.leaf(1, 0), made.leaf(0, 1))
    _, rule = tl.rules(made.tree_of(root, Feature("x"), Feature("z")))
    assert str(rule).startswith("if x + z > 2 then y = b")
    assert (rule({"x": 1, "z": 2}), rule({"x": 1, "z": 1})) == (True, False)


def test_depth_is_no_limit():
    rule = tl.rules(made.chain(5000))[-2]
    assert rule.conditions == (tl.Range("x", 4998.5, 4999.5),)
    assert rule({"x": 4999}) is True
    assert str(tl.rules(made.chain(0))[0]).startswith("always y = a")


def test_rules_print_one_a_line():
    rules = tl.rules(tl.grow(tl.datasets.play_tennis(), "play", tl.id3()))
    assert str(rules).splitlines() == [str(rule) for rule in rules]


def test_a_notebook_shows_the_rules_as_a_table_that_ends_with_their_text():
    page = tl.rules(tl.grow({"<x>": [1, 2]}, [*"ab"], tl.cart()))._repr_html_()
    headings, first, _ = (re.findall(r">([^<>]+)</t[hd]>", line) for line in page.split("<tr>")[1:])
    assert (headings[1], first[1]) == ("value", "a")
    assert headings[-1] == "rule"
    assert html.unescape(first[-1]).endswith("<= 1.5")
    assert "<x>" not in page

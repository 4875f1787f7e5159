"""Every export agrees with `predict` on trees that the presets grow from awkward tables."""

import random
from functools import cache

import pytest

import treelib_fp as tl
from tests.export import made
from tests.export.databases import assert_agrees

CONFIGS = {
    "id3": tl.id3(max_depth=3),
    "id3 on numbers": tl.id3(split_numeric=tl.multiway, max_depth=2),
    "c45": tl.c45(max_depth=4, prune=tl.collapse),
    "cart": tl.cart(max_depth=4),
    "one against the rest": tl.cart(split_categorical=tl.one_vs_rest, max_depth=4),
    "surrogates": tl.cart(missing=tl.surrogates(), max_depth=3),
    "regression": tl.cart_regression(max_depth=4),
    "regression with fractions": tl.cart_regression(missing=tl.fractions, max_depth=3),
}
ROWS = made.probes(60, seed=99)


@pytest.fixture(params=[(name, seed) for name in CONFIGS for seed in range(2)], ids=str)
def tree(request):
    return grown(*request.param)


@cache
def grown(name, seed):
    chance, rows = random.Random(f"{name} {seed}"), made.probes(80, seed, holes=0.1 * (seed % 2))
    rows = [row | {"tl_node": None} if row["tl_node"] == "o" else row for row in rows]
    targets = [1e-9, 0.1, 7.0] if "regression" in name else chance.sample(made.AWKWARD, 3)
    return tl.grow(
        rows,
        chance.choices(targets, k=len(rows)),
        CONFIGS[name],
        categorical=["zip"],
        ordered={"tl_node": made.LAYOUT.by_name["tl_node"].levels},
        na=made.LAYOUT.na,
    )


def test_json_gives_the_tree_back(tree):
    assert tl.from_json(tl.to_json(tree)) == tree


def test_rules_agree_with_predict(tree):
    rules, rows = tl.rules(tree), ROWS[:20]
    for row, value, leaf in zip(rows, tl.predict(tree, rows), tl.apply(tree, rows), strict=True):
        shares = [rule.share(row) for rule in rules]
        assert max(shares) == pytest.approx(shares[leaf] if leaf >= 0 else 0)
        assert all(rule.value == value for rule in rules if rule(row))


def test_sql_agrees_with_predict(tree, db):
    assert tl.depth(tree) > 1
    db.load(made.SQL_TYPES, ROWS)
    assert_agrees(db, tree, ROWS)

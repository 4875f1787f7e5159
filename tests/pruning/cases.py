"""Small tables and trees for the tests of pruning and editing."""

from functools import cache

import numpy as np
from attrs import evolve
from hypothesis import strategies as st

import treelib_fp as tl

CONFIGS = {
    "cart": tl.cart(),
    "id3": tl.id3(),
    "fractions": tl.c45(prune=None, split_numeric=tl.thresholds),
    "surrogates": tl.cart(missing=tl.surrogates()),
    "regression": tl.cart_regression(),
    "regression with fractions": tl.cart_regression(missing=tl.fractions, min_leaf=2),
}


def noisy(rows, config=CONFIGS["cart"], seed=0):
    """Records of two numbers and a category, some missing, with a noisy target `y`."""
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, rows)).round(1)
    c = random.choice(5, rows, p=[0.4, 0.3, 0.2, 0.07, 0.03])
    y = (a + (c % 2) * b + random.normal(size=rows)).round(1)
    if config.statistic.classifies:
        y = np.digitize(y, [-0.5, 0.7])
    cells = zip(a.tolist(), b.tolist(), ["pqrst"[i] for i in c], strict=True)
    return [
        {name: None if random.random() < 0.1 else x for name, x in zip("abc", row, strict=True)}
        | {"y": answer}
        for row, answer in zip(cells, y.tolist(), strict=True)
    ]


@st.composite
def grown(draw, most_rows=40, **limits):
    """Records, a configuration, and their tree."""
    config = evolve(draw(st.sampled_from(list(CONFIGS.values()))), **limits)
    records = noisy(draw(st.integers(8, most_rows)), config, draw(st.integers(0, 10**6)))
    return records, config, tl.grow(records, "y", config)


def chain(depth, saving):
    """A tree with a leaf at every depth, whose split `i` from the bottom saves `saving(i)`."""
    stump = tl.grow({"x": [0.0, 1.0], "y": [0.0, 1.0]}, "y", tl.cart_regression())
    leaf = node = tl.Leaf(0.0, 1.0, 0.0, tl.Moments(1.0, 0.0, 0.0))
    for i in range(depth):
        weight, risk = node.weight + 1, node.risk + saving(i)
        figures = float(i), weight, risk / weight, tl.Moments(weight, float(i), risk / weight), risk
        node = tl.Branch(tl.Threshold("x", float(i)), (node, leaf), stump.root.fallback, *figures)
    return tl.Tree(node, stump.layout)


@cache
def deep():
    """Data whose tree has depth 1,499, beyond the recursion limit, and that tree."""
    data = {"x": np.arange(1500) / 2, "y": np.arange(1500) % 2}
    return data, tl.grow(data, "y", tl.cart())


def folds_of(data, count=5, config=CONFIGS["cart"], seed=0, **reading):
    """The folds that a pruner is given."""
    found = []

    def spy(tree, training):
        found.extend(training.folds(count, seed))
        return tree

    tl.grow(data, "y", evolve(config, prune=spy, max_depth=0), **reading)
    return found


def splits(tree):
    return [(path, node.split) for path, node in tl.walk(tree) if node.children]


def paths(tree):
    return {path for path, _ in tl.walk(tree)}

"""What it costs to leave the built-in criteria: by default on 100,000 x 20, to depth 10."""

import attrs
import numpy as np

import treelib_fp as tl
from tests.benchmarks.harness import Result, benchmark, numbers, timed
from tests.vectorize.styles import STYLES, table

ROWS, DEPTH = 100_000, 10


def textbook_entropy(counts):
    total = sum(counts)
    return -sum(p * np.log2(p) for p in (count / total for count in counts) if p > 0)


def has_a_small_child(candidate):
    return candidate.weights.min() < 5


def ten_cuts(column):
    values = column.values
    return [tl.Threshold(column.name, cut) for cut in values[len(values) * np.arange(1, 11) // 11]]


def grown(x, y, config):
    return timed(lambda: tl.grow(x, y, config), runs=3)


def cart(**changes):
    return tl.cart(max_depth=DEPTH, **changes)


ADDITIVE = {
    "entropy": cart(impurity=tl.entropy),
    "misclassification": cart(impurity=tl.misclassification),
    "tsallis(1.5)": cart(impurity=tl.tsallis(1.5)),
    "twoing": cart(score=tl.twoing),
    "hellinger": cart(score=tl.hellinger),
    "chi_square": cart(score=tl.chi_square),
    "a blend of Gini and entropy": cart(impurity=tl.blend({tl.gini: 0.5, tl.entropy: 0.5})),
    "class weights": cart(statistic=tl.class_counts(weights={1: 1.7})),
    "costs": tl.with_costs(cart(), {(1, 0): 3}),
    "penalties": cart(score=tl.with_penalties(tl.gain, {0: 0.01, 7: 0.001})),
    "a veto": cart(score=tl.with_vetoes(tl.gain, has_a_small_child)),
    "random features": cart(choose=tl.random_features(10)),
    "monotone in two features": tl.monotone(cart(), {0: 1, 4: 1}),
    "squared error": cart(statistic=tl.moments(), impurity=tl.variance),
    "Poisson deviance": cart(statistic=tl.rates(), impurity=tl.poisson_deviance),
}


@benchmark
def additive():
    x, y = numbers(ROWS)
    gini, _ = grown(x, y, cart())
    for name, config in ADDITIVE.items():
        yield Result(name, "our Gini", grown(x, y, config)[0], gini, 1 / 2)


@benchmark
def branching():
    x, y = numbers(ROWS)
    ours, tree = grown(x, y, cart(impurity=textbook_entropy))
    theirs, built_in = grown(x, y, cart(impurity=tl.entropy))
    note = f"{len(tl.leaves(tree))} and {len(tl.leaves(built_in))} leaves"
    yield Result("entropy with `if p > 0`", "our entropy", ours, theirs, 1 / 3, note)


def styles(rows, columns, depth):
    for name, (classifies, *configs) in STYLES.items():
        for classes in (2, 3) if classifies else (0,):
            (ours, tree), (theirs, built_in) = (
                grown(table(rows, columns, classes, c), "y", attrs.evolve(c, max_depth=depth))
                for c in configs
            )
            work = f"{name}, {classes} classes" if classes else name
            note = f"{len(tl.leaves(tree))} and {len(tl.leaves(built_in))} leaves"
            yield Result(work, "the nearest built-in", ours, theirs, 1 / 3, note)


@benchmark
def styles_on_50_000_by_20():
    yield from styles(50_000, 20, DEPTH)


@benchmark
def styles_on_5_000_by_10_at_full_depth():
    yield from styles(5_000, 10, None)


@benchmark
def listed():
    from sklearn.tree import DecisionTreeClassifier

    x, y = numbers(ROWS)
    ours, tree = grown(x, y, cart(split_numeric=ten_cuts))
    theirs, peer = timed(lambda: DecisionTreeClassifier(max_depth=DEPTH).fit(x, y), runs=2)
    note = f"training error {np.mean(tl.predict(tree, x) != y):.4f}, {1 - peer.score(x, y):.4f}"
    yield Result("a user's ten cuts per column", "scikit-learn", ours, theirs, 1, note)


@benchmark
def absolute_error():
    from sklearn.tree import DecisionTreeRegressor

    x, y = numbers(ROWS, classes=0)
    ours, tree = grown(x, y, cart(statistic=tl.medians(), impurity=tl.absolute_error))
    peer = DecisionTreeRegressor(criterion="absolute_error", max_depth=DEPTH)
    theirs, _ = timed(lambda: peer.fit(x, y), runs=2)
    errors = [abs(found - y).mean() for found in (tl.predict(tree, x), peer.predict(x))]
    note = "training error {:.4f}, {:.4f}".format(*errors)
    yield Result("absolute error", "scikit-learn", ours, theirs, 2, note)

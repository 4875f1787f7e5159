"""Each public function at a usual size and at ten times it. Time should grow as the job does."""

import pickle
import warnings

import numpy as np

import treelib_fp as tl
from tests.benchmarks.harness import Result, benchmark, numbers, timed
from treelib_fp.sklearn import TreeClassifier


def tenfold(work, job_of, size):
    """`job_of(size)` gives the job. A ratio of 1 is linear growth, and 0.1 is quadratic."""
    with warnings.catch_warnings(action="ignore", category=tl.DataWarning):
        small, large = (timed(job_of(each), runs=2, budget=1)[0] for each in (size, 10 * size))
    return Result(
        work.format(f"{size:,} to {10 * size:,}"), "ten small ones", large, 10 * small, 0.5
    )


def growing(config, table_of):
    def job_of(size):
        x, y = table_of(size)
        return lambda: tl.grow(x, y, config)

    return job_of


def with_levels(levels, missing=0.0):
    random = np.random.default_rng(0)
    codes = random.integers(levels, size=3 * levels)
    names = np.array([f"level {i}" for i in range(levels)], object)[codes]
    names[random.random(len(codes)) < missing] = None
    noise = random.normal(size=len(codes))
    return {"category": names, "x": noise}, codes % 2 + noise > 0.5


def alternating(rows):
    return np.arange(rows, dtype=float)[:, None], np.arange(rows) % 2


@benchmark
def growth():
    for name, config in {
        "`cart`": tl.cart(max_depth=8),
        "`id3`": tl.id3(max_depth=8),
        "`c45`": tl.c45(max_depth=8),
        "`bins`": tl.cart(max_depth=8, bins=255),
        "`max_leaves`": tl.cart(max_leaves=100),
        "`surrogates`": tl.cart(max_depth=8, missing=tl.surrogates()),
    }.items():
        for sizes, size, table_of in [
            ("{} rows", 20_000, lambda rows: numbers(rows, 10, missing=0.05)),
            ("{} columns", 100, lambda columns: numbers(2000, columns, missing=0.05)),
            ("{} classes", 100, lambda classes: numbers(10_000, 5, classes)),
            ("{} levels", 10_000, with_levels),
        ]:
            yield tenfold(f"{name}, {sizes}", growing(config, table_of), size)
    lacking = growing(tl.cart(max_depth=8), lambda levels: with_levels(levels, 0.1))
    yield tenfold("`cart`, {} levels, 10% missing", lacking, 10_000)
    lacking = growing(tl.id3(max_depth=8), lambda levels: with_levels(levels, 0.1))
    yield tenfold("`id3`, {} levels, 10% missing", lacking, 10_000)
    yield tenfold("`cart`, depth {}", growing(tl.cart(), alternating), 500)


OF_DATA = {
    "`predict`": lambda tree, x, y: tl.predict(tree, x),
    "`predict_proba`": lambda tree, x, y: tl.predict_proba(tree, x),
    "`apply`": lambda tree, x, y: tl.apply(tree, x),
    "`evaluate`": tl.evaluate,
    "`shap_values`": lambda tree, x, y: tl.shap_values(tree, x),
    "`refit`": lambda tree, x, y: tl.refit(tree, x, y, tl.cart()),
    "`prune` by `pessimistic`": lambda tree, x, y: tl.prune(
        tree, tl.pessimistic(), x, y, tl.cart(max_depth=6)
    ),
    "`tally`": lambda tree, x, y: tl.tally(x, y),
    "`rank_splits`": lambda tree, x, y: tl.rank_splits(x, y, tl.cart()),
    "`loss_table`": lambda tree, x, y: tl.loss_table(x, y, tl.cart(max_depth=4)),
    "`TreeClassifier`": lambda tree, x, y: (
        TreeClassifier(tl.cart(max_depth=4)).fit(x, y).predict(x)
    ),
}


@benchmark
def functions_of_data():
    for sizes, size, table_of in [
        ("{} rows", 5000, lambda rows: numbers(rows, 5)),
        ("{} classes", 100, lambda classes: numbers(5000, 5, classes)),
    ]:
        for name, function in OF_DATA.items():

            def job_of(size, function=function, table_of=table_of):
                x, y = table_of(size)
                tree = tl.grow(x, y, tl.cart(max_depth=6))
                return lambda: function(tree, x, y)

            yield tenfold(f"{name}, {sizes}", job_of, size)


OF_TREES = {
    "`leaves`, `depth`, `importances`": lambda t, x: (tl.leaves(t), tl.depth(t), tl.importances(t)),
    "`==`, `hash`, pickle": lambda t, x: (pickle.loads(pickle.dumps(t)) == t, hash(t)),
    "`print`": lambda t, x: str(t),
    "`to_json`, `from_json`": lambda t, x: tl.from_json(tl.to_json(t)),
    "`rules`": lambda t, x: tl.rules(t),
    "`to_sql`": lambda t, x: tl.to_sql(t, dialect="duckdb"),
    "`to_dot`, `to_html`": lambda t, x: (tl.to_dot(t), tl.to_html(t)),
    "`pruning_path`": lambda t, x: tl.pruning_path(t),
    "`shrink`, `merge_alike`": lambda t, x: tl.merge_alike(tl.prune(t, tl.shrink())),
    "a first `predict_one`, `explain`": lambda t, x: (
        tl.predict_one(fresh(t), x),
        tl.explain(t, x),
    ),
    "a first `shap_values`": lambda t, x: tl.shap_values(fresh(t), [x]),
}


def fresh(tree):
    """The tree without the arrays that it has cached."""
    return tl.Tree(tree.root, tree.layout, tree.classes)


@benchmark
def functions_of_trees():
    with warnings.catch_warnings(action="ignore", category=tl.DataWarning):
        deep = {size: tl.grow(*alternating(size), tl.cart()) for size in (500, 5000)}
        config = tl.id3(max_depth=1)
        wide = {size: tl.grow(*with_levels(size), config, ignore=["x"]) for size in (5000, 50_000)}
    for sizes, trees, record in [
        ("depth {}", deep, [1e9]),
        ("{} children", wide, {"category": "level 7", "x": 0.0}),
    ]:
        for name, function in OF_TREES.items():

            def job_of(size, function=function, trees=trees, record=record):
                return lambda: function(trees[size], record)

            yield tenfold(f"{name}, {sizes}", job_of, min(trees))

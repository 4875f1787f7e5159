"""Prediction, scoring, SHAP values and the scikit-learn adapter."""

import pickle
import tracemalloc
from functools import partial
from itertools import product

import numpy as np
from attrs import evolve

import treelib_fp as tl
from tests.benchmarks.harness import Result, benchmark, numbers, timed
from treelib_fp import kernels

TRAINING = 100_000


def twins(x, y, depth):
    """Our tree and scikit-learn's, grown alike, and a note of their sizes."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    classifies = y.dtype.kind == "i"
    preset = tl.cart if classifies else tl.cart_regression
    peer = DecisionTreeClassifier if classifies else DecisionTreeRegressor
    tree, model = tl.grow(x, y, preset(max_depth=depth)), peer(max_depth=depth).fit(x, y)
    return tree, model, f"{len(tl.leaves(tree))} and {model.get_n_leaves()} leaves"


def race(work, peer, ours, theirs, arguments, target, note=""):
    """Time `ours(*arguments)` against `theirs`, which takes all but the first argument."""
    with kernels.compiled(True):
        cost, _ = timed(lambda: ours(*arguments))
    return Result(work, peer, cost, timed(lambda: theirs(*arguments[1:]))[0], target, note)


@benchmark
def predict():
    x, y = numbers(1_000_000)
    for depth in 10, None:
        tree, model, note = twins(x[:TRAINING], y[:TRAINING], depth)
        deep = f"depth {depth}" if depth else "full depth"
        for name, rows, target in [
            ("predict", len(x), 2),
            ("predict_proba", len(x), 2),
            ("apply", len(x), 2),
            ("predict", 3_000, 1),
            ("predict", 10, 1),
        ]:
            work, pair = (
                f"`{name}`, {rows:,} x 20, {deep}",
                (getattr(tl, name), getattr(model, name)),
            )
            yield race(work, "scikit-learn", *pair, (tree, x[:rows]), target, note)
        yield one_by_one(f"`predict_one`, {deep}", tree, model, x[-200:])


def one_by_one(work, tree, model, x):
    records, batches = list(x), list(x[:, None])
    ours, _ = timed(lambda: [tl.predict_one(tree, record) for record in records])
    theirs, _ = timed(lambda: [model.predict(batch) for batch in batches])
    return Result(work, "scikit-learn", ours / len(x), theirs / len(x), 20)


@benchmark
def predict_with_gaps():
    x, y = numbers(1_000_000, missing=0.1)
    tree, model, note = twins(x[:TRAINING], y[:TRAINING], 10)
    work = "`predict`, 1,000,000 x 20, 10% missing"
    yield race(work, "scikit-learn", tl.predict, model.predict, (tree, x), 2, note)
    for name, missing in ("surrogates", tl.surrogates()), ("fractions", tl.fractions):
        tree = tl.grow(x[:TRAINING], y[:TRAINING], tl.cart(max_depth=10, missing=missing))
        peer = "scikit-learn's learned side"
        yield race(f"{work}, {name}", peer, tl.predict, model.predict, (tree, x), 1)


@benchmark
def first_use():
    x, y = numbers(TRAINING, classes=0)
    tree, model, note = twins(x, y, None)

    def fresh():
        return tl.Tree(evolve(tree.flat), tree.layout)

    theirs, _ = timed(lambda: model.predict(x))
    with kernels.compiled(True):
        ours, _ = timed(lambda: tl.predict(fresh(), x))
    work = "first `predict`, 100,000 x 20, full-depth regression"
    yield Result(work, "scikit-learn", ours, theirs, None, note)


@benchmark
def evaluate():
    from sklearn import metrics

    def theirs(x, y):
        shares = model.predict_proba(x)
        metrics.confusion_matrix(y, shares.argmax(axis=1))
        return metrics.log_loss(y, shares), metrics.roc_auc_score(y, shares[:, 1])

    x, y = numbers(1_000_000)
    tree, model, _ = twins(x[:TRAINING], y[:TRAINING], 10)
    for rows in 100_000, 1_000_000:
        work, arguments = f"`evaluate`, {rows:,} x 20", (tree, x[:rows], y[:rows])
        yield race(work, "scikit-learn's metrics", tl.evaluate, theirs, arguments, 2)


@benchmark
def shap_values():
    from shap import TreeExplainer

    for classes, depth, rows in (2, 4, 20_000), (2, 10, 2_000), (10, None, 200), (0, 10, 2_000):
        x, y = numbers(20_000, classes=classes)
        tree, model, note = twins(x, y, depth)
        theirs = TreeExplainer(model).shap_values
        kind = f"{classes} classes" if classes else "regression"
        for size in rows, 1:
            work = f"`shap_values`, {size:,} x 20, {kind}"
            yield race(work, "shap", tl.shap_values, theirs, (tree, x[:size]), 1, note)


@benchmark
def adapter():
    from treelib_fp.sklearn import TreeClassifier

    config = tl.cart(max_depth=10)
    for rows in 1_000, 100_000:
        x, y = numbers(rows)
        model = TreeClassifier(config)
        yield race(
            f"`TreeClassifier.fit`, {rows:,} x 20",
            "our `grow`",
            TreeClassifier.fit,
            lambda x, y: tl.grow(x, y, config),
            (model, x, y),
            0.9,
        )
        ours, labels = timed(lambda model=model, x=x: model.predict(x))
        theirs, same = timed(lambda model=model, x=x: tl.predict(model.tree_, x))
        assert np.array_equal(labels, same)
        yield Result(f"`TreeClassifier.predict`, {rows:,} x 20", "our `predict`", ours, theirs, 0.9)


@benchmark
def forests():
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    for (rows, columns), classes in product([(5_000, 20), (50_000, 20), (5_000, 200)], [2, 0]):
        x, y = numbers(2 * rows, columns, classes)
        peer = RandomForestClassifier if classes else RandomForestRegressor
        model = peer(max_features="sqrt", n_jobs=-1).fit(x[:rows], y[:rows])
        forest, new = tl.grow_forest(x[:rows], y[:rows]), x[rows:]
        about = f"100 trees, {rows:,} x {columns}, {'classes' if classes else 'regression'}"
        for threads in sorted({1, kernels.cores()}):
            ours = partial(tl.predict, threads=threads)
            theirs = model.set_params(n_jobs=threads).predict
            work, note = f"`predict`, {about}", f"threads={threads}"
            yield race(work, "scikit-learn", ours, theirs, (forest, new), 2, note)
        yield race(
            f"first {work}", "scikit-learn", predict_afresh, theirs, (forest.trees, new), None
        )
        nodes = sum(each.tree_.node_count for each in model.estimators_)
        sizes = memory_in_use(forest, new) / 1e6, nodes * (64 + 8 * max(classes, 1)) / 1e6
        yield Result(f"memory after `predict`, {about}", "scikit-learn", *sizes, 1, unit="MB")


def predict_afresh(trees, x):
    return tl.predict(tl.Forest(trees), x)


def memory_in_use(forest, x):
    stored = pickle.dumps(forest)
    tracemalloc.start()
    tl.predict(copy := pickle.loads(stored), x)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(copy.trees) == len(forest.trees)
    return size

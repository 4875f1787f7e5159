"""Forests and boosting beside scikit-learn's and scikit-learn-intelex's, with equal threads."""

# ruff: noqa: B023  (each closure is timed before its loop goes on)

import pickle
import re
import tracemalloc
import warnings
from functools import cache, reduce
from pathlib import Path

import numpy as np
from attrs import evolve

import treelib_fp as tl
from tests.benchmarks.accuracy import CLASSES, NUMBERS, by_size, folds, heading, merits, row
from tests.benchmarks.harness import Result, benchmark, numbers, timed
from treelib_fp.api.forests import FOR_CLASSES, FOR_NUMBERS
from treelib_fp.kernels import cores

SHAPES = [(5_000, 20, 100), (50_000, 20, 20), (5_000, 200, 40)]
"""Rows, features and trees: as many of those as keep a benchmark under a minute."""

SQRT, THIRD = tl.random_features("sqrt"), tl.random_features(1 / 3)
CLASSIFIER, REGRESSOR = tl.cart(choose=SQRT), tl.cart_regression(choose=THIRD)


def own_gini(counts):
    return 1 - ((counts / counts.sum()) ** 2).sum()


def fits(kind, config, target, sample=1.0, **options):
    """Our fit, with its out-of-bag scores, beside a peer's without any."""
    for rows, columns, trees in SHAPES:
        x, y = numbers(rows, columns, 2 * config.statistic.classifies)
        peer = kind(n_estimators=trees, n_jobs=cores(), random_state=0, **options)
        ours, forest = timed(lambda: tl.grow_forest(x, y, config, trees=trees, sample=sample))
        theirs, _ = timed(lambda: peer.fit(x, y), runs=3, budget=2)
        new, truth = numbers(5_000, columns, 2 * config.statistic.classifies, seed=1)
        scores = tl.evaluate(forest, new, truth)
        score = scores.accuracy if forest.classes else scores.r2
        note = f"held-out score {score:.3f} against {peer.score(new, truth):.3f}"
        work = f"{trees} trees, {rows:,} x {columns}"
        yield Result(work, kind.__module__.partition(".")[0], ours, theirs, target, note)


@benchmark
def classes():
    from sklearn.ensemble import RandomForestClassifier

    yield from fits(RandomForestClassifier, CLASSIFIER, 4)


@benchmark
def own_criterion():
    from sklearn.ensemble import RandomForestClassifier

    yield from fits(RandomForestClassifier, tl.cart(choose=SQRT, impurity=own_gini), 4)


@benchmark
def regression():
    from sklearn.ensemble import RandomForestRegressor

    yield from fits(RandomForestRegressor, REGRESSOR, 2.5, max_features=1 / 3)


@benchmark
def extra_trees():
    from sklearn.ensemble import ExtraTreesClassifier

    config = tl.cart(choose=SQRT, split_numeric=tl.random_thresholds())
    yield from fits(ExtraTreesClassifier, config, 2, sample=None)


@benchmark
def binned_classes():
    from sklearnex.ensemble import RandomForestClassifier

    yield from fits(RandomForestClassifier, tl.cart(choose=SQRT, bins=255), 1, max_bins=255)


@benchmark
def binned_regression():
    from sklearnex.ensemble import RandomForestRegressor

    config = tl.cart_regression(choose=THIRD, bins=255)
    yield from fits(RandomForestRegressor, config, 1, max_features=1 / 3, max_bins=255)


@cache
def fitted(rows, columns, trees, classes):
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    x, y = numbers(rows, columns, classes)
    peer = RandomForestClassifier() if classes else RandomForestRegressor(max_features=1 / 3)
    peer.set_params(n_estimators=trees, n_jobs=cores(), random_state=0)
    return tl.grow_forest(x, y, CLASSIFIER if classes else REGRESSOR, trees=trees), peer.fit(x, y)


def pairs():
    for classes in 2, 0:
        for rows, columns, trees in SHAPES:
            work = f"{'classes' if classes else 'regression'}, {trees} trees, {rows:,} x {columns}"
            yield work, numbers(rows, columns, seed=1)[0], *fitted(rows, columns, trees, classes)


@benchmark
def prediction():
    for work, x, forest, peer in pairs():
        ours, theirs = timed(lambda: tl.predict(forest, x))[0], timed(lambda: peer.predict(x))[0]
        yield Result(work, "sklearn", ours, theirs, 2)
        first, _ = timed(lambda: tl.predict(evolve(forest), x), runs=3)
        yield Result(f"{work}, the first call", "sklearn", first, theirs)


@benchmark
def shap_values():
    """Each side has been called before, and shap's explainer is made already."""
    from shap import TreeExplainer

    for classes in 2, 0:
        forest, peer = fitted(*SHAPES[0], classes)
        explainer, x = TreeExplainer(peer), numbers(20, seed=1)[0]
        for rows in x, x[:1]:
            ours, _ = timed(lambda: tl.shap_values(forest, rows), runs=3)
            theirs, _ = timed(lambda: explainer.shap_values(rows), runs=3)
            work = f"{'classes' if classes else 'regression'}, {len(rows)} x 20"
            yield Result(work, "shap", ours, theirs, 1)


@benchmark
def surrogates():
    """A forest with surrogates beside one without, where a tenth of the values are missing."""
    x, y = numbers(5_000, classes=0, missing=0.1)
    costs = []
    for config in evolve(REGRESSOR, missing=tl.surrogates()), REGRESSOR:
        fit, forest = timed(lambda: tl.grow_forest(x, y, config, trees=20), runs=3)
        costs.append((fit, timed(lambda: tl.predict(evolve(forest), x), runs=3)[0]))
    for work, *pair in zip(["fitting", "the first `predict`"], *costs, strict=True):
        yield Result(f"{work}, 20 trees, 5,000 x 20", "`learned_side`", *pair)


@benchmark
def memory():
    """What a forest holds once loaded, beside the nodes and values of scikit-learn's trees."""
    for work, x, forest, peer in pairs():
        stored = pickle.dumps(forest)
        tracemalloc.start()
        loaded = pickle.loads(stored)
        ours = tracemalloc.get_traced_memory()[0]
        tl.predict(loaded, x[:10])
        note = f"{tracemalloc.get_traced_memory()[0] / 1e6:.3g} MB once it has predicted"
        tracemalloc.stop()
        states = [each.tree_.__getstate__() for each in peer.estimators_]
        theirs = sum(each["nodes"].nbytes + each["values"].nbytes for each in states)
        yield Result(work, "sklearn", ours / 1e6, theirs / 1e6, 1, note, "MB")


@benchmark
def storing():
    """`to_json` and then `from_json`, beside pickle, since scikit-learn has no lasting format."""
    for work, _, forest, peer in pairs():
        ours, loaded = timed(lambda: tl.from_json(tl.to_json(forest)), runs=3)
        theirs, _ = timed(lambda: pickle.loads(pickle.dumps(peer)), runs=3)
        note = f"{len(tl.to_json(loaded)) / 1e6:.3g} MB against {len(pickle.dumps(peer)) / 1e6:.3g}"
        yield Result(work, "sklearn's pickle", ours, theirs, note=note)


@benchmark
def boosting():
    """A round's fit and prediction. On both sides the time to bin the table is left out."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    config, rounds = tl.cart_regression(max_leaves=31, min_leaf=20), 40
    for rows, columns, _ in SHAPES:
        x, y = numbers(rows, columns, 0)
        data = tl.prepare(x, bins=255)

        def step(left, _):
            return left - 0.1 * tl.predict(tl.grow(data, left, config), data)

        def peer(rounds):
            return HistGradientBoostingRegressor(max_iter=rounds, early_stopping=False).fit(x, y)

        ours, left = timed(lambda: reduce(step, range(rounds), y - y.mean()), runs=3)
        (first, _), (every, model) = timed(lambda: peer(1)), timed(lambda: peer(rounds), runs=3)
        note = f"training R² {1 - left.var() / y.var():.3f} against {model.score(x, y):.3f}"
        work, theirs = f"a round of 31 leaves, {rows:,} x {columns}", (every - first) / (rounds - 1)
        yield Result(work, "HistGradientBoostingRegressor", ours / rounds, theirs, 0.5, note)


def held_out(sources, peer, titles):
    """The default settings by 5-fold cross-validation, on tables that ours were not chosen on."""
    classifies, found = hasattr(peer, "predict_proba"), []
    config = FOR_CLASSES if classifies else FOR_NUMBERS
    our_answer = tl.predict_proba if classifies else tl.predict
    their_answer = peer.predict_proba if classifies else peer.predict
    yield heading("ours / scikit-learn", *titles)
    for source in sources:
        ours, theirs, truth = [], [], []
        for frame, encoded, y, train, test in folds(source, classifies):
            with warnings.catch_warnings(action="ignore", category=tl.DataWarning):
                forest = tl.grow_forest(
                    frame.iloc[train], y[train], config, trees=peer.n_estimators
                )
            peer.fit(encoded[train], y[train])
            ours.append(our_answer(forest, frame.iloc[test]))
            theirs.append(their_answer(encoded[test]))
            truth.append(y[test])
        both = [merits(np.concatenate(each), np.concatenate(truth)) for each in (ours, theirs)]
        found.append(np.transpose(both))
        yield row(source.name, *(by_size(each, "#.3g") for each in found[-1]))
    yield row("mean", *(by_size(each, "#.4g") for each in np.mean(found, axis=0)))


@benchmark
def held_out_classes():
    from sklearn.ensemble import RandomForestClassifier

    peer = RandomForestClassifier(50, n_jobs=cores(), random_state=0)
    yield from held_out(CLASSES["untuned"], peer, ["accuracy", "Brier score"])


@benchmark
def held_out_numbers():
    from sklearn.ensemble import RandomForestRegressor

    peer = RandomForestRegressor(50, n_jobs=cores(), random_state=0)
    yield from held_out(NUMBERS["untuned"], peer, ["R²"])


def recipe(name):
    """A function as the cookbook defines it."""
    page = (Path(__file__).parents[2] / "docs" / "cookbook.md").read_text(encoding="utf-8")
    exec(
        re.search(rf"^def {name}\(.*?(?=^```)", page, re.M | re.S)[0], found := {"tl": tl, "np": np}
    )
    return found[name]


@benchmark
def intervals_on_ames():
    """How often 90% intervals hold the log price of unseen houses, by 5-fold cross-validation."""
    intervals, found = recipe("intervals"), []
    for frame, _, y, train, test in folds(NUMBERS["tuned"][0], False):
        new, seen, unseen = frame.iloc[test], train[train % 4 > 0], train[train % 4 == 0]
        tree = tl.grow(frame.iloc[train], y[train], tl.cart_regression(min_leaf=10))
        own = tl.apply(tree, frame.iloc[train])
        by_leaf = [np.quantile(y[train][own == leaf], [0.05, 0.95]) for leaf in np.unique(own)]
        ends = [np.array(by_leaf)[tl.apply(tree, new)].T]
        for grow, config in (tl.grow, tl.cart_regression(min_leaf=10)), (tl.grow_forest, None):
            model = grow(frame.iloc[seen], y[seen], config)
            ends.append(intervals(model, frame.iloc[unseen], y[unseen])(new))
        found.append([[np.mean((a <= y[test]) & (y[test] <= b)), np.mean(b - a)] for a, b in ends])
    yield heading("90% intervals on Ames", "covered", "width")
    names = "leaf quantiles", "the recipe, on a tree", "the recipe, on a forest"
    for name, (covered, width) in zip(names, np.mean(found, axis=0), strict=True):
        yield row(name, f"{covered:.1%}", f"{width:.2f}")

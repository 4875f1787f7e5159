"""`shared_slopes()`: accuracy by 5-fold cross-validation, and the time of a fit."""

import warnings

import numpy as np

import treelib_fp as tl
from tests.benchmarks.accuracy import Source, folds, grown, heading, row
from tests.benchmarks.harness import Result, benchmark, numbers, timed
from treelib_fp.kernels import cores

MOST_ROWS = 50_000

TUNED = {
    "accuracy": [
        Source("modeldata", "mlc_churn", "churn"),
        Source("modeldata", "credit_data", "Status"),
        Source("modeldata", "hpc_data", "class"),
        Source("ISLR", "OJ", "Purchase"),
        Source("carData", "BEPS", "vote"),
        Source("DAAG", "spam7", "yesno"),
        Source("MASS", "Pima.te", "type"),
        Source("sklearn", "breast_cancer", "target"),
    ],
    "R²": [
        Source("modeldata", "concrete", "compressive_strength"),
        Source("modeldata", "Sacramento", "price", ("zip",), logged=True),
        Source("ISLR", "Wage", "logwage", ("wage", "region")),
        Source("MASS", "Boston", "medv"),
        Source("Ecdat", "Computers", "price"),
    ],
}

# These were chosen before the search was written, but their results led to changes in it.
# Four have about 50,000 rows. storms, parabolic, deliveries and quakes are far from linear.
HELD_OUT = {
    "accuracy": [
        Source("stevedata", "TV16", "votetrump", ("uid",)),
        Source("AER", "Fertility", "morekids"),
        Source("Ecdat", "HI", "whi", ("hhi2", "wght")),
        Source("dplyr", "storms", "status", ("name", "category")),
        Source("modeldata", "parabolic", "class"),
        Source("modeldata", "ad_data", "Class"),
    ],
    "R²": [
        Source("ggplot2", "diamonds", "price"),
        Source("AER", "CPSSW8", "earnings", logged=True),
        Source("modeldata", "deliveries", "time_to_delivery"),
        Source("modeldata", "hotel_rates", "avg_price_per_room", ("arrival_date",)),
        Source("datasets", "quakes", "depth"),
        Source("ISLR", "Hitters", "Salary", logged=True),
    ],
}

# Chosen to judge those changes. Nothing was tuned on them.
FRESH = {
    "R²": [
        Source("stevedata", "gss_wages", "realrinc", ("occ10",), logged=True),
        Source("nycflights13", "weather", "humid", ("time_hour", "year", "dewp")),
        Source("dslabs", "gapminder", "life_expectancy", ("country",)),
        Source("Ecdat", "BudgetFood", "wfood"),
        Source("ISLR", "College", "Outstate"),
        Source("ISLR", "Credit", "Balance", ("ID",)),
    ],
}

# Chosen by size and subject alone, among tables that nothing else here reads. Do not tune on them.
# Of each six, the first three have 50,000 rows. Places (MplsStops), routes (nycflights), mixtures
# (synth.te), seasons (Birthdays) and waves (simdat) are far from linear by their nature.
UNSEEN = {
    "accuracy": [
        Source("openintro", "military", "gender"),
        Source("causaldata", "mortgages", "home_ownership"),
        Source("carData", "MplsStops", "problem", ("idNum", "date", "citationIssued")),
        Source("openintro", "nycflights", "origin", ("tailnum", "flight")),
        Source("DAAG", "nassCDS", "deploy", ("caseid", "abcat", "weight")),
        Source("MASS", "synth.te", "yc"),
    ],
    "R²": [
        Source("mosaicData", "Birthdays", "births", ("date",), logged=True),
        Source("itsadug", "simdat", "Y"),
        Source("ggplot2movies", "movies", "rating", ("title", *(f"r{i + 1}" for i in range(10)))),
        Source("mlmRev", "Chem97", "score", ("lea", "school", "student")),
        Source("modeldata", "check_times", "check_time", ("package",), logged=True),
        Source("mosaicData", "SaratogaHouses", "price"),
    ],
}


def peers(classifies):
    """scikit-learn's tree of 8 leaves comes first. All have their default settings otherwise."""
    import lightgbm
    from sklearn import impute, linear_model, pipeline, preprocessing, tree

    small = tree.DecisionTreeClassifier if classifies else tree.DecisionTreeRegressor
    boosted = lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor
    line = linear_model.LogisticRegression(max_iter=300) if classifies else linear_model.Ridge()
    return [
        small(max_leaf_nodes=8, random_state=0),
        pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler(), line),
        boosted(verbose=-1, n_jobs=1),
    ]


def on_fold(fold, classifies):
    """The points of each peer and then ours, and our numbers of leaves and slopes."""
    from sklearn.metrics import accuracy_score, r2_score

    frame, encoded, y, train, test = fold
    config = (tl.cart if classifies else tl.cart_regression)(
        max_leaves=8, search=tl.shared_slopes()
    )
    tree = grown(frame.iloc[train], y[train], config)
    with warnings.catch_warnings(action="ignore"):
        fitted = [peer.fit(encoded[train], y[train]) for peer in peers(classifies)]
        answers = [*(x.predict(encoded[test]) for x in fitted), tl.predict(tree, frame.iloc[test])]
    points = [100 * (accuracy_score if classifies else r2_score)(y[test], x) for x in answers]
    return [*points, len(tl.leaves(tree)), len(tree.root.value.terms)]


def gains(tables):
    for measure, sources in tables.items():
        names = "8 leaves", "Linear", "LightGBM", "Shared slopes", "Leaves", "Slopes"
        yield heading(f"Table ({measure})", "Rows", *names)
        classifies, found = measure == "accuracy", []
        for source in sources:
            each = folds(source, classifies, MOST_ROWS)
            found.append(np.mean([on_fold(fold, classifies) for fold in each], axis=0))
            found[-1][1:4] -= found[-1][0]
            yield row(source.name, f"{len(each[0].y):,}", *cells(found[-1]))
        yield row("mean", "", *cells(np.mean(found, axis=0)))


def cells(figures):
    return map(format, figures, [".1f", "+.1f", "+.1f", "+.1f", ".1f", ".1f"])


@benchmark
def tuned():
    yield from gains(TUNED)


@benchmark
def held_out():
    yield from gains(HELD_OUT)


@benchmark
def fresh():
    yield from gains(FRESH)


@benchmark
def unseen():
    yield from gains(UNSEEN)


def fit_time(rows, classes):
    x, y = numbers(rows, classes=classes)
    config = (tl.cart if classes else tl.cart_regression)(max_leaves=8, search=tl.shared_slopes())
    return timed(lambda: tl.grow(x, y, config))[0]


@benchmark
def fitting():
    import lightgbm

    yield Result("3,000 x 20, five classes", "the limit", fit_time(3_000, 5), 0.05, 1)
    for classes, objective in (2, "binary"), (0, "regression"):
        yield Result(f"3,000 x 20, {objective}", "the limit", fit_time(3_000, classes), 0.05, 1)
        x, y = numbers(100_000, classes=classes)
        options = {"objective": objective, "verbose": -1, "num_threads": cores()}
        theirs, _ = timed(lambda: lightgbm.train(options, lightgbm.Dataset(x, y), 100))  # noqa: B023
        ours = fit_time(100_000, classes)
        yield Result(f"100,000 x 20, {objective}", "LightGBM, 100 trees", ours, theirs, 1)
        larger = fit_time(400_000, classes)
        yield Result(f"400,000 x 20, {objective}", "4 times 100,000 rows", larger, 4 * ours)

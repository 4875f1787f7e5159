import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

import treelib_fp as tl
from tests.export.databases import assert_agrees
from tests.export.test_python import module_of
from treelib_fp.sklearn import TreeRegressor

TREES = DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor
FORESTS = RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor


def table(seed, holes=0.0):
    chance = np.random.default_rng(seed)
    x = chance.normal(size=(120, 4)) * [1, 1e-4, 1e12, 3]
    x[:, 3] = x[:, 3].round()
    y = x[:, 0] + x[:, 1] * 1e4 + x[:, 2] / 1e12 + chance.normal(size=len(x))
    x[chance.random(x.shape) < holes] = np.nan
    return x, np.where(np.isnan(x[:, 3]), 9, y)


def fitted(kind, x, y, weights=None, **options):
    model = kind(random_state=0, **options, **{"n_estimators": 4} if kind in FORESTS else {})
    labels = np.array(["low", "mid", "high"])[np.digitize(y, [-1, 1])]
    is_number = "Regressor" in kind.__name__ or y.dtype != float
    return model.fit(x, y if is_number else labels, sample_weight=weights)


def probes(model, x):
    """The rows, and for each branch one of its own at every value where rounding could tip."""
    rows = [x]
    for member in getattr(model, "estimators_", [model]):
        tree, reaching = member.tree_, member.decision_path(x).toarray().argmax(axis=0)
        (at,) = ((tree.children_left >= 0) & np.isfinite(tree.threshold)).nonzero()
        near = tree.threshold[at].astype(np.float32)
        beside = [np.nextafter(near, np.float32(end)).astype(float) for end in (-np.inf, np.inf)]
        for value in (tree.threshold[at], near.astype(float), *((near + x) / 2 for x in beside)):
            for cell in (value, np.nextafter(value, -np.inf), np.nextafter(value, np.inf)):
                rows.append(x[reaching[at]])
                rows[-1][np.arange(len(at)), tree.feature[at]] = cell
    return np.concatenate(rows)


def assert_same(model, rows):
    ours = tl.from_sklearn(model)
    if not ours.classes:
        np.testing.assert_array_equal(tl.predict(ours, rows), model.predict(rows))
        return
    assert ours.classes == tuple(model.classes_)
    np.testing.assert_array_equal(tl.predict_proba(ours, rows), model.predict_proba(rows))
    assert tl.predict(ours, rows).tolist() == model.predict(rows).tolist()


@pytest.mark.parametrize("kind", TREES + FORESTS)
@pytest.mark.parametrize("holes", [0.0, 0.2])
def test_the_answers_are_the_same_where_float32_rounds_and_where_values_are_missing(kind, holes):
    x, y = table(0, holes)
    weights = np.random.default_rng(0).random(len(x))
    for options in ({}, {"max_leaf_nodes": 9, "weights": weights}, {"ccp_alpha": 0.01}):
        model = fitted(kind, x, y, **options)
        assert_same(model, np.concatenate([probes(model, x), table(1, 0.3)[0]]))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (DecisionTreeClassifier, {"class_weight": "balanced", "criterion": "entropy"}),
        (DecisionTreeClassifier, {"class_weight": {False: 0, True: 1}}),
        (RandomForestClassifier, {"class_weight": "balanced_subsample"}),
        (DecisionTreeClassifier, {"monotonic_cst": [-1, 1, 0, 1]}),
        (RandomForestClassifier, {"monotonic_cst": [-1, 1, 0, 1]}),
        (RandomForestRegressor, {"monotonic_cst": [-1, 1, 0, 1]}),
        (DecisionTreeRegressor, {"criterion": "absolute_error"}),
        (DecisionTreeRegressor, {"criterion": "poisson"}),
    ],
)
def test_weights_constraints_and_criteria_are_carried_over(kind, options):
    x, y = table(2)
    model = fitted(kind, x, y > 0, max_depth=4, **options)
    assert_same(model, probes(model, x))
    stored = tl.from_json(tl.to_json(tl.from_sklearn(model)))
    assert stored == tl.from_sklearn(model)


def test_a_tie_goes_to_the_first_class():
    x, y = [[0], [0], [1], [1]], [2, 1, 2, 1]
    assert_same(DecisionTreeClassifier().fit(x, y), x)
    assert_same(RandomForestClassifier(2, bootstrap=False).fit(x, y), x)


def test_classes_that_only_rounding_tells_apart_are_told_apart():
    model = RandomForestClassifier(3).fit([[0], [0]], [0, 1])
    for tree, shares in zip(model.estimators_, [(0.7, 0.3), (0.6, 0.4), (0.2, 0.8)], strict=True):
        tree.tree_.value[0, 0] = shares
    assert model.predict([[0]]) == 1
    assert_same(model, [[0]])


def test_integers_beyond_the_floats_are_rounded_once():
    for step in range(4):
        low = 2**60 + step * 2**38
        model = DecisionTreeClassifier().fit(np.array([[low], [low + 2**38]]), [0, 1])
        assert_same(model, low + 3 * 2**36 + np.arange(-300, 300)[:, None])


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, ExtraTreesRegressor])
def test_several_numeric_targets_are_one_model(kind):
    x, y = table(3)
    model = fitted(kind, x, np.stack([y, y**2], axis=1), max_depth=3)
    assert_same(model, x)
    assert tl.predict(tl.from_sklearn(model, of=1), x) == pytest.approx(model.predict(x)[:, 1])


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, RandomForestClassifier])
def test_several_labels_are_converted_one_at_a_time(kind):
    x, y = table(3)
    model = fitted(kind, x, np.stack([y > 0, np.digitize(y, [-1, 1])], axis=1), max_depth=3)
    for of in 0, 1:
        ours = tl.from_sklearn(model, of=of)
        assert tl.predict_proba(ours, x) == pytest.approx(model.predict_proba(x)[of])
        assert tl.predict(ours, x).tolist() == model.predict(x)[:, of].tolist()
    with pytest.raises(tl.DataError, match=r"2 targets.* of=0 to of=1"):
        tl.from_sklearn(model)
    with pytest.raises(ValueError, match="from 0 to 1, got 2"):
        tl.from_sklearn(model, of=2)


def test_a_frame_of_dummies_keeps_its_names_and_booleans_in_every_export(db):
    x = pd.DataFrame(tl.datasets.penguins())
    y, x = x.pop("species"), pd.get_dummies(x[["island", "sex", "bill_depth_mm"]])
    model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(x, y)
    assert_same(model, x)
    tree, rows = tl.from_json(tl.to_json(tl.from_sklearn(model))), x.to_dict("records")
    assert tl.importances(tree) == pytest.approx(
        dict(zip(x, model.feature_importances_, strict=True))
    )
    assert list(map(module_of(tree).predict, rows)) == model.predict(x).tolist()
    db.load({name: "BOOLEAN" if x[name].dtype == bool else "FLOAT8" for name in x}, rows)
    assert_agrees(db, tree, rows)


def test_nodes_have_the_counts_of_training_and_columns_may_be_named():
    model = DecisionTreeClassifier().fit([[1], [2], [np.nan], [np.nan], [np.nan]], list("aabba"))
    tree = tl.from_sklearn(model, names=["age"])
    assert tree.root.split == tl.IsMissing("age")
    assert [leaf.tally for leaf in tl.leaves(tree)] == [(1, 2), (2, 0)]
    for names in ("a", ["a", "b"], {"a"}, {"a": 0}):
        with pytest.raises(ValueError, match="1 distinct names"):
            tl.from_sklearn(model, names=names)


class Cautious(DecisionTreeRegressor):
    def predict(self, X):
        return super().predict(X) / 2


def test_what_cannot_be_converted_is_refused():
    x, y = table(0)
    for model, reason in [
        (GradientBoostingRegressor(n_estimators=1), "got a GradientBoostingRegressor$"),
        (make_pipeline(DecisionTreeRegressor()), r"pipeline\[-1\]"),
        (GridSearchCV(DecisionTreeRegressor(), {}, cv=2), "best_estimator_"),
        (TreeRegressor(), "tree_ needs no converting"),
        (Cautious(), "its own predict"),
    ]:
        with pytest.raises(TypeError, match=reason):
            tl.from_sklearn(model.fit(x, y))
    with pytest.raises(NotFittedError):
        tl.from_sklearn(RandomForestRegressor())

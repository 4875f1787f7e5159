import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from attrs import frozen
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, BaggingRegressor
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import treelib_fp as tl
from treelib_fp.sklearn import TreeClassifier, TreeRegressor

PENGUINS = pd.DataFrame(tl.datasets.penguins())
X, Y = PENGUINS.drop(columns="species"), PENGUINS["species"]


@frozen
class Power:
    exponent: float = 2.0

    def __call__(self, counts):
        return 1 - np.sum((counts / counts.sum()) ** self.exponent)


@parametrize_with_checks([TreeClassifier(), TreeRegressor()])
def test_the_estimators_pass_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("frame", [X, pl.from_pandas(X)], ids=["pandas", "polars"])
def test_a_frame_with_text_and_gaps_gives_the_tree_of_grow(frame):
    model = TreeClassifier(tl.cart(max_depth=3)).fit(frame, Y)
    tree = tl.grow(X, Y, tl.cart(max_depth=3))
    assert model.tree_ == tree
    assert model.feature_names_in_.tolist() == list(X)
    assert model.feature_importances_.tolist() == list(tl.importances(tree).values())
    assert np.array_equal(model.apply(frame), tl.apply(tree, X))
    assert np.array_equal(model.predict_proba(X.iloc[:, ::-1]), tl.predict_proba(tree, X))
    assert np.array_equal(model.predict(X.to_numpy()), tl.predict(tree, X))


def test_a_tree_grown_on_an_array_reads_a_frame_by_position():
    model = TreeClassifier().fit(X, Y).fit(X.to_numpy(), Y)
    assert not hasattr(model, "feature_names_in_")
    assert np.array_equal(model.predict(X), model.predict(X.to_numpy()))


@pytest.mark.parametrize("config", [None, tl.cart(min_leaf=2)])
def test_a_nested_parameter_changes_the_tree(config):
    model = clone(TreeClassifier(config).set_params(config__max_depth=1))
    assert model.get_params()["config__max_depth"] == tl.depth(model.fit(X, Y).tree_) == 1
    search = GridSearchCV(TreeClassifier(config), {"config__max_depth": [0, 3]}, cv=2).fit(X, Y)
    assert tl.depth(search.best_estimator_.tree_) == 3


def test_parameters_reach_inside_parts():
    model = TreeClassifier().set_params(
        config__impurity__exponent=3, config__impurity=Power(), config=tl.id3()
    )
    assert model.config == tl.id3(impurity=Power(3))
    assert model.get_params()["config__impurity__exponent"] == 3
    with pytest.raises(ValueError, match=r"'depth' for config.*max_depth"):
        model.set_params(config__depth=1)


def test_a_pipeline_fits_and_pickles():
    columns = make_column_transformer(("drop", ["island"]), remainder="passthrough")
    pipeline = make_pipeline(columns, TreeClassifier()).set_params(
        treeclassifier__config__max_depth=3
    )
    assert pickle.loads(pickle.dumps(pipeline.fit(X, Y))).score(X, Y) > 0.95


def test_bagging_takes_text_and_gaps():
    bag = BaggingClassifier(TreeClassifier(), n_estimators=5, random_state=0)
    assert bag.fit(X, Y).score(X, Y) > 0.97
    codes = Y.factorize()[0]
    bag = BaggingRegressor(TreeRegressor(), n_estimators=5, random_state=0)
    assert bag.fit(X, codes).score(X, codes) > 0.9


def test_boosting_improves_on_a_stump_whose_limits_count_rows():
    known = PENGUINS.dropna()
    x, y = known.select_dtypes("number"), known["species"]
    stump = TreeClassifier(tl.cart(max_depth=1, min_leaf=5))
    assert AdaBoostClassifier(stump, n_estimators=10).fit(x, y).score(x, y) > 0.95
    assert stump.fit(x, y).score(x, y) < 0.8


def test_a_class_without_weight_keeps_its_column():
    model = TreeClassifier().fit([[0], [1], [2]], ["a", "b", "c"], sample_weight=[1, 0, 1])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.predict_proba([[0], [2]]).tolist() == [[1, 0, 0], [0, 0, 1]]


def test_a_declared_order_of_classes_does_not_upset_the_metrics():
    y = pd.Series(pd.Categorical(np.where(Y == "Gentoo", "yes", "no"), ["yes", "no"], True))
    assert cross_val_score(TreeClassifier(), X, y, cv=2, scoring="roc_auc").min() > 0.9


def test_reading_options_reach_grow():
    model = TreeRegressor(na=["?"], ignore=[0]).fit([[1, "1"], [2, "?"], [3, "2"]], [0, 1, 0])
    assert model.feature_importances_.tolist() == [0, 1]
    assert model.predict([[1, "?"]]).tolist() == [1]


def test_a_config_of_the_other_kind_is_refused():
    with pytest.raises(ValueError, match="needs TreeRegressor"):
        TreeClassifier(tl.cart_regression()).fit([[0], [1]], [0, 1])


def test_a_missing_label_is_not_a_class():
    with pytest.raises(tl.DataError):
        TreeClassifier().fit([[0], [1], [2]], ["a", np.nan, "b"])


def test_a_weightless_row_needs_no_label_and_keeps_its_class():
    model = TreeClassifier().fit([[1], [2], [3], [4]], ["a", "c", "b", None], [1, 1, 0, 0])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.predict_proba([[2]]).tolist() == [[0, 0, 1]]

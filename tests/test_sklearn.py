import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from attrs import frozen
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, BaggingRegressor
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import treelib_fp as tl
from tests.parts.tables import mixed, splits
from treelib_fp.sklearn import ForestClassifier, ForestRegressor, TreeClassifier, TreeRegressor

PENGUINS = pd.DataFrame(tl.datasets.penguins())
X, Y = PENGUINS.drop(columns="species"), PENGUINS["species"]


@frozen
class Power:
    exponent: float = 2.0

    def __call__(self, counts):
        return 1 - np.sum((counts / counts.sum()) ** self.exponent)


def impossible_checks(estimator):
    reason = "a bootstrap draws a row of weight 2 otherwise than two copies"
    is_forest = isinstance(estimator, ForestClassifier | ForestRegressor)
    return {"check_sample_weight_equivalence_on_dense_data": reason} if is_forest else {}


@parametrize_with_checks(
    [TreeClassifier(), TreeRegressor(), ForestClassifier(trees=5), ForestRegressor(trees=5)],
    expected_failed_checks=impossible_checks,
)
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


CONFIGS = [
    tl.cart(min_leaf=0.1),
    tl.c45(),
    tl.classifier(),
    tl.monotone(tl.cart(), {"a": 1}),
    tl.with_costs(tl.cart(max_depth=3), [[0, 1], [4, 0]]),
    tl.cart(statistic=tl.class_counts(weights={"high": 3}), choose=tl.random_features(1)),
    tl.regressor(),
    tl.cart(statistic=tl.quantiles(0.7), impurity=tl.pinball, max_depth=2),
]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.sampled_from(CONFIGS), st.integers(0, 99), st.booleans(), st.data())
def test_grow_and_the_estimators_agree(config, seed, counts, data):
    columns, y = mixed(50, seed)
    x, y, random = pd.DataFrame(columns), pd.Series(y), np.random.default_rng(seed + 100)
    if classifies := config.statistic.classifies:
        y = pd.cut(y, [-np.inf, y.median(), np.inf], labels=["low", "high"])
    weights = data.draw(st.sampled_from([None, pd.Series(random.integers(4, size=50))]))
    groups = data.draw(st.sampled_from([None, pd.Series(random.integers(20, size=50))]))
    state = data.draw(st.sampled_from([None, seed]))
    model = (TreeClassifier if classifies else TreeRegressor)(config, counts=counts)
    model.set_params(random_state=state).fit(x, y, weights, groups)
    config = config if state is None else tl.seeded(config, state)
    tree = tl.grow(x, y, config, weights=weights, groups=groups, counts=counts)
    assert model.tree_ == tree
    assert model.predict(x).tolist() == tl.predict(tree, x).tolist()
    if classifies:
        assert (tree.classes, model.classes_.tolist()) == (("low", "high"), ["high", "low"])
        assert np.array_equal(model.predict_proba(x), tl.predict_proba(tree, x)[:, ::-1])


RARE = np.sqrt(np.arange(21.0))[:, None], np.array([*"ab" * 10, "c"])


@pytest.mark.filterwarnings("ignore:The least populated", "ignore::treelib_fp.DataWarning")
@pytest.mark.parametrize(
    "config",
    [
        tl.cart(statistic=tl.class_counts(weights={"c": 5})),
        tl.with_costs(tl.cart(), {("c", "a"): 5, ("a", "b"): 2}),
    ],
)
def test_a_class_with_a_weight_or_a_cost_may_be_absent_from_a_fold(config):
    x, y = RARE
    assert len(cross_val_score(TreeClassifier(config), x, y, cv=3, error_score="raise")) == 3
    with pytest.warns(tl.DataWarning, match="names 'c'.*ignores it"):
        TreeClassifier(config).fit(x[:-1], y[:-1])
    with pytest.raises(tl.DataError, match="names 'c'"):
        tl.grow(x[:-1], y[:-1], config)


def test_a_matrix_of_costs_loses_the_class_that_a_sample_lacks():
    (x, y), matrix = RARE, [[0, 2, 3], [4, 0, 5], [6, 7, 0]]
    model = TreeClassifier(tl.with_costs(tl.cart(), matrix))
    assert model.fit(x, y, y != "b").tree_.costs == ((0, 3), (6, 0))
    assert model.fit(x[:-1], pd.Series(y, dtype="category")[:-1]).tree_.costs == ((0, 2), (4, 0))
    with pytest.raises(tl.DataError, match=r"map each \(true, predicted\)"):
        model.fit(x[:-1], y[:-1])


@pytest.mark.parametrize(
    "config",
    [
        tl.cart(statistic=tl.class_counts(weights={"a": 5})),
        tl.with_costs(tl.cart(), {("a", "b"): 5}),
        tl.monotone(tl.cart(), {0: 1}, positive="a"),
    ],
)
def test_an_ensemble_that_renumbers_the_classes_is_named_as_the_cause(config):
    x, y = RARE
    with pytest.raises(tl.DataError, match=r"renumbers the classes.*by that number"):
        BaggingClassifier(TreeClassifier(config), random_state=0).fit(x[:-1], y[:-1])


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), (0, 5), (2, 3)])
def test_renumbered_integers_do_not_take_the_weights_or_costs_of_others(labels):
    x, y = RARE[0][:-1], np.array(labels * 10)
    weighted = tl.cart(statistic=tl.class_counts(weights=dict(zip(labels, [1, 5], strict=True))))
    for config in weighted, tl.with_costs(tl.cart(), {labels: 5}):
        with pytest.raises(tl.DataError, match="renumbers the classes"):
            BaggingClassifier(TreeClassifier(config), random_state=0).fit(x, y)


def test_a_fold_may_lack_the_next_integer_or_a_declared_one():
    def model(weights):
        return TreeClassifier(tl.cart(statistic=tl.class_counts(weights=weights)))

    x, y = [[0], [1]], [0, 1]
    for weights in {2: 5}, {0: 1, 1: 3, 2: 5}:
        with pytest.warns(tl.DataWarning, match="names 2.*ignores it"):
            assert model(weights).fit(x, y).tree_.root.tally == (1, weights.get(1, 1))
    declared = pd.Series(pd.Categorical(y, range(8)))
    for weights in {1: 3, 2: 5}, {1: 3, 7: 5}:
        assert model(weights).fit(x, declared).tree_.root.tally == (1, 3)


def test_the_members_of_an_ensemble_draw_differently():
    member = TreeClassifier(tl.cart(choose=tl.random_features(1), max_depth=1))
    bag = BaggingClassifier(member, n_estimators=8, bootstrap=False, random_state=0)
    features = [{each.tree_.root.split.feature for each in bag.fit(X, Y)} for _ in range(2)]
    assert features[0] == features[1]
    assert len(features[0]) > 2


@pytest.mark.parametrize("weights", [0.001, np.full(344, 0.8 / 344), pd.Series(0.25, X.index)])
def test_light_weights_are_scaled_up_to_a_mean_of_one(weights):
    tree = TreeClassifier(tl.c45()).fit(X, Y, weights).tree_
    assert splits(tree) == splits(tl.grow(X, Y, tl.c45()))
    assert tree.root.weight == pytest.approx(344)


def test_counts_are_observations_only_if_said():
    x, y, counts = [[*"ppqq"[i]] for i in range(4)], ["stay", "go"] * 2, [900, 100, 100, 900]
    tree = TreeClassifier(tl.classifier(), counts=True).fit(x, y, counts).tree_
    assert (len(tl.leaves(tree)), tree.root.observations) == (2, 2000)
    assert TreeClassifier().fit(x, y, counts).tree_.root.observations == 4


DAYS = pd.to_datetime(["2020-01-02", "2020-01-01"] * 3)


@pytest.mark.parametrize(
    "y",
    [
        DAYS.to_numpy("datetime64[D]"),
        DAYS.to_numpy("datetime64[ns]"),
        pd.Series(DAYS),
        pd.Series(DAYS.tz_localize("Europe/Paris")),
        pd.Series(DAYS - DAYS[1]),
        list(DAYS.date),
        pd.Series(["2", "10"] * 3),
        np.array(["true", "false"] * 3),
        pd.Series([2, 1] * 3, dtype="Int8"),
        pl.Series(["b", "a"] * 3, dtype=pl.Enum(["b", "a"])),
        np.array([1.0, 0.0] * 3, np.float32),
    ],
)
def test_labels_come_back_as_they_were_given(y):
    x = [[0], [1]] * 3
    model, labels = TreeClassifier().fit(x, y), np.asarray(y)
    assert model.classes_.tolist() == np.unique(labels).tolist()
    assert model.predict(x).dtype == model.classes_.dtype == labels.dtype
    assert model.predict(x).tolist() == labels.tolist()
    assert model.classes_[model.predict_proba(x).argmax(axis=1)].tolist() == labels.tolist()
    assert model.score(x, y) == 1


@pytest.mark.parametrize(
    ("model", "y"), [(TreeClassifier(), Y), (TreeRegressor(), Y.str.len())], ids=["class", "number"]
)
def test_pandas_labels_are_matched_by_their_index(model, y):
    shuffled, weights = (
        X.sort_values("body_mass_g"),
        pd.Series(np.linspace(0.1, 0.5, 344), name="w"),
    )
    model = clone(model).set_params(config__max_depth=2)
    score = model.fit(X, y, weights).score(X, y, weights)
    assert model.score(shuffled, y, weights) == pytest.approx(score)
    assert splits(model.tree_) == splits(model.fit(shuffled, y, weights).tree_)


def test_a_keyword_of_scikit_learns_trees_gets_an_error_that_names_ours():
    with pytest.raises(TypeError, match="give the preset min_leaf"):
        TreeClassifier(min_samples_leaf=3)
    with pytest.raises(TypeError, match=r"cart\(max_depth=...\)"):
        TreeRegressor(max_depth=3)
    for name in "max_leaf_nodes", "config__max_leaf_nodes":
        with pytest.raises(ValueError, match=r"max_leaves.*config__NAME"):
            TreeClassifier().set_params(**{name: 3})


def test_the_score_of_rates_takes_the_exposure_into_account():
    x = pd.DataFrame({"kind": [*"ab"] * 10, "years": np.arange(1.0, 21) % 7 + 1})
    claims = x["years"] * np.where(x["kind"] == "a", 2, 5)
    config = tl.cart(statistic=tl.rates(exposure="years"), impurity=tl.poisson_deviance)
    assert TreeRegressor(config).fit(x, claims.to_numpy()).score(x, claims) == pytest.approx(1)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_several_targets_are_scored_by_name(frame):
    x, y = [[0], [1], [2]], frame({"low": [1.0, 3.0, 2.0], "high": [50.0, 10.0, 90.0]})
    assert TreeRegressor().fit(x, y).score(x, y[["high", "low"]]) == 1


@pytest.mark.parametrize("config", [tl.cart(max_depth=4), tl.c45(), tl.id3(max_depth=2)])
def test_a_path_has_the_nodes_that_a_row_passes(config):
    model = TreeClassifier(config).fit(X, Y)
    tree, rows = model.tree_, X[:20].assign(island=["Dream", "Atlantis", "Biscoe", "Biscoe"] * 5)
    assert (model.get_depth(), model.get_n_leaves()) == (tl.depth(tree), len(tl.leaves(tree)))
    paths, weights = model.decision_path(rows), np.array([node.weight for _, node in tl.walk(tree)])
    assert paths.shape == (20, len(weights))
    assert set(paths.data) == {1}
    for path, record in zip(paths, rows.to_dict("records"), strict=True):
        steps = [step.weight for step in tl.explain(tree, record).steps]
        assert set(weights[path.indices]) == set(steps)


def test_paths_are_numbered_as_scikit_learn_numbers_its_own():
    x, y = np.arange(8.0)[:, None], 2.0 ** np.arange(8)
    ours, theirs = TreeRegressor().fit(x, y), DecisionTreeRegressor().fit(x, y)
    assert np.array_equal(ours.decision_path(x).toarray(), theirs.decision_path(x).toarray())
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())


def test_the_forest_is_that_of_grow_forest():
    model = ForestClassifier(trees=3, sample=0.5, random_state=4).fit(X, Y)
    forest = tl.grow_forest(X, Y, trees=3, sample=0.5, seed=4)
    assert model.forest_ == forest != clone(model).set_params(random_state=5).fit(X, Y).forest_
    assert np.array_equal(model.predict_proba(X), tl.predict_proba(forest, X))
    assert model.score(X, Y) == tl.evaluate(forest, X, Y).accuracy
    assert model.feature_importances_.tolist() == list(tl.importances(forest).values())
    assert np.array_equal(model.apply(X)[:, 2], tl.apply(forest.trees[2], X))
    paths, starts = model.decision_path(X)
    assert np.diff(starts).tolist() == [len(tree.flat) for tree in forest.trees]
    assert paths[:, starts[:-1]].toarray().all()


def test_a_nested_parameter_keeps_the_rest_of_a_forests_default():
    model = ForestRegressor(trees=2).set_params(config__max_depth=1).fit(X, Y == "Adelie")
    assert [tl.depth(tree) for tree in model.forest_.trees] == [1, 1]
    assert isinstance(model.config.choose, tl.random_features)
    with pytest.raises(ValueError, match="needs ForestClassifier"):
        ForestRegressor(tl.cart()).fit(X, Y)
    with pytest.raises(TypeError, match=r"'n_estimators'.*trees"):
        ForestClassifier(n_estimators=3)

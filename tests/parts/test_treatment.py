import pickle

import numpy as np
import pytest

import treelib_fp as tl
from tests.benchmarks.causal import SETTINGS, binary, causal, covered, trial
from treelib_fp import spec

TRIAL = trial(0, 600, gap=3, width=4)[0]
TREATED, Y = TRIAL["treated"], TRIAL["y"]
STUMP = tl.grow(TRIAL, "y", causal(max_depth=0))


def measured(table=TRIAL, **reading):
    """The effect in all of some rows."""
    root = tl.grow({**TRIAL, "y": Y + 1}, "y", causal(max_depth=0))
    return tl.refit(root, table, "y", causal(), **reading).root.tally


def test_the_standard_error_is_welchs():
    arms = Y[TREATED], Y[~TREATED]
    effect = measured()
    assert effect.effect == pytest.approx(arms[0].mean() - arms[1].mean())
    assert effect.standard_error**2 == pytest.approx(sum(x.var(ddof=1) / len(x) for x in arms))
    assert effect[2:6] == pytest.approx([x for arm in arms for x in (len(arm), arm.mean())])


def test_importance_weights_add_no_observations():
    assert measured(weights=[7] * 600, counts=False)[:2] == pytest.approx(measured()[:2])


def test_copies_in_a_group_add_no_observations():
    thrice = {name: column.repeat(3) for name, column in TRIAL.items()}
    effect = measured(thrice, groups=np.arange(1800) // 3)
    assert (*effect[:2], effect.freedom) == pytest.approx((*measured()[:2], measured().freedom))


def test_pairs_cancel_what_they_share():
    treated, pairs = np.arange(600) % 2 == 0, np.arange(600) // 2
    effect = measured(TRIAL | {"treated": treated, "y": Y + 100 * pairs}, groups=pairs)
    assert effect.standard_error == pytest.approx((Y[::2] - Y[1::2]).std(ddof=1) / 300**0.5)
    assert effect.freedom == pytest.approx(299)


def test_counts_give_the_tree_of_the_rows_that_they_count():
    cells, reading, _ = trial(0, 3000, binary, design="counts", width=3, gap=0.4)
    rows = {name: column.repeat(reading["weights"]) for name, column in cells.items()}
    counted, listed = tl.grow(cells, "y", causal(), **reading), tl.grow(rows, "y", causal())
    assert counted.root.split == listed.root.split
    assert np.allclose(counted.flat.tallies, listed.flat.tallies)


@pytest.mark.parametrize("name", ["binary, 20% treated", "lognormal", "100 clusters"])
def test_intervals_cover_in_small_leaves(name):
    found = covered(causal(prune=None, max_depth=None), range(12), **SETTINGS[name])
    assert len(found) > 150
    assert 0.9 < np.mean(found) < 0.99


def test_a_subgroup_is_found_beside_strong_prognostic_features():
    table, _, (people, effects) = trial(0, gap=2, prognosis=8)
    tree = tl.grow(table, "y", causal())
    assert tl.importances(tree)["x0"] == 1
    assert abs(tl.predict(tree, people) - effects).mean() < 0.3
    plain = causal(statistic=tl.effects(treatment="treated", adjust=False))
    assert tl.grow(table, "y", plain).root.tally[1] > 3 * tree.root.tally.standard_error


def test_a_constant_effect_is_seldom_split():
    trials = (trial(seed, 400, gap=0, prognosis=seed % 3)[0] for seed in range(15))
    assert sum(len(tl.grow(table, "y", causal()).flat) > 1 for table in trials) <= 2


def test_effects_without_noise_are_exact():
    tree = tl.grow(
        TRIAL | {"x0": TRIAL["x0"] > 0, "y": 2 * TREATED * (TRIAL["x0"] > 0)}, "y", causal()
    )
    assert sorted(leaf.value for leaf in tl.leaves(tree)) == pytest.approx([0, 2], abs=1e-12)


@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (-1, 1e9)])
def test_the_unit_of_the_outcome_changes_nothing(scale, offset):
    tree, other = (tl.grow(TRIAL | {"y": y}, "y", causal()) for y in (Y, Y * scale + offset))
    assert other.flat.values / scale == pytest.approx(tree.flat.values)


def test_a_node_that_lacks_an_arm_answers_as_its_parent_and_claims_nothing():
    tree, new = tl.grow(TRIAL, "y", causal(max_depth=1)), trial(1, 200, width=4)[0]
    for kept in new["treated"] | (new["x0"] < -0.5), new["x0"] < -0.5:
        root = (again := tl.refit(tree, new, "y", causal(), weights=kept * 1)).root
        known, lacking = root.children
        assert lacking.value == lacking.tally.effect == root.value
        assert lacking.tally.interval() == (-np.inf, np.inf)
        assert lacking.tally.control_weight == 0 < known.tally.standard_error < np.inf
        assert tl.from_json(tl.to_json(again)) == again


@pytest.mark.parametrize("missing", [tl.fractions, tl.own_branch, tl.surrogates()])
def test_missing_features_and_many_levels(missing):
    levels = np.random.default_rng(0).integers(20, size=600)
    table = TRIAL | {"site": [f"s{x}" for x in levels], "y": Y + 6 * TREATED * (levels < 10)}
    table["x0"] = np.where(np.arange(600) % 3, TRIAL["x0"], np.nan)
    tree = tl.grow(table, "y", causal(missing=missing, max_depth=2))
    assert {name for name, share in tl.importances(tree).items() if share} >= {"site", "x0"}
    assert np.add(*tree.flat.tallies[2:5:2]) == pytest.approx(tree.flat.weights)


def test_a_column_of_many_levels_does_not_win_by_chance():
    sites = [f"s{x}" for x in np.random.default_rng(0).integers(150, size=600)]
    assert (
        tl.grow(trial(0, 600, gap=2)[0] | {"site": sites}, "y", causal()).root.split.feature == "x0"
    )


def test_a_forest_averages_effects():
    table, _, (people, effects) = trial(0, 1000, gap=2)
    config = causal(prune=None, choose=tl.random_features(0.5))
    forest = tl.grow_forest(table, "y", config, trees=10)
    assert np.corrcoef(tl.predict(forest, people), effects)[0, 1] > 0.8
    assert tl.from_json(tl.to_json(forest)) == forest


def test_without_honesty_there_is_no_standard_error_and_the_specification_agrees():
    table, config = {k: x[:120] for k, x in TRIAL.items()}, causal(search=None, prune=None)
    tree = tl.grow(table, "y", config)
    assert isinstance(tree.root.tally, tl.Arms)
    assert tl.predict(spec.grow(table, "y", config), table) == pytest.approx(
        tl.predict(tree, table)
    )
    assert pickle.loads(pickle.dumps(config)) == config


@pytest.mark.parametrize(
    ("labels", "treated"),
    [((1, 0), None), ((1, -1), None), (("drug", "Placebo"), None), ((1, 2), 1), (("b", "a"), "b")],
)
def test_arms_by_their_labels(labels, treated):
    table = TRIAL | {"treated": np.where(TREATED, *labels)}
    assert tl.grow(table, "y", causal(treated=treated, max_depth=0)).root == STUMP.root


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"treated": [1] * 600}, {}, "'treated' has one arm, 1,"),
        ({"treated": [0, 1, 2] * 200}, {}, "has 3 arms, 0, 1, 2"),
        ({"treated": [0, 1, None] * 200}, {}, "is missing in 200"),
        ({"treated": [1, 2] * 300}, {}, "treated=1 or treated=2"),
        ({"treated": ["control", "placebo"] * 300}, {}, "which arm is treated"),
        ({}, {"treated": "yes"}, "treated='yes', but"),
        ({}, {"treatment": "y"}, "is the target too"),
        ({"treated": [1] * 3 + [0] * 597}, {}, "too few observations"),
        ({"treated": [1] + [0] * 599}, {}, "too few observations"),
        ({"y": ["well", "ill"] * 300}, {}, "expected a plain number"),
    ],
)
def test_bad_input_is_named(changes, options, message):
    with pytest.raises(tl.DataError, match=message):
        tl.grow(TRIAL | changes, "y", causal(**options))


def test_too_few_groups_and_unclear_weights_are_refused():
    with pytest.raises(tl.DataError, match="too few groups"):
        tl.grow(TRIAL, "y", causal(), groups=np.arange(600) % 3)
    with pytest.raises(tl.DataError, match="counts=True"):
        tl.grow(TRIAL, "y", causal(), weights=[1, 2] * 300)


def test_a_score_that_lets_a_child_lack_an_arm_is_named():
    with pytest.raises(tl.PartError, match="one arm only"):
        tl.grow(TRIAL, "y", causal(score=tl.gain))


def test_a_feature_that_tells_the_arms_apart_is_warned_of():
    doses = TREATED * np.random.default_rng(0).random(600)
    table = {**TRIAL, "dose": doses, "visited": np.where(doses > 0.5, "yes", "no")}
    with pytest.warns(tl.DataWarning, match="the arms differ in 'dose', 'visited'"):
        tl.grow(table, "y", causal(max_depth=0))


@pytest.mark.filterwarnings("error")
def test_weights_that_undo_unequal_chances_restore_the_balance():
    random = np.random.default_rng(0)
    chance = np.where(old := random.random(600) < 0.5, 0.8, 0.3)
    table = {"old": old, "treated": (treated := random.random(600) < chance), "y": Y}
    tl.grow(table, "y", causal(max_depth=0), weights=1 / np.where(treated, chance, 1 - chance))
    with pytest.warns(tl.DataWarning, match="the arms differ in 'old'"):
        tl.grow(table, "y", causal(max_depth=0))

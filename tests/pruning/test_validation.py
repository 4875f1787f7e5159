import pickle
from itertools import pairwise

import numpy as np
import pytest
from attrs import evolve, frozen

import treelib_fp as tl
from tests.pruning.cases import CONFIGS, deep, folds_of, noisy, splits
from treelib_fp.pruning import heldout, validation


def row_losses(tree, records, loss):
    truth = np.array([record["y"] for record in records])
    if loss is tl.squared_loss:
        return (tl.predict(tree, records) - truth) ** 2
    if loss is tl.misclassification_loss:
        return np.array(tree.costs or 1 - np.eye(3))[truth, tl.predict(tree, records)]
    shares = tl.predict_proba(tree, records)
    if loss is tl.brier_loss:
        return ((shares - np.eye(3)[truth]) ** 2).sum(axis=1)
    return -np.log(shares[np.arange(len(truth)), truth].clip(np.finfo(float).eps))


def by_hand(records, config, loss, count=3):
    """The table's figures, by pruning each fold's tree to each size and predicting."""
    path = tl.pruning_path(tl.grow(records, "y", config), loss=loss)
    alphas = [(a.alpha * b.alpha) ** 0.5 for a, b in pairwise(path)] + [np.inf]
    losses = [[] for _ in path]
    for fold in folds_of(records, count, config):
        seen, unseen = ([records[i] for i in rows.index] for rows in fold)
        own = tl.pruning_path(tl.grow(seen, "y", config), loss=loss)
        for alpha, found in zip(alphas, losses, strict=True):
            limit = alpha * len(seen) / len(records) * (1 + 1e-10)
            found.extend(row_losses([s for s in own if s.alpha <= limit][-1].tree, unseen, loss))
    errors = np.std(losses, axis=1) / len(records) ** 0.5
    figures = [[s.leaves for s in path], [s.cp for s in path], np.mean(losses, axis=1), errors]
    return np.array(figures).T[::-1]


def figures(records, config, target="y", weights=None, **options):
    pruner = tl.in_turn(*filter(None, [config.prune]), tl.cross_validated(folds=3, **options))
    table = tl.loss_table(
        records, target, evolve(config, prune=pruner), weights=weights, counts=True
    )
    return np.array([row[:4] for row in table])


CASES = [(name, tl.brier_loss) for name in ("cart", "id3", "fractions", "surrogates")]
CASES += [(name, tl.squared_loss) for name in ("regression", "regression with fractions")]
CASES += [("fractions", tl.log_loss), ("fractions", tl.misclassification_loss)]


@pytest.mark.parametrize(("name", "loss"), CASES, ids=str)
def test_the_table_equals_pruning_each_fold_and_predicting(name, loss):
    records = noisy(70, config := CONFIGS[name])
    assert figures(records, config, loss=loss) == pytest.approx(by_hand(records, config, loss))


def test_costs_count_where_the_loss_is_misclassification():
    config = tl.with_costs(tl.cart(missing=tl.fractions, min_leaf=2), {(0, 1): 5, (2, 0): 3})
    config, loss = evolve(config, impurity=tl.gini), tl.misclassification_loss
    assert figures(noisy(70), config, loss=loss) == pytest.approx(by_hand(noisy(70), config, loss))


def test_several_targets_lose_the_mean_of_their_squared_errors():
    records = noisy(70, config := tl.cart_regression(prune=tl.cost_complexity(cp=0.5)))
    both = [{**record, "z": 3 * record["y"]} for record in records]
    ((_, _, loss, _),) = figures(both, config, ["y", "z"])
    assert loss == pytest.approx(5 * np.var([record["y"] for record in records]), rel=0.15)
    tree = tl.grow(both, ["y", "z"], evolve(config, prune=tl.cross_validated()))
    assert tree.root.split.feature == "a"


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_the_scale_of_the_target_is_no_limit(scale):
    config = tl.cart_regression()
    records = [{**record, "y": record["y"] * scale} for record in noisy(70, config)]
    _, _, losses, errors = figures(records, config).T
    assert ((0.05 * losses < errors) & (errors < 0.5 * losses)).all()


def test_the_folds_are_searched_as_the_tree_was():
    config = tl.cart(search=lambda training: training.changed(search=None, max_depth=2).fit())
    assert figures(noisy(70), config) == pytest.approx(figures(noisy(70), tl.cart(max_depth=2)))


def test_the_folds_go_through_the_earlier_pruners_of_a_chain():
    records, config = noisy(70), tl.cart(prune=tl.cost_complexity(cp=0.04))
    assert figures(records, config) == pytest.approx(by_hand(records, config, tl.brier_loss))


def test_the_size_of_batches_changes_nothing(monkeypatch):
    records, config = noisy(70), CONFIGS["fractions"]
    whole = figures(records, config)
    monkeypatch.setattr(heldout, "_BATCH", 10)
    monkeypatch.setattr(validation, "CELLS_TOGETHER", 1)
    assert figures(records, config) == pytest.approx(whole)


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_row_order_changes_nothing_and_counts_are_copies(config):
    records = noisy(40, config)
    weights = np.random.default_rng(1).choice([0, 1, 2, 7], len(records))
    copies = np.random.default_rng(2).permutation(np.repeat(records, weights)).tolist()
    assert figures(records, config, weights=weights) == pytest.approx(figures(copies, config))


def test_the_chosen_row_is_the_tree_and_its_cp_gives_it_again():
    records, config = noisy(150), tl.cart(prune=tl.cross_validated())
    table, whole = tl.loss_table(records, "y", config), tl.grow(records, "y", tl.cart())
    (chosen,) = (row for row in table if row.chosen)
    tree = tl.grow(records, "y", config)
    assert chosen.loss == min(row.loss for row in table)
    assert 1 < chosen.leaves == len(tl.leaves(tree)) < table[-1].leaves
    assert tree == tl.prune(whole, tl.cost_complexity(cp=chosen.cp, loss=tl.brier_loss))
    assert tree == tl.prune(whole, config.prune, records, "y")
    assert table == tl.loss_table(records, "y", tl.cart()) == tl.loss_table(records, "y")
    assert table != tl.loss_table(records, "y", tl.cart(prune=tl.cross_validated(seed=1)))


def test_a_long_table_prints_some_sizes_and_the_chosen_one():
    rows = (validation.SizeLoss(i + 1, 0.1, 0.2, 0.01, i == 777) for i in range(1000))
    lines = str(table := tl.LossTable(rows)).splitlines()
    assert table.to_dicts()[777] == table[777]._asdict()
    assert "&lt;- chosen" in table._repr_html_()
    assert len(lines) < 35
    assert [line.split()[0] for line in lines if "chosen" in line] == ["778"]
    assert lines[-1].endswith("of 1,000 sizes")


def test_a_rare_class_with_a_signal_keeps_its_splits():
    random = np.random.default_rng(0)
    x = random.random((1000, 2))
    y = random.random(1000) < np.where(x[:, 0] > 0.85, 0.25, 0.015)

    def size(**options):
        return len(tl.leaves(tl.grow(x, y, tl.cart(prune=tl.cross_validated(**options)))))

    assert size() > 1 == size(loss=tl.misclassification_loss, rule=tl.one_standard_error)


@pytest.mark.parametrize("labels", ["a", "aa", "ab", "aab", "abc", "aabb", "aaabbb"])
def test_a_tiny_table_has_as_many_folds_as_it_can(labels):
    rows = [(i / 2, label) for i, label in enumerate(labels)]
    tree = tl.grow(rows, -1, tl.cart(prune=tl.cross_validated()))
    assert len(tl.leaves(tree)) == (2 if labels.endswith("bb") or labels == "aab" else 1)


def test_one_observation_cannot_be_held_out():
    with pytest.raises(tl.DataError, match="from two to"):
        tl.loss_table([(1, "a")], -1, tl.cart())


@pytest.mark.parametrize("name", ["fractions", "regression"])
def test_a_plain_function_is_as_good_as_a_built_in_loss(name):
    records = noisy(70, config := CONFIGS[name])
    loss = tl.brier_loss if config.statistic.classifies else tl.squared_loss
    own = figures(records, config, loss=lambda answers, rows: loss(answers, rows))
    assert own == pytest.approx(figures(records, config))


@frozen
class Level:
    """A value that is a model."""

    mean: float
    features = ()

    def predict(self, rows):
        return np.full(rows.size, self.mean)


@frozen
class sums(tl.Statistic):
    modelled: bool = False

    def numbers(self, target, rows):
        return np.ones(rows.size), target, target**2

    def value(self, tally):
        return (Level if self.modelled else float)(tally[1] / tally[0])

    def risk(self, tally):
        return tally[2] - tally[1] ** 2 / tally[0]


class scored_sums(sums):
    def loss(self, answers, rows):
        return (answers - rows.target) ** 2


@pytest.mark.parametrize("modelled", [False, True])
def test_a_statistic_brings_its_own_loss_or_is_given_one(modelled):
    limits = {"min_leaf": 5, "split_categorical": tl.one_vs_rest}
    records = noisy(70, usual := tl.cart_regression(**limits))
    plain = tl.cart(statistic=sums(modelled), impurity=lambda t: sums().risk(t) / t[0], **limits)
    expected = pytest.approx(figures(records, usual))
    assert figures(records, evolve(plain, statistic=scored_sums(modelled))) == expected
    assert figures(records, plain, loss=tl.squared_loss) == expected
    with pytest.raises(tl.PartError, match="needs a loss"):
        figures(records, plain)


@pytest.mark.parametrize(
    "options",
    [
        {"loss": lambda answers, rows: 1.0},
        {"loss": lambda answers, rows: np.full(rows.size, np.nan)},
        {"loss": lambda answers, rows: answers.fill(0)},
        {"loss": tl.squared_loss},
        {"rule": lambda losses, errors: -1},
    ],
)
def test_a_faulty_loss_or_rule_is_named(options):
    with pytest.raises(tl.PartError, match=r"<lambda>|squared_loss is for numbers"):
        tl.grow(noisy(20), "y", tl.cart(prune=tl.cross_validated(**options)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds must be a whole number from 2 up"),
        ({"folds": 2.5}, "folds must be a whole number"),
        ({"loss": "brier"}, "such as brier_loss"),
        ({"loss": tl.misclassification}, "misclassification_loss"),
        ({"rule": "1se"}, "one_standard_error"),
    ],
)
def test_a_bad_option_says_what_would_work(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tl.cross_validated(**options)


def test_pruners_are_values():
    chain = tl.in_turn(tl.shrink(), tl.cross_validated(loss=tl.log_loss), tl.cost_complexity(0.1))
    assert pickle.loads(pickle.dumps(chain)) in {chain}
    assert eval(repr(chain), vars(tl)) == chain


def test_depth_is_no_limit():
    data, tree = deep()
    knows_every_row = tl.cart(search=lambda training: tree)
    assert tl.prune(tree, tl.cross_validated(folds=2), data, "y", knows_every_row) == tree


def test_under_costs_the_default_loss_is_the_cost():
    def table(**loss):
        config = tl.with_costs(tl.cart(prune=tl.cross_validated(**loss)), {(0, 1): 5})
        return tl.loss_table(noisy(60), "y", config)

    assert table() == table(loss=tl.misclassification_loss) != table(loss=tl.brier_loss)


def test_folds_take_the_earlier_steps_of_a_chain_through_any_wrapper():
    seen = []
    first = tl.cost_complexity(cp=0.03)
    second = tl.cross_validated(rule=lambda losses, errors: seen.append(losses.tolist()) or 0)
    for pruner in (
        tl.in_turn(first, second),
        tl.in_turn(first, lambda tree, training: second(tree, training)),
        lambda tree, training: tl.in_turn(first, second)(tree, training),
    ):
        tl.grow(noisy(60), "y", tl.cart(prune=pruner))
    assert seen == [seen[0]] * 3


@pytest.mark.parametrize("far", [9999999, 1e20])
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_a_far_group_hides_no_other_split(far, scale):
    random = np.random.default_rng(1)
    x = np.append(random.random(400), [2] * 20)
    y = scale * np.where(x == 2, far, 10 * (x > 0.5) + random.normal(size=420))
    for config in (
        tl.regressor(),
        tl.regressor(prune=tl.cross_validated(rule=tl.one_standard_error)),
    ):
        tree = tl.grow({"x": x}, y, evolve(config, max_depth=2))
        assert tl.predict(tree, {"x": [0.2, 0.8]}) / scale == pytest.approx([0, 10], abs=0.2)


@pytest.mark.parametrize("rule", [tl.least_loss, tl.one_standard_error])
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize("losses", [[1, 0.1 + 0.2, 0.3], [1, 0.1 + 0.2 - 0.3, 0, 0.3]])
def test_losses_that_differ_by_rounding_tie(rule, scale, losses):
    assert rule(scale * np.array(losses), np.zeros(len(losses))) == 1


@pytest.mark.parametrize("preset", [tl.classifier, tl.regressor])
@pytest.mark.parametrize("rule", [tl.least_loss, tl.one_standard_error])
@pytest.mark.parametrize("seed", range(3))
def test_a_tree_that_is_cut_already_is_cut_no_further_than_the_whole_one(preset, rule, seed):
    pruner = tl.cross_validated(folds=3, rule=rule)
    config = preset(prune=tl.in_turn(pruner, tl.shrink()))
    records = noisy(200, config, seed)
    best = tl.grow(records, "y", config)
    assert tl.prune(best, pruner, records, "y", config) == best
    path = tl.pruning_path(
        tl.grow(records, "y", preset(prune=None)), loss=tl.brier_loss if best.classes else None
    )
    larger = [step.tree for step in path if step.leaves > len(tl.leaves(best))][-1]
    assert splits(tl.prune(larger, pruner, records, "y", config)) == splits(best)


@pytest.mark.parametrize("seed", range(4))
def test_a_second_pass_in_a_chain_chooses_as_it_would_alone(seed):
    def grown(*steps):
        return tl.grow(noisy(200, tl.cart(), seed), "y", tl.cart(prune=tl.in_turn(*steps)))

    least, cut = tl.cross_validated(folds=3), tl.cost_complexity(cp=0.005)
    strict = evolve(least, rule=tl.one_standard_error)
    assert grown(least, least) == grown(least)
    assert grown(cut, least, least) == grown(cut, least)
    assert grown(least, strict) == grown(strict, least) == grown(strict)

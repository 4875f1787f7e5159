"""Which laws each sort of part must keep, and on which tables it is tried."""

from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

import treelib_fp as tl
from treelib_fp.errors import brief
from treelib_fp.protocols.config import Config, Impurity, Score, require_config
from treelib_fp.protocols.offers import Strategy
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.testing import impurities, scores, statistics, strategies, tree_laws
from treelib_fp.testing.guessing import TableShape, best_guess, guesses, guesses_for, passed, trials
from treelib_fp.testing.judging import DETERMINISTIC, VALID, Laws, Names, judge, repeats
from treelib_fp.testing.samples import KINDS
from treelib_fp.testing.tree_laws import grows

EXAMPLES = 80

_BATCH, _WEIGHT_UNITS = "batch equals one at a time", "the weights' units change nothing"
_ENGINE: Laws = {
    _BATCH: (tree_laws.batch_equals_plain, 3),
    "engine equals specification": (tree_laws.equals_specification, 4),
}
_DATA: Laws = {
    "row order changes nothing": (tree_laws.ignores_row_order, 3),
    "weights equal copies": (tree_laws.weights_equal_copies, 3),
}
_UNITS: Laws = {"the target's units change nothing": (tree_laws.ignores_the_targets_units, 4)}

IMPURITY: Laws = {
    VALID: (impurities.results, 1),
    DETERMINISTIC: (partial(repeats, impurities.results), 3),
    "zero when pure": (impurities.zero_when_pure, 1),
    "never negative": (impurities.never_negative, 1),
    "notices every mix": (impurities.notices_every_mix, 1),
    "scale-free": (impurities.scale_free, 1),
    "concave": (impurities.concave, 1),
    "treats classes alike": (impurities.treats_classes_alike, 2),
    **_ENGINE | _UNITS,
}
SCORE: Laws = {
    VALID: (grows, 1),
    DETERMINISTIC: (partial(repeats, scores.results), 3),
    "higher is better": (scores.higher_is_better, 2),
    "treats children alike": (scores.treats_children_alike, 2),
    "treats classes alike": (scores.treats_classes_alike, 3),
    "useless splits score lowest": (scores.useless_splits_score_lowest, 2),
    "missing values earn nothing": (scores.missing_values_earn_nothing, 1),
    "every child counts": (scores.every_child_counts, 4),
    "children count by weight": (scores.children_count_by_weight, 4),
    _WEIGHT_UNITS: (scores.ranks_alike_in_any_units, 4),
    **_ENGINE | _DATA | _UNITS,
}
STATISTIC: Laws = {
    VALID: (statistics.results, 1),
    DETERMINISTIC: (partial(repeats, statistics.results), 3),
    "tallies add up": (statistics.tallies_add_up, 2),
    "origin changes nothing": (statistics.ignores_origin, 1),
    "risk is never negative": (statistics.risk_is_never_negative, 1),
    "splitting lowers risk": (statistics.splitting_lowers_risk, 1),
    "useless splits save nothing": (statistics.useless_splits_save_nothing, 2),
    "notices every mix": (statistics.notices_every_mix, 3),
    "value minimises risk": (statistics.value_minimises_risk, 2),
    **_ENGINE | _DATA | _UNITS | {_BATCH: (statistics.batch_forms_agree, 3)},
}
CONFIG: Laws = {
    VALID: (grows, 2),
    DETERMINISTIC: (tree_laws.grows_alike_twice, 4),
    "children add up": (tree_laws.children_add_up, 2),
    "limits hold": (tree_laws.limits_hold, 2),
    _WEIGHT_UNITS: (tree_laws.ignores_the_weights_units, 5),
    **_ENGINE | _DATA | _UNITS,
}


def check_impurity(
    impurity: Impurity,
    *,
    statistic: Statistic | None = None,
    waive: Names = (),
    examples: int = EXAMPLES,
    **shape: Unpack[TableShape],
) -> None:
    """Require an impurity to be 0 for pure rows only, concave, scale-free and fair to all classes.

    It is tried on the tallies of `statistic`, or of the first built-in one that it accepts.

    zero when pure: rows with one target have no impurity. Nor is it ever negative.
    notices every mix: any two targets together differ from one alone, even at 99 to 1.
    scale-free: multiplying all weights changes nothing.
    concave: no split raises the children's mean impurity above their parent's.
    treats classes alike: reversing the order of the classes changes nothing.

    `check_config` describes the laws that all parts share.

    >>> check_impurity(lambda counts: 1 - counts.max() / counts.sum())
    """
    __tracebackhide__ = True
    guessed = guesses_for(statistic, shape, impurity=_function(impurity, "impurity"))
    settings = best_guess(guessed, lambda probe: probe.root.impurity, impurities.zero_when_pure)
    judge(impurity, IMPURITY, trials(settings, "integer"), waive, examples)


def check_score(
    score: Score,
    *,
    statistic: Statistic | None = None,
    waive: Names = (),
    examples: int = EXAMPLES,
    **shape: Unpack[TableShape],
) -> None:
    """Require a score to rank better splits higher, and to weigh all children and classes fairly.

    It is tried with `statistic`, or with the first built-in one that it accepts; also under
    `missing=fractions`, and on multiway splits unless it refuses them. A useless split is one
    whose children mirror the node. With a statistic of your own, only the first two laws apply.

    higher is better: setting two targets apart beats a useless split.
    treats children alike: their order changes nothing, vetoes included.
    treats classes alike: reversing the order of the classes changes nothing.
    useless splits score lowest: they all tie, and halving a child at random gains nothing.
    missing values earn nothing: a useless split is no better for leaving rows out.
    every child counts: spoiling either child of a perfect split lowers the score.
    children count by weight: getting 70% of all rows right beats chipping off a pure crumb.

    `check_config` describes the laws that all parts share.
    """
    __tracebackhide__ = True
    guessed = guesses_for(statistic, shape, score=_function(score, "score"))
    config = best_guess(guessed, scores.results, scores.takes_two_classes)[0].config
    binary = best_guess(guesses(config, shape), scores.results, grows)
    wide = [each.changed(split_categorical=tl.multiway, missing=tl.own_branch) for each in binary]
    settings = binary + [each.changed(missing=tl.fractions) for each in binary]
    settings += [each for each in wide if passed(each.only("category"), grows)]
    judge(score, SCORE, trials(settings, "integer", "category"), waive, examples)


def check_statistic(
    statistic: Statistic,
    *,
    waive: Names = (),
    examples: int = EXAMPLES,
    **shape: Unpack[TableShape],
) -> None:
    """Require a statistic's tallies to add up, and its risk to be the loss of the best value.

    tallies add up: a row's numbers do not depend on the other rows, as `y - y.mean()` does.
    origin changes nothing: a `centred` statistic answers alike whichever target it measures from.
    risk is never negative, and splitting lowers risk: the children's add up to at most their
        parent's.
    useless splits save nothing: twice the weight has at most twice the risk.
    notices every mix: setting apart rows with different values lowers the risk, unless the risk
        is only their weight.
    value minimises risk: one row's value is its target, and a row whose target is a node's value
        adds the least to its risk.

    If the statistic declares columns, rows for which it has no value are skipped, and a row is
    compared only with those that agree with it on the columns. `check_config` describes the laws
    that all parts share.
    """
    __tracebackhide__ = True
    if not isinstance(statistic, Statistic):
        raise TypeError(f"statistic must be a part such as moments(), got {brief(statistic)}")
    tests = (lambda probe: probe.root.leaf), statistics.results, statistics.risk_is_never_negative
    settings = best_guess(guesses_for(statistic, shape), *tests)
    if statistic.columns and passed(settings[0], *tests):
        # An uplift without controls, say, is for a veto to prevent.
        waive = [VALID, *([waive] if isinstance(waive, str) else waive)]
    judge(statistic, STATISTIC, trials(settings, "integer", "category"), waive, examples)


def check_strategy(
    strategy: Strategy,
    *,
    statistic: Statistic | None = None,
    waive: Names = (),
    examples: int = EXAMPLES,
    **shape: Unpack[TableShape],
) -> None:
    """Require a strategy to offer splits that give each row exactly one child.

    It is tried on the kinds of feature that it splits: ordered ones, categories, or both.

    splits partition the rows: each row that has the value meets exactly one condition, and the
        splits do not always send all rows one way.
    offers a split: it offers some, given five values and ample weight.

    `check_config` describes the laws that all parts share.
    """
    __tracebackhide__ = True
    roles = dict.fromkeys(["split_numeric", "split_categorical"], _function(strategy, "strategy"))
    guessed = (
        [setting.of(kind) for setting in settings]
        for settings in guesses_for(statistic, shape, **roles)
        for kind in ("category", "number")
    )
    tests = strategies.results, grows, strategies.splits_the_root
    first, *_ = settings = best_guess(guessed, *tests)
    furthest = passed(first, *tests)
    if "kinds" not in shape:
        others = [kind for kind in KINDS if kind not in ("category", "boolean", "extreme")]
        if first.shape["kinds"] == ("category",):  # It may take exponential time on many values.
            others = ["category", "integer", "ordinal"]
        kinds = [kind for kind in others if passed(first.only(kind), *tests) >= furthest]
        settings = [each.only(*kinds) for each in settings]
    is_idle = furthest < len(tests)
    laws: Laws = {
        VALID: (strategies.results, 1),
        DETERMINISTIC: (partial(repeats, strategies.results), 3),
        "splits partition the rows": (partial(strategies.partitions_rows, strictly=is_idle), 1),
        "offers a split": (strategies.offers_a_split if is_idle else strategies.results, 1),
        **_ENGINE | _DATA,
    }
    settings += [each.changed(missing=tl.fractions) for each in settings]
    judge(strategy, laws, trials(settings), waive, examples)


def check_config(
    config: Config, *, waive: Names = (), examples: int = EXAMPLES, **shape: Unpack[TableShape]
) -> None:
    """Require a whole configuration to grow one tree from one table, however that is presented.

    children add up: their weights and class weights make their parent's.
    limits hold: the tree keeps to `max_depth` and `max_leaves`.

    The other checks share the laws below. A part that breaks one of the first two is tried no
    further.

    valid result: it does not raise, write to its argument, or return NaN or the wrong shape.
    deterministic: one input gives one result.
    batch equals one at a time: batches, and a statistic's batch forms, agree with plain calls.
    engine equals specification: without `search` and `bins`, `grow` gives `spec.grow`'s tree.
    row order changes nothing (not asked of impurities).
    weights equal copies: under `counts=True`, weight 3 is three rows (not asked of impurities).
    the target's units change nothing: multiplying it changes no split (not asked of strategies).
    the weights' units change nothing: multiplying importance weights changes no split, and no
        score's order (asked only of scores and configurations).

    The laws of units drop `min_gain` and limits of 1 or more, and skip a configuration with
    penalties, vetoes, a least weight for cuts, or C4.5's chooser or pruners, as those have units.
    """
    __tracebackhide__ = True
    require_config(config)
    settings = best_guess(guesses(config, shape), grows)
    rarer = [kind for kind in ("ordinal", "date") if passed(settings[0].of(kind), grows)]
    judge(
        config, CONFIG, trials(settings, "number", "category", "integer", *rarer), waive, examples
    )


def _function(part: Any, role: str) -> Callable[..., Any]:
    if isinstance(part, type) or not callable(part):
        raise TypeError(f"the {role} must be a function, got {brief(part)}")
    return part  # type: ignore[no-any-return]

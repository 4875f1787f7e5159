"""One check for each sort of part: its laws, and the tables on which they are tried."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias, Unpack

from attrs import evolve, frozen
from hypothesis import strategies as st

import treelib_fp as tl
from treelib_fp.errors import name_of
from treelib_fp.protocols import Candidate, Config, Statistic
from treelib_fp.protocols.config import Impurity, Score
from treelib_fp.protocols.offers import Strategy
from treelib_fp.testing import part_laws as parts
from treelib_fp.testing import tree_laws as trees
from treelib_fp.testing.fitting import Setting, Shape, best_guess, guesses, passed
from treelib_fp.testing.judging import DETERMINISTIC, VALID, Law, Trial, judge, waived
from treelib_fp.testing.samples import KINDS

Names: TypeAlias = str | Iterable[str]

EXAMPLES = 80
DEPTH = 2
"""How deep the trees go that a single part is tried in."""

BATCH = "batch equals one at a time"
PARTITION = "splits partition the rows"

_ORDERED = tuple(kind for kind in KINDS if kind not in ("category", "boolean", "extreme"))
_BASES = (
    tl.cart(score=tl.gain),
    tl.cart_regression(score=tl.gain),
    tl.cart(score=tl.gain, statistic=tl.rates(), impurity=tl.poisson_deviance),
    tl.cart(score=tl.gain, statistic=tl.medians(), impurity=tl.absolute_error),
)

_ENGINE = {
    BATCH: Law(trees.batch_equals_plain, every=3),
    "engine equals specification": Law(trees.equals_specification, every=4),
}
_DATA = {
    "row order changes nothing": Law(trees.ignores_row_order, every=3),
    "weights equal copies": Law(trees.weights_equal_copies, every=3),
}


def check_impurity(
    impurity: Impurity,
    *,
    statistic: Statistic | None = None,
    waive: Names = (),
    examples: int = EXAMPLES,
    **shape: Unpack[Shape],
) -> None:
    """Require an impurity to be zero when pure, never negative, scale-free and concave.

    It is tried on the tallies of `statistic`, or of the first built-in one that it accepts.

    >>> check_impurity(lambda counts: 1 - counts.max() / counts.sum())
    """
    __tracebackhide__ = True
    laws = {
        VALID: Law(parts.impurity_is_valid),
        DETERMINISTIC: Law(parts.impurity_repeats, every=3),
        "zero when pure": Law(parts.zero_when_pure),
        "never negative": Law(parts.never_negative),
        "scale-free": Law(parts.scale_free),
        "concave": Law(parts.concave),
        **_ENGINE,
    }
    guessed = _guesses(statistic, shape, impurity=_function(impurity, "impurity"))
    settings = best_guess(guessed, lambda probe: probe.root.node, parts.zero_when_pure)
    _judge(impurity, waived(laws, waive), [each.of("integer") for each in settings], examples)


def check_score(
    score: Score,
    *,
    statistic: Statistic | None = None,
    waive: Names = (),
    examples: int = EXAMPLES,
    **shape: Unpack[Shape],
) -> None:
    """Require a score to rank a good split above a useless one, and to do so in any form.

    It is tried with `statistic`, or with the first built-in one that it accepts.
    """
    __tracebackhide__ = True
    has_meaning = statistic is None or _base(statistic).score is tl.gain
    laws = {
        VALID: Law(trees.grows),
        DETERMINISTIC: Law(parts.score_repeats, every=3),
        "higher is better": Law(parts.higher_is_better if has_meaning else trees.grows),
        **_ENGINE,
        **_DATA,
    }
    guessed = _guesses(statistic, shape, score=_function(score, "score"))
    config = best_guess(guessed, parts.scores_an_even_split, _takes_two_classes)[0].config
    binary = best_guess(guesses(config, shape), parts.scores_an_even_split, trees.grows)
    wide = [each.changed(split_categorical=tl.multiway, missing=tl.own_branch) for each in binary]
    settings = [
        *binary,
        *(each.changed(missing=tl.fractions) for each in binary),
        *(each for each in wide if passed(each.only("category"), [trees.grows])),
    ]
    _judge(score, waived(laws, waive), [s.of("integer", "category") for s in settings], examples)


def check_strategy(
    strategy: Strategy,
    *,
    statistic: Statistic | None = None,
    waive: Names = (),
    examples: int = EXAMPLES,
    **shape: Unpack[Shape],
) -> None:
    """Require a strategy to offer splits that give each row exactly one child.

    It is tried on the kinds of feature that it splits: ordered ones, categories, or both.
    """
    __tracebackhide__ = True
    tests = parts.offers_splits, trees.grows, _splits
    strategies = dict.fromkeys(
        ["split_numeric", "split_categorical"], _function(strategy, "strategy")
    )
    guessed = (
        [setting.of(kind) for setting in settings]
        for settings in _guesses(statistic, shape, **strategies)
        for kind in ("category", "number")
    )
    settings = best_guess(guessed, *tests)
    furthest = passed(settings[0], tests)
    if "kinds" not in shape:  # a category's strategy may take exponential time on many values
        categories = settings[0].shape["kinds"] == ("category",)
        others = ("category", "integer", "ordinal") if categories else _ORDERED
        kinds = [kind for kind in others if passed(settings[0].only(kind), tests) >= furthest]
        settings = [each.only(*kinds) for each in settings]
    laws = {
        VALID: Law(parts.offers_splits),
        DETERMINISTIC: Law(parts.strategy_repeats, every=3),
        PARTITION: Law(partial(parts.partitions_rows, strictly=furthest < len(tests))),
        **_ENGINE,
        **_DATA,
    }
    settings += [each.changed(missing=tl.fractions) for each in settings]
    _judge(strategy, waived(laws, waive), settings, examples)


def check_statistic(
    statistic: Statistic, *, waive: Names = (), examples: int = EXAMPLES, **shape: Unpack[Shape]
) -> None:
    """Require a statistic's tallies to add up, and its risk to be a loss that splitting lowers."""
    __tracebackhide__ = True
    if not isinstance(statistic, Statistic):
        raise TypeError(f"statistic must be a part such as moments(), got {statistic!r}")
    laws = {
        VALID: Law(parts.statistic_is_valid),
        DETERMINISTIC: Law(parts.statistic_repeats, every=3),
        "tallies add up": Law(parts.tallies_add_up),
        "origin changes nothing": Law(parts.ignores_origin),
        "risk is never negative": Law(parts.risk_is_never_negative, every=2),
        "splitting lowers risk": Law(parts.splitting_lowers_risk, every=2),
        **_ENGINE,
        BATCH: Law(parts.batch_forms_agree, every=3),
        **_DATA,
    }
    tests = (lambda probe: probe.root.leaf), parts.statistic_is_valid, parts.risk_is_never_negative
    settings = best_guess(_guesses(statistic, shape), *tests)
    laws = waived(laws, waive)
    if statistic.columns and passed(settings[0], tests):
        laws.pop(VALID, None)  # an uplift without controls, say, is for a veto to prevent
    _judge(statistic, laws, [each.of("integer", "category") for each in settings], examples)


def check_config(
    config: Config, *, waive: Names = (), examples: int = EXAMPLES, **shape: Unpack[Shape]
) -> None:
    """Require a whole configuration to grow one tree from one table, however that is presented."""
    __tracebackhide__ = True
    if not isinstance(config, Config):
        raise TypeError(f"config must be a Config, such as cart() or id3(); got {config!r}")
    laws = {
        VALID: Law(trees.grows, every=2),
        DETERMINISTIC: Law(trees.grows_alike_twice, every=4),
        "children add up": Law(trees.children_add_up, every=2),
        "limits hold": Law(trees.limits_hold, every=2),
        **_ENGINE,
        **_DATA,
    }
    settings = best_guess(guesses(config, shape), trees.grows)
    rarer = [kind for kind in ("ordinal", "date") if passed(settings[0].of(kind), [trees.grows])]
    settings = [each.of("number", "category", "integer", *rarer) for each in settings]
    _judge(config, waived(laws, waive), settings, examples)


def _judge(part: object, laws: Mapping[str, Law], settings: Sequence[Setting], count: int) -> None:
    __tracebackhide__ = True
    name = "the configuration" if isinstance(part, Config) else name_of(part)
    judge(name, laws, st.one_of([each.trials() for each in settings]), count)


def _function(part: Any, role: str) -> Callable[..., Any]:
    if isinstance(part, type) or not callable(part):
        raise TypeError(f"the {role} must be a function, got {part!r}")
    return part  # type: ignore[no-any-return]


def _guesses(statistic: Statistic | None, shape: Shape, **changes: Any) -> Iterator[list[Setting]]:
    """Guesses for a shallow CART with some parts changed, under one statistic or under each."""
    for base in _BASES if statistic is None else [_base(statistic)]:
        yield from guesses(evolve(base, max_depth=DEPTH, **changes), shape)


def _base(statistic: Statistic) -> Config:
    """CART with the impurity that goes with a statistic, or else with nothing but its risk."""
    for base in _BASES:
        if type(base.statistic) is type(statistic):
            return evolve(base, statistic=statistic)
    return tl.cart(statistic=statistic, impurity=_Risk(statistic), score=_risk_removed)


@frozen
class _Risk:
    statistic: Statistic

    def __call__(self, tally: Any) -> Any:
        return self.statistic.risk(tally)


def _risk_removed(candidate: Candidate) -> Any:
    return candidate.impurity_before - candidate.impurities.sum()


def _takes_two_classes(probe: Trial) -> None:
    """Fails where `Moments` are the likelier meaning of a tally of three numbers."""
    if len(probe.root.node.schema.classes) > 2:
        raise AssertionError("it needs more classes")


def _splits(probe: Trial) -> None:
    if not probe.tree.root.children:
        raise AssertionError("it splits nothing")

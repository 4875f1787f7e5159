"""The classic algorithms. Each is only a configuration, and takes any keyword of `Config`."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Any, TypeVar, Unpack

from attrs import evolve

from treelib_fp.parts.beam import best_subsets
from treelib_fp.parts.choosers import best, best_gain_ratio, best_positive
from treelib_fp.parts.conditional import lower_end, significant, two_sample
from treelib_fp.parts.impurities import entropy, gini, variance
from treelib_fp.parts.levels import multiway, subsets
from treelib_fp.parts.missing import fractions, learned_side, own_branch
from treelib_fp.parts.scores import adjusted_gain, gain
from treelib_fp.parts.statistics import class_counts, moments, poisson_deviance
from treelib_fp.parts.strategies import c45_thresholds, thresholds
from treelib_fp.parts.survival import log_rank, survival
from treelib_fp.parts.treatment import effect_gain, effect_loss, effects
from treelib_fp.protocols.config import AnyTally, Changes, Config
from treelib_fp.protocols.keywords import unknown_keyword
from treelib_fp.protocols.parts import options_of, replaced
from treelib_fp.pruning.chains import in_turn
from treelib_fp.pruning.honesty import honest
from treelib_fp.pruning.pessimistic import collapse, pessimistic
from treelib_fp.pruning.shrinkage import shrink
from treelib_fp.pruning.validation import cross_validated
from treelib_fp.tree.values import Name

_ID3 = Config(
    statistic=class_counts(),
    impurity=entropy,
    score=gain,
    split_numeric=thresholds,
    split_categorical=multiway,
    choose=best_positive,
    missing=own_branch,
)
_C45 = evolve(
    _ID3,
    split_numeric=c45_thresholds,
    choose=best_gain_ratio,
    missing=fractions,
    prune=in_turn(collapse, pessimistic()),
    min_leaf=2,
)
_CART = evolve(
    _ID3,
    impurity=gini,
    score=adjusted_gain,
    split_categorical=subsets,
    choose=best,
    missing=learned_side,
)
_CART_REGRESSION = evolve(_CART, statistic=moments(), impurity=variance)
_CLASSIFIER = evolve(_CART, prune=in_turn(cross_validated(), shrink(100, by_noise=True)))
_REGRESSOR = evolve(_CART_REGRESSION, prune=_CLASSIFIER.prune)
_CTREE = evolve(
    _CART,
    score=two_sample(),
    split_numeric=thresholds.placed(lower_end),
    split_categorical=best_subsets,
    choose=significant(),
    min_leaf=7,
    min_split=20,
)
_CTREE_REGRESSION = evolve(_CTREE, statistic=moments(), impurity=variance)

Preset = TypeVar("Preset", bound=Callable[..., Config])


def _changed(config: Config, changes: Any) -> Config:
    for keyword in changes:
        if keyword not in Changes.__annotations__:
            raise unknown_keyword(keyword)
    return replaced(config, **changes) if changes else config


def _tested(config: Config, alpha: float, changes: Any) -> Config:
    if "choose" in changes and significant(alpha) != config.choose:
        raise TypeError(f"alpha belongs to the chooser: put significant({alpha!r}) in choose=")
    return _changed(config, {"choose": significant(alpha), **changes})


def _listing_keywords(preset: Preset) -> Preset:
    """Let `help` and notebooks show each keyword with the value that the preset gives it."""
    *own, _ = signature(preset).parameters.values()
    values = options_of(preset(**{x.name: x.name for x in own if x.default is x.empty})).items()
    keywords = [Parameter(name, Parameter.KEYWORD_ONLY, default=value) for name, value in values]
    vars(preset)["__signature__"] = Signature(own + keywords, return_annotation=Config)
    return preset


@_listing_keywords
def id3(**changes: Unpack[Changes[AnyTally]]) -> Config:
    """Information gain, with a child for each level (Quinlan 1986).

    >>> id3(max_depth=3).max_depth
    3
    """
    return _changed(_ID3, changes)


@_listing_keywords
def c45(**changes: Unpack[Changes[AnyTally]]) -> Config:
    """Gain ratio, fractional rows and pessimistic pruning (Quinlan 1993), as in Weka's J48.

    >>> c45(prune=collapse).prune
    collapse
    """
    return _changed(_C45, changes)


@_listing_keywords
def cart(**changes: Unpack[Changes[AnyTally]]) -> Config:
    """Binary splits by the Gini index (Breiman, Friedman, Olshen and Stone 1984).

    It scores by `adjusted_gain`; pass `score=gain` to let a column of many levels win by chance.
    """
    return _changed(_CART, changes)


@_listing_keywords
def cart_regression(**changes: Unpack[Changes[AnyTally]]) -> Config:
    """Binary splits by squared error, for a numeric target."""
    return _changed(_CART_REGRESSION, changes)


@_listing_keywords
def cart_survival(
    *, event: Name, event_value: Any = None, **changes: Unpack[Changes[AnyTally]]
) -> Config:
    """Binary splits by proportional hazards, for times to an event (LeBlanc and Crowley 1992).

    `event` and `event_value` are those of `survival`. A curve needs rows, so `min_leaf` is 10.
    """
    statistic = survival(event=event, event_value=event_value)
    return _changed(cart(statistic=statistic, impurity=poisson_deviance, min_leaf=10), changes)


@_listing_keywords
def classifier(**changes: Unpack[Changes[AnyTally]]) -> Config:
    """`cart()`, sized by cross-validation and shrunk: what `grow` takes for classes."""
    return _changed(_CLASSIFIER, changes)


@_listing_keywords
def regressor(**changes: Unpack[Changes[AnyTally]]) -> Config:
    """`cart_regression()`, sized by cross-validation and shrunk: what `grow` takes for amounts."""
    return _changed(_REGRESSOR, changes)


@_listing_keywords
def ctree(*, alpha: float = 0.05, **changes: Unpack[Changes[AnyTally]]) -> Config:
    """Splits only where a test finds a feature related to the class, as partykit's `ctree` does.

    >>> ctree(alpha=0.01).choose
    significant(alpha=0.01)
    """
    return _tested(_CTREE, alpha, changes)


@_listing_keywords
def ctree_regression(*, alpha: float = 0.05, **changes: Unpack[Changes[AnyTally]]) -> Config:
    """`ctree()` for a numeric target."""
    return _tested(_CTREE_REGRESSION, alpha, changes)


@_listing_keywords
def ctree_survival(
    *,
    event: Name,
    event_value: Any = None,
    alpha: float = 0.05,
    **changes: Unpack[Changes[AnyTally]],
) -> Config:
    """`ctree()` for times to an event, by log-rank tests.

    `event` and `event_value` are those of `survival`.
    """
    statistic = log_rank(event=event, event_value=event_value)
    return _tested(evolve(_CTREE_REGRESSION, statistic=statistic), alpha, changes)


@_listing_keywords
def causal(*, treatment: Name, treated: Any = None, **changes: Unpack[Changes[AnyTally]]) -> Config:
    """The honest tree of a randomised trial, which predicts effects (Athey and Imbens 2016).

    `treatment` is the column with each row's arm, and `treated` the label of the one that was.
    """
    config = cart(
        statistic=effects(treatment=treatment, treated=treated),
        impurity=effect_loss,
        score=effect_gain(),
        choose=best_positive,
        search=honest(),
        prune=cross_validated(folds=5),
        max_depth=8,
    )
    return _changed(config, changes)

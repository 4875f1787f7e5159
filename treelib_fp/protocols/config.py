"""A learning algorithm as a value."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise, starmap
from numbers import Integral, Real
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    NamedTuple,
    Protocol,
    Self,
    TypeAlias,
    TypedDict,
    TypeVar,
)

import numpy as np
from attrs import NOTHING, Attribute, field, fields, fields_dict, frozen

from treelib_fp.arrays import Array, Floats, Floats2, Ints, read_only
from treelib_fp.errors import brief, name_of
from treelib_fp.options import Validator, number_from
from treelib_fp.protocols.missing import Missing
from treelib_fp.protocols.offers import Strategy
from treelib_fp.protocols.parts import checked, declared, fault, numbers_from
from treelib_fp.protocols.statistic import Answers, Statistic
from treelib_fp.protocols.views import Candidate, OpenNode, Winner
from treelib_fp.tree.branching import FlatSplits
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.splits import Split
from treelib_fp.tree.stacks import unstacked

if TYPE_CHECKING:
    from treelib_fp.pruning.training import Training

Impurity: TypeAlias = Callable[[Any], Any]
"""From a tally to its impurity per unit of weight."""

Score: TypeAlias = Callable[[Candidate], Any]
"""Ranks one feature's candidates. Higher is better, and `-inf` vetoes."""

Choose: TypeAlias = Callable[[OpenNode, Sequence[Winner]], Winner | None]
"""Picks one of the features' winners, or `None` for a leaf."""

Search: TypeAlias = Callable[["Training"], Tree]
"""Finds the tree, in place of greedy growth. Its training has no `search` and no `prune`."""

Pruner: TypeAlias = Callable[[Tree, "Training"], Tree]
"""Improves a grown tree.

If it keeps only the subtree of least risk plus a price for each leaf, it may give that price as
`futile_risk(root_risk)`, and what cannot pay is then not grown.
"""


class Inherit(Protocol):
    """Hands numbers down the tree, for parts to read as `node.state`.

    If it has `settled(tree)`, that is the last step of a fit, after the pruner. No split on one of
    the features that it lists as `guarded` becomes a surrogate. Its batch form, if it has one, is
    `child_states(families)`.
    """

    @property
    def start(self) -> Sequence[float]:
        """The root's state."""

    def __call__(self, state: Floats, split: Split, tallies: Sequence[Any], /) -> Sequence[Any]:
        """Each child's state, from its parent's and from the tallies that the children store."""


class Families(NamedTuple):
    """Many branches, each with a row of `states`. Branch `i` has the children
    `bounds[i]:bounds[i + 1]`, whose values and stored tallies are among the `answers`.
    """

    states: Floats2
    splits: FlatSplits
    features: tuple[Feature, ...]
    bounds: Ints
    answers: Answers


def state_of(inherit: Inherit, state: Any) -> Floats:
    """A node's state as numbers. `None` stands for the root's."""
    found: Floats = checked(
        "inherit", inherit, lambda x: np.array(x, float), inherit.start if state is None else state
    )
    return read_only(found)


def inherited(inherit: Inherit, state: Any, split: Split, tallies: Sequence[Any]) -> Floats2:
    """The states of a node's children."""
    given = state_of(inherit, state), split, (*tallies,)
    states = checked("inherit", inherit, lambda *args: np.array(inherit(*args), float), *given)
    if states.shape != (len(tallies), len(given[0])) or np.isnan(states).any():
        raise fault("inherit", inherit, f"returned {states!r}", *given)
    return states


def states_below(inherit: Inherit, families: Families) -> Floats2:
    """The batch form of `inherited`: a row for each child."""
    states, splits, features, bounds, answers = families
    if (batch := declared(inherit, "child_states")) is None:
        tallies, ends = unstacked(answers.tallies), starmap(slice, pairwise(bounds.tolist()))
        each = zip(states, splits.objects(features), map(tallies.__getitem__, ends), strict=True)
        return np.concatenate([inherited(inherit, *given) for given in each])  # type: ignore[arg-type]
    found = numbers_from("inherit", inherit, batch, families, shape=(bounds[-1], states.shape[1]))
    if np.isnan(found).any():
        raise fault("inherit", inherit, f"returned {found!r}", families)
    return found


def require_config(config: Any) -> "Config":
    """The argument, if it is a `Config`."""
    if not isinstance(config, Config):
        raise TypeError(f"config must be a Config, such as cart() or id3(); got {brief(config)}")
    return config


def _part(kind: Any, example: str, **options: Any) -> Any:
    def check(config: object, option: "Attribute[Any]", value: object) -> None:
        if value is None and option.default is None:
            return
        if isinstance(value, type) or not isinstance(value, kind):
            raise TypeError(f"{option.name} must be a part such as {example}, got {brief(value)}")

    return field(validator=check, **options)


def _limit(least: float, kind: type = Real, *also: Validator) -> Any:
    return field(default=None, validator=[number_from(least, kind), *also])


def _leaves_room(config: object, option: "Attribute[Any]", value: Any) -> None:
    if value is not None and 0.5 <= value < 1:
        raise ValueError(
            f"min_leaf={value!r} is below 1, so it is a share of the weight being fitted, and a "
            "half or more leaves no room for a split. Give a share under 0.5, or a weight from 1 up"
        )


@frozen(kw_only=True, repr=False, slots=False)
class Config:
    """The parts and limits that grow a tree. The presets fill it in.

    Limits count weight, and `None` turns one off. A node is split only if it holds `min_split`,
    at least two children get `min_leaf` of the rows placed, and the score reaches `min_gain`.
    `min_leaf` or `min_split` below 1 is a share of the weight being fitted. `max_leaves` makes the
    splits of highest weight times score first. With `bins`, ordered features are cut only between
    that many weighted quantiles.
    """

    statistic: Statistic = _part(Statistic, "class_counts() or moments()")
    impurity: Impurity = _part(Callable, "gini")
    score: Score = _part(Callable, "gain")
    split_numeric: Strategy = _part(Callable, "thresholds")
    split_categorical: Strategy = _part(Callable, "subsets")
    choose: Choose = _part(Callable, "best")
    missing: Missing = _part(Missing, "learned_side or surrogates()")
    inherit: Inherit | None = _part(Callable, "the one that monotone() sets", default=None)
    search: Search | None = _part(Callable, "lookahead()", default=None)
    prune: Pruner | None = _part(Callable, "cross_validated()", default=None)
    max_depth: int | None = _limit(0, Integral)
    max_leaves: int | None = _limit(1, Integral)
    min_leaf: float | None = _limit(0, Real, _leaves_room)
    min_split: float | None = _limit(0)
    min_gain: float | None = _limit(0)
    bins: int | None = _limit(2, Integral)

    def __replace__(self, /, **changes: Any) -> Self:
        """A changed copy. Every fit makes one, so only the changes are checked."""
        for name, value in changes.items():
            if name not in _FIELDS:
                raise TypeError(f"unexpected keyword {name!r}")
            _FIELDS[name].validator(self, _FIELDS[name], value)
        new = object.__new__(type(self))
        object.__setattr__(new, "__dict__", vars(self) | changes)
        return new

    def strategy(self, feature: Feature) -> Strategy:
        """The strategy that splits a feature."""
        return self.split_numeric if feature.ordered else self.split_categorical

    def least_weights(self, whole: float) -> tuple[float, float]:
        """`min_leaf` and `min_split` as weights, in a fit of rows that weigh `whole`."""
        leaf, split = float(self.min_leaf or 0), float(self.min_split or 0)
        return leaf * whole if leaf < 1 else leaf, split * whole if split < 1 else split

    def __repr__(self) -> str:
        values = ((each, getattr(self, each.name)) for each in fields(Config))
        shown = (
            f"{each.name}={name_of(value)}"
            for each, value in values
            if each.default is NOTHING or value is not None
        )
        return f"Config({', '.join(shown)})"


_FIELDS: dict[str, Any] = fields_dict(Config)

AnyTally = TypeVar("AnyTally", bound=Array | Sequence[Any] | Mapping[Any, Any] | float)
"""Whatever a tally may be, and a candidate is not: so a type checker refuses a score here."""


class Changes(TypedDict, Generic[AnyTally], total=False):
    """The keywords of `Config`, as a preset takes them."""

    statistic: Statistic
    impurity: Callable[[AnyTally], Any] | Callable[[Array], Any]  # two, so lambdas take anything
    score: Score
    split_numeric: Strategy
    split_categorical: Strategy
    choose: Choose
    missing: Missing
    inherit: Inherit | None
    search: Search | None
    prune: Pruner | None
    max_depth: int | None
    max_leaves: int | None
    min_leaf: float | None
    min_split: float | None
    min_gain: float | None
    bins: int | None

"""The laws of a strategy, tried on the columns of a table."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Unpack

from toolz import groupby, valmap

import treelib_fp as tl
from treelib_fp.protocols.offers import Strategy
from treelib_fp.protocols.statistic import Statistic
from treelib_fp.spec.groups import Group
from treelib_fp.spec.recursion import tally
from treelib_fp.testing.guessing import (
    Shape,
    best_guess,
    guesses_for,
    passed,
    require_function,
    try_laws,
)
from treelib_fp.testing.judging import (
    DETERMINISTIC,
    EXAMPLES,
    VALID,
    Law,
    Names,
    Trial,
    require_repeats,
)
from treelib_fp.testing.samples import KINDS
from treelib_fp.testing.tree_laws import DATA, ENGINE, grows
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.route import lacks, place
from treelib_fp.tree.splits import Split

_ORDERED = tuple(kind for kind in KINDS if kind not in ("category", "boolean", "extreme"))

ENOUGH_VALUES = 5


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
    require_function(strategy, "strategy")
    tests = is_valid, grows, _splits_the_root
    roles = dict.fromkeys(["split_numeric", "split_categorical"], strategy)
    guessed = (
        [setting.of(kind) for setting in settings]
        for settings in guesses_for(statistic, shape, **roles)
        for kind in ("category", "number")
    )
    settings = best_guess(guessed, *tests)
    furthest = passed(settings[0], tests)
    if "kinds" not in shape:  # a category's strategy may take exponential time on many values
        categories = settings[0].shape["kinds"] == ("category",)
        others = ("category", "integer", "ordinal") if categories else _ORDERED
        kinds = [kind for kind in others if passed(settings[0].only(kind), tests) >= furthest]
        settings = [each.only(*kinds) for each in settings]
    is_idle = furthest < len(tests)
    laws = {
        VALID: Law(is_valid),
        DETERMINISTIC: Law(repeats, every=3),
        "splits partition the rows": Law(partial(partitions_rows, strictly=is_idle)),
        "offers a split": Law(offers_a_split if is_idle else is_valid),
        **ENGINE,
        **DATA,
    }
    settings += [each.changed(missing=tl.fractions) for each in settings]
    try_laws(strategy, laws, settings, waive, examples)


def _splits_the_root(probe: Trial) -> None:
    if not probe.tree.root.children:
        raise AssertionError("it splits nothing")


def _offered(node: Group, feature: Feature) -> tuple[Split, ...]:
    by_value = groupby(lambda record: record.values[feature.name], node.records)
    return node.offered(feature, valmap(partial(tally, node.place), by_value))


def _values(node: Group, feature: Feature) -> int:
    return len({record.values[feature.name] for record in node.records} - {None})


def is_valid(trial: Trial) -> object:
    return [_offered(trial.root, feature) for feature in trial.root.layout.features]


def repeats(trial: Trial) -> None:
    require_repeats(partial(_offered, trial.root), trial.root.layout.features)


def offers_a_split(trial: Trial) -> None:
    """For a strategy that split nothing on the probe: it is not only for want of weight."""
    node = trial.group(1000 * trial.weights)
    rich = [each for each in node.layout.features if _values(node, each) >= ENOUGH_VALUES]
    if rich and not any(_offered(node, feature) for feature in node.layout.features):
        raise AssertionError(f"it offers nothing, though {rich[0].name!r} has values enough")


def partitions_rows(trial: Trial, *, strictly: bool) -> None:
    """Each row has one child and, `strictly`, not all have the same."""
    root = trial.root
    for feature in root.layout.features:
        for split in _offered(root, feature):
            claims = list(_claims(root, split))
            for value, children in claims:
                if len(children) != 1:
                    raise AssertionError(f"{split!r} has {len(children)} children for {value!r}")
            if strictly and _values(root, feature) > 1 and len({to[0] for _, to in claims}) == 1:
                raise AssertionError(f"{split!r} sends every row to one child")


def _claims(root: Group, split: Split) -> Iterator[tuple[Any, Sequence[int]]]:
    """Each row that has the values which a split reads, and the children that claim it."""
    conditions: Sequence[Any] = split.conditions
    for values in (record.values for record in root.records if not lacks(split, record.values)):
        if not isinstance(conditions[0], tl.Described):
            feature = root.layout.by_name[conditions[0].feature]
            value = values[feature.name]
            yield value, [i for i, each in enumerate(conditions) if each.holds(value, feature)]
        elif (child := place(split, values, root.layout)) is not None:
            yield values, [child]

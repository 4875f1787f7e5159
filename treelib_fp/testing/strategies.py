"""The laws of a strategy, tried on the columns of a table."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from toolz import groupby, valmap

import treelib_fp as tl
from treelib_fp.spec.groups import Group
from treelib_fp.spec.recursion import tally
from treelib_fp.testing.judging import Trial
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.route import lacks, place
from treelib_fp.tree.splits import Split

ENOUGH_VALUES = 5


def splits_the_root(probe: Trial) -> None:
    if not probe.tree.root.children:
        raise AssertionError("it splits nothing")


def _offered(node: Group, feature: Feature) -> tuple[Split, ...]:
    by_value = groupby(lambda record: record.values[feature.name], node.records)
    return node.offered(feature, valmap(partial(tally, node.place), by_value))


def _values(node: Group, feature: Feature) -> int:
    return len({record.values[feature.name] for record in node.records} - {None})


def results(trial: Trial) -> list[tuple[Split, ...]]:
    return [_offered(trial.root, feature) for feature in trial.root.layout.features]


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

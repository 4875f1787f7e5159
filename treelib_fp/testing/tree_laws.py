"""The laws of a configuration: about the trees that it grows. Every other check uses some."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from attrs import evolve

import treelib_fp as tl
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.offers import Cuts
from treelib_fp.protocols.parts import parts_of
from treelib_fp.pruning.training import Training
from treelib_fp.testing.comparing import assert_same_tree, close
from treelib_fp.testing.guessing import is_built_in
from treelib_fp.testing.judging import ROUNDING, Trial, shown
from treelib_fp.tree.nodes import Tree
from treelib_fp.vectorize import Disagreement

FACTORS = 2.0**-14, 2.0**10
"""Powers of two, by which floats scale exactly."""

_WITH_UNITS = (
    type(tl.with_penalties(tl.gain, {})),
    type(tl.with_vetoes(tl.gain)),
    type(tl.best_gain_ratio),
    type(tl.collapse),
    tl.pessimistic,
)
"""The built-in parts that hold an absolute amount, or count weight as rows."""


def same_tree(first: Tree, second: Tree, config: Config | None = None, change: str = "") -> None:
    """Generated values are near 1, so what is left of a zero has a known size.

    A user's own statistic may settle a tied vote by its last bit, so there the tallies decide.
    """
    values = config is None or is_built_in(config.statistic)
    with _when(change):
        assert_same_tree(first, second, values=values, tolerance=ROUNDING, scale=1e-5)


@contextmanager
def _when(change: str) -> Iterator[None]:
    """Say what was done to the table, before the difference that it made."""
    try:
        yield
    except AssertionError as difference:
        raise AssertionError(f"{change}, {difference}".removeprefix(", ")) from None


def grows(trial: Trial) -> object:
    return trial.tree


def grows_alike_twice(trial: Trial) -> None:
    first, second = trial.tree, trial.sample.grow(trial.config)
    with _when("on a second fit of the same table"):
        assert_same_tree(first, second, tolerance=0)


def children_add_up(trial: Trial) -> None:
    for path, node in tl.walk(trial.tree):
        own, *below = (
            (each.weight, *(each.tally if trial.tree.classes else ()))
            for each in (node, *node.children)
        )
        total = tuple(map(sum, zip(*below, strict=True))) or own
        if not close(own, total):
            raise AssertionError(
                f"at path {path}, the weights {shown(own)} are {shown(total)} over the children"
            )


def limits_hold(trial: Trial) -> None:
    reached = {"max_depth": tl.depth(trial.tree), "max_leaves": len(tl.leaves(trial.tree))}
    for name, amount in reached.items():
        if (limit := getattr(trial.config, name)) is not None and amount > limit:
            raise AssertionError(f"{name} is {limit}, and the tree has {amount}")


# The same data in another form


def ignores_row_order(trial: Trial) -> None:
    rows = range(len(trial.sample))
    order = [*rows[::-2], *rows[-2::-2]]
    second = trial.sample.take(order).grow(trial.config)
    same_tree(trial.tree, second, trial.config, f"with the rows in the order {order}")


def weights_equal_copies(trial: Trial) -> None:
    """Under `counts=True`. The first of each three rows counts twice, and a heavy row once more."""
    sample = trial.sample
    counts = [(w > 0) * (1 + (i % 3 == 0) + (w > 1)) for i, w in enumerate(sample.weights)]
    copies = sample.take(row for row, count in enumerate(counts) for _ in range(count))
    first = sample.weighted(counts, counts=True).grow(trial.config)
    second = copies.weighted([1] * len(copies)).grow(trial.config)
    same_tree(first, second, trial.config, f"between the counts {counts} and as many copies")


def ignores_the_weights_units(trial: Trial) -> None:
    if (config := _without_amounts(trial.config)) is None:
        return
    weights = trial.sample.weights
    first = trial.sample.weighted(weights).grow(config)
    for factor in FACTORS:
        second = trial.sample.weighted(each * factor for each in weights).grow(config)
        _require_same_splits(first, second, f"importance weights are multiplied by {factor:g}")


def ignores_the_targets_units(trial: Trial) -> None:
    """Where the value is in the target's units: an event or a month, say, has no other."""
    sample, statistic = trial.sample, trial.config.statistic
    if statistic.classifies or (config := _without_amounts(trial.config)) is None:
        return
    first = trial.tree if config == trial.config else sample.grow(config)
    for factor in FACTORS if isinstance(value := first.root.value, float) and value else ():
        scaled = sample.changed({y: (factor * v for v in sample.data[y]) for y in sample.targets})
        try:
            scales = math.isclose(trial.on(scaled).root.leaf.value, factor * value)
        except (tl.TreelibError, TypeError):
            continue  # such a target is none of this statistic's
        if scales:
            second = scaled.grow(config)
            _require_same_splits(first, second, f"the target is multiplied by {factor:g}")


def _without_amounts(config: Config) -> Config | None:
    """A configuration less its absolute limits; `None` if a built-in part has one by design."""
    for part in parts_of(config):
        if isinstance(part, _WITH_UNITS) or (isinstance(part, Cuts) and part.least):
            return None
    leaf, split = (x if x is None or x < 1 else None for x in (config.min_leaf, config.min_split))
    return evolve(config, min_gain=None, min_leaf=leaf, min_split=split)


def _require_same_splits(first: Tree, second: Tree, change: str) -> None:
    for (path, ours), (_, theirs) in zip(tl.walk(first), tl.walk(second), strict=False):
        before, after = (x.split if isinstance(x, tl.Branch) else "a leaf" for x in (ours, theirs))
        if before != after or len(ours.children) != len(theirs.children):
            raise AssertionError(f"when {change}, {before} at path {path} becomes {after}")


# The engine against plain calls


def batch_equals_plain(trial: Trial) -> None:
    """Each feature's best score at the root, and whatever the engine's own audits notice."""
    if trial.root.is_pure:
        return
    batched = {}

    def search(training: Training) -> Tree:
        try:
            batched.update({each.feature: each.score for each in _winners(training)})
            return training.fit()
        except Disagreement as disagreement:
            raise AssertionError(str(disagreement)) from None

    try:
        trial.sample.grow(evolve(trial.config, search=search, prune=None, bins=None))
    except tl.PartError as error:
        raise error.__cause__ if isinstance(error.__cause__, AssertionError) else error from None
    plain = {each.feature: each.score for each in _winners(trial.root.place.training)}
    scale = max(abs(trial.root.impurity), ROUNDING)
    if not all(close(batched.get(x), plain.get(x), scale, ROUNDING) for x in batched | plain):
        raise AssertionError(f"the best scores are {batched} in a batch, and {plain} one at a time")


def _winners(training: Training) -> tuple[tl.Winner, ...]:
    return training.winners([training.site])[0]


def equals_specification(trial: Trial) -> None:
    sample, config = trial.sample, evolve(trial.config, search=None, bins=None)
    grown = trial.tree if config == trial.config else sample.grow(config)
    specified = tl.spec.grow(sample.data, sample.target, config, **sample.reading)
    same_tree(grown, specified, config, "between grow and spec.grow")

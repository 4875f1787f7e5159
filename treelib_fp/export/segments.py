"""A tree's leaves as the segments of a table: how large each is, and what happens in it."""

from collections.abc import Sequence
from itertools import repeat
from math import nan
from typing import Any, NamedTuple

import numpy as np
from toolz import merge

from treelib_fp.arrays import Floats, Ints
from treelib_fp.errors import DataError, brief
from treelib_fp.export.leaf_rules import Rule, rules_at
from treelib_fp.inference.evaluation import predicts_rates
from treelib_fp.inference.measuring import Measured, measured, ratio
from treelib_fp.tree.checks import class_position, require_tree
from treelib_fp.tree.effects import student_t
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.splits import features_of
from treelib_fp.tree.tables import Tabular
from treelib_fp.tree.values import Description
from treelib_fp.tree.wording import (
    Summary,
    amount_text,
    describes_itself,
    figure,
    literal,
    name_text,
    notes_of,
    percent,
    summaries,
)

LEVEL, Z = 0.95, 1.959963984540054
"""The intervals' confidence level, and the half-width of the normal one in standard errors."""


class Segment(NamedTuple):
    """The rows that end at a leaf, or that stop at a branch, for which `leaf` is -1.

    `n` counts their observations, and `share` is their part of all the weight. `lift` is the `rate`
    or `mean` over that of all rows, and `drift` is `share - train_share`. A figure that was not
    asked for is `None`, and one for which there are no rows is NaN. `others` has the figures of a
    tally that describes itself, by name. They are attributes too, as in `segment.median`.
    """

    leaf: int
    rule: str
    n: float
    share: float
    rate: float | None = None
    mean: float | None = None
    low: float | None = None
    high: float | None = None
    lift: float | None = None
    train_share: float = nan
    train_rate: float | None = None
    train_mean: float | None = None
    drift: float | None = None
    others: tuple[tuple[str, Any], ...] = ()

    def __getattr__(self, name: str) -> Any:
        others = dict(self.others)
        return others[name] if name in others else object.__getattribute__(self, name)


class _Worded(float):
    """A figure that a table shows as its `text`."""

    text: str


class Segments(Tabular[Segment]):
    """A table of segments. `psi` is the population stability index of their shares."""

    psi: float
    _columns: Sequence[str]
    _remarks: Sequence[str]
    _of_class: bool

    def as_dict(self, row: Segment) -> dict[str, Any]:
        return {name: getattr(row, name) for name in self._columns}

    def cells(self, row: Segment) -> dict[str, str]:
        def text(name: str, value: Any) -> str:
            if isinstance(value, str | _Worded):
                return str(getattr(value, "text", value))
            if name in ("lift", "drift"):
                return format(value, ".2f" if name == "lift" else "+z.1%")
            is_share = name.endswith("share") or (self._of_class and name != "n")
            return percent(value, 1) if is_share else amount_text(value, brief=True)

        _, _, *figures = self.as_dict(row).items()
        texts = {x.replace("_", " "): text(x, y) if y == y else "" for x, y in figures}
        return {"leaf": str(row.leaf), **texts, "rule": row.rule}

    def notes(self) -> Sequence[str]:
        return self._remarks


def segments(
    tree: Tree,
    data: object,
    target: object = None,
    *,
    positive: Any = None,
    weights: object = None,
    counts: bool | None = None,
    threads: int | None = None,
) -> Segments:
    """A row for each leaf, measured on `data`, beside what training saw there.

    With a `target` each has the rate of the class `positive`, or the mean, and its 95% interval.
    Without one, each has the drift of its share. `weights` and `counts` are as for `grow`.

    >>> import treelib_fp as tl
    >>> days = tl.datasets.play_tennis()
    >>> sunny = segments(tl.grow(days, "play", tl.id3(max_depth=1)), days, "play", positive="no")[2]
    >>> sunny.rule, sunny.n, sunny.rate, round(sunny.low, 2), round(sunny.high, 2)
    ('outlook = sunny', 5, 0.6, 0.23, 0.88)
    """
    flat, position = require_tree(tree).flat, _position(tree, positive, target is not None)
    found = measured(tree, data, target, weights=weights, counts=counts, threads=threads)
    if not len(table := found.table):
        raise DataError("data has no rows. If it is an iterator or a file's reader, is it used up?")
    if table.counts is None:
        raise DataError(
            "the weights are whole numbers, and the segments depend on what they mean. Pass "
            "counts=True if a weight of 7 is seven observations, or counts=False if it is one"
        )
    seen, said = flat.weights, list(summaries(tree, np.arange(len(flat))).values())
    if tree.class_factors:
        seen = (flat.class_weights() / tree.class_factors).sum(axis=1)
    sizes, before = found.total(table.counts), _ending(flat, seen).clip(0)
    nodes = ((flat.children == 0) | (sizes > 0) | (before > 0)).nonzero()[0]
    nodes = nodes[flat.preorder[nodes].argsort()]
    share, train_share = (ratio(x[nodes], x.sum()) for x in (found.total(table.weights), before))
    psi = _stability(share, train_share, sizes.sum())
    now, then, notes = _outcomes(found, said, seen, nodes, position)
    notes.append(f"All rows: n={figure(sizes.sum())}, PSI {psi:.3f} against the training shares.")
    if not np.allclose(seen, flat.observations, rtol=1e-6, atol=0):
        notes.append("The training figures are by weight.")
    notes += ["Class weights are taken out of the training figures."] * bool(tree.class_factors)

    whole = (sizes == sizes.round()).all() and sizes.max() < 2**63
    listed = {at: said[at] for at in nodes.tolist()}
    texts = [*map(_rule_text, repeat(flat), listed, rules_at(tree, listed, None))]
    columns = {"leaf": flat.leaf_ids[nodes], "rule": texts}
    columns |= {"n": sizes[nodes].astype(np.int64 if whole else float), "share": share} | now
    columns |= {f"train_{name}": x for name, x in ({"share": train_share} | then).items()}
    columns |= {"drift": share - train_share} if target is None else {}
    if any(each.model.text for each in said):
        columns["value"] = [each.answer() for each in listed.values()]
    lists = {name: x if type(x) is list else x.tolist() for name, x in columns.items()}
    fields = [lists.pop(name, repeat(None)) for name in Segment._fields[:-1]]
    others = [tuple([(name, x[i]) for name, x in lists.items()]) for i in range(len(nodes))]
    result = Segments(map(Segment, *fields, others))
    result.psi, result._columns, result._of_class = psi, tuple(columns), bool(tree.classes)
    result._remarks = *notes, *notes_of(listed.values())
    return result


def _outcomes(
    found: Measured, said: list[Summary], seen: Floats, nodes: Ints, position: int | None
) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
    """The columns that describe the target at some nodes, now and in training, and any note."""
    tree, measure, labelled = found.tree, found.measure, found.table.target is not None
    if describes_itself(said[0].node.tally):  # A branch's own is of more rows than stop there.
        then = [None if tree.flat.children[at] else said[at].description for at in nodes]
        now = [measure(x) if x.size else None for x in map(found.rows, nodes)] if measure else []
        return _figures(now), _figures(then), []
    kind = "rate" if tree.classes or predicts_rates(tree) else "mean"
    wanted = labelled or position is not None
    trained = {kind: _training_means(said, seen, kind, position)[nodes]} if wanted else {}
    if not labelled:
        return {}, trained, []
    means, low, high, overall = _estimates(found, position, kind == "rate")
    of = "" if position is None else f" of {literal(tree.classes[position])}"
    text = figure(overall) if position is None else percent(overall, 1)
    note = f"The {kind}{of} is {text} in all; low to high is its 95% interval."
    columns = {kind: means, "low": low, "high": high, "lift": ratio(means, overall)}
    return {name: each[nodes] for name, each in columns.items()}, trained, [note]


def _figures(descriptions: Sequence[Description | None]) -> dict[str, list[Any]]:
    """A column for each figure, and for the ends of any interval."""
    rows = []
    for each in (x or Description() for x in descriptions):
        rows.append(
            dict([*each.figures.items(), *zip(("low", "high"), each.interval or (), strict=False)])
        )
        if each.text and each.answer and isinstance(number := each.figures[each.answer], float):
            rows[-1][each.answer] = worded = _Worded(number)
            worded.text = each.text
    return {name: [row.get(name, nan) for row in rows] for name in merge(rows)}


def _position(tree: Tree, positive: Any, needed: bool) -> int | None:
    """The class whose rate is wanted. That goes without saying only of True, or of 1 beside 0."""
    if positive is not None:
        return class_position(tree.classes, positive)
    if not (needed and tree.classes):
        return None
    if set(tree.classes) == {False, True}:
        return tree.classes.index(True)
    raise TypeError(f"pass positive=, the class whose rate you want: one of {brief(tree.classes)}")


def _rule_text(flat: FlatTree, at: int, rule: Rule) -> str:
    if (split := flat.split(at)) is None:
        return rule.text or "all rows"
    names = " or ".join(map(name_text, features_of(split)))
    return f"{(way := rule.text)}{way and ' and '}{names} is missing or new (stops at the branch)"


def _ending(flat: FlatTree, amounts: Floats) -> Floats:
    """The part of an amount at each node that none of its children has."""
    left = amounts - np.bincount(flat.parents[1:], amounts[1:], len(flat))
    return np.where(abs(left) > 1e-9 * abs(amounts), left, 0.0)


def _training_means(said: list[Summary], seen: Floats, kind: str, position: int | None) -> Floats:
    """The rate or mean of the training rows that ended at each node, which weigh `seen`."""
    flat, figures = said[0].tree.flat, [each.description.figures for each in said]
    own = [x.get(kind) for x in figures] if position is None else [x.rate(position) for x in said]
    means = np.array([x if isinstance(x, int | float) else nan for x in own], float)
    bases = np.array([x.get("exposure", y) for x, y in zip(figures, seen, strict=True)], float)
    sums = _ending(flat, np.where(bases > 0, means * bases, 0))
    stopped = ratio(sums, _ending(flat, bases).clip(0))
    return np.where(flat.children > 0, np.where(np.isnan(means), nan, stopped), means)


def _stability(shares: Floats, before: Floats, size: float) -> float:
    """The population stability index, where an empty segment counts as half an observation."""
    now, then = (
        np.where(x > 0, x, np.minimum(0.5 / size, y))
        for x, y in ((shares, before), (before, shares))
    )
    kept = now > 0
    return float(((now - then)[kept] * np.log(now[kept] / then[kept])).sum())


def _estimates(
    ended: Measured, position: int | None, rates: bool
) -> tuple[Floats, Floats, Floats, float]:
    """Each node's rate or mean, the ends of its interval, and the rate or mean of all rows.

    Unequal weights count as fewer observations, by the effective size of Kish (1965).
    """
    table, totals, target = ended.table, ended.total(ended.table.weights), ended.table.rows.target
    if target.size != len(target):
        raise TypeError(
            f"nodes are measured on one target, not {target.shape[1]}: name one column, "
            "or leave the target out"
        )
    scale = table.weights.max()
    squares = ended.total((table.weights / scale) ** 2 / table.counts)
    size = ratio((totals / scale) ** 2, squares)
    if position is not None:  # Wilson (1927)
        events = ended.total(table.weights * (target == position))
        rate, pull = ratio(events, totals), Z**2 / size
        reach = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
        low, high = ((rate + pull / 2 + x) / (1 + pull) for x in (-reach, reach))
        low, high = np.where(rate == 0, 0, low), np.where(rate == 1, 1, high)
        return rate, low, high, events.sum() / totals.sum()
    target, exposure = target.ravel(), 1.0 if ended.exposure is None else ended.exposure
    sums, bases = ended.total(table.weights * target), ended.total(table.weights * exposure)
    means, overall = ratio(sums, bases), float(ratio(sums.sum(), bases.sum()))
    if rates:  # the score interval of a Poisson rate, which is Wilson's for rare events
        squares = ended.total((table.weights / scale) ** 2 * exposure / table.counts)
        pull = Z**2 * ratio(squares, (bases / scale) ** 2)
        reach = np.sqrt(pull * means + pull**2 / 4)
        return means, (means + pull / 2 - reach).clip(0), means + pull / 2 + reach, overall
    freedom = np.where(size > 2 - 1e-9, size - 1, nan)
    distinct, which = np.unique(np.nan_to_num(freedom).round(6), return_inverse=True)
    widths = np.array([student_t(LEVEL, each) for each in distinct.tolist()])[which]
    rows, nodes, shares = ended.landings
    squares = shares * table.weights[rows] * (target[rows] - means[nodes]) ** 2
    reach = widths * np.sqrt(ratio(np.bincount(nodes, squares, len(means)), totals) / freedom)
    return means, means - reach, means + reach, overall

"""Whether the parts of a tree fit together. Nodes do not check themselves: growth makes many."""

from collections.abc import Sequence
from math import inf, isclose
from numbers import Integral
from typing import Any, get_args

from treelib_fp.errors import DataError
from treelib_fp.tree.conditions import Described, Range
from treelib_fp.tree.folds import not_a_tree, walk
from treelib_fp.tree.layout import Kind, Layout
from treelib_fp.tree.nodes import Branch, Node, Tree, preorder
from treelib_fp.tree.splits import Fallback, Threshold
from treelib_fp.tree.values import brief

_KINDS = get_args(Kind)


def require(truth: bool, complaint: str, *values: Any) -> None:
    """Unless something is true, raise the complaint with the values in its gaps."""
    if not truth:
        raise DataError(complaint.format(*map(brief, values)))


def distinct(values: Sequence[Any]) -> bool:
    """Whether no value is repeated."""
    return len(set(values)) == len(values)


def check_tree(tree: Tree) -> None:
    """Raise a `DataError` that says what does not fit, and at which path."""
    if tree.is_flat:  # which only the library makes, from parts that fit
        check_heading(tree.layout, tree.classes, tree.costs)
        return
    require(isinstance(tree.root, Node), "a tree's root must be a node, not {}", tree.root)
    check_heading(tree.layout, tree.classes, tree.costs)
    for node in preorder(tree.root):
        try:
            check_node(node, tree.layout, len(tree.classes))
        except (DataError, TypeError) as error:
            path = next(path for path, each in walk(tree) if each is node)
            raise DataError(f"the node at {path} is broken: {error}") from None


def check_heading(layout: Layout, classes: tuple[Any, ...], costs: Any) -> None:
    """Check everything but the nodes."""
    example = "Layout((Feature('x'),), columns=('x',))"
    require(isinstance(layout, Layout), f"expected a layout such as {example}, got {{}}", layout)
    for name, kind, levels in ((x.name, x.kind, x.levels) for x in layout.features):
        require(kind in _KINDS, "feature {} is of the unknown kind {}", name, kind)
        require(distinct(levels), "feature {} repeats a level", name)
    require(len(layout.by_name) == len(layout.features), "two features have one name")
    require(distinct(layout.columns), "two columns have one name")
    strays = {*layout.by_name, *layout.target} - set(layout.columns)
    require(not strays, "{} is not among the columns", strays)
    require(distinct(classes), "the classes {} repeat a label", classes)
    square = costs is None or {len(costs), *map(len, costs)} == {len(classes)}
    require(square, "the costs need a row and a column for each of {} classes", len(classes))


def check_node(node: Node, layout: Layout, classes: int) -> None:
    """Check one node of a tree with this many classes."""
    require(0 <= node.weight < inf, "its weight is {}", node.weight)
    if classes:
        counts = len(node.tally) == classes and min(node.tally) >= 0
        require(counts, "its tally {} is not a weight for each class", node.tally)
    _check_shares("probabilities", node.probabilities, classes)
    if isinstance(node, Branch):
        for child in node.children:
            require(isinstance(child, Node), "its child {} is not a node", child)
        count, ways = len(node.children), _checked_ways(node.split, layout)
        require(count - ways in (0, 1), "its split has {} ways for {} children", ways, count)
        _check_fallback(node.fallback, count, layout)
        reached = count == ways or node.fallback.missing is not None
        require(reached, "its split has {} ways, and no fallback to a further child", ways)


def _check_fallback(fallback: Fallback, count: int, layout: Layout) -> None:
    require(isinstance(fallback, Fallback), "{} is not a Fallback", fallback)
    _check_shares("missing", fallback.missing, count)
    _check_shares("unseen", fallback.unseen, count)
    for each in fallback.surrogates:
        whole = all(isinstance(x, Integral) and type(x) is not bool for x in each.children)
        real = whole and all(0 <= child < count for child in each.children)
        fits = real and len(each.children) == _checked_ways(each.split, layout)
        require(fits, "a surrogate cannot lead to the children {}", each.children)


def _check_shares(key: str, shares: Sequence[float] | None, count: int) -> None:
    if shares is not None:
        whole = len(shares) == count and isclose(sum(shares), 1, rel_tol=1e-6) and min(shares) >= 0
        require(whole, "{} must be {} shares that add up to 1, not {}", key, count, shares)


def _checked_ways(split: Any, layout: Layout) -> int:
    """The number of a split's conditions."""
    if type(split) is Threshold:  # the usual case, spared the making of its conditions
        _check_read(split.feature, layout, cut=True)
        feature, value = layout.by_name[split.feature], split.value
        usable = value in feature.codes if feature.levels else type(value) is not str
        require(usable, "{} cannot cut {}", value, feature)
        return 2
    conditions = getattr(split, "conditions", ())
    require(bool(conditions), "{} is not a split", split)
    for condition in conditions:
        for name in condition.features if isinstance(condition, Described) else [condition.feature]:
            _check_read(name, layout, cut=isinstance(condition, Range))
    return len(conditions)


def _check_read(name: Any, layout: Layout, *, cut: bool) -> None:
    require(name in layout.by_name, "it tests {}, which is not a feature", name)
    require(not cut or layout.by_name[name].ordered, "it cuts {}, which has no order", name)


def require_tree(tree: Tree) -> Tree:
    """The argument, if it is a whole tree whose parts fit. A tree is checked only once."""
    if not isinstance(tree, Tree):
        raise not_a_tree(tree, "a Tree")
    tree.derived(check_tree)
    return tree

"""Linear values in words: one table of the slopes that all nodes share, or a formula for each."""

from math import isfinite
from typing import TYPE_CHECKING

from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.stacks import unstacked
from treelib_fp.tree.tables import aligned
from treelib_fp.tree.values import Description
from treelib_fp.tree.wording import amount_text, figure, literal, name_text, target_text

if TYPE_CHECKING:
    from treelib_fp.tree.linear import Amount, Linear, Term


def _name(term: "Term") -> str:
    """What a slope multiplies: a feature, or whether it has a level."""
    return name_text(term.feature) + ("" if term.level is None else f" = {literal(term.level)}")


def formula(line: "Linear", tree: Tree) -> Description:
    """How a linear value reads in a tree."""
    text = _in_full(line.intercept) if line.joint else amount_text(line.intercept)
    if table := tree.derived(_shared_table):
        return Description(text=f"{text} + slopes", notes=table)
    for term in line.terms:
        x = _name(term) if term.level is None else f"[{_name(term)}]"
        if term.level is None and (isfinite(term.low) or isfinite(term.high)):
            x = f"clip({x}, {literal(term.low)}, {literal(term.high)})"
        x = f"({x} {'-+'[term.centre < 0]} {_precise(abs(term.centre))})" if term.centre else x
        text += f" + {amount_text(term.slope)}".replace("+ -", "- ") + f" * {x}"
    notes = () if line.link == "identity" else (f"A leaf gives the {_score(line, tree)}.",)
    return Description(text=text, notes=notes)


def _precise(number: float) -> str:
    return figure(number, abs(number) / 1e5)


def _in_full(amount: "Amount") -> str:
    """The numbers of a joint fit have been rounded, and every digit of them counts."""
    return f"({', '.join(map(literal, amount))})" if isinstance(amount, tuple) else literal(amount)


def _score(line: "Linear", tree: Tree) -> str:
    """What the terms add up to."""
    if line.link == "identity":
        return target_text(tree) or "prediction"
    if line.link == "logistic":
        return f"log-odds of {literal(tree.classes[-1]) if tree.classes else 'the second class'}"
    return f"scores of ({', '.join(map(literal, tree.classes))})"


def _shared_table(tree: Tree) -> tuple[str, ...]:
    """The lines of the table of slopes. There are none unless all nodes have the same terms."""
    line, *others = unstacked(tree.flat.values)
    terms = getattr(line, "terms", ())
    if not terms or any(getattr(each, "terms", ()) != terms for each in others):
        return ()
    names = [*map(literal, tree.classes)] if line.link == "softmax" else ["slope"]
    rows = [
        ["feature", *names, "centre", "range"],
        *[_row(term, tree, line.joint) for term in terms],
    ]
    return (
        f"{_score(line, tree)} = leaf + sum of slope * (value - centre)",
        *aligned(rows, [False, *[True] * len(names), True, False]),
        "Values are held to their range. A missing value or a new level adds nothing.",
    )


def _row(term: "Term", tree: Tree, joint: bool) -> list[str]:
    slope_text, text = (literal, literal) if joint else (figure, _precise)
    name, slopes = _name(term), term.slope if isinstance(term.slope, tuple) else [term.slope]
    held = f"{text(term.low)} to {text(term.high)}".replace("-inf to inf", "")
    if term.level is not None:
        held = "0 or 1"
    elif levels := getattr(tree.layout.by_name.get(term.feature), "levels", ()):
        name = f"{name}, in steps from {literal(levels[0])}"
    return [name, *["+" * (x > 0) + slope_text(x) for x in slopes], text(term.centre), held]

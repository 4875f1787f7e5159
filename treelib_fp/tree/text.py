"""A tree as indented text."""

from treelib_fp.tree.nodes import Node, Tree
from treelib_fp.tree.outline import WHOLE, Cut, Outline
from treelib_fp.tree.values import Path
from treelib_fp.tree.wording import answer_text, summary_texts


def to_text(tree: Tree | Node, *, max_depth: int | None = None, path: Path = ()) -> str:
    """A tree, or the part at `path`, as a line for each node. Only `max_depth` shortens it.

    >>> import treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3())
    >>> print(to_text(tree, max_depth=1))
    play  [n=14, no 36%, yes 64%]
    ├─ outlook = overcast → yes  [n=4, yes 100%]
    ├─ outlook = rainy → yes  [n=5, no 40%, yes 60%] … 2 leaves
    └─ outlook = sunny → no  [n=5, no 60%, yes 40%] … 2 leaves
    >>> print(to_text(tree, path=(1,)))
    outlook = rainy  [n=5, no 40%, yes 60%]
    ├─ windy = False → yes  [n=3, yes 100%]
    └─ windy = True → no  [n=2, no 100%]
    """
    return _indented(Outline.of(tree, path), Cut(max_depth), brief=False)


def shortened(tree: Tree | Node) -> str:
    """What `print` shows: as many levels as fit a screen, with long sets cut short."""
    outline = Outline.of(tree)
    text = _indented(outline, top := outline.top(), brief=True)
    return text if top == WHOLE else f"{text}\n{outline.size_text}; to_text(tree) shows them all"


def _indented(outline: Outline, cut: Cut, brief: bool) -> str:
    lines = []
    slots = [("", "")]  # For each node to come: the start of its line, and of those below it.
    for _, node, _, _, way, shown, hidden in outline.entries(cut, brief=brief):
        start, below = slots.pop()
        answer = "" if shown else f" → {answer_text(outline.tree, node)}"
        summary = ", ".join(summary_texts(outline.tree, node, answered=not shown, brief=brief))
        lines.append(f"{start}{way}{answer}  [{summary}]{hidden and ' '}{hidden}")
        if shown:
            slots.append((below + "└─ ", below + "   "))
            slots += [(below + "├─ ", below + "│  ")] * (shown - 1)
    return "\n".join(lines)

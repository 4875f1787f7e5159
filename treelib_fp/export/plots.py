"""Pictures by matplotlib: a tree, and cross-validated loss by size."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING, Any, Unpack

from treelib_fp.errors import optional
from treelib_fp.export.cards import Overlay, Picture
from treelib_fp.export.drawing import GAP, Drawing, Font
from treelib_fp.export.layouts import downwards, sideways
from treelib_fp.export.style import COLOURS, GREY, WHITE
from treelib_fp.pruning.validation import SizeLoss
from treelib_fp.tree.nodes import Node, Tree
from treelib_fp.tree.text import Outline
from treelib_fp.tree.values import Path
from treelib_fp.tree.wording import count, figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST = 512
"""Of a tree with more nodes, only the top is drawn unless `max_depth` says how much."""
LONGEST, LARGEST = 200 * 72, 4000 * 72**2
"""A picture whose side or area would be greater is scaled down."""

_CJK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Hiragino Sans", "Arial Unicode MS"),
    *("Microsoft YaHei", "Malgun Gothic", "WenQuanYi Zen Hei"),
)


def _ruler(families: list[str]) -> Callable[[str, Font], float]:
    """The function that gives the width of a text in points, in these families of fonts."""
    from matplotlib import font_manager, textpath

    @cache
    def advance(letter: str, weight: str, *first: str) -> float:
        font = font_manager.FontProperties(family=[*first, *families], size=10, weight=weight)
        measure = textpath.text_to_path.get_text_width_height_descent
        width = measure(f"|{letter}|", font, False)[0] - measure("||", font, False)[0]
        return 1.05 * float(width) / 10  # Hinting widens small text.

    return cache(lambda text, x: x.size * sum(advance(y, x.weight, *x.families) for y in text))


def _draw(ax: Axes, drawing: Drawing, families: list[str], scale: float) -> None:
    from matplotlib.collections import PolyCollection

    lines = sorted(drawing.lines, key=lambda line: line.thickness)
    for shapes in filter(None, [lines, drawing.boxes, drawing.marks]):
        points, strokes, widths, fills = zip(*shapes, strict=True)
        pens: dict[str, Any] = {"edgecolors": strokes, "linewidths": [scale * x for x in widths]}
        ax.add_collection(
            PolyCollection(points, closed=shapes is not lines, facecolors=fills, **pens)
        )
    for x, y, text, (size, weight, colour, first), align in drawing.words:
        if size * scale >= 1:  # matplotlib has no smaller text.
            font = {"family": [*first, *families], "size": size * scale, "weight": weight}
            font["color"] = colour
            ax.text(x, y + 0.35 * size, text, font, ha=align, parse_math=False, usetex=False)


def plot(
    tree: Tree | Node,
    *,
    max_depth: int | None = None,
    path: Path = (),
    positive: Any = None,
    horizontal: bool = False,
    ax: Axes | None = None,
    **overlay: Unpack[Overlay],
) -> Figure:
    """Draw a tree, or the part at `path`, in a figure of the size that it needs or into `ax`.

    Nodes give the rate of the class `positive`, and are shaded by it. `horizontal` lays the tree
    out from left to right, to suit a slide. `record=` marks a record's path. `data=`, with its
    `target=` and `weights=`, adds the figures of those rows and a histogram of each split.
    Without `max_depth`, a tree of more than 512 nodes shows its top, as `print` does.

    >>> import treelib_fp as tl
    >>> figure = plot(tl.grow(tl.datasets.play_tennis(), "play", tl.id3()), positive="no")
    >>> {"outlook", "no 35.7%"} <= {text.get_text() for text in figure.axes[0].texts}
    True
    """
    pyplot = optional("matplotlib.pyplot", "plot")
    installed = set(optional("matplotlib.font_manager", "plot").get_font_names())
    fonts = [*pyplot.rcParams["font.family"], *(name for name in _CJK_FONTS if name in installed)]
    outline, drawing = Outline.of(tree, path, max_depth, positive), Drawing(_ruler(fonts))
    outline = outline.top(MOST) if max_depth is None else outline
    picture = Picture(outline, overlay, named=horizontal)
    (sideways if horizontal else downwards)(picture, drawing)
    drawing.legend(picture.legend, picture.notes)
    left, top, right, bottom = drawing.bounds()
    width, height = right - left + 2 * GAP, bottom - top + 2 * GAP
    if ax is None:
        scale = min(1.0, LONGEST / max(width, height), (LARGEST / (width * height)) ** 0.5)
        size = max(width * scale / 72, 1), max(height * scale / 72, 1)
        ax = pyplot.figure(figsize=size, layout="none").add_axes((0, 0, 1, 1))
    ax.set(xlim=(left - GAP, right + GAP), ylim=(bottom + GAP, top - GAP), aspect=1)
    ax.set(xticks=[], yticks=[], facecolor=WHITE)  # The ink is dark, whatever the style.
    ax.spines[:].set_visible(False)
    ax.apply_aspect()
    _draw(ax, drawing, fonts, ax.bbox.width * 72 / ax.figure.dpi / width)
    return ax.figure.figure


def plot_losses(table: Iterable[SizeLoss], *, ax: Axes | None = None) -> Figure:
    """Draw cross-validated loss against leaves, with standard errors and the size chosen."""
    pyplot = optional("matplotlib.pyplot", "plot")
    rows = list(table) if isinstance(table, Iterable) else []
    if not rows or not all(hasattr(row, "leaves") for row in rows):
        raise ValueError("plot_losses takes the table of losses that cross-validation gives")
    rows.sort(key=lambda row: row.leaves)
    ax = ax or pyplot.subplots(figsize=(6, 3.6), layout="constrained")[1]
    sizes, losses = [row.leaves for row in rows], [row.loss for row in rows]
    low, high = ([row.loss + sign * row.error for row in rows] for sign in (-1, 1))
    ax.plot(sizes, losses, color=COLOURS[0], marker="o" if len(rows) <= 40 else "", markersize=3)
    ax.fill_between(sizes, low, high, label="± one standard error", facecolor=COLOURS[4], alpha=0.3)
    least = high[losses.index(min(losses))]
    ax.axhline(least, color=GREY, linestyle=":", label="least loss + one standard error")
    for row in rows:
        if row.chosen:
            label = f"chosen: {count(row.leaves, 'leaf', 'leaves')}, cp {figure(row.cp)}"
            ax.plot(row.leaves, row.loss, "D", color=COLOURS[5], label=label)
    if sizes[-1] > 30:
        ax.set_xscale("log")
        ax.locator_params(axis="x", subs=(1, 2, 5) if sizes[-1] < 2000 else (1,))
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.xaxis.set_minor_formatter("")
    else:
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set(xlabel="leaves", ylabel="cross-validated loss")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return ax.figure.figure

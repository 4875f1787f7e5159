"""Pictures by matplotlib: a tree, and cross-validated loss by size. Lengths are in points."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from toolz import groupby

from treelib_fp.arrays import Floats
from treelib_fp.errors import optional
from treelib_fp.export.style import COLOURS, GREY, Card, Palette, card_of, wrapped
from treelib_fp.pruning.validation import SizeLoss
from treelib_fp.tree.nodes import Node, Tree
from treelib_fp.tree.text import Outline
from treelib_fp.tree.values import Path
from treelib_fp.tree.wording import count, figure, target_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FONT, LINE, PAD, BAR, GAP, FORK = 9.0, 12.0, 5.0, 6.0, 10.0, 24.0
NARROWEST = 54.0
MOST = 512
"""Of a tree with more nodes, only the top is drawn unless `max_depth` says how much."""
LONGEST, LARGEST = 200 * 72, 4000 * 72**2
"""A picture whose side or area would be greater is scaled down."""

_CJK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Hiragino Sans", "Arial Unicode MS"),
    *("Microsoft YaHei", "Malgun Gothic", "WenQuanYi Zen Hei"),
)


def tidy(parents: Sequence[int | None], widths: Sequence[float]) -> list[float]:
    """The centre of each node, given in preorder, so that none overlap. The root's is 0.

    Reingold and Tilford, "Tidier drawings of trees" (1981), for any children and any widths.

    >>> tidy([None, 0, 0], [1, 2, 4])
    [0.0, -1.5, 1.5]
    """
    families = groupby(parents.__getitem__, range(len(parents)))
    centres = [0.0] * len(parents)
    sides: dict[int, tuple[Floats, Floats]] = {}  # A subtree's edges by level, from its root.
    for node in reversed(range(len(parents))):
        left = right = np.empty(0)
        at, below = 0.0, families.get(node, [])
        for child in below:
            near, far = sides.pop(child)
            gaps = right[: len(near)] - near[: len(right)]
            centres[child] = at = float(gaps.max()) if len(gaps) else 0.0
            left = np.append(left, near[len(left) :] + at)
            right = np.append(far + at, right[len(far) :])
        for child in below:
            centres[child] -= at / 2
        half = widths[node] / 2
        sides[node] = np.append(-half, left - at / 2), np.append(half, right - at / 2)
    for node, parent in enumerate(parents):
        centres[node] += 0.0 if parent is None else centres[parent]
    return centres


class _Box(NamedTuple):
    """A card in its place. With the words on the way to it, it takes up `room` across."""

    card: Card
    x: float
    top: float
    width: float
    height: float
    room: float
    fork: float
    """The height at which the line to this box leaves those to its siblings."""


def _ruler(families: list[str]) -> Callable[..., float]:
    """The function that gives the width of the widest of some lines, in these fonts."""
    from matplotlib import font_manager, textpath

    @cache
    def advance(letter: str, weight: str) -> float:
        font = font_manager.FontProperties(family=families, size=FONT, weight=weight)
        measure = textpath.text_to_path.get_text_width_height_descent
        width = measure(f"|{letter}|", font, False)[0] - measure("||", font, False)[0]
        return 1.05 * float(width)  # Hinting widens small text.

    def widest(lines: Iterable[str], weight: str = "normal") -> float:
        return max((sum(advance(letter, weight) for letter in line) for line in lines), default=0)

    return widest


def _boxes(cards: Sequence[Card], palette: Palette, widest: Callable[..., float]) -> list[_Box]:
    """The cards laid out, with y growing downwards from the top of the root."""
    bar = BAR + PAD / 2 if palette.legend else 0.0
    widths = [max(widest(x.title, "bold"), widest(x.details), NARROWEST) + 2 * PAD for x in cards]
    heights = [LINE * len(x.title + x.details) + bar + 2 * PAD for x in cards]
    rooms = [max(width, widest(x.way)) + GAP for x, width in zip(cards, widths, strict=True)]
    depths = [card.entry.depth for card in cards]
    ways, tallest = np.zeros((2, max(depths) + 1))
    np.maximum.at(ways, depths, [LINE * len(card.way) for card in cards])
    np.maximum.at(tallest, depths, heights)
    tops = np.cumsum(ways + tallest + FORK) - tallest - FORK
    forks = tops - ways - FORK / 2
    centres = tidy([card.entry.parent for card in cards], rooms)
    return list(map(_Box, cards, centres, tops[depths], widths, heights, rooms, forks[depths]))


def _corners(left: float, top: float, width: float, height: float) -> list[tuple[float, float]]:
    return [(left, top), (left + width, top), (left + width, top + height), (left, top + height)]


def _draw_shapes(ax: Axes, boxes: Sequence[_Box], palette: Palette, scale: float) -> None:
    from matplotlib.collections import LineCollection, PolyCollection

    lines, frames, fills, bars, colours = [], [], [], [], []
    for (entry, way, _, _), x, top, width, height, _, fork in boxes:
        if entry.parent is not None:
            above = boxes[entry.parent]
            start, end = (above.x, above.top + above.height), (x, top - LINE * len(way) - PAD)
            lines.append([start, (above.x, fork), (x, fork), end])
        frames.append(_corners(x - width / 2, top, width, height))
        fills.append(palette.fill(entry))
        if segments := palette.bar(entry.figures):
            left, length, y = x - width / 2 + PAD, width - 2 * PAD, top + height - PAD - BAR
            for a, b, colour in [(0.0, 1.0, "#E4E4E4"), *segments]:
                bars.append(_corners(left + a * length, y, (b - a) * length, BAR))
                colours.append(colour)
    thin = 0.8 * scale
    ax.add_collection(LineCollection(lines, colors=GREY, linewidths=thin))
    ax.add_collection(PolyCollection(frames, facecolors=fills, edgecolors=GREY, linewidths=thin))
    ax.add_collection(PolyCollection(bars, facecolors=colours, linewidths=0))


def _draw_words(write: Callable[..., Any], boxes: Sequence[_Box]) -> None:
    for (_, way, title, details), x, top, *_ in boxes:
        for lines, y, weight, colour in [
            (way, top - LINE * len(way) - PAD / 2, "normal", None),
            (title, top + PAD, "bold", "#222222"),
            (details, top + PAD + LINE * len(title), "normal", "#555555"),
        ]:
            for i, line in enumerate(lines):
                write(x, y + LINE * (i + 0.7), line, ha="center", weight=weight, color=colour)


def _keys(palette: Palette, note: str) -> list[tuple[str, str]]:
    """The text and colour of each key under a picture."""
    target = target_text(palette.tree)
    keys = [(f"{target}:", "none")] * bool(target and palette.legend) + list(palette.legend)
    keys += [(note, "none")] * bool(note)
    return [(wrapped(text, 60)[0], colour) for text, colour in keys]


def plot(
    tree: Tree | Node, *, max_depth: int | None = None, path: Path = (), ax: Axes | None = None
) -> Figure:
    """Draw a tree, or the part at `path`, in a figure of the size that it needs or into `ax`.

    Without `max_depth`, a tree of more than 512 nodes shows its top, as `print` does.

    >>> import treelib_fp as tl
    >>> figure = plot(tl.grow(tl.datasets.play_tennis(), "play", tl.id3()))
    >>> "outlook" in [text.get_text() for text in figure.axes[0].texts]
    True
    """
    pyplot = optional("matplotlib.pyplot", "plot")
    installed = set(optional("matplotlib.font_manager", "plot").get_font_names())
    fonts = [*pyplot.rcParams["font.family"], *(name for name in _CJK_FONTS if name in installed)]
    outline, widest = Outline.of(tree, path, max_depth), _ruler(fonts)
    outline = outline.top(MOST) if max_depth is None else outline
    entries = list(outline.entries(brief=True, named=False))
    palette = Palette.of(outline.tree, entries)
    boxes = _boxes([card_of(outline.tree, entry) for entry in entries], palette, widest)
    keys = _keys(palette, f"the top of {outline.size_text}" if outline.width else "")
    *starts, across = accumulate((widest([text]) + LINE + GAP for text, _ in keys), initial=0.0)
    left = min(box.x - box.room / 2 for box in boxes)
    right = max(box.x + box.room / 2 for box in boxes)
    middle, width = (left + right) / 2, max(right - left, across) + GAP
    bottom = max(box.top + box.height for box in boxes) + GAP
    height = GAP + bottom + 2 * LINE * bool(keys)
    if ax is None:
        scale = min(1.0, LONGEST / max(width, height), (LARGEST / (width * height)) ** 0.5)
        size = max(width * scale / 72, 1), max(height * scale / 72, 1)
        ax = pyplot.figure(figsize=size, layout="none").add_axes((0, 0, 1, 1))
    ax.set(xlim=(middle - width / 2, middle + width / 2), ylim=(height - GAP, -GAP), aspect=1)
    ax.set_axis_off()
    ax.apply_aspect()
    scale = ax.bbox.width * 72 / ax.figure.dpi / width
    _draw_shapes(ax, boxes, palette, scale)
    if FONT * scale >= 1:  # matplotlib has no smaller text.
        write = partial(ax.text, family=fonts, size=FONT * scale, parse_math=False, usetex=False)
        _draw_words(write, boxes)
        for start, (text, colour) in zip(starts, keys, strict=True):
            x, y = middle - across / 2 + start, bottom + LINE / 2
            ax.add_patch(pyplot.Rectangle((x, y), BAR + 2, BAR + 2, facecolor=colour, linewidth=0))
            write(x + LINE, y + BAR + 1, text)
    return ax.figure.figure


def plot_losses(table: Iterable[SizeLoss], *, ax: Axes | None = None) -> Figure:
    """Draw cross-validated loss against leaves, with standard errors and the size chosen."""
    pyplot = optional("matplotlib.pyplot", "plot")
    if isinstance(table, Tree) or not (rows := sorted(table, key=lambda row: row.leaves)):
        raise ValueError("plot_losses takes the table of losses that cross-validation gives")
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

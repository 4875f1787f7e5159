"""Pictures by matplotlib: a tree, and cross-validated loss by size. Lengths are in points."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

from treelib_fp.errors import optional
from treelib_fp.export.style import COLOURS, GREY, INK, Card, Palette, card_of, wrapped
from treelib_fp.export.tidy_layout import tidy
from treelib_fp.pruning.validation import SizeLoss
from treelib_fp.tree.nodes import Node, Tree
from treelib_fp.tree.outline import WHOLE, Cut, Outline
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


class _Box(NamedTuple):
    card: Card
    x: float
    top: float
    width: float
    height: float
    fork: float
    """The height at which the line to this box leaves those to its siblings."""


class _Pen(NamedTuple):
    """The fonts, and the width of a line of text in them."""

    families: list[str]
    width: Callable[[str, str], float]


def _pen() -> _Pen:
    from matplotlib import font_manager, rcParams, textpath

    installed = set(font_manager.get_font_names())
    families = [*rcParams["font.family"], *(name for name in _CJK_FONTS if name in installed)]

    @cache
    def advance(letter: str, weight: str) -> float:
        font = font_manager.FontProperties(family=families, size=FONT, weight=weight)
        measure = textpath.text_to_path.get_text_width_height_descent
        width = measure(f"|{letter}|", font, False)[0] - measure("||", font, False)[0]
        return 1.05 * float(width)  # Hinting widens small text.

    return _Pen(families, lambda text, weight: sum(advance(letter, weight) for letter in text))


def _boxes(shown: Sequence[Card], palette: Palette, pen: _Pen) -> list[_Box]:
    """The cards laid out, with y growing downwards from the top of the root."""

    def widest(lines: Iterable[str], weight: str = "normal") -> float:
        return max((pen.width(line, weight) for line in lines), default=0.0)

    bar = BAR + PAD / 2 if palette.legend else 0.0
    widths = [max(widest(x.title, "bold"), widest(x.details), NARROWEST) + 2 * PAD for x in shown]
    heights = [LINE * len(x.title + x.details) + bar + 2 * PAD for x in shown]
    slots = [max(width, widest(x.way)) + GAP for x, width in zip(shown, widths, strict=True)]
    levels = max(card.entry.depth for card in shown) + 1
    ways, tallest = [0.0] * (levels + 1), [0.0] * levels
    for (entry, way, _, _), height in zip(shown, heights, strict=True):
        ways[entry.depth] = max(ways[entry.depth], LINE * len(way))
        tallest[entry.depth] = max(tallest[entry.depth], height)
    steps = (tallest[i] + FORK + ways[i + 1] for i in range(levels))
    tops = list(accumulate(steps, initial=ways[0]))
    centres = tidy([card.entry.parent for card in shown], slots)
    return [
        _Box(card, x, tops[level], width, height, tops[level] - ways[level] - FORK / 2)
        for card, x, width, height in zip(shown, centres, widths, heights, strict=True)
        for level in [card.entry.depth]
    ]


def _corners(left: float, top: float, width: float, height: float) -> list[tuple[float, float]]:
    return [(left, top), (left + width, top), (left + width, top + height), (left, top + height)]


def _draw_shapes(ax: Axes, boxes: Sequence[_Box], palette: Palette, scale: float) -> None:
    from matplotlib.collections import LineCollection, PolyCollection

    lines, frames, fills, bars, colours = [], [], [], [], []
    for (entry, way, _, _), x, top, width, height, fork in boxes:
        if entry.parent is not None:
            above = boxes[entry.parent]
            start, end = (above.x, above.top + above.height), (x, top - LINE * len(way) - PAD)
            lines.append([start, (above.x, fork), (x, fork), end])
        frames.append(_corners(x - width / 2, top, width, height))
        fills.append("white" if entry.shown else palette.tint(entry.figures))
        if segments := palette.bar(entry.figures):
            left, length = x - width / 2 + PAD, width - 2 * PAD
            for a, b, colour in [(0.0, 1.0, "#E4E4E4"), *segments]:
                y = top + height - PAD - BAR
                bars.append(_corners(left + a * length, y, (b - a) * length, BAR))
                colours.append(colour)
    thin = 0.8 * scale
    ax.add_collection(LineCollection(lines, colors=GREY, linewidths=thin))
    ax.add_collection(PolyCollection(frames, facecolors=fills, edgecolors=GREY, linewidths=thin))
    ax.add_collection(PolyCollection(bars, facecolors=colours, linewidths=0))


def _draw_words(ax: Axes, boxes: Sequence[_Box], style: dict[str, Any]) -> None:
    for (_, way, title, details), x, top, *_ in boxes:
        for lines, y, weight, colour in [
            (way, top - LINE * len(way) - PAD / 2, "normal", style["color"]),
            (title, top + PAD, "bold", INK),
            (details, top + PAD + LINE * len(title), "normal", "#555555"),
        ]:
            own: dict[str, Any] = style | {"ha": "center", "weight": weight, "color": colour}
            for i, line in enumerate(lines):
                ax.text(x, y + LINE * (i + 0.7), line, **own)


def _legend(palette: Palette, note: str, pen: _Pen) -> tuple[list[tuple[float, str, str]], float]:
    """Where each key starts, with its text and colour, and the width of them all."""
    target = target_text(palette.tree)
    keys = [(f"{target}:", "none")] * bool(target and palette.legend) + list(palette.legend)
    keys += [(note, "none")] * bool(note)
    keys = [(wrapped(text, 60)[0], colour) for text, colour in keys]
    starts = [0.0, *accumulate(pen.width(text, "normal") + LINE + GAP for text, _ in keys)]
    return [(x, *key) for x, key in zip(starts, keys, strict=False)], starts[-1]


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
    outline, pen = Outline.of(tree, path), _pen()
    cut = outline.top(MOST) if max_depth is None else Cut(max_depth)
    entries = list(outline.entries(cut, brief=True, named=False))
    palette = Palette.of(outline.tree, entries)
    boxes = _boxes([card_of(outline, entry) for entry in entries], palette, pen)
    note = f"the top of {outline.size_text}" if max_depth is None and cut != WHOLE else ""
    keys, across = _legend(palette, note, pen)
    halves = [max([b.width, *(pen.width(x, "normal") for x in b.card.way)]) / 2 for b in boxes]
    left = min(box.x - half for box, half in zip(boxes, halves, strict=True)) - GAP
    right = max(box.x + half for box, half in zip(boxes, halves, strict=True)) + GAP
    middle, width = (left + right) / 2, max(right - left, across + GAP)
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
        style: dict[str, Any] = {
            "family": pen.families,
            "size": FONT * scale,
            "parse_math": False,
            "usetex": False,
        }
        style["color"] = pyplot.rcParams["text.color"]
        _draw_words(ax, boxes, style)
        for start, text, colour in keys:
            x, y = middle - across / 2 + start, bottom + LINE / 2
            ax.add_patch(pyplot.Rectangle((x, y), BAR + 2, BAR + 2, facecolor=colour, linewidth=0))
            ax.text(x + LINE, y + BAR + 1, text, **style)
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

"""Results that are tables: tuples of rows that print, show in a notebook and fill a data frame."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any, ClassVar, TypeVar

from treelib_fp.tree.wording import figure, literal

Row = TypeVar("Row")


class Tabular(tuple[Row, ...]):
    """A tuple of rows. They are named tuples, unless a subclass says what `as_dict` makes of one.

    >>> from collections import namedtuple
    >>> Sale = namedtuple("Sale", "item price")
    >>> sales = Tabular([Sale("tea", 2 / 3), Sale("cake", 12.0)])
    >>> sales
    item   price
    tea   0.6667
    cake      12
    >>> sales.to_dicts()[1]
    {'item': 'cake', 'price': 12.0}
    """

    __slots__ = ()

    SHOWN: ClassVar[int] = 60
    """The most rows that it shows at a prompt or in a notebook. `print` gives them all."""

    def as_dict(self, row: Any) -> dict[str, Any]:
        """A row's values by column."""
        return dict(row._asdict())

    def cells(self, row: Row) -> dict[str, str]:
        """A row in words, by heading."""
        return {name: _text(value) for name, value in self.as_dict(row).items()}

    def notes(self) -> Sequence[str]:
        """The lines below the table."""
        return ()

    def to_dicts(self) -> list[dict[str, Any]]:
        """A dict for each row, which is what `pandas.DataFrame` and `polars.DataFrame` take."""
        return list(map(self.as_dict, self))

    def _shown(self, most: int) -> tuple[list[list[str]], list[bool], list[str]]:
        """The headings and the first rows, whether each column holds figures, and the notes."""
        rows = list(map(self.cells, self[:most]))
        more = [f"… and {len(self) - most:,} more"] * (len(self) > most)
        headings = list(rows[0]) if rows else []
        figures = [all(_is_figure(row[name]) for row in rows) for name in headings]
        lines = [headings, *[list(row.values()) for row in rows]]
        return lines, figures, [*more, *self.notes()] if rows else ["no rows"]

    def _text(self, most: int) -> str:
        lines, figures, notes = self._shown(most)
        return "\n".join([*(aligned(lines, figures) if figures else ()), *notes])

    def __str__(self) -> str:
        return self._text(len(self))

    def __repr__(self) -> str:
        return self._text(self.SHOWN)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        (headings, *rows), figures, notes = self._shown(self.SHOWN)
        styles = ["right;white-space:nowrap" if each else "left" for each in figures]

        def line(tag: str, texts: Iterable[str]) -> str:
            pairs = zip(styles, map(_inert, texts), strict=True)
            cells = (f'<{tag} style="text-align:{style}">{text}</{tag}>' for style, text in pairs)
            return f"<tr>{''.join(cells)}</tr>"

        body = "\n".join(line("td", row) for row in rows)
        table = f"<table><thead>{line('th', headings)}</thead>\n<tbody>\n{body}\n</tbody></table>"
        below = "".join(f"<p>{_inert(note)}</p>" for note in notes)
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}{below}</div>'


def aligned(lines: Sequence[Sequence[str]], right: Sequence[bool]) -> list[str]:
    """Lines of cells in columns, each set to the `right` or to the left."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if each else str.ljust for each in right]
    return [
        "  ".join([pad(x, n) for pad, x, n in zip(pads, line, widths, strict=True)]).rstrip()
        for line in lines
    ]


def _text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return figure(value)
    return value if isinstance(value, str) and value.isprintable() else literal(value)


def _is_figure(text: str) -> bool:
    """Whether a cell is empty or holds nothing but numbers, such as `-1.5e+09` or `2% to 4%`."""
    words = text.translate(str.maketrans("%,()", "    ")).replace(" to ", " ").split()
    try:
        list(map(float, words))
    except ValueError:
        return False
    return True


def _inert(text: str) -> str:
    """Text in which a notebook finds no markup, nor a formula between two dollar signs."""
    return escape(text).replace("$", "<span>$</span>")

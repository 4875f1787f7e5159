"""Reading the times and events of rows."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from treelib_fp.arrays import Bools, Floats2
from treelib_fp.errors import DataError, brief
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.values import Name

if TYPE_CHECKING:
    from treelib_fp.table.table import Rows

_WORDS = {"true": 1, "yes": 1, "false": 0, "no": 0}


def event_column(layout: Layout) -> Name:
    """The name of the column that says whether the event happened."""
    if not layout.auxiliary:
        raise DataError("this survival tree does not name its event column in layout.auxiliary")
    return layout.auxiliary[0]


def course_of(rows: "Rows", event_value: Any) -> Floats2:
    """The times of some rows, the weights of their events, and those of the censored."""
    name = event_column(layout := rows.table.layout)
    if (times := rows.target).ndim > 1 or name in layout.target:
        raise DataError(
            "the target of a survival tree is the one column of times. The column that says "
            f"whether the event happened, {name!r}, is named only as event="
        )
    if rows.size and (least := times.min()) < 0:
        raise DataError(
            f"a survival time cannot be negative, but the target holds {least:g}. "
            "Drop those rows, or give them weight 0"
        )
    ended = rows.weights * events_of(rows, event_value)
    return np.array([times + 0.0, ended, rows.weights - ended])


def events_of(rows: "Rows", event_value: Any) -> Bools:
    """Whether each row's time is that of its event, and not that at which it was last seen."""
    name = event_column(rows.table.layout)
    if np.isnan(cells := rows.table.cells(name)[rows.index]).any():
        raise DataError(
            f"the event column {name!r} has missing values, so those times could be events or "
            "censored. Drop those rows, or give them weight 0"
        )
    codes = np.unique(cells)
    meanings = [_meaning(rows.table.fields[name].value(code)) for code in codes.tolist()]
    if event_value is None and not set(meanings) <= {0, 1}:
        raise DataError(
            f"the event column {name!r} is not binary, with 1 or True for an event and 0 or False "
            f"for a censored time: it holds {_held(rows)}. Say which value marks the event, as "
            f"in event={name!r}, event_value=...; all others then count as censored"
        )
    marks = 1 if event_value is None else _meaning(event_value)
    return np.isin(cells, codes[np.array([each == marks for each in meanings], bool)])


def require_events(rows: "Rows", event_value: Any) -> None:
    """Refuse rows that are all censored."""
    if not events_of(rows, event_value).any():
        marks = "1 or True" if event_value is None else brief(event_value)
        raise DataError(
            f"these rows have no events: {marks} marks one, and the event column "
            f"{event_column(rows.table.layout)!r} holds only {_held(rows)}"
        )


def _meaning(value: Any) -> Any:
    """What the spellings of one value share, so that none of them passes for censored."""
    if not isinstance(value, str):
        return value
    with suppress(ValueError):
        return float(value)
    return _WORDS.get(word := value.strip().casefold(), word)


def _held(rows: "Rows") -> str:
    """The first few values of the event column."""
    field = rows.table.fields[name := event_column(rows.table.layout)]
    values = list(map(field.value, np.unique(rows.table.cells(name)[rows.index])[:7].tolist()))
    shown = [f"{each:g}" if type(each) is float else brief(each) for each in values[:6]]
    return ", ".join(shown) + " and more" * (len(values) > 6)

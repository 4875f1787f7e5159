from datetime import date
from math import inf, nan

import numpy as np
import pytest
from attrs import frozen

import treelib_fp as tl
from treelib_fp import kernels
from treelib_fp.inference.router import MISSING, UNSEEN, one_step, route
from treelib_fp.table.table import Field, Table
from treelib_fp.tree.branching import FlatSplits, FlatSurrogates
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.route import Route

FEATURES = Feature("x"), Feature("c", "category", ("a", "b", "c")), Feature("day", "date")
DAYS = np.array(["2020-01-01", "2020-01-05"], "M8[D]")
LEVELS = None, np.array(["a", "b", "c", "new"], object), DAYS
CELLS = [-inf, -1, 0, 0.5, 1, 2, inf, nan], [0, 1, 2, 3, nan], [0, 1, nan]
MATRIX = np.stack(np.meshgrid(*CELLS), -1).reshape(-1, 3)
TABLE = Table(
    MATRIX,
    {each.name: Field(each, i, LEVELS[i]) for i, each in enumerate(FEATURES)},
    Layout(FEATURES, ("x", "c", "day")),
    np.ones(len(MATRIX)),
)
ALL = np.arange(len(MATRIX), dtype=np.int32)


@frozen
class Own:
    conditions: tuple


@frozen
class Routed:
    function: object
    conditions = tl.Described(["x"], "no"), tl.Described(["x"], "yes")

    def route(self, rows):
        return self.function(rows["x"])


SPLITS = [
    tl.Threshold("x", 0.5),
    tl.Threshold("x", -inf),
    tl.Threshold("day", date(2020, 1, 3)),
    tl.Threshold("day", date(2019, 1, 3)),
    tl.Subset("c", ["b"]),
    tl.Subset("c", ["c", "unknown"], ["a", "new"]),
    tl.Multiway("c", ["c", "a"]),
    tl.Multiway("x", [1, inf, 0.25]),
    tl.Multiway("day", [date(2019, 1, 1), date(2020, 1, 5), date(2020, 1, 2)]),
    tl.IsMissing("c"),
    Own((tl.Range("x", None, -1), tl.Range("x", 0, 1), tl.Range("x", 0.5, None))),
    Own((tl.NoneOf("x", (0, 2)), tl.Absent("x"), tl.Range("x", 1, None))),
    Routed(lambda x: np.where(x == 2, -1, x > 0)),
]
SURROGATES = tuple(tl.Surrogate(SPLITS[i], (1, 0), 0.9, 0.5) for i in (6, 12, 2))


def one_at_a_time(split, fallback, row):
    record = {name: each.value(row[each.position]) for name, each in TABLE.fields.items()}
    turn = Route.of(split, fallback).follow(record, TABLE.layout)
    return turn.way[0][0] if turn.way else {"missing": MISSING, "unseen": UNSEEN}[turn.reason]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("splits", [SPLITS, SPLITS[::-1]])
@pytest.mark.parametrize("compiled", [False, True])
def test_a_batch_goes_where_each_record_goes(compiled, splits):
    index, bounds = np.tile(ALL, len(splits)), np.arange(len(splits) + 1) * len(ALL)
    with kernels.compiled(compiled):
        children = route(TABLE, index, bounds, splits)
    expected = [one_at_a_time(split, tl.Fallback(), row) for split in splits for row in MATRIX]
    assert children.tolist() == expected


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("layout", [None, TABLE.layout])
@pytest.mark.parametrize("fallback", [tl.Fallback(), tl.Fallback(surrogates=SURROGATES)])
def test_a_step_goes_where_each_record_goes(fallback, layout, compiled):
    splits = FlatSplits.of([None, *SPLITS], layout)
    surrogates = FlatSurrogates.of([tl.Fallback(), *[fallback] * len(SPLITS)], layout)
    children = np.array([0, *[len(each.conditions) for each in SPLITS]])
    step, nodes = one_step(TABLE, FEATURES, children, splits, surrogates), np.arange(len(children))
    with kernels.compiled(compiled):
        found = step(nodes, np.tile(ALL, len(nodes)), 0 * nodes + len(ALL))
    expected = [one_at_a_time(split, fallback, row) for split in SPLITS for row in MATRIX]
    assert found.tolist() == [MISSING] * len(ALL) + expected


def test_threads_change_no_child():
    index = np.tile(ALL, 1000)
    arguments = TABLE, index, np.array([0, 70_001, len(index)]), SPLITS[-2:]
    assert np.array_equal(route(*arguments, threads=2), route(*arguments))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x,
        lambda x: [0],
        lambda x: np.full(len(x), 2),
        lambda x: 1 / 0,
        lambda x: x.fill(0),
    ],
)
def test_a_faulty_route_is_a_part_error(function):
    with pytest.raises(tl.PartError, match="Routed"):
        route(TABLE, ALL, np.array([0, len(ALL)]), [Routed(function)])

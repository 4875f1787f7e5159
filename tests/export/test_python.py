import subprocess
import sys
from collections import namedtuple
from dataclasses import make_dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from math import inf, nan
from types import SimpleNamespace
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from attrs import evolve, frozen

import treelib_fp as tl
from tests.export import made

X = tl.Feature("x")


def module_of(tree):
    exec(tl.to_python(tree), names := {})
    return SimpleNamespace(**names)


def assert_agrees(tree, rows):
    module = module_of(tree)
    for row in rows:
        given, expected = module.predict(row), tl.predict_one(tree, row)
        assert (type(given), given) == (type(expected), expected)
        if tree.classes:
            assert module.predict_proba(row) == tl.predict_proba_one(tree, row)


@pytest.mark.parametrize("sharing", [False, True])
def test_python_equals_predict_for_every_split_and_fallback(sharing):
    rows = made.probes(60)
    for seed in range(16):
        assert_agrees(made.made(seed, sharing=sharing, depth=3), rows)


CELLS = [
    *(None, nan, pd.NA, pd.NaT, np.ma.masked, np.datetime64("NaT", "s"), Decimal("NaN")),
    *("", " \xa0"),
    *(0, 1, 2, 1.0, 4.5, -999, 2**60 + 1, inf, True, False, np.True_, np.float32(4.6), np.int8(2)),
    *(Decimal("4.5"), Decimal(2**60 + 1), Fraction(9, 2), [1], (1, 2), np.str_("p"), b"p"),
    *(
        "1",
        "2",
        " 4.5 ",
        "5e0",
        "-inf",
        "nan",
        "1_0",
        "٣",
        "-999.0",
        "-0999",
        " ? ",
        "True",
        "TRUE",
    ),
    *("p", "q", "P", "p ", "new", "2024-01-01", " 2024-01-02", "20240101", "2024-01-01T00:00"),
    *("2024-01-01 00:00:01", "2024-01-01T02:00+02:00", "2024-01-01 00:01Z", "09:30", "0931Z"),
    *(date(2024, 1, 1), date(1900, 1, 1), datetime(2024, 1, 2), datetime(2024, 1, 1, 0, 1)),
    *("1900-01-01", "1900-01-01T01:00+01:00", datetime.min, np.float32(-9.9), Decimal("-9.90")),
    *(time(9, 30), time(10, tzinfo=UTC), timedelta(1), pd.Timedelta("1 days 1 ns")),
    *(pd.Timestamp("2024-01-01 00:30", tz="Europe/Paris"), pd.Timestamp("2024-01-01")),
    *(np.datetime64("2024-01-02"), np.datetime64("2024-01-01", "ns"), np.timedelta64(25, "h")),
]


@pytest.mark.parametrize(
    ("kind", "levels", "cut"),
    [
        ("number", (), 4.5),
        ("number", (), 2**60),
        ("date", (), date(2024, 1, 1)),
        ("datetime", (), datetime(2024, 1, 1)),
        ("instant", (), datetime(2024, 1, 1, tzinfo=UTC)),
        ("time", (), time(9, 30)),
        ("duration", (), timedelta(1)),
        ("ordinal", ("q", "p"), "q"),
        ("ordinal", (2, 1), 2),
        ("category", ("p", "q"), "p"),
        ("category", (1, 2), 1),
        ("category", (False, True), True),
        ("category", ((1, 2), (3,)), (1, 2)),
    ],
)
@pytest.mark.parametrize("na", [(), ("?", -999, date(1900, 1, 1)), (0, -9.9, "0001-01-01")])
def test_every_cell_is_read_or_refused_as_predict_does(kind, levels, cut, na):
    split = tl.Subset("x", [cut]) if kind == "category" else tl.Threshold("x", cut)
    tree = made.stump(tl.Feature("x", kind, levels), split, na=na)
    module = module_of(tree)
    for cell in CELLS:
        try:
            expected = tl.predict_one(tree, {"x": cell})
        except tl.DataError:
            with pytest.raises(ValueError, match="column 'x': "):
                module.predict({"x": cell})
        else:
            assert module.predict({"x": cell}) == expected, cell


def test_a_record_may_have_names_or_not():
    tree = made.stump(X, tl.Threshold("x", 1))
    records = [[2], (2, "a"), np.array([2.0]), pd.Series({"x": 2}), namedtuple("R", "z x")(0, 2)]
    records += [np.rec.fromrecords([(0, 2)], names="y,x")[0], {'\ufeff"x"': 2, None: [" "]}]
    assert_agrees(tree, [*records, make_dataclass("R", ["x"])(2)])
    for record in ("2", None, [1, 2, 3], {"x": "1", "y": "5", None: ["a"]}):
        with pytest.raises(ValueError, match=r"a record is|the tree expects|more values"):
            module_of(tree).predict(record)


def test_an_absent_key_is_missing_unless_it_seems_to_be_named_otherwise():
    tree = made.stump(X, tl.Threshold("x", 1))
    predict, rows = module_of(tree).predict, [{}, {"y": "a", "id": 7}, {"x": 0}]
    assert list(map(predict, rows)) == tl.predict(tree, rows).tolist() == ["c", "c", "a"]
    for record in ({"X ": 0, "y": "a"}, {"width": 0}):
        with pytest.raises(ValueError, match=r"column 'x': the record has .* instead"):
            predict(record)


def test_text_stays_text_and_nothing_but_the_standard_library_is_needed(tmp_path):
    texts = [*made.AWKWARD, '"""', "'''", "\r1/0", "\0", "\ud800", "\u202e", "# coding: rot13"]
    name = "".join(texts)
    data = {name: texts * 5, f"{name}!": [f"{text}?" for text in texts * 5]}
    tree = tl.grow(data, f"{name}!", tl.id3())
    check = f"assert [predict({{{name!r}: x}}) for x in {data[name]!r}] == {data[f'{name}!']!r}"
    (path := tmp_path / "model.py").write_text(tl.to_python(tree) + check, encoding="utf-8")
    subprocess.run([sys.executable, "-I", "-S", path], check=True)


@pytest.mark.parametrize("missing", [(0.0, 1.0), (0.25, 0.75)])
def test_depth_is_no_limit_and_size_is_linear(missing):
    rows = [{"x": x} for x in (0, 1, 1199, 1200, None)]
    assert_agrees(made.chain(1200, missing), rows)
    small, large = (len(tl.to_python(made.chain(n, missing))) for n in (200, 400))
    assert large < 2 * small


@pytest.mark.parametrize(
    "values",
    [
        [(1.0, 10.0), (3.0, inf), (2.0, 20.0)],
        [((1.0, 2.0),), ((3.0, 5.0),), ((0.0, 0.0),)],
        [date(2024, 1, 1), Decimal("0.1"), None],
        [UUID(int=1), Fraction(1, 3), frozenset({b"a", timedelta(1)})],
    ],
)
def test_a_shared_row_gets_the_mean_or_else_the_largest_share(values):
    *sides, top = [tl.Leaf(value, 1.0, 0.0, (1.0,)) for value in values]
    for missing in (None, (0.5, 0.5), (0.25, 0.75)):
        root = tl.Branch(tl.Threshold("x", 0), sides, tl.Fallback(missing), *top.figures)
        assert_agrees(tree := made.tree_of(root, classes=()), [[0], [1], [None]])
    with pytest.raises(TypeError, match="no class probabilities"):
        module_of(tree).predict_proba([0])


def test_enums_go_by_value_and_a_lone_leaf_reads_nothing():
    colours = list(made.Colour)
    predict = module_of(tl.grow({"x": colours}, colours, tl.cart())).predict
    assert [predict({"x": x}) for x in (*colours, "blue")] == ["red", "blue", "blue"]
    assert module_of(made.tree_of(made.leaf(1, 3))).predict_proba({}) == {"a": 0.25, "b": 0.75}


@frozen
class Line:
    features = ("x",)

    def predict(self, rows):
        return rows["x"]


def test_what_cannot_be_written_is_refused_with_the_reason():
    sides, leaf = (made.leaf(1, 0), made.leaf(0, 1)), tl.Leaf(0.0, 1.0, 0.0, (1.0,))
    band = pd.Interval(0, 1)
    for tree, reason in [
        (made.tree_of(made.branch(made.Oblique((1, 1), 2), *sides), X, tl.Feature("z")), "Oblique"),
        (made.tree_of(evolve(leaf, value=Line()), classes=()), "models such as Line"),
        (made.stump(tl.Feature("x", "category", (band,)), tl.Subset("x", [band])), "no Interval"),
    ]:
        with pytest.raises(tl.DataError, match=reason):
            tl.to_python(tree)
    with pytest.raises(TypeError, match="Forest"):
        tl.to_python(tl.Forest([made.chain(1)]))

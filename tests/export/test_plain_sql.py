import pickle
import random
from datetime import datetime, timedelta
from math import inf, nextafter

import numpy as np
import pandas as pd
import pytest
from attrs import evolve

import treelib_fp as tl
from tests.export import made
from tests.export.databases import assert_agrees

X = tl.Feature("x")


def typed(db, cell):
    """A cell as a column of its type holds it. SQLite's times are as its driver writes them."""
    if db.dialect == "sqlite" and isinstance(cell, datetime):
        return str(cell)
    return None if cell != cell else "  " if cell == " \t\xa0" else cell


def test_plain_sql_equals_predict_for_every_split_and_fallback(db, monkeypatch):
    rows = [{name: typed(db, cell) for name, cell in row.items()} for row in made.probes(120)]
    db.load(made.SQL_TYPES, rows)
    feature, kind, cuts, others = made.COLUMNS[0]
    monkeypatch.setattr(made, "COLUMNS", [(feature, kind, cuts[1:], others), *made.COLUMNS[1:]])
    for seed in range(20):
        assert_agrees(db, made.made(seed, depth=3), rows, "ansi")


@pytest.mark.parametrize(
    ("kind", "dtype"), [("DOUBLE PRECISION", float), ("REAL", np.float32), ("BIGINT", np.int64)]
)
def test_rows_on_and_beside_a_threshold_go_as_in_predict(db, kind, dtype):
    chance = random.Random(0)
    cuts = [0.0, 0.00015, 206.5, 2.0**24 + 1, 2.0**53, 1e16 + 2, 1.1e18]
    cuts += [round(chance.random(), 6) for _ in range(150)]
    cuts += [chance.gauss(0, 1) * 10.0 ** chance.randint(-9, 17) for _ in range(100)]
    node = made.leaf(1, 0)
    for cut in sorted(cuts):
        node = made.branch(tl.Threshold("x", cut), node, made.leaf(0, 1))
    cells = np.array([x for cut in cuts for x in (cut, nextafter(cut, inf))]).astype(dtype)
    rows = [{"x": x} for x in [*cells.tolist(), *(cells + 1).tolist()]]
    db.load({"x": kind}, rows)
    assert_agrees(db, made.tree_of(node), rows, "ansi")


@pytest.mark.parametrize(
    ("texts", "read"),
    [
        (["9", "20", "100", "300"], float),
        ([str(2**60 + x) for x in range(4)], int),
        ([f"2024-01-05T{x:02}:00:00" for x in (8, 9, 15, 16)], datetime.fromisoformat),
    ],
)
def test_text_that_was_read_as_values_is_refused_also_once_stored(texts, read):
    grown = (tl.grow({"x": x}, list("aabb"), tl.cart()) for x in (texts, list(map(read, texts))))
    tree, clean = grown
    assert tree == clean
    assert tl.to_sql(tree, dialect="sqlite") == tl.to_sql(clean, dialect="sqlite")
    assert '"x"' in tl.to_sql(clean, dialect="ansi")
    for each in tree, tl.from_json(tl.to_json(tree)), pickle.loads(pickle.dumps(tree)):
        with pytest.raises(tl.DataError, match=r"'x' was text .* sqlite, duckdb or postgres"):
            tl.to_sql(each, dialect="ansi")


def test_only_a_tested_column_of_text_is_refused():
    data = {"x": [1, 2, 3, 4], "z": ["1", "2", "1", "2"]}
    assert '"x" ' in tl.to_sql(tl.grow(data, list("aabb"), tl.cart()), dialect="ansi")
    with pytest.raises(tl.DataError, match="'z' was text"):
        tl.to_sql(tl.grow(data, list("abab"), tl.cart(), ordered={"z": [1, 2]}), dialect="ansi")


def test_unsigned_integers_stay_exact(db):
    if db.dialect == "sqlite":
        pytest.skip("SQLite has no unsigned integers")
    rows = [{"x": 2**63 + x} for x in (0, 1, 2, 3, 2**63 - 2, 2**63 - 1)]
    tree = tl.grow({"x": np.array([x["x"] for x in rows], np.uint64)}, list("aabbba"), tl.cart())
    db.load({"x": "UBIGINT" if db.dialect == "duckdb" else "NUMERIC(20)"}, rows)
    assert_agrees(db, tree, rows, "ansi")


@pytest.mark.parametrize("labels", ["aabb", "abab"])
@pytest.mark.parametrize("day", ["2020-01-01", "1950-01-01"])
@pytest.mark.parametrize(
    ("unit", "steps"),
    [("ns", [100, 1500, 2100, 3000]), *[(x, [-2, -1, 1, 2]) for x in ("us", "ms", "s")]],
)
def test_times_of_any_precision_go_as_in_predict(unit, steps, day, labels):
    frame = pd.DataFrame({"x": np.datetime64(day, unit) + np.array(steps)})
    tree = tl.grow(frame, list(labels), tl.cart())
    with pytest.importorskip("duckdb").connect(config={"threads": 1}) as connection:
        connection.register("t", frame)
        found = connection.execute(f"SELECT {tl.to_sql(tree, dialect='ansi')} FROM t").fetchall()
    assert [x for (x,) in found] == tl.predict(tree, frame).tolist()


def test_it_reads_as_the_tree_does():
    tree = tl.grow(tl.datasets.penguins(), "species", tl.cart(max_leaves=4))
    assert tl.to_sql(tree, dialect="ansi").split("\n") == [
        "CASE",
        '  WHEN "flipper_length_mm" > 206.5 THEN CASE',
        "    WHEN \"island\" IN ('Dream', 'Torgersen') THEN 'Chinstrap'",
        "    ELSE 'Gentoo'",
        "  END",
        "  WHEN \"bill_length_mm\" > 43.35e0 THEN 'Chinstrap'",
        "  ELSE 'Adelie'",
        "END",
    ]


def test_what_plain_sql_cannot_do_is_refused_with_the_reason():
    duration = made.stump(evolve(X, kind="duration"), tl.Threshold("x", timedelta(1)))
    for tree, reason in [
        (made.chain(1, (0.5, 0.5)), "shares a row .* missing=learned_side"),
        (made.stump(X, tl.Threshold("x", -inf)), "standard SQL has no -inf"),
        (duration, "'x' holds a duration"),
    ]:
        with pytest.raises(tl.DataError, match=reason):
            tl.to_sql(tree, dialect="ansi")
    with pytest.raises(TypeError, match="Forest"):
        tl.to_sql(tl.Forest([made.chain(1)]), dialect="ansi")

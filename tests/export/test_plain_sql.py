import random
from datetime import datetime, timedelta
from math import inf, nextafter

import numpy as np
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

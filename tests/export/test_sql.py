import random
import sqlite3
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal, FloatOperation, localcontext
from math import inf, nan, nextafter

import numpy as np
import pytest
from attrs import evolve

import treelib_fp as tl
from tests.export import made
from tests.export.databases import Database, assert_agrees
from treelib_fp.tree.layout import Feature

X = Feature("x")


def labels(db, tree, kind, cells):
    name = tree.features[0]
    db.load({name: kind}, [{name: cell} for cell in cells])
    return "".join(db.select(tl.to_sql(tree, dialect=db.dialect))[0])


@pytest.mark.parametrize("sharing", [False, True])
def test_sql_equals_predict_for_every_split_and_fallback(db, sharing):
    db.load(made.SQL_TYPES, rows := made.probes(120))
    for seed in range(8 if sharing else 16):
        assert_agrees(db, made.made(seed, sharing=sharing, depth=3), rows)


def test_text_stays_text_where_postgres_takes_a_backslash_for_an_escape():
    db, level = Database("postgres"), "\\' OR 1 = 1 --"
    tree = made.stump(Feature("x", "category", (level, "q")), tl.Subset("x", [level]))
    with db.connection:
        db.connection.execute("SET standard_conforming_strings = off")
        assert labels(db, tree, "TEXT", [level, "q", "\u2003"]) == "abc"


def test_the_programs_decimal_context_changes_no_number():
    tree = made.stump(X, tl.Threshold("x", 0.1))
    expected = tl.to_sql(tree, dialect="ansi")
    with localcontext(prec=1, traps=[FloatOperation]):
        assert tl.to_sql(tree, dialect="ansi") == expected


def test_a_row_on_the_threshold_goes_to_the_first_child(db):
    chance = random.Random(0)
    cuts = [0.00015, 5e-324, 1.4e308, 2.0**53, 1e16 + 2, 1e22, 1e23, -1e-300, 0.0]
    cuts += [round(chance.random(), 6) for _ in range(200)]
    cuts += [chance.gauss(0, 1) * 10.0 ** chance.randint(-300, 300) for _ in range(100)]
    node = made.leaf(1, 0)
    for cut in sorted(cuts):
        node = made.branch(tl.Threshold("x", cut), node, made.leaf(0, 1))
    rows = [{"x": x} for cut in cuts for x in (cut, nextafter(cut, inf))]
    db.load({"x": "DOUBLE PRECISION"}, rows)
    assert_agrees(db, made.tree_of(node), rows)


def as_read(db, tree, kind, cells):
    """The labels that SQL gives, which must be those of `predict` on the cells as fetched."""
    given = labels(db, tree, kind, cells)
    assert given == "".join(tl.predict(tree, {"x": db.select("x")[0]}))
    return given


@pytest.mark.filterwarnings("ignore:most rows hold values")
def test_narrow_floats_are_compared_as_python_gets_them(db):
    cells = [float(np.float32(x / 10)) for x in range(380, 400)]
    for cut in (38.1, 38.3, 39.1, 39.2):
        assert set(as_read(db, made.stump(X, tl.Threshold("x", cut)), "REAL", cells)) == {"a", "b"}
    levels = made.stump(Feature("x", "category", (38.1, 39.1)), tl.Multiway("x", (38.1, 39.1)))
    as_read(db, levels, "REAL", cells)
    for cut in (1e18, 1.1e18, 1.3e18):
        as_read(db, made.stump(X, tl.Threshold("x", cut)), "REAL", [1e18, 1.1e18, 1.3e18])


@pytest.mark.parametrize("config", [tl.c45(prune=None), tl.id3(split_numeric=tl.multiway)])
@pytest.mark.parametrize("fetched", [False, True])
def test_a_tree_grown_on_narrow_floats_sends_them_as_in_training(db, config, fetched):
    cells, target = (
        np.arange(381, 421, dtype=np.float32) / 10,
        list("a" * 9 + "b" * 12 + "a" * 10 + "b" * 9),
    )
    db.load({"x": "REAL"}, [{"x": x} for x in cells.tolist()])
    data = {"x": db.select("x")[0] if fetched else cells}
    tree = tl.grow(data, target, config)
    assert tl.depth(tree) > 0
    assert db.select(tl.to_sql(tree, dialect=db.dialect)) == [tl.predict(tree, data).tolist()]


def test_text_is_compared_letter_for_letter_under_any_collation(db):
    kinds = {
        "sqlite": ["TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"],
        "duckdb": ["TEXT COLLATE NOCASE", "TEXT COLLATE NOACCENT"],
        "postgres": ["TEXT COLLATE pg_temp.loose"],
    }
    if db.dialect == "postgres":
        options = "provider = icu, locale = 'und-u-ks-level1', deterministic = false"
        db.connection.execute(f"CREATE COLLATION pg_temp.loose ({options})")
    levels = ("e", "E", "é", "e ", "na")
    for kind in kinds[db.dialect]:
        for first in (levels[:1], ("e", "na")):
            tree = made.stump(Feature("x", "category", levels), tl.Subset("x", first), na=("NA",))
            assert as_read(db, tree, kind, [*levels[:4], "NA"]) == "abbbc"
            assert as_read(db, tree, kind, ["na"]) == ("a" if "na" in first else "b")


@pytest.mark.parametrize("na", [(-999, 0, 0.1), ("-999.0", "0", "1e-1")])
def test_a_number_that_means_missing_does_so_however_text_spells_it(db, na):
    blank = ["-999", "-999.00", " -999.\t", "-9.99E+2", "-0", "+0.0", "0e5", ".10", "0.100"]
    present = ["-0999", "00", "999", "-999.01", "-9_99", "-999x", "0x0", ".", "-", "1e999", "0e"]
    feature = Feature("x", "category", ("p", *present))
    tree = made.stump(feature, tl.Subset("x", ["p"]), na=na)
    expected = "a" + "c" * len(blank) + "b" * len(present)
    assert as_read(db, tree, "TEXT", ["p", *blank, *present]) == expected


def test_padded_text_and_enums_are_compared_as_python_gets_them(db):
    db.load({"x": "CHAR(3)"}, [{"x": "p"}, {"x": "qqq"}])
    levels = tuple(db.select("x")[0])
    tree = made.stump(Feature("x", "category", levels), tl.Multiway("x", levels))
    assert as_read(db, tree, "CHAR(3)", ["p", "qqq", "r", ""]) == "abcc"
    if db.dialect != "sqlite":
        name = "pg_temp.few" if db.dialect == "postgres" else "few"
        db.connection.execute(f"CREATE TYPE {name} AS ENUM ('p', 'r')")
        tree = made.stump(Feature("x", "category", ("p", "q")), tl.Multiway("x", ("p", "q")))
        assert as_read(db, tree, name, ["p", "r"]) == "ac"


def test_every_spelling_of_a_time_that_predict_reads_is_read_alike(db):
    clocks = ["02:00", "02:00:00", "02:00:00,5", "01:59:59.9999996", "02:00:00.000001", "02:30"]
    zones = ["Z", "+02", "+0200", "+02:00", "-0030", "+0230", "+15:00", "+02:00:30"]
    naive = [f"2024-01-01{gap}{clock}" for gap in "T " for clock in clocks]
    instants = [f"{moment}{zone}\n" for moment in naive for zone in zones]
    instants.append("2024-01-01 02:00:00 +0200")
    two = datetime(2024, 1, 1, 2)
    for kind, cells, middle in [
        ("instant", instants, two.replace(hour=0, tzinfo=UTC)),
        ("instant", instants, two.replace(minute=30, tzinfo=UTC)),
        ("datetime", [*naive, "2024-01-01", ""], two),
        ("time", [*clocks, "0200", "T02:01", "020000.5", "015959", ""], two),
    ]:
        for cut in (middle, middle - timedelta.resolution):
            split = tl.Threshold("x", cut.time() if kind == "time" else cut)
            assert {"a", "b"} <= set(
                as_read(db, made.stump(Feature("x", kind), split), "TEXT", cells)
            )


def test_nanoseconds_and_years_count_as_python_gets_them(db):
    if db.dialect == "duckdb":
        split = tl.Threshold("x", datetime(2024, 1, 1))
        cells = ["2024-01-01 00:00:00.0000009", "2024-01-01 00:00:00.000001"]
        assert (
            as_read(db, made.stump(Feature("x", "datetime"), split), "TIMESTAMP_NS", cells) == "ab"
        )
    if db.dialect != "sqlite":
        tree = made.stump(Feature("x", "duration"), tl.Threshold("x", timedelta(362)))
        as_read(db, tree, "INTERVAL", ["1 year", "11 months", "13 months", "-1 year"])


def test_infinity_may_be_spelt_out(db):
    tree = made.stump(X, tl.Threshold("x", 4.5), na=("info",))
    cells = ["inf", "-inf", " +Infinity", "-INFINITY", "info"]
    assert as_read(db, tree, "TEXT", cells) == "babac"


def test_numbers_and_dates_may_be_held_as_text(db):
    tree = made.stump(X, tl.Threshold("x", 4.5), na=("missing", "n/a 1", -1))
    cells = ["4.5", " 10 ", "-3e0", "", " ", "missing", " n/a 1", "-1.0", None]
    assert labels(db, tree, "TEXT", cells) == "".join(tl.predict(tree, {"x": cells})) == "abacccccc"
    tree = made.stump(
        Feature("x", "date"), tl.Threshold("x", date(2024, 2, 29)), na=("0000-00-00",)
    )
    assert labels(db, tree, "TEXT", ["2024-02-29", "2024-03-01", "", "0000-00-00"]) == "abcc"
    tree = made.stump(Feature("x", "instant"), tl.Threshold("x", datetime(2024, 1, 1, tzinfo=UTC)))
    cells = ["2024-01-01T02:00:00+02:00", "2023-12-31 23:00:00.001-01:00", "2024-01-01 00:00:00Z"]
    assert labels(db, tree, "TEXT", cells) == "aba"


@pytest.mark.parametrize("na", ["1900-01-01", date(1900, 1, 1), datetime(1900, 1, 1)])
def test_a_date_in_na_is_missing_in_any_form(db, na):
    cut, cells = datetime(2024, 1, 1), ["2023-01-01 00:00:00", "2025-01-01", "1900-01-01 00:00:00"]
    for feature, split, own in [
        (Feature("x", "datetime"), tl.Threshold("x", cut), cells),
        (Feature("x", "instant"), tl.Threshold("x", cut.replace(tzinfo=UTC)), [f"{cells[2]}Z"]),
        (Feature("x", "date"), tl.Threshold("x", cut.date()), [each[:10] for each in cells]),
        (Feature("x", "category", tuple(cells[:2])), tl.Subset("x", cells[:1]), cells),
    ]:
        tree = made.stump(feature, split, na=(na,))
        found = "".join(tl.predict(tree, {"x": own}))
        assert labels(db, tree, "TEXT", own) == found == "abc"[-len(own) :]


def test_every_white_space_is_blank(db):
    spaces = [letter for letter in map(chr, range(0x3100)) if letter.isspace()]
    tree = made.stump(Feature("x", "category", ("p", "q")), tl.Subset("x", ["p"]))
    assert labels(db, tree, "TEXT", [*spaces, "\u200b", "!"]) == "c" * len(spaces) + "bb"


def test_durations_compare_where_the_database_has_them(db):
    for cut in (timedelta(days=40, microseconds=1), timedelta(seconds=-1)):
        tree = made.stump(Feature("x", "duration"), tl.Threshold("x", cut))
        if db.dialect == "sqlite":
            with pytest.raises(tl.DataError, match="'x' holds a duration, for which sqlite has no"):
                tl.to_sql(tree, dialect="sqlite")
        else:
            assert labels(db, tree, "INTERVAL", [cut, cut + timedelta.resolution, None]) == "abc"


def test_enums_go_by_value_and_decimals_as_numbers(db):
    colours = Feature("x", "category", tuple(made.Colour))
    tree = made.stump(colours, tl.Multiway("x", made.Colour))
    assert labels(db, tree, "TEXT", ["red", "blue", "green"]) == "abc"
    prices = (Decimal("0.10"), Decimal("2"))
    tree = made.stump(Feature("x", "category", prices), tl.Multiway("x", prices))
    assert labels(db, tree, "DECIMAL(9, 2)", [0.1, 2, 3]) == "abc"


def test_a_lone_leaf_is_a_constant(db):
    assert labels(db, made.tree_of(made.leaf(1, 2)), "REAL", [1.0, None]) == "bb"


def test_each_of_several_targets_has_its_expression(db):
    def figures(*means):
        return means, 1.0, 0.0, tuple(tl.Moments(1.0, mean, 0.0) for mean in means)

    sides = tl.Leaf(*figures(1.0, 10.0)), tl.Leaf(*figures(3.0, 30.0))
    root = tl.Branch(tl.Threshold("x", 0), sides, tl.Fallback((0.5, 0.5)), *figures(2.0, 20.0))
    tree = made.tree_of(root, classes=())
    tree = evolve(tree, layout=evolve(tree.layout, columns=("x", "u", "v"), target=("u", "v")))
    db.load({"x": "REAL"}, [{"x": 0}, {"x": 1}, {"x": nan}])
    assert db.select(tl.to_sql(tree, dialect=db.dialect, of="v")) == [[10.0, 30.0, 20.0]]
    with pytest.raises(ValueError, match="one of the targets 'u', 'v'"):
        tl.to_sql(tree, dialect=db.dialect)


@pytest.mark.parametrize("missing", [(0.0, 1.0), (0.25, 0.75)])
def test_depth_is_no_limit(db, missing):
    depth = 1500 if db.dialect == "sqlite" else 300
    tree, cells = made.chain(depth, missing), [0, 1, depth - 1, depth, None]
    assert labels(db, tree, "INTEGER", cells) == "".join(tl.predict(tree, {"x": cells}))


def test_nesting_is_bounded_however_bushy_the_tree():
    tree, db = made.bushy(2**11), Database("sqlite")
    assert (
        max(len(x) - len(x.lstrip()) for x in tl.to_sql(tree, dialect="sqlite").split("\n")) <= 14
    )
    assert labels(db, tree, "INTEGER", range(2**11)) == "ab" * 2**10


def test_an_absent_column_is_an_error_in_sqlite():
    sql = tl.to_sql(made.chain(1), dialect="sqlite")
    with pytest.raises(sqlite3.OperationalError, match="no such column: x"):
        sqlite3.connect(":memory:").execute(f"SELECT {sql} FROM (SELECT 1 AS z)")


def test_what_cannot_be_exact_is_refused_with_the_reason():
    sides = made.leaf(1, 0), made.leaf(0, 1)
    oblique = made.tree_of(made.branch(made.Oblique((1, 1), 2), *sides), X, Feature("z"))
    twins = made.tree_of(made.branch(tl.Threshold("x", 1), *sides), X, Feature("X"))
    nul = made.stump(Feature("x", "category", ("\0",)), tl.Subset("x", ["\0"]))
    pairs = made.stump(Feature("x", "category", ((1, 2),)), tl.Subset("x", [(1, 2)]))
    custom = made.tree_of(tl.Leaf(made.Oblique((), 1), 1.0, 0.0, (1.0,)), classes=())
    for tree, reason in [
        (oblique, r"only Python can test 'x \+ z <= 2'"),
        (twins, "'x' and 'X' for the same column"),
        (nul, "a character that SQL text cannot hold"),
        (pairs, "a value of type tuple"),
        (custom, "output='leaf'"),
    ]:
        with pytest.raises(tl.DataError, match=reason):
            tl.to_sql(tree, dialect="duckdb")
    assert '"x"' in tl.to_sql(twins, dialect="postgres")
    assert tl.to_sql(custom, dialect="duckdb", output="leaf") == "0"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dialect": "oracle"}, "one of .*'postgres'.*got 'oracle'"),
        ({"output": "label"}, "output must be"),
        ({"output": "probability"}, "one of the classes 'a', 'b', got None"),
        ({"of": "a"}, "needs output='probability'"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        tl.to_sql(made.chain(1), **{"dialect": "sqlite", **options})

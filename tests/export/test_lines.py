"""Programs that compute `Linear` values."""

import pytest

import treelib_fp as tl
from tests.export import made
from tests.export.test_python import module_of
from tests.inference.lines import with_lines

both = pytest.mark.parametrize("shared", [True, False])


def assert_sql_agrees(db, tree, rows, dialect):
    options = [{}, *({"output": "probability", "of": label} for label in tree.classes[-2:])]
    answers, *shares = db.select(*(tl.to_sql(tree, dialect=dialect, **x) for x in options))
    expected = tl.predict(tree, rows).tolist()
    assert answers == (expected if tree.classes else pytest.approx(expected))
    for at, own in enumerate(shares, -2):
        assert own == pytest.approx(tl.predict_proba(tree, rows)[:, at].tolist())


@both
@pytest.mark.parametrize("sharing", [False, True])
def test_sql_equals_predict(db, shared, sharing):
    db.load(made.SQL_TYPES, rows := made.probes(30))
    for seed in 1, 2, 3, 5:
        plain = made.made(seed, sharing=sharing, depth=2, surrogates=False)
        tree = with_lines(plain, seed, shared=shared, steep=1e3 if seed == 5 else 1)
        assert_sql_agrees(db, tree, rows, db.dialect)


@pytest.mark.parametrize("target", ["sex", "species", "body_mass_g"])
def test_plain_sql_equals_predict(db, target):
    rows = tl.datasets.penguins()
    preset = tl.cart_regression if target == "body_mass_g" else tl.cart
    config = preset(max_leaves=3, search=tl.shared_slopes())
    config = tl.with_costs(config, {("female", "male"): 3}) if target == "sex" else config
    tree = tl.grow([row for row in rows if row[target] is not None], target, config)
    kinds = {x.name: "TEXT" if x.levels else "DOUBLE PRECISION" for x in tree.layout.features}
    db.load(kinds, rows[::3])
    assert_sql_agrees(db, tree, rows[::3], "ansi")
    assert db.select(tl.to_sql(tree, dialect="ansi", output="leaf")) == [
        tl.apply(tree, rows[::3]).tolist()
    ]


@both
@pytest.mark.parametrize("sharing", [False, True])
def test_python_equals_predict(shared, sharing):
    rows = made.probes(30)
    for seed in range(6):
        tree = with_lines(made.made(seed, sharing=sharing, depth=2), seed, shared=shared)
        module, expected = module_of(tree), tl.predict(tree, rows).tolist()
        given = list(map(module.predict, rows))
        assert given == (expected if tree.classes else pytest.approx(expected))
        for row, shares in zip(
            rows, tl.predict_proba(tree, rows) if tree.classes else (), strict=False
        ):
            assert [*module.predict_proba(row).values()] == pytest.approx(shares.tolist())

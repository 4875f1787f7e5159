"""Real databases behind one call."""

import os
import sqlite3
from datetime import date, time

import pytest

import treelib_fp as tl

DIALECTS = ("sqlite", "duckdb", "postgres")


class Database:
    def __init__(self, dialect):
        self.dialect = dialect
        if dialect == "sqlite":
            self.connection = sqlite3.connect(":memory:")
        elif dialect == "duckdb":
            self.connection = pytest.importorskip("duckdb").connect(config={"threads": 1})
        elif server := os.environ.get("TREELIB_FP_POSTGRES"):
            self.connection = pytest.importorskip("psycopg").connect(server, autocommit=True)
            self.connection.execute("SET jit = off")
        else:
            pytest.skip("TREELIB_FP_POSTGRES names no server: run the tests under .ci/postgres")

    def load(self, types, rows):
        """Make these records the table, with an SQL type for each column."""
        columns = ['"{}" {}'.format(name.replace('"', '""'), kind) for name, kind in types.items()]
        self.connection.execute("DROP TABLE IF EXISTS treelib_fp_rows")
        self.connection.execute(f"CREATE TEMP TABLE treelib_fp_rows (n INT, {', '.join(columns)})")
        marks = ", ".join(["%s" if self.dialect == "postgres" else "?"] * (len(types) + 1))
        cells = [x for n, row in enumerate(rows) for x in (n, *(self._cell(row[k]) for k in types))]
        values = ", ".join([f"({marks})"] * len(rows))
        self.connection.execute(f"INSERT INTO treelib_fp_rows VALUES {values}", cells)

    def _cell(self, value):
        if self.dialect == "duckdb" and value != value:
            return "NaN"
        as_text = self.dialect != "postgres" and isinstance(value, date | time)
        return value.isoformat() if as_text else value

    def select(self, *expressions):
        """A list of values for each expression."""
        query = f"SELECT {', '.join(expressions)} FROM treelib_fp_rows ORDER BY n"
        return [list(each) for each in zip(*self.connection.execute(query).fetchall(), strict=True)]


def assert_agrees(db, tree, rows, dialect=None):
    options = [{}, {"output": "leaf"}]
    options += [{"output": "probability", "of": label} for label in tree.classes[-1:]]
    answers, leaves, *shares = db.select(
        *(tl.to_sql(tree, dialect=dialect or db.dialect, **x) for x in options)
    )
    assert leaves == tl.apply(tree, rows).tolist()
    expected = tl.predict(tree, rows).tolist()
    assert answers == (expected if tree.classes else pytest.approx(expected, rel=1e-12))
    if shares:
        assert shares[0] == pytest.approx(tl.predict_proba(tree, rows)[:, -1].tolist(), rel=1e-12)

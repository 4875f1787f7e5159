"""A tree as one SQL expression. The modules below this one import sqlglot."""

from typing import Literal

from treelib_fp.errors import brief, optional
from treelib_fp.inference.predictor import predictor_of
from treelib_fp.tree.checks import require_tree
from treelib_fp.tree.nodes import Tree


def to_sql(
    tree: Tree,
    *,
    dialect: Literal["ansi", "sqlite", "duckdb", "postgres"],
    output: Literal["prediction", "probability", "leaf"] = "prediction",
    of: object = None,
) -> str:
    """An expression over the features' columns that equals `predict`, `predict_proba` or `apply`.

    `"ansi"` is a plain CASE for columns that have the types they had in training, and refuses
    one whose text was read as numbers or dates. The other dialects read any cell as `predict`
    does. `of` picks the class of a probability, or one of several targets.

    >>> import sqlite3, treelib_fp as tl
    >>> tree = tl.grow(tl.datasets.play_tennis(), "play", tl.id3(max_depth=1))
    >>> sql = to_sql(tree, dialect="sqlite", output="probability", of="yes")
    >>> query = f"SELECT {sql} FROM (SELECT 'sunny' AS outlook)"
    >>> sqlite3.connect(":memory:").execute(query).fetchall()
    [(0.4,)]
    """
    optional("sqlglot", "sql")
    from treelib_fp.export.sql import dialects, outputs, query, scores

    if (database := dialects.DIALECTS.get(dialect)) is None:
        raise ValueError(f"dialect must be one of {list(dialects.DIALECTS)}, got {brief(dialect)}")
    predictor = predictor_of(require_tree(tree))
    if predictor.linear and output != "leaf":
        position = outputs.asked_class(predictor, output, of)
        return scores.modelled(predictor, predictor.linear, position, database)
    return query.expression(predictor, outputs.chosen(predictor, output, of), database)

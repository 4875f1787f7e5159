"""The tests by which a conditional-inference tree chooses its root."""

from typing import Any, NamedTuple, Unpack

import numpy as np

from treelib_fp.api.growing import table_for
from treelib_fp.parts.independence import independence, require_independent
from treelib_fp.presets import ctree, ctree_regression
from treelib_fp.protocols.binding import bind
from treelib_fp.protocols.config import Config
from treelib_fp.table.read import Reading
from treelib_fp.tree.tables import Tabular
from treelib_fp.tree.values import Name


class FeatureTest(NamedTuple):
    """A chi-squared statistic, its degrees of freedom, and its p-value adjusted for the others."""

    feature: Name
    statistic: float
    freedom: int
    p_value: float


def rank_features(
    data: Any, target: Any, config: Config | None = None, **reading: Unpack[Reading]
) -> Tabular[FeatureTest]:
    """Each feature's test of independence from the target, as in `ctree`, most significant first.

    Of `config` only the statistic counts. A feature that does not vary has no test.

    >>> import treelib_fp as tl
    >>> rank_features(tl.datasets.play_tennis(), "play")
    feature   statistic  freedom  p_value
    humidity        2.6        1   0.3637
    outlook       3.293        2   0.5752
    windy        0.8667        1   0.8235
    temp         0.5296        2   0.9971
    """
    table = table_for(data, target, config, reading)
    require_independent(table, "rank_features")
    config, schema, rows = bind(config or (ctree() if table.classes else ctree_regression()), table)
    names, bounds = list(schema.layout.by_name), np.array([0, rows.size])
    tests = independence(rows, bounds, config.statistic, schema, np.ones((1, len(names)), bool))
    columns = tests.statistics[0], tests.freedom[0].astype(int), tests.p_values[0]
    found = list(map(FeatureTest, names, *[each.tolist() for each in columns]))
    return Tabular(found[at] for at in tests.leaders(len(names))[0] if found[at].freedom)

"""The `Training` of a Dask DataFrame: all that can be done with tallies alone."""

from collections.abc import Sequence
from typing import Any, NoReturn, cast

from attrs import evolve, fields, frozen
from dask.dataframe import DataFrame

from treelib_fp.dask.frontier import Remote, ShardFrontier, rows_refused
from treelib_fp.dask.reading import Input
from treelib_fp.dask.shards import sharded
from treelib_fp.dask.survey import surveyed
from treelib_fp.engine.fit import Fit, Running
from treelib_fp.engine.training import TableTraining
from treelib_fp.kernels import expect
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.parts import bound, parts_of
from treelib_fp.pruning.training import Site
from treelib_fp.table.read import Reading
from treelib_fp.table.table import Rows

BINS = 255
"""How many bins there are where the configuration does not say."""

_INSTEAD = {
    "statistic": "use a statistic that adds up: moments() with variance, say, for absolute_error",
    "missing": "pass missing=learned_side, own_branch or fractions",
    "search": "pass search=None",
    "prune": "pass a pruner that reads only tallies, such as cost_complexity(cp=0.01) or, for "
    "c45(), prune=in_turn(collapse, pessimistic(raising=False))",
}


def require_tallies_only(config: Config) -> None:
    """Refuse the parts that say that they read rows."""
    parts, advice = [], []
    for keyword in (field.name for field in fields(Config)):
        inside = parts_of(getattr(config, keyword))
        if own := [part for part in inside if getattr(part, "needs_rows", False)]:
            parts += own
            advice.append(_INSTEAD.get(keyword, f"choose another {keyword}"))
    if parts:
        raise rows_refused(*parts, instead=f"Instead, {'; '.join(advice)}")


@frozen(repr=False)
class _Elsewhere:
    """Stands in for `Rows`, and refuses the search or pruner that looks at them."""

    config: Config
    size: int
    weight: float
    factor: float = 1.0

    def scaled(self, factor: float) -> "_Elsewhere":
        return evolve(self, weight=self.weight * factor, factor=self.factor * factor)

    def refuse(self) -> NoReturn:
        raise rows_refused(*filter(None, [self.config.search, self.config.prune]))

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self.refuse()

    def __getitem__(self, name: object) -> NoReturn:
        self.refuse()

    def __repr__(self) -> str:
        return "<rows on the workers>"


@frozen(eq=False)
class ShardTraining(TableTraining):
    """See `protocols.Training`. Its only site is the whole table."""

    remote: Remote

    @classmethod
    def read(
        cls, frame: DataFrame, target: Any, config: Config, reading: Reading
    ) -> "ShardTraining":
        """Make the two passes that come before growth."""
        require_tallies_only(config)
        bins = config.bins or BINS
        data = Input.of(frame, target, config.statistic, reading)
        survey = surveyed(data, config.statistic.classifies, bins)
        expect(survey.size * len(survey.columns))
        unbound = evolve(config, bins=bins)
        config = bound(unbound, survey.schema)
        table = sharded(data.partitions, survey, config.statistic)
        schema = evolve(survey.schema, row_weight=table.findings.row_weight)
        fit = Fit(config, schema, table.fields, Running())
        rows = _Elsewhere(unbound, survey.size, table.findings.weight)
        return cls(config, schema, Site(cast(Rows, rows)), fit, rows.refuse, Remote.of(fit, table))

    def running(self, running: Running) -> "ShardTraining":
        """The same training, run in another way."""
        return evolve(self, base=evolve(self.base, running=running))

    def frontier(self, sites: Sequence[Site]) -> ShardFrontier:  # type: ignore[override]
        rows = cast(_Elsewhere, sites[0].rows)
        same_statistic = self.config.statistic is self.remote.table.plan.statistic
        if len(sites) > 1 or sites[0].path or not same_statistic:
            rows.refuse()
        return self.remote._replace(fit=self.context).root(rows.factor)

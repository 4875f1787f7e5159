"""The `Training` of a Dask DataFrame: all that can be done with tallies alone."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from attrs import evolve, fields, frozen
from dask.dataframe import DataFrame

from treelib_fp.dask import levels
from treelib_fp.dask.frontier import Remote, rows_refused
from treelib_fp.dask.passes import each, merged, run, shipped
from treelib_fp.dask.reading import Partitions
from treelib_fp.dask.shards import sharded
from treelib_fp.dask.survey import surveyed
from treelib_fp.engine.fit import Fit, Job, Running
from treelib_fp.engine.grow import Growth
from treelib_fp.engine.limits import Limits
from treelib_fp.errors import DataError
from treelib_fp.kernels import once
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.parts import bound, declared, parts_of
from treelib_fp.pruning.training import Site, Training
from treelib_fp.table.read import Reading
from treelib_fp.tree.nodes import Tree

BINS = 255
"""How many bins there are where the configuration does not say."""

_INSTEAD = {
    "statistic": "use a statistic that adds up, if one will do: moments() for medians(), say",
    "missing": "pass missing=learned_side, own_branch or fractions",
    "choose": "use cart() or cart_regression() in place of ctree(), or pass choose=best",
    "search": "pass search=None",
    "prune": "pass a pruner that reads only tallies, such as cost_complexity(cp=0.01) or, for "
    "c45(), prune=in_turn(collapse, pessimistic(raising=False))",
}


def require_tallies_only(config: Config) -> None:
    """Refuse the parts that say that they read rows."""
    parts, advice, policy = [], [], config.missing
    for keyword in (field.name for field in fields(Config)):
        inside = parts_of(getattr(config, keyword))
        own = [x for x in inside if declared(x, "needs_rows") or (x is policy and x.recounts)]
        if own:
            parts += own
            advice.append(_INSTEAD.get(keyword, f"choose another {keyword}"))
    if parts:
        raise rows_refused(*parts, instead=f"Instead, {'; '.join(advice)}")


@frozen(eq=False, repr=False)
class ShardTraining(Training):
    """A training whose rows stay on the workers. It can only grow the tree of the whole table."""

    given: Config
    job: Job
    remote: Remote
    is_floor: Callable[[], bool]

    @classmethod
    def read(
        cls, frame: DataFrame, target: Any, config: Config | None, reading: Reading
    ) -> "ShardTraining":
        """Make the two passes that come before growth."""
        if config is None:
            raise DataError(
                "classifier() and regressor() cross-validate, which reads rows, but those of a "
                "Dask DataFrame stay on the workers. Pass a config: for classes cart(max_depth=10, "
                "prune=cost_complexity(cp=0.001)), or for amounts the same cart_regression(...)"
            )
        require_tallies_only(config)
        given = evolve(config, bins=config.bins or BINS)
        data = Partitions.of(frame, target, config.statistic, reading)
        schema, columns = surveyed(data, config.statistic.classifies, config.bins or BINS)
        config = bound(given, schema)
        shards, plan, schema = sharded(data, schema, columns, config.statistic)
        remote = Remote(data, shards, plan, shipped(plan))
        negative = merged(any, each(levels.has_negative_rows, shards, remote.there))
        job, is_floor = Job(plan.fields, Running()), once(lambda: not run(negative)[0])
        return cls(config, schema, None, given, job, remote, is_floor)

    def running(self, running: Running) -> "ShardTraining":
        """The same training, run in another way. Passes are made from one thread."""
        return evolve(self, job=Job(self.job.fields, running._replace(threads=1)))

    def refuse(self) -> NoReturn:
        raise rows_refused(*filter(None, [self.given.search, self.given.prune]))

    def greedy(self, sites: Sequence[Site] | None, futile: Any = None) -> list[Tree]:
        if sites is not None or self.config.statistic is not self.remote.plan.statistic:
            self.refuse()
        limits = Limits([Site(None)], self.is_floor, futile)  # type: ignore[arg-type]
        growth = Growth(Fit(self.config, self.schema, self.job), limits)
        return list(map(self.tree, growth.trees(self.remote.root(growth.fit))))

"""The families of tables and configurations on which the engine must equal the specification."""

from functools import partial

import numpy as np
from attrs import astuple, evolve
from hypothesis import strategies as st
from toolz import concat, groupby

import treelib_fp as tl
from tests.engine.trials import built_in, changed, combined, noisy_table, one_of, users_own
from treelib_fp.spec import missing
from treelib_fp.spec.groups import Proposal
from treelib_fp.spec.recursion import partition, score, tally
from treelib_fp.spec.training import RecordTraining
from treelib_fp.testing import Sample, configs, tables
from treelib_fp.testing.judging import Trial
from treelib_fp.testing.tree_laws import same_tree


class Searching(RecordTraining):
    """With the one step that only searches take."""

    def branch(self, sites, splits):
        return [stump(self.group(site), split) for site, split in zip(sites, splits, strict=True)]


def stump(node, split):
    """A branch with leaves, as if the split were the only one on offer."""
    feature, add_up = node.layout.by_name[split.feature], partial(tally, node.place)
    by_child = groupby(partial(node.child_of, split), node.records)
    own = missing.placed(node, feature, ()) if isinstance(split, tl.IsMissing) else ()
    proposals = (
        Proposal(feature, split, add_up([*concat(children)]), [*map(add_up, children)], side)
        for _, children, side in [*own] or missing.placements(node, split, by_child)
    )
    divided = (chosen := score(node, proposals)) and partition(node, chosen)
    return divided and node.branch(divided, (child.leaf for child in divided.children))


def agree(trial):
    """Both give one tree, or both refuse the data. A search runs on each one's own training."""
    sample, trees = trial.sample, []

    def specified():
        return Searching.read(sample.data, sample.target, trial.config, **sample.reading).fit()

    for grow in (lambda: trial.tree), specified:
        try:
            trees.append(grow())
        except tl.DataError as error:
            trees.append(error)
    if all(isinstance(each, tl.Tree) for each in trees):
        same_tree(*trees)
    else:
        assert str(trees[0]) == str(trees[1]), f"only one refuses: {trees!r}"


PRUNERS = one_of(
    tl.cost_complexity(cp=0.05),
    tl.cost_complexity(cp=0.3),
    tl.shrink(),
    tl.cross_validated(folds=3),
    tl.in_turn(tl.cross_validated(folds=2), tl.shrink()),
    tl.reduced_error(),
)
POLICIES = one_of(tl.learned_side, tl.own_branch, tl.fractions, tl.surrogates(cuts=tl.thresholds))


@st.composite
def presets(draw):
    config = draw(
        one_of(tl.id3(), tl.c45(), tl.c45(min_leaf=None), tl.cart(), tl.cart_regression())
        | one_of(tl.classifier(), tl.regressor())
    )
    if draw(st.booleans()):
        config = evolve(config, missing=draw(POLICIES))
    classifies = config.statistic.classifies
    if draw(st.booleans()):
        return Trial(config, draw(tables(classifies=classifies, max_rows=16)))
    return Trial(config, noisy_table(draw(st.integers(0, 2**32)), classifies, 16))


class Gradients(tl.Statistic):
    """Risks are negative, and 0 where the rows cancel."""

    def numbers(self, gradient, rows):
        return gradient, gradient * 0 + 1

    def value(self, sums):
        return -sums[0] / sums[1]

    def risk(self, sums):
        return -(sums[0] ** 2) / sums[1]


def mean_risk(sums):
    return -((sums[0] / sums[1]) ** 2)


def other_statistics():
    """With targets that often cancel."""
    parts = one_of(
        {"statistic": Gradients(), "impurity": mean_risk},
        {"statistic": tl.quantiles(0.25), "impurity": tl.pinball},
        {"statistic": tl.medians(), "impurity": tl.absolute_error},
    )
    both = st.builds(lambda config, own: evolve(config, **own), configs(classifies=False), parts)
    return st.builds(Trial, both, tables(classifies=False, targets=[-1.0, 1.0, 0.0, 2.0, -2.0]))


class Unsaid(Sample):
    """A sample that leaves open what its weights mean."""

    @property
    def reading(self):
        return {name: value for name, value in super().reading.items() if name != "counts"}


def unsaid(trial):
    sample = trial.sample
    whole = sample.weighted(min(int(-(-weight // 1)), 5) for weight in sample.weights)
    return trial.on(Unsaid(whole.data, whole.target, whole.ordered))


class Grouped(Sample):
    """A sample whose rows fall into five groups."""

    @property
    def reading(self):
        return {**super().reading, "groups": [row % 5 for row in range(len(self))]}


def grouped(trial):
    return trial.on(Grouped(*astuple(trial.sample, recurse=False)))


def per_extra_row(moments):
    """Undefined up to a weight of 1, which the veto guards."""
    return moments.variance * np.sqrt(moments.weight / (moments.weight - 1))


GUARDED = tl.with_vetoes(tl.gain, lambda candidate: candidate.weights.min() < 1.01)


@st.composite
def many_levels(draw):
    """More levels than are tried in every subset, and than are free of the charge for chance."""
    classifies, rows = draw(st.booleans()), range(60)
    sample = noisy_table(draw(st.integers(0, 2**32)), classifies, len(rows))
    levels = draw(one_of(14, 40))
    config = evolve(draw(configs(classifies=classifies)), max_depth=2, score=tl.adjusted_gain)
    return Trial(config, sample.without("x").changed({"many": (f"L{i % levels}" for i in rows)}))


PAIRS = tables(classifies=False, targets=[(0, 1), (1, 0.5), (7, 0.5), (-2, 3), (1, 3)])

FAMILIES = {
    "built-in parts": built_in(noisy_rows=30),
    "parts of a user's own": users_own(noisy_rows=30),
    "presets": presets(),
    "missing values": changed(built_in(noisy_rows=24), missing=POLICIES, min_leaf=st.none()),
    "combinators": combined(),
    "random draws": changed(
        built_in(noisy_rows=30),
        split_numeric=one_of(tl.random_thresholds(), tl.random_thresholds(seed=3), tl.thresholds),
        split_categorical=one_of(tl.random_subsets(), tl.random_subsets(seed=3), tl.subsets),
        choose=one_of(tl.best, tl.random_features(2), tl.random_features(0.5, seed=1)),
        missing=POLICIES,
    ),
    "other statistics": other_statistics(),
    "several targets": st.builds(Trial, configs(classifies=False), PAIRS),
    "ambiguous weights": (built_in() | presets()).map(unsaid),
    "pruners": changed(built_in(noisy_rows=20) | combined(), prune=PRUNERS),
    "groups": changed(
        st.builds(Trial, configs(), st.integers(0, 2**32).map(lambda x: noisy_table(x, True, 20))),
        prune=one_of(*(tl.cross_validated(folds=3, forward=each) for each in (False, True))),
    ).map(grouped),
    "a guarded impurity": st.builds(
        lambda config, seed: Trial(
            evolve(config, impurity=per_extra_row, score=GUARDED), noisy_table(seed, False, 20)
        ),
        configs(classifies=False),
        st.integers(0, 2**32),
    ),
    "many levels": many_levels(),
    "lookahead": changed(
        built_in(max_rows=12), search=st.just(tl.lookahead()), max_leaves=one_of(3, 4)
    ),
}

"""Each law catches a part that breaks it."""

import itertools
import re

import numpy as np
import pytest
from attrs import evolve, frozen

import treelib_fp as tl
from tests.engine.parts import RawMoments
from tests.testing.laws import assert_breaks
from treelib_fp.testing import (
    check_config,
    check_impurity,
    check_score,
    check_statistic,
    check_strategy,
)

BATCH = "batch equals one at a time"
SPECIFICATION = "engine equals specification"
PARTITION = "splits partition the rows"
ORDER, COPIES = "row order changes nothing", "weights equal copies"

_calls = itertools.count()


def complaint(check, part, **options):
    with pytest.raises(AssertionError) as caught:
        check(part, **{"examples": 40, **options})
    return str(caught.value)


def broken_laws(check, part, **options):
    return re.findall(r'breaks the law "(.*)":', complaint(check, part, **options))


def unguarded_entropy(counts):
    p = counts / counts.sum()
    return -np.sum(p * np.log2(p))


def in_place_gini(counts):
    counts /= counts.sum()
    return 1 - counts @ counts


def is_a_stand_in(array):
    return hasattr(array, "batch")


def two_faced(counts):
    return tl.entropy(counts) if is_a_stand_in(counts) else tl.gini(counts)


@pytest.mark.parametrize(
    ("impurity", "laws"),
    [
        (unguarded_entropy, ["valid result"]),
        (in_place_gini, ["valid result"]),
        (lambda counts: counts / counts.sum(), ["valid result"]),
        (lambda counts: tl.gini(counts) * (1 + next(_calls) * 1e-12), ["deterministic"]),
        (lambda counts: tl.gini(counts) + 0.1, ["zero when pure"]),
        (lambda moments: moments.variance + 1, ["zero when pure"]),
        (lambda counts: -tl.gini(counts), ["never negative", "concave"]),
        (lambda counts: counts.sum() - counts.max(), ["scale-free"]),
        (lambda moments: moments.weight * moments.variance, ["scale-free"]),
        (lambda counts: tl.gini(counts) ** 2, ["concave"]),
        (lambda moments: moments.variance**2, ["concave"]),
        (two_faced, [BATCH]),
    ],
)
def test_impurities(impurity, laws):
    assert broken_laws(check_impurity, impurity) == laws


def by_row_count(candidate):
    return tl.gain(candidate) if candidate.node.rows.size % 2 else -np.inf


@pytest.mark.parametrize(
    ("score", "law"),
    [
        (lambda c: np.sum(c.children[0] / c.parent), "valid result"),
        (lambda c: tl.gain(c) + next(_calls), "deterministic"),
        (lambda c: c.impurity_after, "higher is better"),
        (lambda c: sum(child.variance for child in c.children), "higher is better"),
        (lambda c: tl.gain(c) * (2 if is_a_stand_in(c.weights) else 1), BATCH),
        (lambda c: tl.gain(c) if c.node.rows.target[0] else -np.inf, ORDER),
        (by_row_count, COPIES),
    ],
)
def test_scores(score, law):
    assert_breaks(law, check_score, score)


@frozen
class Contrary(type(tl.one_vs_rest)):
    """Its batch form tallies each column's last split in place of all the others."""

    def children(self, values, counts):
        return super().children(values, counts)[..., (counts.cumsum() - 1).repeat(counts)]


@pytest.mark.parametrize(
    ("strategy", "law"),
    [
        (lambda column: [tl.Subset(column.name, [column.values[1]])], "valid result"),
        (lambda column: list(column.values), "valid result"),
        (lambda column: [tl.Threshold(column.name, next(_calls))], "deterministic"),
        (lambda column: [tl.Multiway(column.name, column.values[:2])], PARTITION),
        (lambda column: [tl.Subset(column.name, column.values[:2], column.values[1:])], PARTITION),
        (lambda column: [tl.Threshold(column.name, column.values.max())], PARTITION),
        (lambda column: [], "offers a split"),
        (Contrary(), SPECIFICATION),
    ],
)
def test_strategies(strategy, law):
    assert_breaks(law, check_strategy, strategy)


def mean_with(**members):
    return type("Faulty", (RawMoments,), members)()


class Lagging(type(tl.medians())):
    def running(self, rows, bounds):
        return np.roll(super().running(rows, bounds), 1, axis=1)


@pytest.mark.parametrize(
    ("statistic", "law"),
    [
        (mean_with(value=lambda self, tally: tally[3]), "valid result"),
        (mean_with(value=lambda self, tally: next(_calls)), "deterministic"),
        (mean_with(numbers=lambda self, y, rows: (y * 0 + 1, y - y.mean())), "tallies add up"),
        (mean_with(centred=True), "origin changes nothing"),
        (mean_with(risk=lambda self, tally: -tally[0]), "risk is never negative"),
        (mean_with(risk=lambda self, tally: tally[2] / tally[0]), "splitting lowers risk"),
        (mean_with(risks=lambda self, totals: totals.weight * 2), BATCH),
        (Lagging(), BATCH),
        (mean_with(numbers=lambda self, y, rows: (y * 0 + 1, y / rows.weights)), COPIES),
    ],
)
def test_statistics(statistic, law):
    assert_breaks(law, check_statistic, statistic)


def heavier_root(tree, training):
    return evolve(tree, root=evolve(tree.root, weight=tree.root.weight + 1))


def regrown(tree, training):
    return training.changed(prune=None, max_depth=None).fit()


@pytest.mark.parametrize(
    ("config", "law"),
    [
        (tl.cart(impurity=unguarded_entropy), "valid result"),
        (tl.cart(choose=lambda node, all: all[0] if next(_calls) % 3 else None), "deterministic"),
        (tl.cart(prune=heavier_root), "children add up"),
        (tl.cart(max_depth=1, prune=regrown), "limits hold"),
        (tl.cart(impurity=two_faced), BATCH),
        (tl.cart(split_categorical=Contrary()), SPECIFICATION),
        (tl.cart(score=by_row_count), COPIES),
    ],
)
def test_configurations(config, law):
    assert_breaks(law, check_config, config)


def test_the_counterexample_is_minimal_and_the_same_every_time():
    def errors(counts):
        return counts.sum() - counts.max()

    assert complaint(check_impurity, errors) == (
        'errors breaks the law "scale-free":\n'
        "    it is not per unit of weight: [1, 1] gives 1, and [2, 2] gives 2\n"
        "    on Sample({'y': ['a', 'b']})\n"
        "If that is meant, pass waive=['scale-free']."
    )


def test_errors_that_follow_from_a_broken_law_are_not_reported_again():
    def first_two(column):
        return [tl.Multiway(column.name, column.values[:2])]

    assert broken_laws(check_strategy, first_two) == [PARTITION]
    assert broken_laws(check_strategy, first_two, waive=PARTITION) == ["valid result"]


def test_a_waived_law_is_not_tried_and_the_others_are():
    def negative(counts):
        return -tl.gini(counts)

    assert broken_laws(check_impurity, negative, waive="concave") == ["never negative"]
    check_impurity(negative, waive=["concave", "never negative"], examples=20)


def test_waiving_valid_results_skips_the_tables_that_give_none():
    check_impurity(unguarded_entropy, waive="valid result", examples=20)


def test_the_tables_can_be_described():
    def product(counts):
        return counts[0] * counts[1] / counts.sum() ** 2

    assert broken_laws(check_impurity, product) == [
        "notices every mix",
        "concave",
        "treats classes alike",
    ]
    check_impurity(product, targets=["no", "yes"], examples=20)


@pytest.mark.parametrize(
    ("check", "part"),
    [
        (check_impurity, tl.gini),
        (check_score, tl.gain),
        (check_strategy, tl.multiway),
        (check_statistic, tl.moments()),
        (check_config, tl.cart()),
    ],
)
def test_bad_arguments_are_refused(check, part):
    with pytest.raises(ValueError, match=r"cannot waive 'convex': the laws here are \('valid"):
        check(part, waive=["convex"])
    with pytest.raises(TypeError, match="got 'gini'"):
        check("gini")
    with pytest.raises(TypeError, match="waived"):
        check(part, waived=["concave"])

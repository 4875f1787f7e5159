"""Faults, warnings, audits, splitting by key, nesting and threads."""

import itertools
import math
import warnings
from concurrent.futures import ThreadPoolExecutor
from math import sqrt

import numpy as np
import pytest
from scipy import stats

from tests.vectorize.batches import Tallies, counts, one_at_a_time, through_the_axis
from treelib_fp.errors import PartError, SlowPartWarning
from treelib_fp.vectorize import Disagreement, Lifted, lifted


def gini(c):
    p = c / c.sum()
    return 1 - p @ p


def normalises_in_place(c):
    c /= c.sum()
    return c[0]


def assigns(c):
    np.asarray(c)[0] = 1
    return c[0]


@pytest.mark.parametrize("batched", [True, False])
@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (lambda c: c[0] * np.log(c[0]), r"returned nan when given array\(\[0\."),
        (lambda c: 1 / c[0], "returned inf"),
        (lambda c: np.log(c[0]), "returned -inf"),
        (lambda c: c, "where one number is needed"),
        (lambda c: c[:1], "where one number is needed"),
        (lambda c: "0.5", "returned '0.5'"),
        (lambda c: c[0] * 1j, "where one number is needed"),
        (lambda c: c[0] if c[0] > 0 else None, "returned None"),
        (lambda c: c[0] if c[0] < 9 else {}["rare"], r"raised KeyError.* given array\(\[9\."),
        (lambda c: 1 / float(c[0]), "raised ZeroDivisionError"),
        (normalises_in_place, "normalises_in_place wrote to its argument"),
        (assigns, "assigns wrote to its argument"),
    ],
)
def test_a_fault_names_the_part_and_shows_the_input(function, fault, batched):
    data = counts()
    with pytest.raises(PartError, match=f"^the impurity .*{fault}"):
        through_the_axis(function, data, batched=batched)
    np.testing.assert_array_equal(data, counts())


def test_a_score_may_be_infinite_but_not_nan():
    def score(c):
        return np.log(c[0]) if c[0] < 8 else np.inf

    results, _ = through_the_axis(score, counts(), vetoes=True)
    np.testing.assert_allclose(results, one_at_a_time(score, counts()))
    with pytest.raises(PartError, match="returned nan"):
        through_the_axis(lambda c: np.log(c[0] - 1), counts(), vetoes=True)


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda c: math.log2(c.sum()), r"math\.log2, in `.*c\.sum\(\).*use np\.log2"),
        (lambda c: sqrt(float(c.prod())), r"math\.sqrt.*use np\.sqrt"),
        (lambda c: stats.entropy(c), r"scipy\.special\.entr"),
        (lambda c: np.unique(c)[0], r"np\.unique"),
        (lambda c: c.flat[0], r"\.flat"),
    ],
)
def test_a_slow_part_warns_once_and_only_when_it_matters(function, advice, monkeypatch):
    monkeypatch.setattr(lifted, "MANY_CALLS", 50)
    slow, tallies = Lifted(function, "impurity"), Tallies(counts(size=30))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        slow(tallies)
        with pytest.warns(SlowPartWarning, match=advice):
            slow(tallies)
        slow(tallies)


def test_a_refused_function_is_not_tried_on_later_batches():
    kinds = []

    def slow(c):
        kinds.append(type(c))
        return math.sqrt(c[0])

    function = Lifted(slow, "impurity")
    for _ in range(3):
        function(Tallies(counts(size=20)))
    assert kinds.count(np.ndarray) == len(kinds) - 1 == 60


def test_fine_splitting_does_not_give_up_on_later_batches():
    function = Lifted(lambda c: sum(np.sqrt(x) for x in c if x > 0), "impurity")
    ragged, full = Tallies(counts(10, 100, zeros=0.5)), Tallies(counts(10, 100, zeros=0))
    np.testing.assert_allclose(function(ragged), np.sqrt(ragged.data).sum(axis=0))
    function(full)
    assert ragged.asked
    assert not full.asked


def test_an_audit_catches_state_and_type_checks():
    ticks = itertools.count()
    for function in (lambda c: c[0] + next(ticks), lambda c: c[0] + (type(c) is np.ndarray)):
        with pytest.raises(Disagreement) as caught:
            through_the_axis(function, counts())
        assert caught.value.part is function


def test_an_audit_looks_down_a_rare_path():
    def two_faced(c):
        return c[0] + 10 if c[0] != 5 else 1.0 * (type(c) is np.ndarray)

    with pytest.raises(Disagreement):
        through_the_axis(two_faced, counts())


def test_only_the_first_batch_and_those_asked_for_are_audited():
    function, audited = Lifted(gini, "impurity"), []
    for asks in (False, False, True, False):
        if asks:
            function.audit_next()
        function(tallies := Tallies(counts()))
        audited.append(bool(tallies.asked))
    assert audited == [True, False, True, False]


def test_confirming_allows_rounding_and_no_more():
    function, args = Lifted(gini, "impurity"), (np.array([1.0, 1.0]),)
    function.confirm(args, 0.5 + 1e-13)
    with pytest.raises(Disagreement):
        function.confirm(args, 0.5001)


def test_a_stand_in_kept_from_an_earlier_call_is_never_read():
    kept = []

    def relative_to_the_first(c):
        kept.append(c.sum())
        return c.sum() / kept[0]

    with pytest.raises(PartError, match="kept from an earlier call"):
        through_the_axis(relative_to_the_first, counts())
    assert "stand-in" in repr(kept[0])


class Keyed(Tallies):
    """Tallies whose first count is also handed over as a Python int."""

    def hidden(self, call):
        return call.same(self.data[0].astype(int)), call.hide(self.data)

    def plain(self, i):
        return int(self.data[0, i]), *super().plain(i)

    def take(self, index):
        return Keyed(self.data.take(index, axis=-1), self.asked)


@pytest.mark.parametrize("zeros", [0, 0.8])
def test_a_batch_splits_by_key(zeros):
    keyed = Keyed(counts(size=2000, zeros=zeros))
    results = Lifted(lambda key, c: {0: 100}.get(key, key) + c[1], "score")(keyed)
    np.testing.assert_array_equal(
        results, np.where(keyed.data[0], keyed.data[0], 100) + keyed.data[1]
    )
    assert len(keyed.asked) < 30


def test_lifts_nest():
    impurity = Lifted(lambda c: float(c[0]) if c[0] > 2 else gini(c), "impurity")

    class Impurities(Tallies):
        def hidden(self, call):
            return call.hide(self.data), lambda: call.hide(impurity(Tallies(self.data)))

        def plain(self, i):
            return self.data[:, i], lambda: impurity.one(self.data[:, i])

        def take(self, index):
            return Impurities(self.data.take(index, axis=-1))

    score = Lifted(
        lambda c, inner: inner() + gini(c) if c[1] > 0 else np.sum([inner(), 1]), "score"
    )
    batch = Impurities(counts())
    np.testing.assert_allclose(score(batch), [score.one(*batch.plain(i)) for i in range(600)])


@pytest.mark.parametrize("function", [gini, lambda c: float(max(c)), lambda c: math.sqrt(c[0])])
def test_threads_change_nothing(function):
    shared, batches = Lifted(function, "impurity"), [counts(seed=seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for data, results in zip(batches, pool.map(shared, map(Tallies, batches)), strict=True):
            np.testing.assert_allclose(results, one_at_a_time(function, data), atol=1e-12)


@pytest.mark.parametrize("size", [0, 1, 2, 3, 300])
@pytest.mark.parametrize("layout", [np.asfortranarray, lambda data: data[::-1, ::-1]])
def test_any_size_and_strides_will_do(size, layout):
    data = layout(counts(size=size))
    results = Lifted(gini, "impurity")(Tallies(data))
    np.testing.assert_allclose(results, one_at_a_time(gini, data), atol=1e-12)

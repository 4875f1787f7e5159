"""Faults, warnings, audits, splitting by key, nesting and threads."""

import itertools
import math
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

from tests.vectorize.batches import Tallies, counts, is_real, one_at_a_time, through_the_axis
from treelib_fp.errors import PartError, SlowPartWarning
from treelib_fp.vectorize import Disagreement, vectorize, vectorized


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

    results, _ = through_the_axis(score, counts(), infinite=True)
    np.testing.assert_allclose(results, one_at_a_time(score, counts()))
    with pytest.raises(PartError, match="returned nan"):
        through_the_axis(lambda c: np.log(c[0] - 1), counts(), infinite=True)


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda c: math.frexp(c.sum())[0], r"in `.*c\.sum\(\).*function of NumPy"),
        (lambda c: stats.chi2.sf(c[0], 2), r"of scipy\.stats\.chi2\.sf.*scipy\.special\.chdtrc"),
        (lambda c: stats.chi2_contingency([c + 1, c + 2])[1], r"contingency.*special\.chdtrc"),
        (lambda c: np.random.default_rng().random(), "random numbers"),
        (lambda c: print(end="") or c[0], "printing"),
        (lambda c: stats.entropy(c), r"scipy\.special\.entr"),
        (lambda c: np.unique(c)[0], r"np\.unique"),
        (lambda c: c.flat[0], r"\.flat"),
    ],
)
def test_a_slow_part_warns_once_and_only_when_it_matters(function, advice, monkeypatch):
    monkeypatch.setattr(vectorized, "MANY_CALLS", 50)
    slow, tallies = vectorize(function, "impurity"), Tallies(counts(size=30))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        slow(tallies)
        with pytest.warns(SlowPartWarning, match=advice) as caught:
            slow(tallies)
        assert (caught[0].filename, caught[0].lineno) == (
            __file__,
            function.__code__.co_firstlineno,
        )
        slow(tallies)


def test_only_the_items_that_meet_a_refusal_take_plain_calls():
    def slow_when_absent(c):
        return c.flat[1] if c[0] == 0 else c[0]

    results, plain_share = through_the_axis(slow_when_absent, counts())
    np.testing.assert_array_equal(results, one_at_a_time(slow_when_absent, counts()))
    assert plain_share < np.mean(counts()[0] == 0) + 0.01


def test_fine_splitting_does_not_give_up_on_later_batches():
    function = vectorize(lambda c: sum(np.sqrt(x) for x in c if x > 0), "impurity")
    ragged, full = Tallies(counts(10, 100, zeros=0.5)), Tallies(counts(10, 100, zeros=0))
    np.testing.assert_allclose(function(ragged), np.sqrt(ragged.data).sum(axis=0))
    function(full)
    assert ragged.asked
    assert not full.asked


def test_an_audit_catches_a_function_that_tells_the_difference():
    def two_faced(c):
        return c[0] + is_real(c)

    with pytest.raises(Disagreement) as caught:
        through_the_axis(two_faced, counts())
    assert caught.value.part is two_faced


def test_an_audit_looks_down_a_rare_path():
    def two_faced(c):
        return c[0] + 10 if c[0] != 5 else 1.0 * is_real(c)

    with pytest.raises(Disagreement):
        through_the_axis(two_faced, counts())


def test_only_the_first_batch_and_those_asked_for_are_audited():
    function, audited = vectorize(gini, "impurity"), []
    for asks in (False, False, True, False):
        if asks:
            function.audit_next()
        function(tallies := Tallies(counts()))
        audited.append(bool(tallies.asked))
    assert audited == [True, False, True, False]


def test_an_audit_allows_rounding_and_no_more():
    function, batch = vectorize(gini, "impurity"), Tallies(counts())
    results = function(batch)
    function.audit(batch, results + 1e-13)
    with pytest.raises(Disagreement):
        function.audit(batch, results + 1e-4)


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
    results = vectorize(lambda key, c: {0: 100}.get(key, key) + c[1], "score")(keyed)
    np.testing.assert_array_equal(
        results, np.where(keyed.data[0], keyed.data[0], 100) + keyed.data[1]
    )
    assert len(keyed.asked) < 30


def test_lifts_nest():
    impurity = vectorize(lambda c: float(c[0]) if c[0] > 2 else gini(c), "impurity")

    class Impurities(Tallies):
        def hidden(self, call):
            return call.hide(self.data), lambda: call.hide(impurity(Tallies(self.data)))

        def plain(self, i):
            return self.data[:, i], lambda: impurity.one(self.data[:, i])

        def take(self, index):
            return Impurities(self.data.take(index, axis=-1))

    score = vectorize(
        lambda c, inner: inner() + gini(c) if c[1] > 0 else np.sum([inner(), 1]), "score"
    )
    batch = Impurities(counts())
    np.testing.assert_allclose(score(batch), [score.one(*batch.plain(i)) for i in range(600)])


@pytest.mark.parametrize("function", [gini, lambda c: float(max(c)), lambda c: c.flat[0]])
def test_threads_change_nothing(function):
    shared, batches = vectorize(function, "impurity"), [counts(seed=seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for data, results in zip(batches, pool.map(shared, map(Tallies, batches)), strict=True):
            np.testing.assert_allclose(results, one_at_a_time(function, data), atol=1e-12)


@pytest.mark.parametrize("size", [0, 1, 2, 3, 300])
@pytest.mark.parametrize("layout", [np.asfortranarray, lambda data: data[::-1, ::-1]])
def test_any_size_and_strides_will_do(size, layout):
    data = layout(counts(size=size))
    results = vectorize(gini, "impurity")(Tallies(data))
    np.testing.assert_allclose(results, one_at_a_time(gini, data), atol=1e-12)


def test_a_buffer_is_reused_only_once_nothing_looks_at_it():
    def roots(c):
        return np.sqrt(c[c > 0]).sum() + gini(c) + math.log(c.sum()) + (c**3)[0]

    function = vectorize(roots, "impurity")
    batches = [counts(size=size, seed=size) for size in (9000, 20_000, 9001, 9002)]
    kept = [function(Tallies(data)) for data in batches]
    for data, results in zip(batches, kept, strict=True):
        np.testing.assert_allclose(results[::50], one_at_a_time(roots, data[:, ::50]))
    places = {function(Tallies(batches[1])).ctypes.data for _ in range(5)}
    assert len(places) == 1


def test_a_function_that_is_slow_to_call_gets_its_warning_after_few_calls(monkeypatch):
    monkeypatch.setattr(vectorized, "thread_time", itertools.count(step=0.1).__next__)
    tallies = Tallies(counts())
    with pytest.raises(SlowPartWarning, match=r"scipy\.stats\.entropy.*scipy\.special\.entr"):
        vectorize(stats.entropy, "impurity")(tallies)
    assert len(tallies.asked) < 10


def test_a_number_for_later_is_worked_out_once_and_only_if_it_is_read():
    made = []

    class Shifted(Tallies):
        def hidden(self, call):
            first = call.later(lambda: made.append(1) or self.data[0])
            return first + call.hide(self.data[1]), call.hide(self.data)

        def plain(self, i):
            return self.data[0, i] + self.data[1, i], self.data[:, i]

    batch = Shifted(counts())
    np.testing.assert_array_equal(vectorize(lambda s, c: c[2], "score")(batch), batch.data[2])
    assert not made
    results = vectorize(lambda s, c: (s + c)[2] - s * float(s), "score")(batch)
    first_two = batch.data[:2].sum(axis=0)
    np.testing.assert_array_equal(results, batch.data.sum(axis=0) - first_two**2)
    assert made == [1]

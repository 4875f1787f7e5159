"""State, chance and Python's own numbers: a batch never differs from one call at a time."""

import collections
import functools
import itertools
import math
import random
import time
import types

import numpy as np
import pandas as pd
import pytest
import toolz
from scipy import stats

from tests.vectorize.batches import Tallies, counts, one_at_a_time, through_the_axis
from treelib_fp.errors import DataError, PartError
from treelib_fp.vectorize import vectorize

MODULES = {m.__name__: m for m in (collections, functools, itertools, math, random, toolz, types)}

# Modules that define a function `f` of counts. A blank line parts them.
STATEFUL = """
seen = []
def f(c): seen.append(c[0]); return len(seen)

seen = []
def f(c):
    alias = seen
    alias += [c[0]]
    return len(seen)

def f(c, seen=[]): seen.append(c); return len(seen)

def f(c, *, seen={"all": []}): seen["all"].append(c); return len(seen["all"])

calls = 0
def f(c):
    global calls
    calls += 1
    return calls

def make():
    calls = 0
    def f(c):
        nonlocal calls
        calls += 1
        return calls
    return f
f = make()

def f(c): f.calls += 1; return f.calls
f.calls = 0

class F:
    best = 0
    def __call__(self, c): self.best = max(self.best, c[0]); return self.best
f = F()

class F:
    best = 3
    def __call__(self, c):
        if c[0] > self.best: self.best = c[0]
        return self.best
f = F()

class F:
    calls = 0
    def __call__(self, c): F.calls += 1; return type(self).calls
f = F()

class F:
    seen = []
    def __call__(self, c): self.__class__.seen.append(c); return len(self.seen)
f = F()

seen = []
class Base:
    def note(self, c): seen.append(c)
class F(Base):
    def note(self, c): super().note(c); return len(seen)
f = F().note

seen = []
class Note:
    def __init__(self, c): seen.append(c)
def f(c): Note(c); return len(seen)

seen = []
class Log:
    def __init__(self, lines): self.lines = lines
def f(c): Log(seen).lines.append(c); return len(seen)

ticks = itertools.count()
def f(c): return next(ticks)

ticks = (i for i in range(10**6))
def f(c):
    for tick in ticks: return tick

recent = collections.deque(maxlen=3)
def f(c): recent.append(c[0]); return sum(recent)

calls = collections.Counter()
def f(c): calls["f"] += 1; return calls["f"]

total = np.zeros(1)
def f(c): total[0] += 1; return total[0]

box = types.SimpleNamespace(seen=set())
def f(c): box.seen.add(len(box.seen)); return len(box.seen)

seen = []
f = toolz.compose(lambda _: len(seen), seen.append)

f = functools.partial(lambda seen, c: seen.append(c) or len(seen), [])

seen = []
def f(c):
    try: seen.append(c)
    except: pass
    return len(seen)

rng = np.random.default_rng(0)
def f(c): return c[0] + (rng.random() < 0.1)

draw = random.Random(0).random
def f(c): return draw() < 0.1

rng = random.Random(0)
def f(c): return rng.uniform(0, 1) < 0.1

random.seed(0)
def f(c): return random.choice([0] * 9 + [1])

np.random.seed(0)
def f(c): return np.random.rand() < 0.1

np.random.seed(0)
def f(c):
    from numpy.random import rand
    return rand() < 0.1

np.random.seed(0)
def f(c): return stats.bernoulli(0.1).rvs()

class F:
    rng = np.random.default_rng(0)
    @property
    def noise(self): return self.rng.random() < 0.1
    def __call__(self, c): return self.noise
f = F()
"""

READING = """
weights = pd.Series({"a": 2.0})
def f(c): return math.sqrt(c[0]) * weights["a"]

options = {"axis": 0}
def f(c): return np.sum(c, **options) + options.get("none", 1) + sum(options.values())

weights = [1, 2, 3]
def f(c): return (c * weights).sum() + np.array(weights) @ c + np.dot(weights, c) + len(weights)

unused = np.random.default_rng()
def f(c, log=None): return c[0] if log is None else unused.random()

def f(c): return c[0] / stats.chi2.ppf(0.95, 1)

def f(c, depth=3): return math.sqrt(f(c, depth - 1)) if depth else c[0]

@toolz.curry
def applied(g, c): return g(c[0]) + isinstance(c, np.ndarray)
def f(c): return applied(lambda x: math.sqrt(x))(c)

def square(x): return x * x
chosen = square
def f(c): return square(c[0]) if chosen is square and chosen == square else 0

@functools.lru_cache
def root(x): return math.sqrt(x)
def f(c): return root(c[0]) + root(2)

class Mean:
    def __init__(self): self.values = []
    def add(self, x): self.values.append(x); self.last = x
def f(c):
    mean = Mean()
    for x in c: mean.add(x)
    return math.sqrt(sum(mean.values) + mean.last) + isinstance(mean, Mean)

def f(c): return (type(c) is np.ndarray) + (type(float(c[0])) is float) + isinstance(int, type)
"""


def defined(source):
    scope = MODULES | {"np": np, "pd": pd, "stats": stats, "__name__": "criteria"}
    exec(source, scope)
    return scope["f"]


@pytest.fixture(autouse=True)
def _keep_the_global_generators():
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    yield
    random.setstate(states[0])
    np.random.set_state(states[1])  # noqa: NPY002


@pytest.mark.parametrize("source", STATEFUL.strip().split("\n\n"))
def test_state_and_chance_meet_each_item_once_and_in_order(source):
    data = counts(size=100)
    results, _ = through_the_axis(defined(source), data)
    np.testing.assert_array_equal(results, one_at_a_time(defined(source), data))


@pytest.mark.parametrize("source", READING.strip().split("\n\n"))
def test_reading_the_outside_runs_on_batches(source):
    results, plain_share = through_the_axis(defined(source), counts())
    np.testing.assert_allclose(results, one_at_a_time(defined(source), counts()))
    assert plain_share < 0.02


@pytest.mark.parametrize("draw", [time.time, lambda: random.Random().random()])
def test_the_clock_and_fresh_generators_are_asked_for_each_item(draw):
    assert through_the_axis(lambda c: draw(), counts())[1] == 1


def test_no_stand_in_stays_behind():
    seen = []
    through_the_axis(lambda c: seen.append(c) or c[0], counts(size=50))
    assert [type(each) for each in seen] == [np.ndarray] * 50


def test_a_parameter_that_changes_between_batches_is_read_afresh():
    parameters, tallies = {"scale": 1}, Tallies(counts())
    function = vectorize(lambda c: parameters["scale"] * c[0], "impurity")
    for parameters["scale"] in (1, 2, 3):
        np.testing.assert_array_equal(function(tallies), parameters["scale"] * tallies.data[0])


class Natives(Tallies):
    """The first two counts, as a Python int and a Python float."""

    def hidden(self, call):
        return call.native(self.data[0].astype(np.int8)), call.native(self.data[1])

    def plain(self, i):
        self.asked.append(i)
        return int(self.data[0, i]), float(self.data[1, i])

    def take(self, index):
        return Natives(self.data.take(index, axis=-1), self.asked)


def or_nan(function, *args):
    try:
        return float(function(*args))
    except (ArithmeticError, ValueError):
        return np.nan


def handled(function, x):
    try:
        return function(x)
    except ValueError:
        return -1
    except OverflowError:
        return -2


PYTHON = """
(n > 0) + (n > 1) + (x > 1); -(n > 0); n * 100 * n; n // 2 + n % 3 + n / 2; 1 / n; 1 % n; 1 // x
min(1 / x, 5); 1 / (1 / x); x ** -1; (x + 2) ** (n * 200); math.exp(-1 / x); {0: 5}.get(n, 1)
max(math.log2(x), 0); math.log(x, n); math.sqrt(x - 1) > 0; 1 / math.exp(200 * x); math.pow(x, -n)
min(math.lgamma(n), 1); math.erf(x) + math.gamma(x + 1); math.floor(x / 2) + math.ceil(x / 3)
math.atanh(n / 4); math.hypot(n, x); math.isclose(n, x) + math.isclose(n, 1); round(x / 2) << 1
handled(math.log, x); handled(math.exp, x * 200); handled(math.sqrt, n - 2); abs(-n) + +x
isinstance(n, int) + 2 * isinstance(n / 1, float) + 4 * isinstance(x * np.float64(1), np.floating)
min(1 / max(np.float64(1) * n - 1, 0.0), 9); min(1 / max(0.0, np.sqrt(x)), 9); divmod(x, n)[1]
(max(np.sqrt(x), 1.5) > 1) + (max(np.sqrt(n), 1.5) > 1); math.fsum([x, n]); len([0] * n)
"""


@pytest.mark.parametrize("formula", PYTHON.strip().replace("\n", "; ").split("; "))
def test_pythons_numbers_behave_and_fail_as_they_do_in_plain_calls(formula):
    function, batch = eval(f"lambda n, x: {formula}"), Natives(counts(size=3000))
    with np.errstate(all="ignore"):
        results = vectorize(function, "score")(batch, check=False)
        assert len(batch.asked) < 60
        expected = [or_nan(function, *batch.plain(i)) for i in range(batch.size)]
    np.testing.assert_allclose(results, expected)


@pytest.mark.parametrize("formula", ["(n + 9) ** 30 % 7", "2**-n", "(1 << 10 * n) % 7"])
def test_ints_never_overflow(formula):
    function, batch = eval(f"lambda n, x: {formula}"), Natives(counts())
    with np.errstate(all="ignore"):
        results = vectorize(function, "score")(batch)
    assert results.tolist() == [function(*batch.plain(i)) for i in range(batch.size)]


def solved(c):
    return np.linalg.solve([[c[0], 1], [0, c[1]]], c[1:]).sum()


@pytest.mark.parametrize("batched", [True, False])
@pytest.mark.parametrize(
    "function",
    [
        lambda c: math.log2(c[0]),
        lambda c: 1 / float(c[0]),
        lambda c: 1 / c[0],
        lambda c: c[0] / c[0],
        lambda c: np.linalg.inv(np.diag(c))[0, 0] + np.linalg.slogdet(np.diag(c))[1],
        solved,
    ],
)
def test_what_is_undefined_is_an_error_only_when_checked(function, batched):
    tallies, impurity = Tallies(counts()), vectorize(function, "impurity", batched=batched)
    with np.errstate(all="ignore"):
        results = impurity(tallies, check=False)
        assert len(tallies.asked) < 10 or not batched
        np.testing.assert_allclose(results, [or_nan(function, c) for c in tallies.data.T])
        with pytest.raises(PartError, match="when given array"):
            impurity(tallies)
    assert not np.isfinite(results).all()


@pytest.mark.parametrize(("raised", "seen"), [(ValueError, PartError), (DataError, DataError)])
def test_other_errors_are_raised_even_when_unchecked(raised, seen):
    def fussy(c):
        raise raised("no")

    with pytest.raises(seen):
        vectorize(fussy, "impurity")(Tallies(counts()), check=False)

"""Criteria as people write them, and as they should not: each equals one call at a time."""

import dataclasses
import functools
import math
import numbers

import attrs
import numpy as np
import pytest
from numpy import asarray
from scipy import special, stats

from tests.vectorize.batches import counts, one_at_a_time, through_the_axis

COSTS = np.array([[0, 1, 4], [2, 0, 1], [5, 3, 0]])
SCOPE = {"np": np, "math": math, "numbers": numbers, "special": special, "stats": stats}
SCOPE |= {"COSTS": COSTS, "asarray": asarray}

# The bodies of functions of three counts `c` and their shares `p`. A blank line parts them.
BATCHED = """
return 1 - p @ p

return 1 - np.sum(p**2) + (p**3).sum() + np.sum(p**4) + np.sum(p**0.5) + np.sum(2**p)

return 1 - sum((x / c.sum()) ** 2 for x in c)

return -sum(x * np.log2(x) for x in p if x > 0)

q = p[p > 0]
return -np.sum(q * np.log2(q))

q = c[c > 0]
q /= q.sum()
return -q @ np.log(q) + q.max() - q.min() + q.prod()

q = p[p > 0]
return len(q) + q[0] + q[-1] + q.mean() + sum(x * i for i, x in enumerate(q))

return (p[p > 0] * c[c != 0]).sum() + np.any(p[p > 0] < 0.2) + np.all(p[p > 0.9] > 1)

return np.sum(p[p > 0] * np.arange(int(np.count_nonzero(p))))

return np.sum(p[c > 2][p[c > 2] < 0.5])

return -p @ np.log2(p, where=p > 0, out=np.zeros_like(p))

return -np.nansum(p * np.log(p)) - np.nan_to_num(p * np.log(p)).sum()

return -np.sum(p * np.log(p), where=p > 0) + np.where(p > 0, p * np.log(p), 0).sum()

return special.entr(p).sum() - special.xlogy(p, p).sum() + special.gammaln(c + 1).sum()

return -p @ np.log(np.clip(p, 1e-12, 1)) + p.clip(max=0.5).sum() + np.maximum(p, 0.2).sum()

p[p == 0] = 1
return -np.sum(p * np.log(p))

terms, seen = np.zeros_like(p), p > 0
terms[seen] = np.log(p[seen])
terms[seen] *= p[seen]
return terms @ [1, 2, 3]

p[p > 0] = np.sort(p[p > 0])
return p @ [1, 2, 3]

return 1 - max(c) / sum(c) + min(p) + abs(p[0] - p[1]) + max(p[0], 0.3) + sorted(p)[1]

return 1 - p.max() + p.argmax() + np.argmin(p) + p[p.argmax()] + np.ptp(p) + np.median(p)

return p @ COSTS @ p + np.min(COSTS @ p) + np.dot(p, COSTS).dot(p) + np.dot(2, p)[0]

return (np.outer(p, c) * COSTS).sum() + (p[:, None] * c[None, :] * COSTS).sum(axis=0)[1]

return COSTS[np.argmax(c)] @ p + (1, 5, 9)[c.argmin()]

return np.einsum("i,ij,j", p, COSTS, c) + np.einsum("i,j->ji", p, c)[0, 1]

return np.abs(np.subtract.outer(p, c)).mean(1)[0] + np.add.reduce(np.outer(p, c))[1]

m = np.outer(p, c + 1)
return np.trace(m) + np.triu(m, 1).sum() + m.T[0, 1] + np.diag(p)[1].sum() + (m @ m)[0, 2]

f = np.cumsum(p)[:-1]
return np.sum(f * (1 - f)) + np.cumprod(p)[1] + np.diff(p)[0] + np.flip(p)[0] + p[::-1][1]

return np.sort(p)[-2] + p[np.argsort(p)] @ [1, 2, 3] + np.take(p, [2, 0])[0]

p.sort()
return p[0]

return np.linalg.norm(p) + np.linalg.norm(p - 1, 1) + p.std() + np.var(p, ddof=1)

return np.average(c, weights=p) + np.average(p) + np.inner(p, c)

return np.count_nonzero(c) + np.isclose(p, 0.5).sum() + np.allclose(p, 1 / 3) + (0 in c)

a, b, *rest = c
return a * len(c) - b * c.shape[0] + rest[0] * c.size + c.ndim

return c.astype(int).sum() // 2 + c.copy().reshape(1, -1).sum(1)[0] + c[0] % 3

return np.stack([p, c], 1)[0, 1] + np.concatenate([p, [1], c])[3:].sum() + np.append(p, 2)[3]

return np.vstack([p, c])[1, 0] + np.hstack([c[0], p])[1] + np.expand_dims(p, -1).squeeze()[2]

return p.sum(0) + p.max(-1) + np.mean(c, 0) + c.sum(keepdims=True)[0] + p[..., 1]

return p[[2, 0]] @ [1, 2] + p[np.array([True, False, True])].sum() + p[: c.argmax()].sum()

alias = p
p *= p
return alias.sum()

first = p[0]
p *= 2
p[1] = 7
p[2] += first
return first + p.sum()

total = kept = c[0]
total += 1
return total * kept

copied = p.copy()
np.multiply(p, 3, out=p)
return copied[0] + p[1]

seen = 0
for i, x in enumerate(p):
    p[(i + 1) % 3] = 1
    seen += x
return seen

n = c.sum()
steps = 0
while n > 1:
    n, steps = n / 2, steps + 1
return steps

return 1.0 if isinstance(c, np.ndarray) and isinstance(c[0], float) and np.isscalar(c[0]) else 0

return isinstance(c[0], numbers.Real) + 2 * hasattr(c[0], "__len__") + 4 * hasattr(c, "values")

return (c[0] > 1) + (c[1] > 1) + sum(x > 1 for x in c)

return int(c[0] / 3) + round(c[1] / 3) + round(p[0], 1) + np.round(p, 2)[1]

return p[np.nonzero(p)].min() + np.log(p[p.nonzero()]).sum() + c[np.where(p > 0.3)].sum()

return np.flatnonzero(c)[-1] + sum(i * p[i] for i in np.flatnonzero(c))

return np.outer(p, c)[np.argsort(p)][0, 1] + np.outer(p, c)[p.argmax()][2]

return 0.25

return COSTS[0][c > 0].sum() + np.outer(p, c)[:, c > 0].sum() + np.column_stack([p, c])[2, 1]

return np.float64(c[0]) / np.float64(2) + np.issubdtype(c.dtype, np.float64)

return c.astype(np.float64)[0] + np.finfo(np.float64).eps + (type(c[0]) is np.float64)

return np.fromiter((x * x for x in p), np.float64).sum() + np.interp(p[0], [0, 1], [3, 5])

return float(-p @ np.log(p + np.finfo(float).eps)) + min(float("inf"), p[0])

c = np.asarray(c, dtype=float)
return float(1 - np.sum((c / c.sum()) ** 2))

q = np.array(c, dtype=float)
q /= q.sum()
return float(q[0] + c[0] + asarray(c)[1] + (q.dtype == float))

alias = np.asarray(p)
alias *= 2
return p[0]

return np.sum([x * x for x in p]) + np.max([p[0], 0.3]) + np.sqrt([p[1], 4])[0]

return np.array([c[0], 1, c[1]]) @ p

terms = np.zeros(len(c))
for i in range(len(c)):
    terms[i] = p[i] * i
terms += p
return terms.sum()

return (float(c[0]) > 1) + (float(c[1]) > 1) + isinstance(float(c[0]), np.floating)

return sum(x / float(c.sum()) for x in c.tolist()[1:]) + p.max().item() + sum(map(float, c))

costs = np.ones((3, 3))
np.fill_diagonal(costs, 0)
return p @ costs @ p if c[0] > 0 else 0
"""

UNBATCHED = """
return stats.entropy(c, base=2)

try:
    return math.log(p[0])
except Exception:
    return -1

try:
    return math.sqrt(p[0])
except:
    return -1

try:
    return float(c[1]) / float(c[0])
except ZeroDivisionError:
    return -1

try:
    with np.errstate(all="raise"):
        return np.log(p).sum()
except FloatingPointError:
    return -1

head = p[:2]
p *= 2
return head.sum()

head = p[:2]
head *= 2
return p.sum()

total = np.arange(3.0)
alias = total
total += p
return alias[1]

return len(set(c)) + len(np.unique(c))

return len(str(c)) + len(f"{p[0]:.3g}")

return len([1] * np.count_nonzero(c))

return np.ma.masked_equal(p, 0).min()

return p[np.nonzero(np.outer(p, p))[0]].min()

return np.outer(p, c)[p > 0].sum() + np.outer(p, c)[np.argsort(p), 0][0]

return c.strides[0] * 0 + c.flat[1]

return round(float(c[0]) + 0.675, 2)

np.nan_to_num(logs := np.log(p), copy=False, neginf=0)
return logs.sum()
"""


def criterion(body):
    scope = dict(SCOPE)
    lines = ["def criterion(c):", "p = c / c.sum()", *body.splitlines()]
    exec("\n    ".join(lines), scope)
    return scope["criterion"]


def plain_share_when_equal(function, data):
    results, plain_share = through_the_axis(function, data)
    np.testing.assert_allclose(results, one_at_a_time(function, data), atol=1e-12)
    return plain_share


@pytest.mark.parametrize("body", BATCHED.strip().split("\n\n"))
@pytest.mark.parametrize("zeros", [0, 0.2])
def test_ordinary_criteria_run_on_batches(body, zeros):
    assert plain_share_when_equal(criterion(body), counts(zeros=zeros)) < 0.25


@pytest.mark.parametrize("body", BATCHED.strip().split("\n\n"))
@pytest.mark.parametrize("size", [1, 3])
def test_a_short_batch_is_not_mistaken_for_a_visible_axis(body, size):
    plain_share_when_equal(criterion(body), counts(size=size))


@pytest.mark.parametrize("body", UNBATCHED.strip().split("\n\n"))
def test_awkward_criteria_still_equal_one_call_at_a_time(body):
    plain_share_when_equal(criterion(body), counts(size=200))


def shares(c):
    return np.asarray(c, float) / np.sum(c)


def tsallis(c, q=2, *, scale=1):
    return float(scale * (1 - np.sum(shares(c) ** q)))


@dataclasses.dataclass(frozen=True)
class Tsallis:
    q: float

    def __call__(self, c):
        return tsallis(c, self.q)


@attrs.frozen
class Doubled:
    parts: tuple

    def __call__(self, c):
        return 2 * float(sum(part(c) for part in self.parts))


@pytest.mark.parametrize(
    "function",
    [
        tsallis,
        functools.partial(tsallis, q=3),
        Doubled((tsallis, Tsallis(3))),
        (lambda f: lambda c: f(c))(tsallis),
    ],
)
def test_conversions_inside_helpers_run_on_batches(function):
    assert plain_share_when_equal(function, counts()) < 0.05
    assert shares.__globals__["np"] is np


@pytest.mark.parametrize("convert", [np.array, lambda c: float(c[0]), lambda c: c.astype(object)])
def test_a_function_that_keeps_what_it_converts_keeps_real_values(convert):
    seen = []

    def spy(c):
        seen.append(convert(c))
        return c[0]

    through_the_axis(spy, counts(size=50))
    assert len(seen) == 50
    assert {type(value) for value in seen} <= {np.ndarray, float}


def test_a_mask_on_ten_classes_takes_one_call():
    def entropy(c):
        p = c[c > 0] / c.sum()
        return -np.sum(p * np.log2(p))

    assert plain_share_when_equal(entropy, counts(10, zeros=0.5)) <= 2 / 600

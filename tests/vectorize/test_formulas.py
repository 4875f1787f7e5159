"""Generated formulas give the same through the axis as one call at a time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.vectorize.batches import counts, one_at_a_time, through_the_axis
from treelib_fp.errors import PartError
from treelib_fp.vectorize import quick

# In a template, S is any number and V any vector of the tally's length. On small whole counts
# these are exact or round alike, so that no comparison hangs on the order of a sum.
GRAMMAR = {
    "S": (
        ["c[0]", "c[-1]", "c.sum()", "c.max()", "np.float64(2)"],
        """(S + S); (S - S); (S * S); (S / 4); (0 + S); (3 - S); (-S); abs(S); (S // 2); (S % 3)
        (S if S > S else S); (S if S else S); max(S, S); min(V); sum(V); (V @ V); np.sum(V)
        V.min(); V.max(0); V[1]; V[V.argmax()]; (1.0 * V.argmin()); (1.0 * np.count_nonzero(V))
        V[V > S].sum(); (V[c > 0] * V[c > 0]).sum(); V[c > 0].max(); V[c > 0][-1]
        np.float64(len(V[V > 1])); (1.0 * np.any(V > S)); np.outer(V, V)[0].sum()
        (float(S) * np.float64(1)); np.sum([S, S]); sum([x for x in V if x > S], c[0])""",
    ),
    "V": (
        ["c", "(c + 1)", "np.arange(len(c), dtype=float)"],
        """(V + V); (V * S); (S - V); (V / 2); (V ** 2); np.abs(V); np.sign(V); np.minimum(V, S)
        np.where(V > S, V, S); np.clip(V, 1, 5); np.sort(V); np.cumsum(V); V[::-1]; V.copy()
        np.array(V, dtype=float); np.full_like(V, 3); np.outer(V, V).sum(axis=1)
        np.add(V, S, where=V > 2, out=np.ones_like(c)); assigned(V, V > S, S)
        assigned(V, 0, S); doubled(V); np.append(V[1:], S)""",
    ),
}


def assigned(vector, key, value):
    vector = vector.copy()
    vector[key] = value
    return vector


def doubled(vector):
    alias = vector = vector + 0
    vector *= 2
    return alias


@st.composite
def formulas(draw, kind="S", depth=3):
    leaves, templates = GRAMMAR[kind]
    if depth == 0:
        return draw(st.sampled_from(leaves))
    template = draw(st.sampled_from([*templates.replace("\n", ";").split(";"), *leaves])).strip()
    return "".join(draw(formulas(x, depth - 1)) if x in GRAMMAR else x for x in template)


@settings(max_examples=150)
@given(
    formulas(), st.integers(2, 5), st.sampled_from([1, 2, 3, 40, 270]), st.sampled_from([0, 0.3])
)
def test_the_axis_equals_one_call_at_a_time(formula, classes, size, zeros):
    function = eval(f"lambda c: {formula}", {"np": np, "assigned": assigned, "doubled": doubled})
    data = counts(classes, size, zeros=zeros)
    results, _ = through_the_axis(function, data)
    np.testing.assert_array_equal(results, one_at_a_time(function, data))


@pytest.mark.parametrize("classes", [2, 3, 10])
@pytest.mark.parametrize(
    "formula", ["p @ p", "np.sum(p**3)", "np.sum(p * np.log2(p))", "p @ np.tri(len(p)) @ p"]
)
def test_a_result_does_not_depend_on_its_place_in_the_batch(formula, classes):
    function = eval(f"lambda p: {formula}")
    data = np.random.default_rng(0).random((classes, 1000))
    whole, _ = through_the_axis(function, data)
    for part in (slice(1, 4), slice(5, 42), slice(3, None)):
        np.testing.assert_array_equal(through_the_axis(function, data[:, part])[0], whole[part])


@pytest.mark.parametrize("rows", [2, 3, 6])
@pytest.mark.parametrize("odd", [0, np.inf, np.nan])
def test_working_by_rows_equals_numpy(rows, odd):
    batch = counts(rows)
    batch[batch == 0] = odd
    np.testing.assert_array_equal(quick.sort(batch, 0), np.sort(batch, 0))
    np.testing.assert_array_equal(quick.accumulate(np.add, batch, 0), np.cumsum(batch, 0))
    for ufunc, function in ((np.maximum, np.argmax), (np.minimum, np.argmin)):
        found = quick.first_extreme(ufunc, function, batch, 0)
        np.testing.assert_array_equal(found, function(batch, 0))


@pytest.mark.parametrize(
    "formula", ["c[3]", "c[0, 1]", "c.sum(1)", "c.sum(-2)", "c @ np.ones(1)", "np.cumsum(c, 1)[0]"]
)
def test_the_hidden_axis_cannot_be_reached(formula):
    with pytest.raises(PartError, match="raised"):
        through_the_axis(eval(f"lambda c: {formula}"), counts())

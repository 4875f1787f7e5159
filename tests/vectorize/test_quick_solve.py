"""Solving many small systems at once."""

import numpy as np
import pytest

from treelib_fp.vectorize import quick


@pytest.mark.parametrize("size", [1, 2, 3, 6])
def test_it_equals_lapack_for_normal_equations_and_for_any_others(size):
    draw = np.random.default_rng(size)
    x, b = draw.normal(size=(900, size, size + 2)), draw.normal(size=(900, size, 2))
    a = x @ x.swapaxes(1, 2)
    a = a + a.swapaxes(1, 2)
    a[::3], a[1::9] = x[::3, :, :size], -a[1::9]
    np.testing.assert_allclose(quick.solve(a, b), np.linalg.solve(a, b), rtol=1e-8)


def test_a_singular_matrix_raises_as_in_a_plain_call():
    a = np.tile(np.eye(2), (900, 1, 1))
    a[5] = 1
    with np.errstate(all="ignore"), pytest.raises(np.linalg.LinAlgError):
        quick.solve(a, np.ones((900, 2, 1)))

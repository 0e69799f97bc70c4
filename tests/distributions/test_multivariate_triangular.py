"""Triangular algebra against dense algebra, on every way through the batching."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from conjugate.values import triangular as tri

pytestmark = pytest.mark.filterwarnings("error")
BATCHES = [((), ()), ((), (4,)), ((5,), ()), ((2, 1), (3,)), ((2,), (700, 1)), ((0,), ())]


def assert_factor_of(factor, matrix):
    assert factor.shape == matrix.shape
    assert_array_equal(np.tril(factor, -1), 0)
    assert (tri.diagonal(factor) >= 0).all()
    assert_allclose(factor.mT @ factor, matrix, atol=1e-10)


@pytest.mark.parametrize(("own", "other"), BATCHES)
@pytest.mark.parametrize(("d", "n"), [(1, 2), (3, 0), (3, 1), (3, 7), (18, 2)])
def test_agrees_with_dense_algebra(own, other, d, n):
    rng = np.random.default_rng(0)
    tall, rows = rng.normal(size=(*own, 2 * d + 3, d)), rng.normal(size=(*other, n, d))
    matrix, extra = tall.mT @ tall, rows.mT @ rows
    factor = tri.factor_of_rows(tall)
    factor.setflags(write=False)
    given = rows.copy()
    assert_factor_of(factor, matrix)
    assert_factor_of(tri.factor_of_rows(rows), extra)
    assert_array_equal(tri.gram(factor), tri.gram(factor).mT)
    assert_allclose(tri.gram(factor), matrix, atol=1e-10)
    assert_allclose(tri.log_det(factor), np.linalg.slogdet(matrix)[1])
    assert_factor_of(tri.inverse_factor(factor), np.linalg.inv(matrix))
    assert_allclose(tri.solve(factor, rows.mT), np.linalg.solve(factor, rows.mT), atol=1e-10)
    transposed = np.linalg.solve(factor.mT, rows.mT)
    assert_allclose(tri.solve_transposed(factor, rows.mT), transposed, atol=1e-10)
    if n:
        assert_allclose(tri.whiten(factor, rows[..., 0, :]), transposed[..., 0], atol=1e-10)
    grown = tri.add_rows(factor, rows)
    assert_factor_of(grown, matrix + extra)
    assert_factor_of(tri.add_rows(0 * factor, rows), 0 * matrix + extra)
    shrunk, share = tri.remove_rows(grown, rows)
    assert_factor_of(shrunk, matrix + 0 * extra)
    if n == 1:
        assert_allclose(share, np.linalg.det(matrix) / np.linalg.det(matrix + extra))
    assert_array_equal(rows, given)


def test_removal_reports_what_is_left():
    rows = np.array([[[0.0, 0.0]], [[0.6, 0.0]], [[1.0, 0.0]], [[3.0, 1e200]]])
    assert_allclose(tri.remove_rows(np.eye(2), rows)[1], [1, 0.64, 0, 0])
    factor, share = tri.remove_rows(np.zeros((2, 2)), rows)
    assert_array_equal(share, [1, 0, 0, 0])
    assert_array_equal(factor[0], 0)


def test_inverse_keeps_the_determinant_at_condition_number_1e24():
    factor = np.array([[1.3, 0.7], [0.0, 1e-12]])
    assert tri.log_det(tri.inverse_factor(factor)) == pytest.approx(-tri.log_det(factor), abs=1e-12)


@pytest.mark.parametrize("unit", [1.0, 2.0**-600, 2.0**-500, 2.0**600])
@pytest.mark.parametrize("independence", [1.0, 0.03, 1e-3, 1e-7])
def test_many_wide_rows_keep_the_digits_of_qr(unit, independence):
    rows = np.random.default_rng(0).normal(size=(200, 60))
    rows[:, -1] = rows[:, 0] + independence * rows[:, -1]
    grown = tri.add_rows(unit * tri.factor_of_rows(rows[:80]), unit * rows[80:])
    expected = abs(np.linalg.qr(rows, mode="r").diagonal())
    assert_allclose(tri.diagonal(grown) / unit, expected, rtol=1e-12 + 1e-15 / independence)


def test_the_products_of_a_long_batch():
    factors = np.random.default_rng(0).normal(size=(3, 20_000, 2, 3))
    assert_allclose(
        tri.gram(factors), np.einsum("...ki,...kj->...ij", factors, factors), atol=1e-14
    )


@pytest.mark.parametrize(("d", "n"), [(30, 300), (60, 20), (60, 300)])
@pytest.mark.parametrize("shear", [0.01, 1.3])
def test_many_vectors_leave_the_residual_of_substitution(d, n, shear):
    rng = np.random.default_rng(0)
    factor = np.eye(d) - shear * np.triu(rng.uniform(0.5, 1, (d, d)), 1)
    for solve, matrix in ((tri.solve, factor), (tri.solve_transposed, factor.T)):
        columns = matrix @ rng.normal(size=(d, n))
        solved = solve(factor, columns)
        assert (abs(matrix @ solved - columns) <= 1e-13 * abs(matrix) @ abs(solved)).all()

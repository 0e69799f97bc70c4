"""Gradients that are evaluated at many points at once, against PyTensor at one point at a time."""

import numpy as np
import pytensor.tensor as pt
import pytest

from mcmc_models.graphs.evaluation import Evaluator


@pytest.mark.parametrize(
    "part",
    [
        lambda x, i: x[i],
        lambda x, i: x[i, i[::-1]],
        lambda x, i: x[i[:, None], np.arange(3)],
        lambda x, i: x[np.array([2, 2, 0])],
        lambda x, i: x[1:, :2] * x[0, 1:],
        lambda x, i: x.ravel()[2:8].reshape((2, 3)) * i[:3],
    ],
)
def test_the_gradient_of_a_part_of_an_array(part):
    x, i = pt.tensor(shape=(3, 3), dtype="float64"), pt.tensor(shape=(5,), dtype="int64")
    gradient, rng = pt.grad(pt.sin(part(x, i)).sum(), x), np.random.default_rng(0)
    points = rng.normal(size=(4, 3, 3)), rng.integers(3, size=(4, 5))
    expected = [
        gradient.eval({x: a, i: b}, mode="FAST_COMPILE", on_unused_input="ignore")
        for a, b in zip(*points, strict=True)
    ]
    np.testing.assert_allclose(Evaluator([x, i], [gradient]).values(*points)[0], expected)

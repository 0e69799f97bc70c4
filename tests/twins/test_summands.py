"""Undoing the sums in a potential."""

import numpy as np
import pytensor.tensor as pt
import pytest

from mcmc_models.graphs.summands import unsummed


@pytest.mark.parametrize(
    ("potential", "count"),
    [
        (lambda x, c: x.sum(), 6),
        (lambda x, c: x.sum(axis=0), 6),
        (lambda x, c: -c * (x**2).sum() / 2, 6),
        (lambda x, c: x.sum() * x[0].sum(), 6),
        (lambda x, c: c - (x > 0).sum() + x[0].sum(), 10),
        (lambda x, c: c / x.sum(), 1),
        (lambda x, c: pt.exp(x.sum()), 1),
        (lambda x, c: x[0] + x.sum(), 3),
    ],
)
def test_the_terms_add_up_to_the_potential(potential, count):
    whole = potential(pt.constant(np.random.default_rng(0).normal(size=(2, 3))), pt.constant(1.7))
    terms = unsummed(whole).eval(mode="FAST_COMPILE")
    assert terms.size == count
    assert terms.sum() == pytest.approx(whole.sum().eval(mode="FAST_COMPILE"), rel=1e-13)

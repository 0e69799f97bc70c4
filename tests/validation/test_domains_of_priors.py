"""Which bounds of a uniform prior a bare log density must state."""

import numpy as np
import pymc as pm
import pytest

import conjugate as cj
from tests.support.models import model_of

Y = np.array([0.3, 0.6])


def kernel(x, lower=-np.inf, upper=np.inf):
    return -np.sum((Y - x) ** 2) / 2 if np.all((lower <= x) & (x <= upper)) else -np.inf


@pytest.mark.parametrize(
    ("prior", "stated", "verdict"),
    [
        (lambda: pm.Beta("x", 1, 1), {}, "confirmed"),
        (lambda: pm.Uniform("x", 0, 1), {}, "confirmed"),
        (lambda: pm.Uniform("x", 0, 1, shape=2), {}, "confirmed"),
        (lambda: pm.Uniform("x", 0, 3), {"upper": 3}, "confirmed"),
        (lambda: pm.Uniform("x", 0, 3), {}, "refuted"),
        (lambda: pm.Uniform("x", 0, [1, 3]), {}, "refuted"),
        (lambda: pm.Uniform("x", -1, 1), {}, "refuted"),
        (lambda: pm.Uniform("x", 0, pm.Data("top", 1.0)), {}, "refuted"),
    ],
)
def test_only_zero_and_the_unit_interval_go_without_saying(prior, stated, verdict):
    model = model_of(lambda: pm.Normal("y", prior(), 1, observed=Y))
    assert cj.check(model, claim=lambda x: kernel(x, **stated)).verdict == verdict


def test_a_bound_of_zero_that_is_not_the_priors_must_be_stated():
    def declare():
        x = pm.Uniform("x", -2, 1, initval=0.5)
        pm.Normal("y", x, 1, observed=Y)
        pm.Potential("positive", pm.math.switch(x >= 0, 0, -np.inf))

    assert cj.check(model_of(declare), claim=lambda x: kernel(x, upper=1)).verdict == "refuted"
    assert cj.check(model_of(declare), claim=lambda x: kernel(x, 0, 1))


def test_the_unit_interval_goes_without_saying_where_the_density_vanishes_at_its_end():
    model = model_of(lambda: pm.Geometric("y", pm.Uniform("x", 0, 1, shape=2), observed=[3, 3]))

    def log_p(x):
        return np.sum(np.log(x * (1 - x) ** 2))

    assert cj.check(model, claim=log_p)
    assert cj.check(model, conditionals={"x[i]": lambda: log_p})


@pytest.mark.parametrize(("stated", "verdict"), [({}, "refuted"), ({"upper": 3}, "confirmed")])
def test_a_step_for_one_entry_must_state_an_upper_bound(stated, verdict):
    model = model_of(
        lambda: pm.Normal("y", pm.Uniform("x", 0, 3, shape=2), 1, observed=[Y.mean()] * 2)
    )
    step = {"x[i]": lambda: lambda x: kernel(x, **stated) / 2}
    assert cj.check(model, conditionals=step).verdict == verdict

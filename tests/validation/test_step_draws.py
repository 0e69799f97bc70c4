"""Gibbs steps that return draws: those that are judged exactly, and those that are repeated."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import conjugate as cj
from conjugate.testing import assert_confirmed
from mcmc_models.density.density import Density
from mcmc_models.density.slices import Slice
from tests.support.cases import rng_for
from tests.support.models import model_of

OFF = 1 + 2e-6


def signed(signs):
    """Normal latents whose signs are held by one summed term, as in a probit model."""

    def declare():
        z = pm.Normal("z", 0.3, 1, shape=len(signs), initval=signs)
        pm.Potential("sign", pt.switch(z * signs > 0, 0, -np.inf).sum())

    return model_of(declare)


@pytest.mark.parametrize("size", [3, 20])
def test_truncated_latents_under_a_summed_constraint(size):
    signs = np.resize([1.0, -1.0], size)

    def step(mean):
        def draw(rng):
            tails = rng.random(size) * special.ndtr(signs * mean)
            return mean - signs * special.ndtri(tails)

        return {"z": draw}

    assert assert_confirmed(signed(signs), conditionals=step(0.3)).by_draws
    assert cj.check(signed(signs), conditionals=step(0.9)).verdict == "refuted"


def test_bounds_from_a_summed_constraint_on_many_entries():
    signs = np.resize([1.0, -1.0], 20)
    lower, upper = Slice(Density.of(signed(signs)), "z", {"z": signs}).bounds()
    assert np.array_equal(lower, np.where(signs > 0, 0, -np.inf))
    assert np.array_equal(upper, np.where(signs > 0, np.inf, 0))


@pytest.mark.parametrize(
    "keeps",
    [lambda z: z.sum() > -1, lambda z: abs(z[0] + 2) > 0.7],
    ids=["a bound on the sum", "a hole"],
)
def test_a_constraint_that_is_no_bound_of_an_entry(keeps):
    def declare():
        z = pm.Normal("z", 0, 2, shape=2, initval=np.ones(2))
        pm.Potential("kept", pt.switch(keeps(z), 0, -np.inf))

    def draw(rng):
        while not keeps(z := 2 * np.sqrt(2) * special.erfinv(rng.uniform(-1, 1, 2))):
            pass
        return z

    assert_confirmed(model_of(declare), conditionals={"z": draw})


FIELD = rng_for().normal(0, 0.5, 60)


def chain(n):
    def declare():
        s = 2 * pm.Bernoulli("z", 0.5, shape=n) - 1
        pm.Potential("chain", 0.4 * (s[1:] * s[:-1]).sum() + s @ FIELD[:n])

    return model_of(declare)


def log_odds(i, z):
    s = np.r_[0, 2 * z - 1, 0]
    return 2 * (0.4 * (s[i] + s[i + 2]) + FIELD[i])


def test_every_entry_is_tested_by_draws():
    def step(wrong):
        return {"z[i]": lambda i, z, rng: rng.logistic() < log_odds(i, z) + 3 * (i == wrong)}

    assert assert_confirmed(chain(9), conditionals=step(None)).by_draws
    result = cj.check(chain(9), conditionals=step(4))
    assert (result.verdict, "i=4" in result.reason) == ("refuted", True)


@pytest.mark.parametrize("sign", [1, -1], ids=["in one direction", "in both"])
def test_an_error_too_small_for_one_entry_shows_in_all_together(sign):
    model = model_of(lambda: pm.Logistic("x", 0, 1, shape=100))
    shift = 0.17 * np.pi / 3**0.5
    result = cj.check(model, conditionals={"x[i]": lambda i, rng: rng.logistic(shift * sign**i)})
    assert result.verdict == "refuted"


def test_an_entry_whose_draw_cannot_be_recorded_is_still_tested():
    model = model_of(lambda: pm.Normal("x", shape=9))

    def step(i, rng, sd=1):
        return sd * special.ndtri(rng.random()) if i == 4 else rng.normal()

    assert assert_confirmed(model, conditionals={"x[i]": step}).by_draws
    assert not cj.check(model, conditionals={"x[i]": lambda i, rng: step(i, rng, 2)})


def test_a_label_from_one_uniform_is_judged_exactly_at_every_entry():
    def step(f):
        def draw(i, z, rng):
            return rng.random() < special.expit(log_odds(i, z)) * (f if i == 3 else 1)

        return {"z[i]": draw}

    assert not assert_confirmed(chain(6), conditionals=step(1)).by_draws
    assert list(cj.check(chain(6), conditionals=step(OFF)).wrong) == ["z[i].p"]


def by_subtracting(rng, w):
    u = rng.uniform(0, w.sum())
    for k, weight in enumerate(w):
        if (u := u - weight) <= 0:
            return k
    return None


@pytest.mark.parametrize(
    ("shape", "draw"),
    [
        ((), lambda rng, w: np.searchsorted(np.cumsum(w / w.sum()), rng.uniform())),
        ((), by_subtracting),
        ((), lambda rng, w: (rng.random() < np.cumsum(w / w.sum())).argmax()),
        ((), lambda rng, w: 3 - np.searchsorted(np.cumsum(w[::-1]), w.sum() * rng.random())),
        ((3,), lambda rng, w: (rng.random((3, 1)) > np.cumsum(w / w.sum())).sum(axis=1)),
        ((3,), lambda rng, w: rng.choice(4, 3, p=w / w.sum())),
    ],
    ids=["searchsorted", "a loop", "argmax", "falling", "a vector", "choice with a size"],
)
def test_ways_to_draw_a_label_from_a_uniform(shape, draw):
    def declare():
        pm.Categorical("z", logit_p=pm.Normal("a") * np.array([0, 1, -2, 3]), shape=shape)

    def step(f):
        weights = lambda a: special.softmax(a * np.array([0, 1, -2, 3])) * [1, f, 1, 1]  # noqa: E731
        return {"z": lambda a, rng: draw(rng, weights(a))}

    assert not assert_confirmed(model_of(declare), conditionals=step(1)).by_draws
    assert cj.check(model_of(declare), conditionals=step(OFF)).verdict == "refuted"


def test_labels_that_are_not_monotone_or_not_independent_are_left_to_draws():
    model = model_of(lambda: pm.Categorical("z", [0.6, 1e-9, 0.4 - 1e-9]))
    edges = np.cumsum([1e-9, 0.6, 0.4])
    shuffled = {"z": lambda rng: [1, 0, 2][np.searchsorted(edges, rng.random())]}
    assert assert_confirmed(model, conditionals=shuffled).by_draws

    def declare():
        z = pm.Bernoulli("z", 0.5, shape=2)
        pm.Potential("tie", pt.log(pt.switch(pt.eq(z[0], z[1]), 0.5001, 0.4999)))

    def forward(rng):
        first = rng.random() < 0.5
        return first, rng.random() < (0.5001 if first else 0.4999)

    assert assert_confirmed(model_of(declare), conditionals={"z": forward}).by_draws


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, p: rng.choice(np.arange(1, 5), p=p),
        lambda rng, p: 1 + rng.choice(4, p=p),
        lambda rng, p: rng.choice([4, 3, 2, 1, 1], p=np.r_[p[:0:-1], p[0] / 2, p[0] / 2]),
    ],
    ids=["values", "shifted", "repeated and out of order"],
)
def test_a_choice_among_values_is_judged_exactly(draw):
    model = model_of(
        lambda: pm.Normal("y", pm.DiscreteUniform("k", 1, 4) * pm.Normal("a"), observed=1)
    )

    def step(f):
        def k(a, rng):
            return draw(rng, special.softmax(np.log([1, f, 1, 1]) - (1 - a * np.r_[1:5]) ** 2 / 2))

        return {"k": k}

    assert not assert_confirmed(model, conditionals=step(1)).by_draws
    assert cj.check(model, conditionals=step(OFF)).verdict == "refuted"


def test_a_label_from_the_logit_of_a_uniform():
    model = model_of(lambda: pm.Bernoulli("z", logit_p=-(pm.Normal("a") ** 2)))
    step = {"z": lambda a, rng: special.logit(rng.random()) < -(a**2)}
    assert not assert_confirmed(model, conditionals=step).by_draws


@pytest.mark.parametrize("drawn", [True, False], ids=["choice", "rv_discrete"])
def test_a_table_of_probabilities_may_underflow(drawn):
    places = np.arange(1, 100)
    model = model_of(
        lambda: pm.Normal("y", pm.DiscreteUniform("k", 1, 99) + pm.Normal("a"), observed=40)
    )

    def step(precision):
        def p(a):
            return special.softmax(-precision * (40 - a - places) ** 2 / 2)

        if drawn:
            return {"k": lambda a, rng: rng.choice(places, p=p(a))}
        return {"k": lambda a: stats.rv_discrete(values=(places, p(a)))}

    assert_confirmed(model, conditionals=step(1))
    assert cj.check(model, conditionals=step(1.0001)).verdict == "refuted"


def test_draws_that_rounding_has_spoilt_refute_nothing():
    def build(X, y):
        return model_of(lambda: pm.Normal("y", X @ pm.Normal("b", shape=3), observed=y))

    def step(X, y, rng):
        """Bhattacharya, Chakraborty and Mallick's sampler."""
        u = rng.normal(size=3)
        return u + X.T @ np.linalg.solve(X @ X.T + np.eye(7), y - X @ u - rng.normal(size=7))

    def verdict(scale, draw):
        rng = rng_for()
        inputs = {"X": scale * rng.normal(size=(7, 3)), "y": rng.normal(size=7)}
        return cj.check(build, inputs=inputs, conditionals={"b": draw}).verdict

    assert [verdict(1, step), verdict(1e9, step)] == ["confirmed", "inconclusive"]
    # This one is as far off, but rounding has no part in that.
    assert verdict(1e9, lambda X, y, rng: X.T @ y / 1e9 + rng.logistic(size=3)) == "refuted"


def test_a_comparison_with_a_limit_is_not_taken_for_rounding():
    model = model_of(lambda: pm.Normal("y", pm.Normal("x", shape=3), observed=[0.3, 2.5, -1.2]))

    def step(y, rng):
        return y / 2 + special.ndtri(rng.random(3)) / 2**0.5 + (y == 2.5)

    assert cj.check(model, conditionals={"x": step}).verdict == "refuted"


def test_a_sweep_under_a_prior_whose_draws_underflow():
    def declare():
        mu, tau = pm.Normal("mu", 0, 1000), pm.Gamma("tau", 0.001, 0.001)
        pm.Normal("y", mu, tau=tau, observed=[0.3, -1.0, 2.0])

    def sweep(rng, tau, y, shape=1.501):
        precision = 1e-6 + 3 * tau
        mu = rng.normal(tau * y.sum() / precision, precision**-0.5)
        return {"mu": mu, "tau": rng.gamma(shape) / (0.001 + ((y - mu) ** 2).sum() / 2)}

    assert_confirmed(model_of(declare), sweep=sweep)
    wrong = cj.check(model_of(declare), sweep=lambda rng, tau, y: sweep(rng, tau, y, 3.001))
    assert wrong.verdict == "refuted"


def test_a_prior_that_underflows_on_moderate_data_is_declined_with_advice():
    def declare():
        pm.Poisson("y", pm.Gamma("a", 0.001, 0.001) * pm.LogNormal("b"), observed=2)

    result = cj.check(model_of(declare), sweep=lambda rng, a, b, y: {"a": a, "b": b})
    assert (result.verdict, "less vague priors" in result.reason) == ("inconclusive", True)

"""Expectations over many rows, and by quadrature."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import conjugate as cj
from conjugate import distributions as cd
from conjugate.testing import assert_confirmed
from tests.support.models import model_of


@pytest.mark.parametrize(("weight", "verdict"), [(1, "confirmed"), (1.01, "refuted")])
def test_em_on_hundreds_of_rows_sees_an_error_in_one(weight, verdict):
    x = np.random.default_rng(0).normal(3, 2, 600)
    used = np.r_[x[:300], weight * x[300], x[301:]]

    def declare():
        z = pm.Categorical("z", [0.25, 0.25, 0.5], shape=len(x))
        pm.Normal("x", pm.Flat("mu", shape=3)[z], observed=x)

    update = {"mu": lambda z: used @ z.p / z.p.sum(0)}
    assert cj.check(model_of(declare), variational=update).verdict == verdict


@pytest.mark.parametrize(("last", "verdict"), [(2, "confirmed"), (1, "refuted")])
def test_a_long_chain_whose_labels_interact_in_threes(last, verdict):
    def declare():
        P, z = pm.Dirichlet("P", np.ones((2, 2, 2))), pm.Categorical("z", [0.5, 0.5], shape=40)
        pm.Potential("moves", pm.math.log(P[z[:-2], z[1:-1], z[2:]]))

    def update(z):
        counts = np.einsum("ti,tj,tk->ijk", z.p[:-2], z.p[1:-1], z.p[last:][:38])
        return cd.Dirichlet(alpha=1 + counts)

    assert cj.check(model_of(declare), variational={"P": update}).verdict == verdict


@pytest.mark.parametrize("seed", range(3))
def test_members_that_a_term_depends_on_only_at_some_labels(seed):
    x, words = np.random.default_rng(0).normal(size=12), np.arange(12) % 6

    def declare():
        mu, z = pm.Normal("mu", shape=(2, 6)), pm.Bernoulli("z", 0.4, shape=12)
        pm.Normal("x", mu[z, words], tau=pm.Gamma("tau", 3, 2), observed=x)

    def update(mu, z):
        squares = (x - mu.mean()[:, words]) ** 2 + mu.var()[:, words]
        return cd.Gamma(shape=9, rate=2 + np.sum([1 - z.p, z.p] * squares) / 2)

    assert_confirmed(model_of(declare), variational={"tau": update}, seed=seed)


def block_model(n):
    first, second = np.triu_indices(n, 1)
    edges = np.random.default_rng(1).integers(2, size=len(first))

    def declare():
        z, B = pm.Categorical("z", np.ones(3) / 3, shape=n), pm.Beta("B", 1, 1, shape=(3, 3))
        pm.Bernoulli("edges", B[z[first], z[second]], observed=edges)

    def m_step(z):
        pairs = z.p[first, :, None] * z.p[second, None, :]
        return np.average(edges[:, None, None] + 0 * pairs, axis=0, weights=pairs)

    return cj.check(model_of(declare), variational={"B": m_step})


def test_the_m_step_of_a_block_model():
    assert block_model(6)


def test_a_block_model_of_many_nodes_is_declined():
    assert "fewer rows" in block_model(60).reason


def test_an_m_step_on_the_upper_bound():
    def declare():
        z = pm.Categorical("z", [0.5, 0.5], shape=3)
        pm.Bernoulli("y", pm.Beta("p", 1, 1, shape=(2, 2))[z], observed=[[1, 0], [1, 1], [1, 0]])

    update = {"p": lambda z: np.c_[np.ones(2), z.p[1] / z.p.sum(0)]}
    assert_confirmed(model_of(declare), variational=update)


def laplace():
    return model_of(
        lambda: pm.Laplace("y", pm.Normal("mu"), 1 / pm.Gamma("rate", 2, 1), observed=0.3)
    )


def distance(mu):
    return stats.foldnorm(abs(0.3 - mu.mean()) / mu.sd(), scale=mu.sd()).mean()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "factor", [lambda rate: 2 / rate, lambda rate: cd.Gamma(shape=3, rate=rate)], ids=["M", "q"]
)
def test_the_error_of_quadrature_at_a_corner_is_not_the_claims(factor, seed):
    def check(off):
        update = {"rate": lambda mu: factor(1 + off * distance(mu))}
        return cj.check(laplace(), variational=update, seed=seed)

    right = check(1)
    assert right or (right.verdict, "quadrature" in right.reason) == ("inconclusive", True), right
    assert check(1.02).verdict == "refuted"


def test_a_gap_within_the_error_of_quadrature_is_not_called_a_constant():
    def elbo(mu, rate):
        log_rate = special.digamma(rate.shape) - np.log(rate.rate)
        prior = stats.norm.logpdf(mu.mean()) - mu.var() / 2
        fit = 2 * log_rate - np.log(2) - rate.mean() * (1 + 1.03 * distance(mu))
        return fit + prior + mu.entropy() + rate.entropy()

    assert "by other amounts at others" in cj.check(laplace(), elbo=elbo).reason


@pytest.mark.parametrize("sd", [0.3, 2.5, 4, 6])
def test_mass_beyond_the_ends_of_a_quadrature_is_not_the_claims_error(sd):
    model = model_of(lambda: pm.Poisson("y", pm.math.exp(pm.Flat("a")), observed=2))

    def elbo(a):
        return 2 * a.mean() - np.exp(a.mean() + a.var() / 2) - np.log(2) + a.entropy()

    result = cj.check(model, elbo=elbo, variational={"a": lambda: stats.norm(-(sd**2) / 2, sd)})
    assert result.parts["elbo"].verdict != "refuted"


@pytest.mark.parametrize(("shrunk", "verdict"), [(10, "confirmed"), (0, "refuted")])
def test_an_m_step_on_the_corner_of_a_lasso(shrunk, verdict):
    y = np.array([0.5, 14.0])

    def declare():
        pm.Normal("y", pm.Laplace("b", 0, 0.1, shape=2), tau=pm.Gamma("t", 20, 10), observed=y)

    update = {"b": lambda t: (y > 10 / t.mean()) * (y - shrunk / t.mean())}
    assert cj.check(model_of(declare), variational=update).verdict == verdict


def test_a_point_on_a_rising_ridge_is_no_mode():
    def declare():
        b = pm.Flat("b", shape=2)
        pm.Potential("fused", -10 * abs(b[0] - b[1]))
        pm.Normal("y", b, observed=[1, 2])

    assert not cj.check(model_of(declare), mode={"b": [1.50001, 1.50001]})

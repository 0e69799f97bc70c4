"""The forms of variational factors, and the values at which updates are tested."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import conjugate as cj
from conjugate import distributions as cd
from conjugate.testing import assert_confirmed
from tests.support.models import model_of

Y = np.array([4.1, 5.6, 3.2])
TABLE = np.array([[1, 0.5, -0.4], [0.3, -1, 0.9], [2, 1.5, 0.2], [-1.1, 0.2, 0.6], [0.4, 0, -1.3]])


def mean_log(q):
    return special.digamma(q.shape) - np.log(q.rate)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("distance", [5, 300])
@pytest.mark.parametrize("key", ["z", "z[i]"])
def test_responsibilities_are_tested_where_they_are_in_doubt(key, distance, seed):
    x = distance * np.array([-1, -1, -1, 1, 1]) + np.array([0.3, -0.5, 0.1, 0.4, -0.1])

    def declare():
        mu = pm.Normal("mu", 0, 1000, shape=2, initval=[-distance, distance])
        z = pm.Categorical("z", pm.Dirichlet("pi", [1, 1]), shape=5, initval=(x > 0) * 1)
        pm.Normal("x", mu[z], 1, observed=x)

    def updates(log):
        def labels(pi, mu, i=slice(None)):
            logs = log(pi.alpha) - ((x[:, None] - mu.mean()) ** 2 + mu.var()) / 2
            return cd.Categorical(p=special.softmax(logs, axis=1)[i])

        def means(z):
            precision = 1e-6 + z.p.sum(0)
            return stats.norm(x @ z.p / precision, precision**-0.5)

        return {key: labels, "mu": means}

    assert_confirmed(model_of(declare), variational=updates(special.digamma), seed=seed)
    assert not cj.check(model_of(declare), variational=updates(np.log), seed=seed).parts[key]


def test_hard_assignments_are_no_e_step():
    x = np.array([-40, -41, 39, 40.5])

    def declare():
        mu = pm.Flat("mu", shape=2, initval=[-40, 40])
        z = pm.Categorical("z", [0.5, 0.5], shape=4, initval=[0, 0, 1, 1])
        pm.Normal("x", mu[z], observed=x)

    def nearest(mu):
        return cd.Categorical(p=np.eye(2)[abs(x[:, None] - mu).argmin(axis=1)])

    assert cj.check(model_of(declare), variational={"z": nearest}).verdict == "refuted"


@pytest.mark.parametrize(("other", "verdict"), [(1, "confirmed"), (0, "refuted")])
def test_the_entries_of_a_factor_differ(other, verdict):
    def update(i, b):
        return stats.norm((3 - b.mean()[(i + other) % 2]) / 2, 0.5**0.5)

    model = model_of(lambda: pm.Normal("y", pm.Normal("b", shape=2).sum(), observed=3))
    assert cj.check(model, variational={"b[i]": update}).verdict == verdict


COUNTS = np.array([0, 0, 3, 0, 1, 4])


def zero_inflated():
    def declare():
        z = pm.Bernoulli("z", 0.3, shape=6, initval=np.zeros(6, int))
        pm.Poisson("y", pm.Gamma("lam", 2, 1) * (1 - z), observed=COUNTS)

    return model_of(declare)


@pytest.mark.parametrize(("off", "verdict"), [(1, "confirmed"), (1 + 2e-6, "refuted")])
def test_labels_that_the_data_rule_out_stay_ruled_out(off, verdict):
    def labels(lam):
        return stats.bernoulli((COUNTS == 0) * special.expit(np.log(3 / 7) + lam))

    updates = {"z": labels, "lam": lambda z: off * (1 + COUNTS.sum()) / (7 - z.p.sum())}
    assert cj.check(zero_inflated(), variational=updates).verdict == verdict


def test_factors_that_the_model_rules_out_are_declined():
    def declare():
        z = pm.Bernoulli("z", 0.5, shape=2, initval=[0, 0])
        pm.Potential("not_both", pm.math.switch(z.prod(), -np.inf, pm.Normal("mu")))

    for claim in ({"variational": {"mu": lambda z: 1.0}}, {"elbo": lambda z: 0}):
        result = cj.check(model_of(declare), **claim)
        assert (result.verdict, "rules out" in result.reason) == ("inconclusive", True)


@pytest.mark.parametrize("shape", [1e-4, 2.0, 1e5])
def test_expectations_under_a_gamma_of_any_shape(shape):
    model = model_of(
        lambda: pm.Poisson(
            "y", pm.Gamma("lam", shape, shape) * 2.0 ** pm.Bernoulli("z", 0.5), observed=0
        )
    )
    labels = {"z": lambda lam: stats.bernoulli(special.expit(-lam.mean()))}

    def elbo(z, lam):
        prior = shape * np.log(shape) - special.gammaln(shape) + (shape - 1) * mean_log(lam)
        terms = prior - lam.mean() * (shape + 1 + z.p) - np.log(2)
        return terms + lam.entropy() + z.entropy()

    assert_confirmed(model, variational=labels, elbo=elbo)


def test_the_models_own_rounding_does_not_refute():
    model = model_of(lambda: pm.Normal("w", 0, tau=pm.Gamma("tau", 1e8, 4.2)))
    update = {"tau": lambda w: cd.Gamma(shape=1e8 + 0.5, rate=4.2 + (w.mean() ** 2 + w.var()) / 2)}
    assert_confirmed(model, variational=update)


@pytest.mark.parametrize(("log", "verdict"), [(mean_log, "confirmed"), (None, "refuted")])
def test_poisson_factorisation_with_multinomial_counts(log, verdict):
    counts, log = np.array([[2, 0, 3], [1, 4, 1]]), log or (lambda q: np.log(q.mean()))

    def declare():
        rates = pm.Gamma("u", 2, 1, shape=(2, 2))[:, None] * pm.Gamma("v", 3, 1, shape=(3, 2))
        pm.Poisson("y", rates.sum(-1), observed=counts)
        pm.Multinomial("z", counts, rates / rates.sum(-1, keepdims=True))

    updates = {
        "z": lambda u, v: cd.Multinomial(
            trials=counts, p=special.softmax(log(u)[:, None] + log(v), axis=-1)
        ),
        "u": lambda z, v: cd.Gamma(shape=2 + z.mean().sum(1), rate=1 + v.mean().sum(0)),
    }
    assert cj.check(model_of(declare), variational=updates).verdict == verdict


def factor_analysis(k):
    def declare():
        W, psi = pm.Flat("W", shape=(3, k)), pm.HalfFlat("psi", shape=3)
        pm.Normal("y", pm.Normal("z", shape=(5, k)) @ W.T, pm.math.sqrt(psi), observed=TABLE)

    return model_of(declare)


def e_step(W, psi):
    cov = np.linalg.inv(np.eye(W.shape[1]) + W.T / psi @ W)
    return cd.MultivariateNormal(mean=TABLE / psi @ W @ cov, cov=cov)


def m_step(z, least=0):
    W = TABLE.T @ z.mean() @ np.linalg.inv(z.mean().T @ z.mean() + z.cov().sum(0))
    return W, np.maximum(np.diag(TABLE.T @ TABLE - W @ z.mean().T @ TABLE) / 5, least)


@pytest.mark.parametrize("k", [1, 2])
def test_an_m_step_alone_gets_a_normal_for_each_row(k):
    assert_confirmed(factor_analysis(k), variational={("W", "psi"): m_step})


def test_a_limit_on_a_variance_that_only_the_e_step_can_make_small():
    updates = {"z": e_step, ("W", "psi"): lambda z: m_step(z, least=1e-3)}
    assert list(cj.check(factor_analysis(2), variational=updates).wrong) == ["psi"]


def poisson_lognormal():
    return model_of(lambda: pm.Poisson("y", pm.LogNormal("lam"), observed=[2, 3]))


def lognormal_bound(lam):
    prior = stats.norm.logpdf(lam.mu) - lam.sigma**2 / 2 - lam.mu
    return 5 * lam.mu - 2 * lam.mean() - np.log(12) + prior + lam.entropy()


def test_a_factor_takes_the_form_that_its_reader_needs():
    assert_confirmed(poisson_lognormal(), elbo=lognormal_bound)


def test_a_function_that_fails_on_a_factors_type_is_not_refuted():
    result = cj.check(poisson_lognormal(), elbo=lambda lam: lam.minimum)
    assert (result.verdict, "lam as a Gamma" in result.reason) == ("inconclusive", True)


def test_the_form_of_a_factor_can_be_given():
    def declare():
        pm.Normal("y", TABLE[:3] @ pm.Normal("b", shape=3), tau=pm.Gamma("tau", 3, 2), observed=Y)

    def update(b):
        squares = np.sum((Y - TABLE[:3] @ b.mean()) ** 2) + np.sum(TABLE[:3] ** 2 * b.var())
        return stats.gamma(4.5, scale=1 / (2 + squares / 2))

    model, claim = model_of(declare), {"variational": {"tau": update}}
    assert "b as a MultivariateNormal" in cj.check(model, **claim).reason
    assert_confirmed(model, **claim, factors={"b": stats.norm()})
    with pytest.raises(ValueError, match="has an update"):
        cj.check(model, **claim, factors={"tau": 1.0})
    with pytest.raises(TypeError, match="variational= or elbo="):
        cj.check(model, evidence=0.0, factors={"tau": 1.0})


def test_a_count_of_no_known_form_does_not_reach_a_function_through_its_keywords():
    def update(**others):
        k = others["k"].mean()
        return stats.gamma(4.5, scale=1 / (2 + np.sum((Y - k) ** 2) / 2))

    model = model_of(
        lambda: pm.Normal("y", pm.Poisson("k", 2), tau=pm.Gamma("tau", 3, 2), observed=Y)
    )
    assert cj.check(model, variational={"tau": update}).verdict == "inconclusive"
    assert not cj.check(model, variational={"tau": update}, factors={"k": stats.poisson(2)})


@pytest.mark.parametrize("key", ["z", "z[i]"])
def test_the_bound_of_a_probit_with_truncated_factors(key):
    x, signs = np.array([0.5, -1, 2]), np.array([1, -1, 1])
    lower, upper = np.where(signs > 0, 0, -np.inf), np.where(signs > 0, np.inf, 0)

    def declare():
        z = pm.Normal("z", x * pm.Normal("b"), initval=signs * 1.0)
        pm.Potential("y", pm.math.switch(z * signs > 0, 0, -np.inf))

    def latent(b, i=slice(None)):
        centre = x * b.mean()
        return stats.truncnorm((lower - centre)[i], (upper - centre)[i], loc=centre[i])

    def elbo(b, z):
        squares = np.sum((z.mean() - x * b.mean()) ** 2 + z.var()) + b.mean() ** 2
        squares += (1 + x @ x) * b.var()
        return b.entropy() + z.entropy().sum() - 2 * np.log(2 * np.pi) - squares / 2

    assert_confirmed(model_of(declare), variational={key: latent}, elbo=elbo)


def test_the_entropy_of_a_truncated_normal():
    def elbo(z):
        return z.entropy() - stats.halfnorm.entropy()

    def declare():
        pm.HalfFlat("z")

    result = cj.check(model_of(declare), elbo=elbo, factors={"z": stats.truncnorm(0, np.inf)})
    assert result.tests["elbo"].claimed == pytest.approx(0, abs=1e-12)


def mixed_model():
    def declare():
        u, b = pm.Normal("u", shape=2), pm.Normal("b")
        pm.Normal("y", b + u[[0, 0, 1]], tau=pm.Gamma("tau", 3, 2), observed=Y)

    return model_of(declare)


def effects(tau, columns=(0, 1, 2)):
    design = np.array([[1, 1, 0], [1, 1, 0], [1, 0, 1]])[:, columns]
    cov = np.linalg.inv(np.eye(3) + tau * design.T @ design)
    return stats.multivariate_normal(tau * cov @ design.T @ Y, cov)


def test_one_normal_for_several_unknowns():
    design = np.array([[1, 1, 0], [1, 1, 0], [1, 0, 1]])

    def squares(b):
        return np.sum((Y - design @ b.mean()) ** 2) + np.trace(design @ b.cov() @ design.T)

    def elbo(b, tau):
        prior = np.log(4) + 2 * (mean_log(tau) - tau.mean()) - np.sum(b.mean() ** 2 + b.var()) / 2
        fit = 1.5 * mean_log(tau) - tau.mean() * squares(b) / 2
        return prior + fit - 3 * np.log(2 * np.pi) + b.entropy() + tau.entropy()

    updates = {
        ("b", "u"): lambda tau: effects(tau.mean()),
        "tau": lambda b: cd.Gamma(shape=4.5, rate=2 + squares(b) / 2),
    }
    assert_confirmed(mixed_model(), variational=updates, elbo=elbo)
    swapped = {("b", "u"): lambda tau: effects(tau.mean(), (1, 2, 0))}
    assert cj.check(mixed_model(), variational=swapped).wrong


@pytest.mark.parametrize(
    ("update", "words"),
    [
        ({("b", "u"): lambda: (stats.norm(), stats.norm([0, 0]))}, "its own update"),
        ({"u[j]": lambda j: stats.norm()}, "index must be i"),
    ],
)
def test_an_update_that_cannot_be_read_says_why(update, words):
    with pytest.raises((TypeError, ValueError), match=words):
        cj.check(mixed_model(), variational=update)


def test_one_normal_as_the_gibbs_step_of_several_unknowns():
    assert_confirmed(mixed_model(), conditionals={("b", "u"): lambda tau: effects(tau)})
    assert cj.check(mixed_model(), conditionals={("u", "b"): lambda tau: effects(tau)}).wrong


def test_bernoulli_labels_arrive_as_a_bernoulli():
    model = model_of(
        lambda: pm.Normal("y", pm.Bernoulli("z", pm.Beta("w", 1, 1), shape=3), observed=Y)
    )
    assert_confirmed(model, variational={"w": lambda z: stats.beta(1 + z.p.sum(), 4 - z.p.sum())})


@pytest.mark.parametrize("wrong_at", [None, 7, 18, 31])
def test_every_entry_is_tested(wrong_at):
    y = np.random.default_rng(0).normal(size=40)

    def declare():
        spins = 2 * pm.Bernoulli("z", 0.5, shape=40) - 1
        pm.Potential("ring", (spins * spins[np.arange(40) - 1]).sum() / 2 + y @ spins)

    def update(i, z):
        neighbours = 2 * z.p[[i - 1, (i + 1) % 40]] - 1
        return stats.bernoulli(special.expit(neighbours.sum() + 2 * y[i] + 1e-5 * (i == wrong_at)))

    assert bool(cj.check(model_of(declare), variational={"z[i]": update})) == (wrong_at is None)


@pytest.mark.parametrize(("power", "verdict"), [(1, "confirmed"), (1.1, "refuted")])
def test_counts_that_each_have_a_range_of_their_own(power, verdict):
    totals = np.array([4, 3, 6, 2, 9])

    def declare():
        rates, share = pm.Gamma("rates", 2, 1, shape=2), pm.DiscreteUniform("share", 0, totals)
        for k, counts in enumerate([share, totals - share]):
            pm.Potential(f"source {k}", pm.logp(pm.Poisson.dist(rates[k]), counts).sum())

    step = {"share": lambda rates: stats.binom(totals, 1 / (1 + (rates[1] / rates[0]) ** power))}
    assert cj.check(model_of(declare), conditionals=step).verdict == verdict


def test_a_covariance_that_all_rows_share_stays_shared():
    def textbook(z):
        W = TABLE.T @ z.mean() @ np.linalg.inv(z.mean().T @ z.mean() + 5 * z.cov()[0])
        return W, np.diag(TABLE.T @ TABLE - W @ z.mean().T @ TABLE) / 5

    for others in ({}, {"z": e_step}):
        assert_confirmed(factor_analysis(2), variational={("W", "psi"): textbook, **others})


def test_an_update_that_relies_on_a_fixed_shape_is_told_so():
    def q_tau(mu):
        return cd.Gamma(shape=4.5, rate=2 + np.sum((Y - mu.mean()) ** 2 + mu.var()) / 2)

    def q_mu(tau):
        precision = 1 + 3 * 4.5 / tau.rate
        return stats.norm(4.5 / tau.rate * Y.sum() / precision, precision**-0.5)

    model = model_of(lambda: pm.Normal("y", pm.Normal("mu"), tau=pm.Gamma("tau", 3, 2), observed=Y))
    assert "never changes" in cj.check(model, variational={"tau": q_tau, "mu": q_mu}).reason


def test_a_method_that_is_read_as_an_attribute_is_no_refutation():
    updates = {("b", "u"): lambda tau: effects(tau.mean()), "tau": lambda b: stats.gamma(2 * b.cov)}
    part = cj.check(mixed_model(), variational=updates).parts["tau"]
    assert (part.verdict, "MultivariateNormal" in part.reason) == ("inconclusive", True)


def test_an_update_that_takes_its_own_factor_is_pointed_to_entries():
    with pytest.raises(TypeError, match=r"'u\[i\]'"):
        cj.check(mixed_model(), variational={"u": lambda u: u})

"""Metropolis-Hastings ratios, whole sweeps, and calibration on a model."""

import math

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import conjugate as cj
from conjugate.testing import assert_confirmed
from tests.support.models import model_of

Y = np.array([4.1, 5.6, 3.2])


def log_p(x, shape=3):
    return (shape - 1) * np.log(x) - 2 * x


def walk(x):
    return stats.norm(x, 0.5)


def log_walk(x):
    return stats.lognorm(0.5, scale=x)


@pytest.mark.parametrize(
    ("proposal", "ratio", "words"),
    [
        (walk, lambda proposed, x: log_p(proposed) - log_p(x), None),
        (walk, lambda proposed, x: np.minimum(0, log_p(proposed) - log_p(x)), None),
        (
            lambda: stats.expon(),
            lambda proposed, x: log_p(proposed) - log_p(x) + proposed - x,
            None,
        ),
        (walk, lambda proposed, x: log_p(proposed, 3.000003) - log_p(x, 3.000003), "too "),
        (walk, lambda proposed, x: log_p(proposed, 4) - log_p(x, 4), "has a Jacobian"),
        (walk, lambda proposed, x: log_p(proposed) - log_p(x) + 0.1, "no free constant"),
        (walk, lambda proposed, x: log_p(x) - log_p(proposed), "upside down"),
        (log_walk, lambda proposed, x: log_p(proposed, 2) - log_p(x, 2), "wrong sign"),
        (
            lambda x: stats.truncnorm(-x, np.inf, x),
            lambda proposed, x: log_p(proposed) - log_p(x),
            "leaves out the proposal's term",
        ),
    ],
)
def test_acceptance_ratios(proposal, ratio, words):
    result = cj.check(model_of(lambda: pm.Gamma("x", 3, 2)), metropolis={"x": (proposal, ratio)})
    assert result.verdict == ("refuted" if words else "confirmed"), result
    assert (words or "is right") in result.reason


@pytest.mark.parametrize(
    ("proposal", "ratio", "words"),
    [
        (walk, lambda proposed, x: x - proposed, "a move that the model rules out"),
        (lambda x: stats.uniform(x - 0.3, 0.61), None, "a move that cannot be reversed"),
        (lambda x: stats.truncnorm(-x / 0.05, np.inf, x, 0.05), None, "too "),
        (
            walk,
            lambda proposed, x: max(x - proposed, -10) if proposed > 0 else -np.inf,
            "too large",
        ),
    ],
)
def test_a_ratio_that_is_wrong_only_at_the_edges(proposal, ratio, words):
    def symmetric(proposed, x):
        return x - proposed if proposed > 0 else -np.inf

    model = model_of(lambda: pm.Exponential("x", 1))
    assert_confirmed(model, metropolis={"x": (walk, symmetric)}, collapsed=["x"])
    assert words in cj.check(model, metropolis={"x": (proposal, ratio or symmetric)}).reason


def test_a_ratio_for_each_entry_and_for_all_inputs():
    def build(shape):
        return model_of(lambda: pm.Gamma("x", shape, 2))

    def ratio(proposed, x, i, shape):
        return log_p(proposed, shape[i]) - log_p(x[i], shape[i])

    steps = {"x[i]": (lambda x, i: walk(x[i]), ratio)}
    assert_confirmed(build, inputs={"shape": cj.domains.POSITIVE.over(2)}, metropolis=steps)


def log_joint(mu, tau):
    prior = stats.norm(0, 10).logpdf(mu) + stats.gamma(3, scale=0.5).logpdf(tau)
    return prior + stats.norm(mu, tau**-0.5).logpdf(Y).sum() if tau > 0 else -np.inf


def test_a_ratio_for_a_block():
    def plain(proposed, mu, tau):
        return log_joint(**proposed) - log_joint(mu, tau)

    def corrected(proposed, mu, tau):
        return plain(proposed, mu, tau) + np.log(proposed["tau"] / tau)

    def together(mu, tau):
        return stats.multivariate_normal([tau, mu], [[0.2, 0.1], [0.1, 1.0]])

    def apart(mu, tau):
        return stats.lognorm(0.5, scale=tau), stats.norm(mu)

    model = model_of(semi_conjugate)
    assert_confirmed(model, metropolis={("tau", "mu"): (together, plain)})
    assert_confirmed(model, metropolis={("tau", "mu"): (apart, corrected)})
    result = cj.check(model, metropolis={("tau", "mu"): (apart, plain)})
    assert "leaves out the proposal's term" in result.reason
    assert cj.check(model, metropolis={("tau", "mu"): (together, corrected)}).verdict == "refuted"


def semi_conjugate():
    pm.Normal("y", pm.Normal("mu", 0, 10), tau=pm.Gamma("tau", 3, 2), observed=Y)


def gibbs(shift=0.0, shape=4.5):
    def sweep(rng, tau, y):
        precision = 0.01 + 3 * tau
        mu = rng.normal(tau * y.sum() / precision + shift * precision**-0.5, precision**-0.5)
        return {"mu": mu, "tau": rng.gamma(shape, 1 / (2 + ((y - mu) ** 2).sum() / 2))}

    return sweep


def test_a_sweep_is_seen_to_shift_by_a_seventh_of_a_posterior_sd():
    model = model_of(semi_conjugate)
    assert assert_confirmed(model, sweep=gibbs()).sampler.smallest_shift <= 0.15
    assert "mu are too high" in cj.check(model, sweep=gibbs(shift=0.15)).reason
    assert "tau are too low" in cj.check(model, sweep=gibbs(shape=4)).reason


def test_a_sweep_that_ignores_the_data_is_refuted():
    def sweep(rng, y):
        return {"mu": rng.normal(0, 10), "tau": rng.gamma(3, 0.5)}

    assert cj.check(model_of(semi_conjugate), sweep=sweep).verdict == "refuted"


def test_a_sweep_that_leaves_an_unknown_unmoved_is_inconclusive():
    result = cj.check(
        model_of(semi_conjugate), sweep=lambda rng, tau, y: {"mu": gibbs()(rng, tau, y)["mu"]}
    )
    assert (result.verdict, "never moves tau" in result.reason) == ("inconclusive", True)


def test_a_sweep_that_holds_its_own_data_starts_from_exact_draws_or_is_declined():
    flat = model_of(lambda: pm.Normal("y", pm.Flat("mu"), 1, observed=Y))
    result = assert_confirmed(flat, sweep=lambda rng: {"mu": rng.normal(Y.mean(), 3**-0.5)})
    assert "from exact posterior draws" in result.reason
    assert not cj.check(flat, sweep=lambda rng: {"mu": rng.normal(Y.mean(), 1 / 3)})
    result = cj.check(model_of(semi_conjugate), sweep=lambda rng, tau: gibbs()(rng, tau, Y))
    assert (result.verdict, "does not take the observed y" in result.reason) == (
        "inconclusive",
        True,
    )


def test_data_that_are_also_covariates_refute_no_sweep():
    series = np.array([0.3, 1.1, 0.7, 1.9, 1.2, 2.4, 1.6])

    def sweep(rng, y):
        lags = np.r_[series[0], y[:-1]]
        return {"b": rng.normal(lags @ y / (1 + lags @ lags), (1 + lags @ lags) ** -0.5)}

    model = model_of(lambda: pm.Normal("y", pm.Normal("b") * series[:-1], 1, observed=series[1:]))
    assert cj.check(model, sweep=sweep).verdict != "refuted"


def test_calibration_on_a_model():
    model = model_of(lambda: pm.Poisson("y", pm.Gamma("lam", 3, 2), observed=[1, 4]))
    right, blind = (
        lambda y, rng: {"lam": rng.gamma(3 + y.sum(), 1 / 4, 200)},
        lambda y, rng: {"lam": rng.gamma(3, 1 / 2, 200)},
    )
    assert cj.calibrate(model, right, simulations=600)
    assert "log likelihood" in cj.calibrate(model, blind, simulations=600).reason
    with pytest.raises(ValueError, match="prior of x is improper"):
        cj.calibrate(model_of(lambda: pm.Flat("x")), right)


def test_a_block_proposal_may_be_a_tuple_of_unlike_shapes():
    model = model_of(lambda: pm.Normal("b", pm.Normal("a"), shape=2))

    def log_p(a, b):
        return stats.norm.logpdf(a) + stats.norm(a).logpdf(b).sum()

    def ratio(proposed, a, b):
        return log_p(**proposed) - log_p(a, b)

    step = (lambda a, b: (stats.norm(b), stats.norm(a)), ratio)
    assert_confirmed(model, metropolis={("b", "a"): step})


def test_barkers_rule_is_named():
    def barker(proposed, x):
        return special.log_expit(log_p(proposed) - log_p(x))

    result = cj.check(model_of(lambda: pm.Gamma("x", 3, 2)), metropolis={"x": (walk, barker)})
    assert "Barker's rule" in result.reason


@pytest.mark.parametrize(("power", "verdict"), [(1, "confirmed"), (1.00001, "refuted")])
@pytest.mark.parametrize("shape", [(), (2,)])
def test_a_proposal_that_only_pymc_has(shape, power, verdict):
    def ratio(proposed, r):
        jacobian = np.log(proposed * (1 - proposed) / (r * (1 - r)))
        return np.sum(
            stats.beta.logpdf(proposed, 2, 3) - stats.beta.logpdf(r, 2, 3) + power * jacobian
        )

    step = {"r": (lambda r: pm.LogitNormal.dist(special.logit(r), 0.5), ratio)}
    result = cj.check(model_of(lambda: pm.Beta("r", 2, 3, shape=shape)), metropolis=step)
    assert result.verdict == verdict, result


def test_a_proposal_that_returns_a_draw():
    def plain(proposed, x):
        return log_p(proposed) - log_p(x)

    def check(proposal):
        return cj.check(model_of(lambda: pm.Gamma("x", 3, 2)), metropolis={"x": (proposal, plain)})

    assert check(lambda x, rng: x + 0.3 * rng.normal())
    assert "leaves out the proposal's term" in check(lambda x, rng: rng.normal(x + 0.1)).reason
    assert "leaves out the proposal's term" in check(lambda x, rng: rng.gamma(9, x / 9)).reason


@pytest.mark.parametrize(
    "proposal",
    [
        lambda x, rng: x + rng.normal() * rng.exponential(),
        lambda x, rng: x + math.sinh(rng.normal()),
        lambda x: x + pm.Normal.dist(),
        lambda x: pm.Censored.dist(pm.Normal.dist(x), 1, None),
    ],
)
def test_a_proposal_whose_density_is_not_known_is_declined(proposal):
    step = {"x": (proposal, lambda proposed, x: log_p(proposed) - log_p(x))}
    result = cj.check(model_of(lambda: pm.Gamma("x", 3, 2)), metropolis=step)
    assert (result.verdict, "proposal" in result.reason) == ("inconclusive", True)


@pytest.mark.parametrize(
    "proposal", [lambda x: stats.norm(x, -1), lambda x: pm.Laplace.dist(x, -1.0)]
)
def test_a_proposal_with_impossible_parameters_is_refuted(proposal):
    step = {"x": (proposal, lambda proposed, x: log_p(proposed) - log_p(x))}
    result = cj.check(model_of(lambda: pm.Gamma("x", 3, 2)), metropolis=step)
    assert (result.verdict, "impossible parameters" in result.reason) == ("refuted", True)


def test_a_proposal_that_draws_a_block():
    def ratio(proposed, mu, tau):
        return log_joint(**proposed) - log_joint(mu, tau)

    def step(pull):
        return {
            ("tau", "mu"): (lambda mu, tau, rng: (rng.normal(tau), rng.normal(pull * mu)), ratio)
        }

    assert_confirmed(model_of(semi_conjugate), metropolis=step(1))
    assert cj.check(model_of(semi_conjugate), metropolis=step(0.9)).verdict == "refuted"

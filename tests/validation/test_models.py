"""Marginals, joint densities and draws, held against users' PyMC models."""

import math

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import conjugate as cj
from conjugate.distributions import Beta, Categorical, Gamma, Normal

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

V = np.array([[2.0, 0.5], [0.5, 1.0]])
NEW_SCALE = np.array([[1, -1 / 3], [-1 / 3, 11 / 36]])
COV = np.array([[2, -1], [-1, 2]]) / 3
DATA = np.array([1.0, 2.0, 6.0])


def built(write_model):
    with pm.Model() as model:
        write_model()
    return model


def density_check(write_model, distribution):
    return cj.check(built(write_model), claim={"x": distribution}, method="density")


def coin():
    pm.Binomial("y", 10, 1 - pm.Beta("x", 2, 3), observed=3)


def waits():
    pm.Exponential("y", pm.Gamma("x", 1, 1), observed=[20.0] * 10)


def location(offset=0.0):
    pm.Normal("y", pm.Flat("x"), 2, observed=offset + np.array([-1, 0, 1, 2]))


def bound():
    pm.Uniform("y", 0, pm.Pareto("x", 2.5, 1), observed=[3.0, 7.25])


def two_slopes():
    pm.Normal("y", pm.Normal("x", shape=2).sum(), observed=3.0)


def two_coins():
    pm.Binomial("y", 10, pm.Beta("x", 1, 1, shape=2), observed=[3, 8])


def dice():
    pm.Multinomial("y", 12, pm.Dirichlet("x", np.ones(3)), observed=[3, 4, 5])


def precision(nu=4):
    pm.MvNormal("y", np.zeros(2), tau=pm.Wishart("x", nu, V), observed=[[1.0, 2.0]])


def censored(limit, shape):
    pm.Censored(
        "y", pm.Exponential.dist(pm.Gamma("x", shape, shape)), upper=limit, observed=[limit]
    )


def truncated():
    pm.TruncatedNormal("x", 0, 1, upper=500)


def thinned():
    pm.Binomial("y", pm.Poisson("x", 10), 0.3, observed=4)


def angle(prior):
    pm.Potential("y", 3 * pt.cos(prior - 3))


def sorted_pair():
    x = pm.Uniform("x", 0, 1, shape=2, initval=[0.2, 0.8])
    pm.Potential("order", pt.switch(x[0] < x[1], 0, -np.inf))


RIGHT = {
    "ours": (coin, Beta(alpha=9, beta=6)),
    "frozen": (waits, stats.gamma(11, scale=1 / 201)),
    "new kind": (location, stats.Normal(mu=0.5, sigma=1)),
    "far from 0": (lambda: location(1e6), stats.norm(1e6 + 0.5)),
    "drifted by rounding": (waits, Gamma(shape=11 * (1 + 1e-12), rate=201)),
    "pareto": (bound, stats.pareto(4.5, scale=7.25)),
    "multivariate": (two_slopes, stats.multivariate_normal([1, 1], COV)),
    "batch": (two_coins, stats.beta([4, 9], [8, 3])),
    "list": (two_coins, [stats.beta(4, 8), Beta(alpha=9, beta=3)]),
    "repeated": (lambda: pm.Normal("x", 1, 2, shape=(2, 3)), stats.norm(1, 2)),
    "dirichlet": (dice, stats.dirichlet([4, 5, 6])),
    "wishart": (precision, stats.wishart(5, NEW_SCALE)),
    "censored": (lambda: censored(5.0, 2), stats.gamma(2, scale=1 / 7)),
    "truncated": (truncated, stats.truncnorm(-np.inf, 500)),
    "flat": (lambda: pm.Uniform("x", 0.1, 0.7), stats.uniform(0.1, 0.6)),
    "count": (thinned, stats.poisson(7, loc=4)),
    "angle": (lambda: angle(pm.Uniform("x", -np.pi, np.pi)), stats.vonmises(3, loc=3)),
    "angle from 0": (lambda: angle(pm.Uniform("x", 0, 2 * np.pi)), stats.vonmises(3, loc=3)),
    "vague": (lambda: pm.Gamma("x", 1e-3, 1e-3), stats.gamma(1e-3, scale=1e3)),
    "millions": (
        lambda: pm.Binomial("y", 5 * 10**6, pm.Beta("x", 1, 1), observed=10**6),
        stats.beta(1e6 + 1, 4e6 + 1),
    ),
}


@pytest.mark.parametrize("case", RIGHT)
def test_right_marginals_are_confirmed(case):
    result = density_check(*RIGHT[case])
    assert result.verdict == "confirmed", result


# Each row: the model, a wrong claim, and the true value of just the parameters that it gets wrong.
WRONG = {
    "jacobian": (coin, stats.beta(10, 7), {"alpha": 9, "beta": 6}),
    "1e-6 in a shape": (coin, Beta(alpha=9, beta=6 * (1 + 1e-6)), {"beta": 6}),
    "rate for scale": (waits, stats.gamma(11, scale=201), {"rate": 201}),
    "1e-6 of an sd": (lambda: location(1e6), stats.norm(1e6 + 0.5 + 1e-6), {"mean": 1e6 + 0.5}),
    "1e-6 in an sd": (location, stats.Normal(mu=0.5, sigma=1 + 1e-6), {"sd": 1}),
    "support too small": (bound, stats.pareto(4.5, scale=7.25 + 1e-6), {"minimum": 7.25}),
    "support too large": (bound, stats.pareto(4.5, scale=7.25 - 1e-6), {"minimum": 7.25}),
    "cut off far out": (location, stats.truncnorm(-np.inf, 900, 0.5), {}),
    "not cut off": (truncated, Normal(mean=0, sd=1), {}),
    "another family": (location, stats.t(1e7, 0.5), {}),
    "covariance": (two_slopes, stats.multivariate_normal([1, 1], abs(COV)), {"cov": COV}),
    "one of a batch": (two_coins, stats.beta([4, 9], [8, 2]), {"beta": [8, 3]}),
    "dirichlet": (dice, stats.dirichlet([4, 5, 5]), {"alpha": [4, 5, 6]}),
    "whole df": (precision, stats.wishart(6, NEW_SCALE), {"df": 5}),
    "df too small": (precision, stats.wishart(4.5, NEW_SCALE), {"df": 5}),
    "fractional df and scale": (precision, stats.wishart(5.5, V), {"df": 5, "scale": NEW_SCALE}),
    "censored": (lambda: censored(5.0, 2), stats.gamma(3, scale=1 / 7), {"shape": 2}),
    "count": (thinned, stats.poisson(7), {}),
    "impossible": (coin, stats.beta(-1, 6), {}),
}


@pytest.mark.parametrize("case", WRONG)
def test_wrong_marginals_are_refuted_and_named(case):
    write_model, distribution, actual = WRONG[case]
    result = density_check(write_model, distribution)
    assert result.verdict == "refuted", result
    assert result.wrong.keys() == actual.keys(), result
    for name, value in actual.items():
        assert_allclose(result.wrong[name].actual, value, rtol=1e-9)


def test_the_diagnosis_reads_well():
    text = repr(density_check(waits, stats.gamma(11, scale=201)))
    assert "actual 201 (the reciprocal, as with rate for scale)" in text
    assert density_check(*WRONG["covariance"][:2]).wrong["cov"].entries == ((0, 1),)


@pytest.mark.parametrize(
    ("write_model", "distribution", "cause"),
    [
        (lambda: precision(4.5), stats.wishart(5.5, NEW_SCALE), "0.5 degrees of freedom"),
        (lambda: censored(744.0, 1e6), Gamma(shape=1e6, rate=1e6 + 744), "pm.Censored"),
        (lambda: censored(900.0, 1e6), Gamma(shape=1e6, rate=1e6 + 900), "pm.Censored"),
        (lambda: location(1e13), stats.norm(np.nextafter(1e13 + 0.5, 0)), "ounding"),
    ],
)
def test_faults_of_pymc_and_rounding_never_refute(write_model, distribution, cause):
    method = "density" if cause == "ounding" else "both"
    result = cj.check(built(write_model), claim={"x": distribution}, method=method)
    assert result.verdict == "inconclusive", result
    assert cause in result.reason


def test_a_parameter_that_was_rounded_to_float32_is_confirmed_to_its_digits():
    result = density_check(waits, stats.gamma(11, scale=np.float32(1 / 201)))
    assert (result.verdict, result.density.digits) == ("confirmed", 7)


def test_the_df_that_pymc_holds_is_printed():
    assert (
        "nu = 4 for x"
        in density_check(lambda: precision(4.5), stats.wishart(5, NEW_SCALE)).notes[0]
    )


def test_potentials_count():
    def write_model():
        coin()
        pm.Potential("bonus", pt.log(pm.modelcontext(None)["x"]))

    assert not density_check(write_model, stats.beta(9, 6))
    result = density_check(write_model, stats.beta(10, 6))
    assert result
    assert "bonus" in result.notes[0]


@pytest.fixture(scope="module")
def normal_model():
    with pm.Model(coords={"row": list("abc")}) as model:
        variance = pm.InverseGamma("variance", 2, 2, initval=3.0)
        sd = pm.Deterministic("sd", pt.sqrt(variance))
        mu = pm.Normal("mu", 0, sd)
        pm.Deterministic("residual", DATA - mu, dims="row")
        pm.Normal("y", mu, sd, observed=DATA, dims="row")
    return model


def kernel(mu, variance, scale=12.375):
    return -5 * math.log(variance) - (scale + 2 * (mu - 2.25) ** 2) / variance


JOINTS = {
    "scipy": (
        lambda mu, variance: stats.normal_inverse_gamma.logpdf(mu, variance, 2.25, 4, 3.5, 12.375),
        True,
    ),
    "kernel that raises outside": (kernel, True),
    "log of a density that underflows": (lambda **at: np.log(np.exp(kernel(**at))), True),
    "1e-6 in the scale": (lambda **at: kernel(**at, scale=12.375 * (1 + 1e-6)), False),
    "with a Jacobian": (lambda mu, variance: kernel(mu, variance) + np.log(variance), False),
    "cut off far out": (lambda mu, variance: kernel(mu, variance) if mu < 1e4 else -np.inf, False),
    "domain left unsaid": (lambda mu, variance: kernel(mu, abs(variance)), True),
}


@pytest.mark.parametrize("case", JOINTS)
def test_joint_densities(normal_model, case):
    claim, right = JOINTS[case]
    result = cj.check(normal_model, claim=claim)
    assert result.verdict == ("confirmed" if right else "refuted"), result
    assert result.sampler is None


def test_a_joint_density_need_not_be_conjugate():
    with pm.Model() as model:
        pm.Binomial("y", 5, pm.math.sigmoid(pm.Normal("b") * DATA), observed=[1, 2, 5])

    def claim(b, trials=5):
        return (b * DATA * [1, 2, 5] - trials * np.logaddexp(0, b * DATA)).sum() - b**2 / 2

    assert cj.check(model, claim=claim)
    assert cj.check(model, claim=lambda b: claim(b, 4)).verdict == "refuted"


def test_a_joint_densitys_edge_is_compared_exactly():
    def claim(edge):
        return lambda x: -5.5 * np.log(x) if x >= edge else -np.inf

    assert cj.check(built(bound), claim=claim(7.25))
    assert "too large" in cj.check(built(bound), claim=claim(7.25 - 1e-9)).reason
    assert "too small" in cj.check(built(bound), claim=claim(7.25 + 1e-9)).reason


def test_an_unstable_joint_density_is_not_refuted():
    y = 1e8 + np.array([-1, 0, 1, 2])
    result = cj.check(
        built(lambda: location(1e8)),
        claim=lambda x: -((y**2).sum() - 2 * x * y.sum() + 4 * x**2) / 8,
    )
    assert result.verdict == "inconclusive", result
    assert "unstable" in result.reason


def test_an_exception_is_reported_with_its_input(normal_model):
    result = cj.check(normal_model, claim=lambda mu, variance: [0.0][int(mu > 3)])
    assert result.verdict == "refuted"
    assert all(words in result.reason for words in ("IndexError", "test_models.py", "mu="))


def test_draws_are_judged_against_a_claim_or_the_solution():
    model, rng = built(two_coins), np.random.default_rng(0)
    right = {"x": rng.beta([4, 9], [8, 3], (4, 1000, 2))}
    assert cj.check(model, draws=right)
    assert cj.check(model, draws=right, claim={"x": [stats.beta(4, 8), stats.beta(9, 3)]})
    prior = {"x": rng.random((4, 1000, 2))}
    assert cj.check(model, draws=prior).verdict == "refuted"


def test_marginals_of_unknowns_and_deterministics_get_both_tests(normal_model):
    before = list(normal_model.named_vars), dict(normal_model.rvs_to_transforms)
    spread = (12.375 / 14) ** 0.5
    claim = {
        "variance": stats.invgamma(3.5, scale=12.375),
        "residual": stats.t(7, DATA - 2.25, spread),
    }
    result = cj.check(normal_model, claim=claim)
    assert result, result
    assert result.density.outcome == result.sampler.outcome == "passes"
    assert list(result.trace["posterior"]["residual"].coords["row"].values) == ["a", "b", "c"]
    assert before == (list(normal_model.named_vars), dict(normal_model.rvs_to_transforms))


@pytest.mark.parametrize(
    ("write_model", "distribution"),
    [
        (lambda: pm.Normal("y", pm.Bernoulli("x", 0.3), observed=0.5), stats.bernoulli(0.3)),
        (bound, stats.pareto(4.5, scale=7.25)),
    ],
    ids=["a discrete unknown", "an edge set by the data"],
)
def test_both_tests_confirm(write_model, distribution):
    result = cj.check(built(write_model), claim={"x": distribution})
    assert result, result
    assert result.sampler.outcome == result.density.outcome == "passes"


def test_each_kind_of_unknown_gets_a_step_method():
    def write_model():
        pm.Categorical("label", [0.2, 0.3, 0.5])
        thinned()
        pm.Gamma("rate", 3, 2)

    claim = {
        "label": Categorical(p=[0.2, 0.3, 0.5]),
        "x": stats.poisson(7, loc=4),
        "rate": stats.gamma(3, scale=0.5),
    }
    assert (result := cj.check(built(write_model), claim=claim)), result


@pytest.mark.parametrize(
    ("write_model", "arguments", "error", "message"),
    [
        (coin, {"claim": {"p": stats.beta(1, 1)}}, ValueError, r"'p', which .* among \['x'\]"),
        (coin, {"claim": {"y": stats.beta(1, 1)}}, ValueError, "not an unknown"),
        (
            sorted_pair,
            {"claim": {"x": stats.beta([1, 2], [2, 1])}, "method": "density"},
            ValueError,
            "depend",
        ),
        (coin, {"claim": {}}, ValueError, "empty"),
        (coin, {"claim": 0.5}, TypeError, "must be a dict"),
        (coin, {"claim": {"x": stats.beta}}, TypeError, "with its parameters"),
        (coin, {"claim": {"x": stats.beta([1, 2], 1)}}, ValueError, r"shape \(2,\), but"),
        (coin, {"claim": {"x": stats.poisson(1)}}, TypeError, "x is continuous"),
        (coin, {"claim": lambda p: 0.0}, TypeError, "claim takes p"),
        (coin, {"claim": lambda: 0.0}, TypeError, "does not take x"),
        (coin, {"claim": lambda x: stats.beta(1, 1)}, TypeError, "returns one number"),
        (coin, {"claim": lambda x: 0.0, "method": "mcmc"}, ValueError, "rest on the density"),
        (coin, {"claim": lambda x: 0.0, "draws": {}}, TypeError, "judged alone"),
        (coin, {"method": "density"}, ValueError, "no claim="),
        (truncated, {}, ValueError, "pass claim= or conditionals="),
    ],
)
def test_usage_errors(write_model, arguments, error, message):
    with pytest.raises(error, match=message):
        cj.check(built(write_model), **arguments)


def test_each_entry_of_a_solved_vector_is_judged_against_its_exact_marginal():
    alpha = cj.solve(built(dice)).marginal("x").alpha
    assert density_check(dice, stats.beta(alpha, alpha.sum() - alpha))
    assert list(density_check(dice, stats.beta(alpha, alpha.sum())).wrong) == ["beta"]


def test_a_constant_that_pymc_rounds_refutes_no_right_claim():
    with pm.Model() as model:
        pm.Geometric("k", p=1e-8)
    right, wrong = ({"k": stats.nbinom(1, p, loc=1)} for p in (1e-8, 1.0001e-8))
    assert cj.check(model, claim=right, method="density").verdict != "refuted"
    assert cj.check(model, claim=wrong, method="density").verdict == "refuted"


@pytest.mark.parametrize("name", ["long", "single", "(a, b)"])
def test_an_unknown_may_have_a_name_that_numpy_reads_as_a_type(name):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma(name, 2, 1), observed=3)
    assert cj.check(model, claim={name: stats.gamma(5, scale=0.5)}, method="density")

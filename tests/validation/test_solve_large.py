"""`solve` on large normal models, against a Kalman smoother and dense linear algebra."""

import pickle

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pytensor import wrap_py
from pytensor.gradient import zero_grad
from scipy import linalg, stats

import conjugate as cj
from conjugate.validation.recognition import roots
from conjugate.validation.solving import NotConjugateError
from conjugate.validation.solving.solver import try_solve
from mcmc_models.density.density import Density

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

N = 1200
Y = np.random.default_rng(1).normal(size=5000).cumsum() / 3


def built(write_model, *arguments):
    with pm.Model() as model:
        write_model(*arguments)
    return model


def kalman(y, transition, step_cov, design, noise_cov, mean, cov):
    """The smoothed means and covariances (Rauch, Tung and Striebel 1965), and the log evidence."""
    filtered, predicted, evidence = [], [], 0.0
    for row in y:
        predicted.append((mean, cov))
        spread = design @ cov @ design.T + noise_cov
        gain, surprise = np.linalg.solve(spread, design @ cov).T, row - design @ mean
        square = surprise @ np.linalg.solve(spread, surprise)
        evidence -= (square + np.linalg.slogdet(2 * np.pi * spread)[1]) / 2
        mean, cov = mean + gain @ surprise, cov - gain @ spread @ gain.T
        filtered.append((mean, cov))
        mean, cov = transition @ mean, transition @ cov @ transition.T + step_cov
    smoothed = [filtered[-1]]
    for (mean, cov), (next_mean, next_cov) in zip(filtered[-2::-1], predicted[:0:-1], strict=True):
        back, (later_mean, later_cov) = np.linalg.solve(next_cov, transition @ cov).T, smoothed[-1]
        smoothed.append(
            (mean + back @ (later_mean - next_mean), cov + back @ (later_cov - next_cov) @ back.T)
        )
    means, covs = map(np.array, zip(*smoothed[::-1], strict=True))
    return means, np.sqrt(np.einsum("tii->ti", covs)), evidence


def chain(steps=N, sd=1.0):
    start = pm.Normal.dist(2, 7 * sd)
    x = pm.GaussianRandomWalk("x", sigma=0.3 * sd, init_dist=start, shape=steps)
    pm.Normal("y", x, 1.5 * sd, observed=Y[:steps])
    return x


def smoothed_chain(steps):
    one = np.eye(1)
    mean, sd, evidence = kalman(Y[:steps, None], one, 0.09 * one, one, 2.25 * one, [2.0], 49 * one)
    return mean[:, 0], sd[:, 0], evidence


def assert_moments(distribution, mean, sd, rtol=1e-9):
    assert_allclose((distribution.mean() - mean) / sd, 0, atol=rtol)
    assert_allclose(distribution.sd(), sd, rtol=rtol)


def test_a_chain_of_5000_steps():
    solution = pickle.loads(pickle.dumps(cj.solve(built(chain, 5000))))
    mean, sd, evidence = smoothed_chain(5000)
    assert_moments(solution.marginal("x"), mean, sd)
    assert abs(solution.log_evidence - evidence) < min(1e-8, solution.log_evidence_error + 1e-10)
    with pytest.raises(ValueError, match="not independent"):
        cj.compare(solution.marginal("x")[0], solution.marginal("x")[1])


def test_a_chain_with_a_vector_state():
    transition, design = np.array([[0.9, 0.3], [-0.2, 0.7]]), np.array([[1.0, -0.5]])
    step_cov = np.array([[0.3, 0.1], [0.1, 0.2]])
    with pm.Model() as model:
        x = pm.Flat("x", shape=(N, 2))
        pm.Potential("start", pm.logp(pm.Normal.dist(1, 2), x[0]))
        pm.Potential("steps", pm.logp(pm.MvNormal.dist(x[:-1] @ transition.T, step_cov), x[1:]))
        pm.Normal("y", x @ design.T, 1.5, observed=Y[:N, None])
    mean, sd, _ = kalman(Y[:N, None], transition, step_cov, design, 2.25, [1, 1], 4 * np.eye(2))
    assert_moments(cj.solve(model).marginal("x"), mean, sd)


def test_an_autoregression():
    with pm.Model() as model:
        x = pm.AR("x", [0.8], sigma=0.5, init_dist=pm.Normal.dist(0, 2, shape=1), shape=N)
        pm.Normal("y", x, 1.5, observed=Y[:N])
    one, solution = np.eye(1), cj.solve(model)
    mean, sd, evidence = kalman(Y[:N, None], 0.8 * one, 0.25, one, 2.25, [0.0], 4 * one)
    assert_moments(solution.marginal("x"), mean[:, 0], sd[:, 0])
    assert_allclose(solution.log_evidence, evidence, rtol=1e-11)


def differences(first, second):
    return np.eye(N)[first] - np.eye(N)[second]


GRID, RNG = np.arange(N).reshape(30, 40), np.random.default_rng(2)
# Each row of a matrix is a combination of the entries that the prior keeps near 0.
PENALTIES = {
    "band": lambda: np.diff(np.eye(N), 7, axis=0) / 30,
    "lattice": lambda: np.vstack(
        [differences(g[1:].ravel(), g[:-1].ravel()) for g in (GRID, GRID.T)]
    ),
    "tree": lambda: differences(np.arange(1, N), np.arange(N - 1) // 3),
    "shuffled ring": lambda: differences(np.arange(N) * 371 % N, np.arange(1, N + 1) * 371 % N),
    "hubs": lambda: np.vstack([differences(np.arange(5, N), np.arange(5, N) % k) for k in (2, 5)]),
    "rows of 40": lambda: (
        np.kron(np.eye(N // 20), np.ones(20))[:-1]
        + np.kron(np.eye(N // 20), np.linspace(-1, 2, 20))[1:]
    ),
}


@pytest.mark.parametrize("case", PENALTIES)
def test_sparse_patterns(case):
    penalty = PENALTIES[case]()
    rows, columns = np.nonzero(penalty)
    with pm.Model() as model:
        x = pm.Normal("x", Y[:N], 1.5)
        sums = pt.zeros(len(penalty))[rows].inc(penalty[rows, columns] * x[columns])
        pm.Normal("near", sums, 0.5, observed=np.zeros(len(penalty)))
    precision = np.eye(N) / 2.25 + 4 * penalty.T @ penalty
    cov, solution = np.linalg.inv(precision), cj.solve(model)
    mean = cov @ Y[:N] / 2.25
    assert_moments(solution.marginal("x"), mean, np.sqrt(np.diag(cov)))
    whitened = (solution.sample(50, rng=0)["x"] - mean) @ np.linalg.cholesky(precision)
    assert stats.kstest(whitened.ravel(), "norm").pvalue > 1e-4
    oracle = stats.multivariate_normal(mean, stats.Covariance.from_precision(precision))
    assert_allclose(solution.logpdf(x=Y[:N]), oracle.logpdf(Y[:N]), rtol=1e-10)


def test_links_that_cancel_exactly():
    """Integrating out an unobserved child leaves its two parents independent again."""
    with pm.Model() as model:
        parents = pm.Normal("parents", shape=N)
        child = pm.Normal("child", parents + pt.roll(parents, 1))
        pm.Normal("grandchild", child)
    solution = cj.solve(model)
    for name, variance in [("parents", 1), ("child", 3), ("grandchild", 4)]:
        assert_moments(solution.marginal(name), 0, np.sqrt(variance))


def test_crossed_effects_with_an_unknown_variance():
    rng = np.random.default_rng(3)
    i, j, y = rng.integers(N, size=3000), rng.integers(40, size=3000), rng.normal(2, 1, 3000)
    with pm.Model() as model:
        sd = pm.InverseGamma("variance", 3, 2) ** 0.5
        a, b = pm.Normal("a", 0, 0.7 * sd, shape=N), pm.Normal("b", 0, 0.4 * sd, shape=40)
        pm.Normal("y", pm.Normal("level", 0, 10 * sd) + a[i] + b[j], sd, observed=y)
    design = np.c_[np.eye(N)[i], np.eye(40)[j], np.ones(3000)]
    prior = np.r_[np.full(N, 0.49), np.full(40, 0.16), 100]
    cov = np.linalg.inv(design.T @ design + np.diag(1 / prior))
    mean, solution = cov @ design.T @ y, cj.solve(model)
    shape, scale = 1503, 2 + (y @ y - y @ design @ mean) / 2
    assert_allclose([*solution.marginal("variance").params.values()], [shape, scale], rtol=1e-9)
    assert_moments(solution.marginal("a"), mean[:N], np.sqrt(np.diag(cov)[:N] * scale / 1502))
    assert_allclose(solution.marginal("b").cov(), cov[N:-1, N:-1] * scale / 1502, rtol=1e-8)
    assert_allclose(solution.marginal("b").df, 2 * shape)
    volume = (np.linalg.slogdet(cov)[1] - np.log(prior).sum() - 3000 * np.log(2 * np.pi)) / 2
    constants = stats.invgamma(3, scale=2).logpdf(1) + 2
    constants -= stats.invgamma(shape, scale=scale).logpdf(1) + scale
    assert_allclose(solution.log_evidence, volume + constants, rtol=1e-11)


def test_many_groups_each_with_a_mean_and_a_variance():
    y, order = Y[: 3 * N].reshape(3, N), np.random.default_rng(4).permutation(N)
    with pm.Model() as model:
        sd = pm.InverseGamma("variance", 3, 2, shape=N)[order] ** 0.5
        pm.Normal("y", pm.Normal("mu", 0, sd), sd, observed=y)
    solution, scale = cj.solve(model), 2 + ((y**2).sum(0) - y.sum(0) ** 2 / 4) / 2
    assert_allclose(solution.marginal("variance").scale[order], scale, rtol=1e-9)
    assert_moments(solution.marginal("mu"), y.sum(0) / 4, np.sqrt(scale / 3.5 / 4))


def test_chains_of_unequal_lengths():
    starts = np.cumsum(np.arange(30))
    inner = np.setdiff1d(np.arange(465), starts)
    with pm.Model() as model:
        x = pm.Normal("x", Y[:465], 1.5)
        pm.Normal("steps", x[inner] - x[inner - 1], 0.5, observed=np.zeros(len(inner)))
    steps = np.eye(465)[inner] - np.eye(465)[inner - 1]
    cov, found = np.linalg.inv(np.eye(465) / 2.25 + 4 * steps.T @ steps), cj.solve(model).marginal()
    assert_allclose(found.cov(), cov, atol=1e-11)
    assert_allclose(found.mean(), cov @ Y[:465] / 2.25, atol=1e-10)


def test_400_ill_conditioned_coefficients():
    rng = np.random.default_rng(5)
    design = rng.normal(size=(600, 400)) + 1e5 * rng.normal(size=(600, 1))
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Flat("b", shape=400), observed=Y[:600])
    q, r = np.linalg.qr(design)
    sd = np.linalg.norm(linalg.solve_triangular(r, np.eye(400)), axis=1)
    assert_moments(cj.solve(model).marginal(), np.linalg.solve(r, q.T @ Y[:600]), sd, rtol=1e-7)


def test_a_mean_of_very_many_rows():
    """A gradient adds these rows up one by one, and so rounds more than the density does."""
    group = np.arange(300_000) % 3
    with pm.Model() as model:
        mu = pm.Normal("mu", pm.Normal("level"), shape=3)
        pm.Normal("y", mu[group], 1.3, observed=np.resize(Y, len(group)))
    precision = np.linalg.inv(np.eye(3) + 1) + np.eye(3) * 100_000 / 1.69
    assert_allclose(cj.solve(model).marginal("mu").var(), np.linalg.inv(precision)[0, 0], rtol=1e-9)


@wrap_py(itypes=[pt.dvector], otypes=[pt.dvector])
def opaque_sums(x):
    return x.cumsum()


@pytest.mark.parametrize("sums", [opaque_sums, lambda x: zero_grad(x).cumsum()])
def test_a_density_with_no_true_gradient(sums):
    def write_model(steps):
        pm.Potential("y", -((sums(pm.Normal("x", shape=steps)) - Y[:steps]) ** 2) / 2)

    cov = np.linalg.inv(np.eye(110) + np.tri(110).T @ np.tri(110))
    assert_allclose(cj.solve(built(write_model, 110)).marginal().cov(), cov, atol=1e-10)
    with pytest.raises(ValueError, match=r"no gradient .* limit is 400"):
        cj.solve(built(write_model, 401))


NEARLY = {
    "a ripple on one entry": lambda x: 1e-6 * pt.cos(x[717]),
    "a faint quartic": lambda x: -1e-30 * x[717] ** 4,
    "a kink": lambda x: -1e-6 * abs(x[717] - Y[717]),
    "a ripple on a pair": lambda x: 1e-6 * pt.sin(x[3] * x[1100]),
    "a distant bound": lambda x: pt.switch(x[717] < 1e4, 0.0, -np.inf),
    "a bound on a difference": lambda x: pt.switch(x[717] - x[716] < 1e3, 0.0, -np.inf),
    "a step": lambda x: 1e-5 * (x[717] > Y[717]),
    "a stiffer far tail": lambda x: -1e-3 * pt.maximum(x[717] - 1e3, 0) ** 2,
    "one heavy tail": lambda x: pm.logp(pm.StudentT.dist(1e4, mu=0, sigma=100), x[717]),
}


@pytest.mark.parametrize("case", NEARLY)
def test_a_chain_that_is_nearly_normal_is_declined(case):
    with pytest.raises(NotConjugateError, match="not conjugate"):
        cj.solve(built(lambda: pm.Potential("extra", NEARLY[case](chain()))))


ODD_GROUP = {
    "a prior that ignores the variance": lambda mu, variance, p: -1e-6 * mu[717] ** 2,
    "another group's variance": lambda mu, variance, p: -1e-6 * mu[717] ** 2 / variance[3],
    "two variances": lambda mu, variance, p: -1e-6 / variance[717] / variance[3],
    "two means": lambda mu, variance, p: 1e-6 * mu[717] * mu[3],
    "a mean and a share": lambda mu, variance, p: 1e-6 * mu[717] * pt.log(p[5]),
    "two shares": lambda mu, variance, p: 1e-6 * pt.log(p[717]) * pt.log(p[3]),
}


@pytest.mark.parametrize("case", ODD_GROUP)
def test_one_odd_group_among_many_is_declined(case):
    with pm.Model() as model:
        variance, p = pm.InverseGamma("variance", 3, 2, shape=800), pm.Beta("p", 2, 3, shape=800)
        mu = pm.Normal("mu", 0, variance**0.5)
        pm.Normal("y", mu, variance**0.5, observed=Y[:800])
        pm.Potential("extra", ODD_GROUP[case](mu, variance, p))
    with np.errstate(all="ignore"):
        assert try_solve(Density.of(model)) is None


def test_a_declined_chain_names_its_conditionals():
    with pm.Model() as model:
        sigma, start = pm.Gamma("step", 2, 1) ** -0.5, pm.Normal.dist(0, 7)
        x = pm.GaussianRandomWalk("x", sigma=sigma, init_dist=start, shape=N)
        pm.Normal("y", x, tau=pm.Gamma("noise", 2, 1), observed=Y[:N])
    with pytest.raises(NotConjugateError) as caught:
        cj.solve(model)
    forms = {"step": "Gamma", "x": "MultivariateNormal", "noise": "Gamma"}
    assert caught.value.conditionals == forms


def test_an_improper_chain_is_declined():
    with pm.Model() as model:
        pm.Normal("steps", pt.diff(pm.Flat("x", shape=N)), 0.3, observed=Y[1:N])
    with pytest.raises(NotConjugateError, match=r"improper|singular"):
        cj.solve(model)


def test_a_precision_that_rounding_spoils_is_declined():
    with pm.Model() as model:
        x = pm.Normal("x", Y[:N])
        pm.Normal("bends", pt.diff(x, 2), 1e-6, observed=np.zeros(N - 2))
    with pytest.raises(NotConjugateError, match="cannot be shown"):
        cj.solve(model)


def test_too_much_fill_is_refused(monkeypatch):
    monkeypatch.setattr(roots, "MAX_CORE", 100)
    monkeypatch.setattr(roots, "_MOST_WORK", 100_000)
    first, second = np.random.default_rng(6).integers(N, size=(2, 5 * N))
    with pm.Model() as model:
        x = pm.Normal("x", shape=N)
        pm.Normal("y", x[first] - x[second], observed=np.zeros(5 * N))
    with pytest.raises(ValueError, match="each depend on many of the others, but solve's limit"):
        cj.solve(model)


def test_a_long_potential_that_a_product_sums_is_refused():
    with pm.Model() as model:
        pm.Potential("y", pt.log(pm.Beta("p", 2, 2, shape=5000)) @ np.ones(5000))
    with pytest.raises(ValueError, match="without their sum"):
        cj.solve(model)


def test_a_plain_sum_in_a_potential_is_undone():
    with pm.Model() as model:
        pm.Potential("y", 3 * pt.log(pm.Beta("p", 2, 2, shape=5000)).sum())
    np.testing.assert_allclose(cj.solve(model).marginal("p").mean(), stats.beta(5, 2).mean())


def test_claims_on_a_chain():
    model = built(lambda: pm.Deterministic("twice", 2 * chain()[::2] + 1))
    mean, sd, evidence = smoothed_chain(N)
    wrong = sd * np.where(np.arange(N) == 717, 1 + 1e-5, 1)

    def verdict(**claims):
        return cj.check(model, method="density", **claims).verdict

    assert verdict(claim={"x": stats.norm(mean, sd)}) == "confirmed"
    assert verdict(claim={"x": stats.norm(mean, wrong)}) == "refuted"
    assert verdict(claim={"twice": stats.norm(2 * mean[::2] + 1, 2 * sd[::2])}) == "confirmed"
    assert verdict(evidence=evidence, moments={"x": {"mean": mean, "sd": sd}}) == "confirmed"
    assert verdict(evidence=evidence + 2e-6) == "refuted"
    assert verdict(moments={"x": {"sd": wrong}}) == "refuted"
    # Each entry is off by 2e-7 sd only, but no draw of a smooth chain zigzags so.
    zigzag = 2e-7 * sd * (-1) ** np.arange(N)
    assert verdict(moments={"x": {"mean": mean + zigzag}}) == "refuted"

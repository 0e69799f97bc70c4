import pickle

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import logsumexp, softmax

import conjugate as cj
from conjugate.values.batched import stack
from tests.support.cases import call, every_family, rows_of


def assert_same_mixture(actual, expected, tolerance=1e-7):
    for name in expected.fields:
        ours, theirs = getattr(actual, name), getattr(expected, name)
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, err_msg=name)


@every_family
def test_weights_follow_the_evidence_and_bayes_rule_holds(family):
    case = cj.Mixture.of(family).example()
    prior = case.prior
    posterior = call(prior.update, case)
    joint = np.log([0.7, 0.3]) + [call(c.log_evidence, case) for c in prior.components]
    np.testing.assert_allclose(posterior.weights, softmax(joint), rtol=1e-7)
    assert call(prior.log_evidence, case) == pytest.approx(logsumexp(joint))
    assert prior.update(call(prior.statistics, case)) == posterior
    point = posterior.sample(rng=0)
    assert posterior.logpdf(**point) == pytest.approx(
        prior.logpdf(**point) + call(prior.log_likelihood, case, at=point) - logsumexp(joint),
        abs=1e-6,
    )
    *first, last = prior.unknowns
    parts = [posterior.conditional(**{last: point[last]}).logpdf(point[name]) for name in first]
    chained = posterior.marginal(last).logpdf(point[last]) + sum(parts)
    assert chained == pytest.approx(posterior.logpdf(**point), abs=1e-6)
    assert pickle.loads(pickle.dumps(posterior)) == posterior
    assert type(posterior).restore(posterior.stored) == posterior


@every_family
def test_groups_and_scores(family):
    case = cj.Mixture.of(family).example()
    prior, n = case.prior, len(case.data[0])
    codes = np.arange(n) % 2
    grouped = call(prior.update, case, groups=codes)
    assert_same_mixture(grouped[1], call(prior.update, rows_of(case, codes == 1)))
    evidence = call(prior.log_evidence, case)
    assert call(prior.prequential, case).sum() == pytest.approx(evidence)
    without_first = call(prior.log_evidence, rows_of(case, slice(1, None)))
    assert call(prior.loo, case)[0] == pytest.approx(evidence - without_first)


@pytest.mark.parametrize("family", [cj.GammaPoisson, cj.LinearRegression, cj.NormalInverseWishart])
def test_remove_and_discount(family):
    case = cj.Mixture.of(family).example()
    prior = case.prior
    posterior = call(prior.update, case)
    assert_same_mixture(call(posterior.remove, case), prior)
    faded = posterior.discount(0.3, toward=prior)
    assert_same_mixture(faded, call(prior.update, case, weights=0.3))


def test_summary_predictive_and_draws_against_quadrature():
    parts = [cj.BetaBinomial(alpha=20, beta=20), cj.BetaBinomial(alpha=30, beta=10)]
    posterior = cj.Mixture(parts).update(20, trials=30)

    def expected(function):
        def joint(p):
            return (stats.beta.pdf(p, 20, 20) + stats.beta.pdf(p, 30, 10)) * p**20 * (1 - p) ** 10

        total = integrate.quad(joint, 0, 1, epsabs=0)[0]
        return integrate.quad(lambda p: function(p) * joint(p), 0, 1, epsabs=0)[0] / total

    evidence = stats.betabinom.pmf(20, 30, [20, 30], [20, 10])
    np.testing.assert_allclose(posterior.weights, evidence / evidence.sum())
    mean = expected(lambda p: p)
    assert posterior.summary()["p"]["mean"] == pytest.approx(mean)
    three = expected(lambda p: 10 * p**3 * (1 - p) ** 2)
    assert posterior.predictive(trials=5).pdf(3) == pytest.approx(three)
    draws = posterior.sample(20_000, rng=0)["p"]
    assert abs(draws.mean() - mean) < 5 * draws.std() / np.sqrt(len(draws))


def test_pymc_confirms_it_and_refutes_stale_weights():
    parts = [cj.BetaBinomial(alpha=20, beta=20), cj.BetaBinomial(alpha=30, beta=10)]
    prior = cj.Mixture(parts, [0.8, 0.2])
    assert cj.check(prior, [20], trials=30).verdict == "confirmed"

    def stale(prior, x, trials):
        return cj.Mixture([c.update(x, trials=trials) for c in prior.components], prior.weights)

    result = cj.check(prior, [20], trials=30, claim=stale, method="density")
    assert (result.verdict, list(result.wrong)) == ("refuted", ["log_weights"])
    with pytest.raises(ValueError, match="weight 0"):
        cj.check(cj.Mixture(parts, [1, 0]), [20], trials=30)


def normals(*pairs):
    return cj.Mixture([cj.NormalNormal(mean=m, sd=s, noise_sd=1) for m, s in pairs])


def test_a_weight_that_underflows_can_return():
    prior = normals((0, 0.01), (50, 0.01))
    lost = prior.update([0.0])
    assert lost.weights[1] == 0
    np.testing.assert_allclose(lost.update([50.0]).weights, 0.5, rtol=1e-6)
    assert prior.prequential([0.0, 70.0]).sum() == pytest.approx(prior.log_evidence([0.0, 70.0]))


def test_spikes_keep_their_digits_or_are_refused():
    slab = normals((0.3, 1e-9), (0, 2))
    exact = softmax([stats.norm.logpdf(1.2, 0.3), stats.norm.logpdf(1.2, 0, 5**0.5)])
    np.testing.assert_allclose(slab.update(slab.statistics([1.2])).weights, exact, rtol=1e-12)
    spikes = normals((0.3, 1e-9), (1, 1e-9))
    exact = softmax(stats.norm.logpdf(1.2, [0.3, 1]))
    np.testing.assert_allclose(spikes.update([1.2]).weights, exact, rtol=1e-12)
    with pytest.raises(ValueError, match="lose their digits"):
        spikes.update(spikes.statistics([1.2]))


def test_data_far_from_every_component():
    prior = normals((0, 1), (1e-4, 1))
    exact = softmax([0, (1e-4 * 1e4 - 1e-8 / 2) / 2])
    np.testing.assert_allclose(prior.update([1e4]).weights, exact, rtol=1e-7)
    apart = normals((0, 1), (1, 1))
    found = apart.update(apart.statistics([1e4])).log_weights
    assert found[0] == pytest.approx(-(1e4 - 0.5) / 2, rel=1e-10)


def test_components_with_different_supports():
    parts = [cj.ParetoUniform(shape=2, minimum=9), cj.ParetoUniform(shape=3, minimum=1)]
    exact = softmax([part.log_evidence([0.5, 2]) for part in parts])
    np.testing.assert_allclose(cj.Mixture(parts).update([0.5, 2]).weights, exact)


def test_repr_rebuilds_it():
    parts = [cj.GammaGamma(shape=2, rate=3, k=4), cj.GammaGamma(shape=5, rate=1, k=4)]
    mixture = cj.Mixture(components=parts, weights=[0.8, 0.2])
    assert mixture.components == parts
    assert_same_mixture(eval(repr(mixture), {"Mixture": cj.Mixture, **vars(cj)}), mixture)


COIN = cj.BetaBernoulli(alpha=2, beta=3)


@pytest.mark.parametrize(
    ("components", "weights", "message"),
    [
        ([], None, "one or more priors"),
        ([1, 2], None, r"components\[0\] is a int"),
        ([COIN, cj.BetaBinomial(alpha=1, beta=1)], None, r"components\[1\] is a BetaBinomial"),
        ([COIN, cj.BetaBernoulli.haldane()], None, "improper"),
        ([COIN, COIN], [0.5, 0.6], "must be 1"),
        ([COIN, COIN], [1.0], "one weight for each"),
        ([cj.GammaGamma(shape=2, rate=3, k=k) for k in (1, 2)], None, "same k"),
    ],
)
def test_bad_input(components, weights, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cj.Mixture(components, weights)


@pytest.mark.parametrize("family", [cj.GammaPoisson, cj.NormalInverseGamma])
def test_a_batch_of_mixtures_equals_a_loop(family):
    case = cj.Mixture.of(family).example()
    first, second = case.prior.components
    x = np.asarray(case.data[0])
    grid = [[first, second, first.update(x[:2])], [second.update(x), first.update(x), second]]
    batched = [stack([stack(row) for row in rows]) for rows in (grid, grid[::-1])]
    weights = np.random.default_rng(0).dirichlet([1, 1], (2, 3))
    prior, shared = cj.Mixture(batched, weights), x[:, None, None]
    posterior = prior.update(shared)
    assert_same_mixture(posterior.remove(shared), prior)
    for i, j in np.ndindex(2, 3):
        alone = cj.Mixture([grid[i][j], grid[1 - i][j]], weights[i, j])
        assert_same_mixture(posterior[i, j], alone.update(x))
        np.testing.assert_allclose(prior.loo(shared)[:, i, j], alone.loo(x))
        for name, centre in alone.centre().items():
            assert prior.centre()[name][i, j] == centre
        joint = alone.logpdf(**alone.centre())
        assert prior._log_density(prior.centre())[i, j] == pytest.approx(joint)


def test_the_joint_mode_of_two_unknowns_is_refused():
    with pytest.raises(NotImplementedError, match="more peaks than components"):
        cj.Mixture.of(cj.NormalInverseGamma).example().prior.mode()


def test_remove_from_three_components():
    prior = cj.Mixture([cj.BetaBernoulli(alpha=alpha, beta=3) for alpha in (1, 4, 9)])
    assert_same_mixture(prior.update([1, 0, 1]).remove([1, 0, 1]), prior)

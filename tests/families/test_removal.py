"""Removal keeps its digits or refuses, in any units."""

import numpy as np
import pytest

import conjugate as cj
from tests.support.cases import assert_same, call, case_for, rng_for

EYE = np.eye(2) + 0.3


def gaussians(unit, centre):
    """Priors about `centre`, each with a way to make its data from rows of two numbers."""
    mean = np.full(2, centre)
    design = lambda x: rng_for().normal(size=(9, 2))[-len(x) :]  # noqa: E731
    return [
        (cj.NormalNormal(mean=centre, sd=2 * unit, noise_sd=unit), lambda x: (x[:, 0],)),
        (
            cj.NormalInverseGamma(mean=centre, kappa=2, shape=3, scale=4 * unit**2),
            lambda x: (x[:, 0],),
        ),
        (
            cj.NormalInverseWishart(mean=mean, kappa=2, df=5, scatter=EYE * unit**2),
            lambda x: (x,),
        ),
        (
            cj.MultivariateNormalNormal(
                mean=mean, cov=EYE * unit**2, noise_cov=EYE[::-1, ::-1] * unit**2
            ),
            lambda x: (x,),
        ),
        (
            cj.KnownNoiseRegression(mean=mean, precision=EYE / unit**2, noise_sd=unit),
            lambda x: (design(x), x[:, 0]),
        ),
        (
            cj.LinearRegression(mean=mean, precision=EYE, shape=3, scale=4 * unit**2),
            lambda x: (design(x), x[:, 0]),
        ),
        (
            cj.MultivariateRegression(
                mean=[mean, mean], precision=EYE, df=5, scatter=EYE * unit**2
            ),
            lambda x: (design(x), x),
        ),
    ]


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize("which", range(7))
def test_a_prior_mean_of_zero_comes_back_and_a_huge_outlier_is_refused(unit, which):
    prior, data = gaussians(unit, 0.0)[which]
    x = unit * rng_for().normal(size=(9, 2))
    back = prior.update(*data(x)).remove(*data(x))
    assert abs(back.mean).max() < 1e-12 * unit
    assert_same(back.with_stored(mean=prior.mean), prior)
    pair = prior.broadcast_to(2).update(*data(x), groups=np.arange(9) % 2)
    assert abs(pair.remove(*data(x), groups=np.arange(9) % 2).mean).max() < 1e-12 * unit
    outlier = data(1e13 * x[:1])
    with pytest.raises(ValueError, match="cannot remove"):
        prior.update(*outlier).remove(*outlier)


def test_far_from_the_origin_the_rounding_of_the_mean_counts():
    prior = cj.NormalInverseGamma(mean=1e9, kappa=1, shape=1, scale=1)
    with pytest.raises(ValueError, match="scale would lose its digits"):
        prior.update(1e9 + np.array([-1, 1, 300.1])).remove(1e9 + 300.1)


@pytest.mark.parametrize("which", [2, 5, 6])
def test_a_sliding_window_does_not_drift(which):
    prior, _ = gaussians(1.0, 0.5)[which]
    rows = rng_for().normal(1, 2, size=(520, 4))
    parts = {2: (rows[:, :2],), 5: (rows[:, :2], rows[:, 2]), 6: (rows[:, :2], rows[:, 2:])}[which]
    state = prior.update(*(part[:20] for part in parts))
    for i in range(20, 520):
        state = state.update(*(part[i] for part in parts)).remove(*(part[i - 20] for part in parts))
    assert_same(state, prior.update(*(part[500:] for part in parts)), rtol=1e-11)


def test_members_that_were_never_seen_cannot_be_removed():
    urn = cj.BetaHypergeometric(alpha=5, beta=5, population=10)
    assert urn.update(1, trials=2).remove(1, trials=2) == urn
    assert urn.update(4, trials=10).marginal().support() == (4, 4)
    assert urn.mle(1, trials=1) == {"marked": 10}
    assert cj.BetaHypergeometric(**urn.update(4, trials=10).params).unseen == 0
    for marked in (0, 1):
        with pytest.raises(ValueError, match="fewer than 0 were seen"):
            urn.remove(marked, trials=1)


@pytest.mark.parametrize(
    "family", [cj.VonMisesVonMises, *(type(prior) for prior, _ in gaussians(1, 0))]
)
def test_errors_in_a_location_count_against_about_its_sd(family):
    case = case_for(family, 400)
    for posterior in (call(case.prior.update, case), call(case.prior.update, case).broadcast_to(2)):
        sd = posterior.marginal(next(iter(family.unknowns))).sd()
        np.testing.assert_allclose(posterior._location_scale(), sd, rtol=0.5)


def test_a_row_that_was_never_there_leaves_no_scatter():
    posterior = cj.InverseWishartNormal(df=9, scatter=[[1]], mean=[0])
    with pytest.raises(ValueError, match="no valid scatter would be left"):
        posterior.remove([5])

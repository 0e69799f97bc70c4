"""Axes of length 1 are shared, between the prior, the columns and the weights."""

import tracemalloc

import numpy as np

import conjugate as cj

binomial = cj.BetaBinomial(alpha=1, beta=1)
X, TRIALS = np.array([[1, 2, 0], [3, 0, 4]]), np.array([[5], [6]])


def test_a_column_is_shared_over_the_batch():
    assert binomial.update(X, trials=TRIALS).beta.tolist() == [8, 10, 8]
    by_row = binomial.update(X[:, :1], trials=TRIALS + X, groups=[0, 1])
    assert by_row.alpha.tolist() == [[2, 2, 2], [4, 4, 4]]


def test_weights_hold_for_a_row_or_for_an_entry():
    assert binomial.update(X, trials=6, weights=[2, 1]).alpha.tolist() == [6, 5, 5]
    assert binomial.update(X, trials=6, weights=X).alpha.tolist() == [11, 5, 17]


def test_one_observation_updates_every_member():
    three = cj.BetaBernoulli(alpha=[1, 2, 3], beta=1)
    assert three.update(1).alpha.tolist() == [2, 3, 4]


def test_a_batch_of_one_prior_takes_any_statistics():
    posterior = binomial.broadcast_to(1).update(binomial.statistics(X, trials=6))
    assert posterior.alpha.tolist() == [5, 3, 5]


def test_there_may_be_one_group():
    assert binomial.update([2], trials=6, groups=[0], n_groups=1).alpha.tolist() == [3]


def test_groups_of_a_batch_count_their_own_rows():
    posterior = cj.GammaPoisson.reference().update(X[[0, 1, 1]], groups=[0, 1, 1])
    assert posterior.rate.tolist() == [[1, 1, 1], [2, 2, 2]]


def test_a_row_without_weight_sets_no_upper_end():
    assert cj.ParetoUniform.reference().update([0.25, 7], weights=[1, 0]).minimum == 0.25


def test_one_design_serves_several_responses():
    design, y = np.array([[1.0], [2.0]]), X * 1.0
    posterior = cj.KnownNoiseRegression.flat(1, noise_sd=1).update(design[:, None], y)
    np.testing.assert_allclose(posterior.mean.T, np.linalg.lstsq(design, y)[0])


def test_draws_of_many_coefficients_need_no_matrix_each():
    posterior = cj.LinearRegression(mean=np.ones(60), precision=np.eye(60), shape=3, scale=2)
    tracemalloc.start()
    draws = posterior.sample(50_000, rng=0)
    posterior.logpdf(**draws)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * draws["coef"].nbytes

"""How numbers are stored changes no result, and hides no bad value."""

import numpy as np
import pytest

import conjugate as cj
from conjugate.families import Case
from conjugate.statistics.chunks import CHUNK_SIZE
from tests.support.cases import assert_same, call, case_for, every_family, rows_of


def changed(case, change):
    data = tuple(change(np.asarray(column)) for column in case.data)
    return Case(case.prior, data, {n: change(np.asarray(c)) for n, c in case.covariates.items()})


def options_for(family, n):
    yield {}
    yield {"groups": np.arange(n) % 3}
    if family.takes_weights:
        yield {"weights": np.arange(n) % 4 / 2}


def narrowest(values):
    for dtype in (np.bool_, np.uint8, np.int16):
        if (values.astype(dtype) == values).all():
            return values.astype(dtype)
    return values.astype(np.float32)


def as_int64(values):
    return values.astype(np.int64) if (values % 1 == 0).all() else values


@every_family
@pytest.mark.parametrize("narrow", [narrowest, as_int64])
@pytest.mark.parametrize("copies", [1, CHUNK_SIZE // 5])
def test_narrow_types_give_the_result_of_float64(family, narrow, copies):
    case = case_for(family, 12)
    n = 12 * copies if family.takes_weights else 12
    stored = changed(rows_of(case, np.arange(n) % 12), narrow)
    widened = changed(stored, lambda values: values.astype(np.float64))
    for options in options_for(family, n):
        posteriors = (call(case.prior.update, own, **options) for own in (stored, widened))
        assert_same(*posteriors)


@every_family
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_named_in_any_column(family, bad):
    case = case_for(family, 12)
    for name in (*family.observed, *case.covariates):
        spoiled = changed(case, lambda values: values.astype(np.float64))
        columns = dict(zip(family.observed, spoiled.data, strict=True)) | spoiled.covariates
        columns[name][8] = bad
        for options in options_for(family, 12):
            with pytest.raises(ValueError, match=rf"{name}\[8.* is {bad}, but"):
                call(case.prior.update, spoiled, **options)


def test_totals_of_huge_integers_do_not_wrap_round():
    for size in (2**48, 2**62):
        assert cj.GammaPoisson.reference().update(np.full(2**15, size)).shape == size * 2.0**15


def test_failures_stay_exact_where_the_total_of_trials_is_rounded():
    trials = np.full(3, 2**53 - 1)
    assert cj.BetaBinomial.haldane().update(trials - [1, 0, 2], trials=trials).beta == 3


def test_narrow_state_codes_do_not_wrap_round():
    states = np.array([99, 98, 99], dtype=np.uint8)
    counts = cj.DirichletMarkov.haldane(100).update(states[:-1], states[1:]).alpha
    assert np.argwhere(counts).tolist() == [[98, 99], [99, 98]]


@every_family
def test_statistics_of_one_row_do_not_follow_a_buffer_that_is_used_again(family):
    case = changed(rows_of(case_for(family), [0]), lambda values: values[:, None] * 1.0)
    weights = np.ones(1)
    for options in [{}, {"weights": weights}][: 1 + family.takes_weights]:
        for stored in call(case.prior.statistics, case, **options).stored.values():
            for given in (*case.data, *case.covariates.values(), weights):
                assert not np.shares_memory(stored, given)


@every_family
def test_scoring_leaves_the_data_writeable(family):
    case = changed(case_for(family), lambda values: values.astype(np.float64))
    call(case.prior.log_evidence, case)
    assert all(given.flags.writeable for given in (*case.data, *case.covariates.values()))


def test_weighted_counts_in_extended_precision_are_totalled_in_float64():
    counts = np.array([[1, 2], [3, 4]], np.longdouble)
    alpha = cj.DirichletMultinomial(alpha=[1, 1]).update(counts, weights=[1, 2]).alpha
    assert alpha.dtype == np.float64
    assert alpha.tolist() == [8, 11]

"""Right algebra that loses digits to cancellation, beside errors that might be mistaken for it."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import conjugate as cj
from tests.support.models import model_of

RNG = np.random.default_rng(4)
X = RNG.normal(size=(25, 3))
Y = RNG.binomial(1, special.expit(X @ [1, -1, 0]))
CUTS = np.array([-np.inf, -0.5, 0.4, 1.2, np.inf])
K = np.digitize(X @ [1, -1, 0] + RNG.normal(size=25), CUTS[1:-1])

LOGISTIC = model_of(
    lambda: pm.Bernoulli("y", logit_p=X @ pm.Normal("b", 0, 10, shape=3), observed=Y)
)
ORDINAL = model_of(
    lambda: pm.OrderedProbit(
        "y", eta=X @ pm.Normal("b", 0, 3, shape=3), cutpoints=CUTS[1:-1], observed=K
    )
)


def logistic(b, floor=0.0):
    p = special.expit(X @ b).clip(floor, 1 - floor)
    return Y @ np.log(p) + (1 - Y) @ np.log(1 - p) - b @ b / 200


def ordinal(b, floor=0.0):
    p = special.ndtr(CUTS[K + 1] - X @ b) - special.ndtr(CUTS[K] - X @ b)
    return np.log(p + floor).sum() - b @ b / 18


def as_ratio(log_p):
    return {"metropolis": {"b": (walk, lambda proposed, b: log_p(proposed) - log_p(b))}}


def as_capped_ratio(log_p):
    return {"metropolis": {"b": (walk, lambda proposed, b: min(0, log_p(proposed) - log_p(b)))}}


def as_density(log_p):
    return {"claim": log_p}


def as_step(log_p):
    return {"conditionals": {"b": lambda: log_p}}


def walk(b):
    return stats.norm(b, 0.5)


each_model = pytest.mark.parametrize(
    ("model", "log_p"), [(LOGISTIC, logistic), (ORDINAL, ordinal)], ids=["logistic", "ordinal"]
)


@each_model
@pytest.mark.parametrize("stated", [as_ratio, as_capped_ratio, as_density])
@pytest.mark.parametrize("seed", range(4))
def test_textbook_likelihoods_are_confirmed(model, log_p, stated, seed):
    assert (result := cj.check(model, **stated(log_p), seed=seed)), result


@each_model
def test_a_textbook_likelihood_is_confirmed_as_a_step(model, log_p):
    assert (result := cj.check(model, **as_step(log_p))), result


@each_model
@pytest.mark.parametrize("stated", [as_ratio, as_density])
@pytest.mark.parametrize(
    "wrong",
    [
        lambda log_p, b: log_p(b) + 1e-5 * b[0],
        lambda log_p, b: log_p(b, floor=1e-10),
        lambda log_p, b: max(log_p(b), -60),
        lambda log_p, b: log_p(b) + 0.01 * (b[0] > np.sqrt(2)),
        lambda log_p, b: log_p(b) + np.log(b[0] < np.sqrt(2)),
    ],
    ids=["small", "floor", "limit", "one jump", "bound"],
)
def test_errors_beside_cancellation_are_refuted(model, log_p, stated, wrong):
    assert cj.check(model, **stated(lambda b: wrong(log_p, b))).verdict == "refuted"


def test_a_written_integer_part_is_not_rounding():
    model = model_of(lambda: pm.Gamma("b", 9, 1))
    for stated in (as_ratio, as_density):
        result = cj.check(model, **stated(lambda b: 8 * np.log(b) - np.floor(b)))
        assert result.verdict == "refuted"


def test_the_stairs_of_a_change_point_are_not_rounding():
    times, y = np.sqrt(np.arange(1, 30)) * 1.0137, RNG.normal(size=29)
    model = model_of(lambda: pm.Normal("y", 0.5 * (times < pm.Uniform("b", 0, 6)), 1, observed=y))

    def log_p(b, shift=0.5):
        return -np.sum((y - shift * (times < b)) ** 2) / 2 if 0 <= b <= 6 else -np.inf

    assert cj.check(model, claim=log_p).verdict != "refuted"
    for stated in (as_ratio, as_density):
        assert cj.check(model, **stated(lambda b: log_p(b, 0.6))).verdict == "refuted"


def test_a_density_that_is_coarse_at_typical_values_is_inconclusive():
    model = model_of(lambda: pm.Gamma("b", 9, 1))
    result = cj.check(model, claim=lambda b: (8 * np.log(b) - b + 1e12) - 1e12)
    assert (result.verdict, "unstable" in result.reason) == ("inconclusive", True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("least", "verdict"), [(-np.inf, "confirmed"), (np.log(1e-15), "refuted")])
def test_a_probit_likelihood_keeps_its_digits_in_both_tails(least, verdict, seed):
    x, y = np.array([0.5, -1.2, 2.0, 0.7]), np.array([1, 0, 1, 0])
    with pm.Model() as model:
        pm.Bernoulli("y", pm.math.invprobit(x * pm.Normal("b", 0, 2)), observed=y)

    def log_density(b):
        return np.maximum(stats.norm.logcdf((2 * y - 1) * x * b), least).sum() - b**2 / 8

    result = cj.check(model, conditionals={"b": lambda: log_density}, seed=seed)
    assert result.verdict == verdict, result

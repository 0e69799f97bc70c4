"""Sweeps of Gibbs and Metropolis steps together, and steps for one entry of several unknowns."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import conjugate as cj
from conjugate.testing import assert_confirmed
from conjugate.validation.generation.cases import read_model
from conjugate.validation.judging import check_problem
from conjugate.validation.request import Request
from tests.support.models import model_of

Y = np.array([0.3, -2.5, 1.1])


def student():
    nu = pm.Gamma("nu", 2, 0.1)
    pm.Normal("y", 0, tau=pm.Gamma("lam", nu / 2, nu / 2, shape=3), observed=Y)


def nu_step(log_p):
    def ratio(proposed, nu, **others):
        return log_p(proposed, others) - log_p(nu, others) + np.log(proposed / nu)

    return {"nu": (lambda nu: stats.lognorm(0.4, scale=nu), ratio)}


def marginal(nu, others, rate=0.1):
    return stats.t.logpdf(Y, nu).sum() + np.log(nu) - rate * nu


def conditional(nu, others):
    return stats.gamma.logpdf(others["lam"], nu / 2, scale=2 / nu).sum() + np.log(nu) - 0.1 * nu


LAM = {"lam": lambda nu: stats.gamma((nu + 1) / 2, scale=2 / (nu + Y**2))}


def test_a_ratio_may_integrate_out_what_a_gibbs_step_draws():
    model = model_of(student)
    notes = " ".join(assert_confirmed(model, conditionals=LAM, metropolis=nu_step(marginal)).notes)
    assert "valid sweep: nu, lam." in notes
    assert "with lam integrated out" in notes
    assert not assert_confirmed(model, conditionals=LAM, metropolis=nu_step(conditional)).notes
    wrong = nu_step(lambda nu, others: marginal(nu, others, rate=0.10001))
    result = cj.check(model, conditionals=LAM, metropolis=wrong)
    assert (result.verdict, bool(result.parts["lam"])) == ("refuted", True)


def test_a_ratio_that_integrates_out_what_nothing_draws():
    result = cj.check(model_of(student), metropolis=nu_step(marginal))
    assert (result.verdict, "Pass collapsed=['lam']" in result.reason) == ("refuted", True)
    result = cj.check(model_of(student), metropolis=nu_step(conditional), collapsed=["lam"])
    assert (result.verdict, "It reads lam" in result.reason) == ("refuted", True)


def chain():
    pm.Normal("c", pm.Normal("b", pm.Normal("a")))


def random_walk(name, distribution):
    """A symmetric move whose target is a normal distribution of the other unknowns."""

    def ratio(proposed, **state):
        return np.diff(distribution(state).logpdf([state[name], proposed]))

    return {name: (lambda **state: stats.norm(state[name]), ratio)}


def test_a_metropolis_step_does_not_draw_afresh_what_was_integrated_out():
    b = random_walk("b", lambda state: stats.norm((state["a"] + state["c"]) / 2, 0.5**0.5))
    a = {"a": lambda c: stats.norm(c / 3, (2 / 3) ** 0.5)}
    for collapsed in ([], ["b"]):
        result = cj.check(model_of(chain), conditionals=a, metropolis=b, collapsed=collapsed)
        assert (result.verdict, "No order of these" in result.reason) == ("refuted", True)


def test_the_order_within_each_kind_of_step_is_kept():
    a = random_walk("a", lambda state: stats.norm(state["c"] / 3, (2 / 3) ** 0.5))
    b = {"b": lambda a, c: stats.norm((a + c) / 2, 0.5**0.5)}
    c = {"c": lambda b: stats.norm(b)}
    result = assert_confirmed(model_of(chain), conditionals=c | b, metropolis=a)
    assert "valid sweep: c, a, b." in " ".join(result.notes)
    c = random_walk("c", lambda state: stats.norm(state["b"]))
    result = assert_confirmed(model_of(chain), conditionals=b, metropolis=a | c)
    assert "valid sweep: a, b, c." in " ".join(result.notes)


def spike_and_slab():
    g, b = pm.Bernoulli("g", 0.5, shape=3), pm.Normal("b", shape=3)
    pm.Normal("y", g * b, observed=Y)
    pm.Deterministic("s", 2 * g - 1)
    pm.Deterministic("e", pm.math.exp(b))


def log_pair(g, b, i):
    return -(b**2 + (Y[i] - g * b) ** 2) / 2


def test_a_log_density_for_one_entry_of_two_unknowns():
    model, key = model_of(spike_and_slab), ("b[i]", "g[i]")
    assert_confirmed(model, conditionals={key: lambda i: lambda g, b: log_pair(g, b, i)})
    wrong = {key: lambda i: lambda g, b: log_pair(g, b, i) + 1e-5 * g * (i == 1)}
    assert cj.check(model, conditionals=wrong).verdict == "refuted"


@pytest.mark.parametrize(("occam", "verdict"), [(np.log(2) / 2, "confirmed"), (-0.5, "refuted")])
def test_a_draw_of_one_entry_of_two_unknowns(occam, verdict):
    def pair(i, rng):
        on = rng.binomial(1, special.expit(Y[i] ** 2 / 4 - occam))
        return on, rng.normal(Y[i] / 2, 0.5**0.5) if on else rng.normal()

    result = cj.check(model_of(spike_and_slab), conditionals={("g[i]", "b[i]"): pair})
    assert result.verdict == verdict


def test_a_ratio_for_one_entry_of_two_unknowns():
    def step(p):
        def ratio(proposed, g, b, i):
            return log_pair(**proposed, i=i) - log_pair(g[i], b[i], i)

        return {("g[i]", "b[i]"): (lambda b, i: (stats.bernoulli(p), stats.norm(b[i])), ratio)}

    assert_confirmed(model_of(spike_and_slab), metropolis=step(0.5))
    assert "proposal's term" in cj.check(model_of(spike_and_slab), metropolis=step(0.4)).reason


@pytest.mark.parametrize("prior", [pm.Gamma, pm.InverseGamma])
def test_a_family_for_one_entry_reads_its_scale_as_the_whole_unknown_would(prior):
    def declare():
        v = prior("v", 3, 2, shape=2)
        pm.Normal("mu", [0, 1], v ** (-0.5 if prior is pm.Gamma else 0.5))

    def step(shape):
        return {
            ("mu[i]", "v[i]"): lambda i: cj.NormalInverseGamma(
                mean=i, kappa=1, shape=shape, scale=2
            )
        }

    assert_confirmed(model_of(declare), conditionals=step(3))
    assert cj.check(model_of(declare), conditionals=step(3.5)).verdict == "refuted"


def test_one_entry_of_a_deterministic():
    def step(power):
        return {
            "e[i]": lambda i, g: stats.lognorm((1 + g[i]) ** power, scale=np.exp(g[i] * Y[i] / 2))
        }

    model = model_of(spike_and_slab)
    assert_confirmed(model, conditionals=step(-0.5))
    assert cj.check(model, conditionals=step(-1.0)).verdict == "refuted"
    result = cj.check(model, conditionals={"s[i]": lambda i, rng: rng.choice([-1, 1])})
    assert (result.verdict, "discrete unknown g" in result.reason) == ("inconclusive", True)


def test_keys_of_entries_that_cannot_be_judged():
    model = model_of(spike_and_slab)
    for key in [("g[i]", "b"), ("g[0]", "b[1]")]:
        with pytest.raises(ValueError, match="the same entry of each"):
            cj.check(model, conditionals={key: lambda: None})
    unequal = model_of(lambda: (pm.Normal("a", shape=2), pm.Normal("b", shape=3)))
    with pytest.raises(ValueError, match=r"b has shape \(3,\)"):
        cj.check(unequal, conditionals={("a[i]", "b[i]"): lambda: None})
    result = cj.check(model, variational={("g[i]", "b[i]"): lambda i: None})
    assert (result.verdict, "one entry of several" in result.reason) == ("inconclusive", True)


def test_a_brief_check_does_not_answer_for_a_full_one_of_the_same_problem():
    """A check for all inputs judges its first cases briefly, and then at extreme states too."""
    problem = read_model(model_of(student), None)
    brief, full = (
        check_problem(problem, Request({"conditionals": LAM}, brief=brief))
        for brief in (True, False)
    )
    assert full.density.points > brief.density.points

"""Proposals that are written as draws, tables of probabilities, and steps for many entries."""

import math
from collections import defaultdict

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import conjugate as cj
from tests.support.models import model_of


def thinned():
    return model_of(
        lambda: pm.Binomial("y", pm.Poisson("N", pm.Gamma("lam", 2, 1), initval=5), 0.4, observed=3)
    )


def log_p(lam, N):
    return stats.gamma.logpdf(lam, 2) + stats.poisson.logpmf(N, lam) + stats.binom.logpmf(3, N, 0.4)


def ratio_for(name, hastings):
    def log_ratio(proposed, lam, N):
        state = {"lam": lam, "N": N}
        jacobian = np.log(proposed / state[name]) if hastings else 0
        return log_p(**state | {name: proposed}) - log_p(**state) + jacobian

    return log_ratio


@pytest.mark.parametrize(
    ("name", "proposal", "hastings"),
    [
        ("N", lambda N, rng: N + rng.choice([-1, 1]), False),
        ("lam", lambda lam, rng: lam * np.exp(0.2 * rng.normal()), True),
        ("lam", lambda lam, rng: lam * math.exp(rng.normal(0, 0.2)), True),
        ("lam", lambda lam, rng: lam + rng.uniform(-0.3, 0.3), False),
    ],
)
def test_random_walks_that_draw(name, proposal, hastings):
    for own, verdict in ((hastings, "confirmed"), (not hastings, "refuted")):
        result = cj.check(thinned(), metropolis={name: (proposal, ratio_for(name, own))})
        assert result.verdict == verdict, result


def test_a_declined_proposal_leaves_the_other_steps_judged():
    result = cj.check(
        thinned(),
        conditionals={"lam": lambda N: stats.gamma(2 + N, scale=0.51)},
        metropolis={"N": (lambda N, rng: N + rng.geometric(0.5) - 2, ratio_for("N", False))},
    )
    assert (result.verdict, result.parts["metropolis"].verdict) == ("refuted", "inconclusive")


COUNTS, PLACES = np.random.default_rng(0).poisson(np.repeat([3, 1], 20)), np.arange(1, 40)


def change_point(error_at=0, order="kab"):
    def declare():
        k, a, b = pm.DiscreteUniform("k", 1, 39), pm.Gamma("a", 2, 1), pm.Gamma("b", 2, 1)
        pm.Poisson("y", pm.math.where(np.arange(40) < k, a, b), observed=COUNTS)

    shapes = 2 + np.array([COUNTS.cumsum()[:-1], COUNTS.sum() - COUNTS.cumsum()[:-1]])
    rates = 1 + np.array([PLACES, 40 - PLACES])
    logs = np.sum(special.gammaln(shapes) - shapes * np.log(rates), axis=0)
    p = special.softmax(logs + 1e-4 * np.equal(PLACES, error_at))
    steps = {
        "k": lambda rng: rng.choice(PLACES, p=p),
        "a": lambda k: stats.gamma(shapes[0, k - 1], scale=1 / rates[0, k - 1]),
        "b": lambda k: stats.gamma(shapes[1, k - 1], scale=1 / rates[1, k - 1]),
    }
    return cj.check(model_of(declare), conditionals={name: steps[name] for name in order})


def test_a_collapsed_change_point_that_is_drawn_from_a_table():
    assert change_point()
    assert "only with a and b integrated out" in change_point(order="abk").reason


@pytest.mark.parametrize("place", [7, 31])
def test_a_slight_error_in_one_entry_is_compared_with_the_collapsed_conditional(place):
    result = change_point(error_at=place)
    assert (result.verdict, result.formulas) == ("refuted", ())
    assert "The step for k was judged with a and b integrated out." in result.notes


def ising(n):
    field = np.random.default_rng(0).normal(size=n)

    def declare():
        spins = 2 * pm.Bernoulli("z", 0.5, shape=n) - 1
        pm.Potential("energy", 0.7 * (spins[1:] * spins[:-1]).sum() + field @ spins)

    def log_odds(i, z, wrong_at):
        neighbours = [j for j in (i - 1, i + 1 + (i == wrong_at)) if 0 <= j < n]
        return 2 * (field[i] + 0.7 * np.sum(2 * z[neighbours] - 1))

    return model_of(declare), log_odds


@pytest.mark.parametrize("wrong_at", [None, 5, 17, 26])
@pytest.mark.parametrize("keyword", ["conditionals", "metropolis"])
def test_a_wrong_neighbour_of_one_site_is_found(keyword, wrong_at):
    model, log_odds = ising(40)
    steps = {
        "conditionals": lambda i, z: stats.bernoulli(special.expit(log_odds(i, z, wrong_at))),
        "metropolis": (
            lambda i, z: stats.bernoulli(1 - z[i]),
            lambda proposed, i, z: (proposed - z[i]) * log_odds(i, z, wrong_at),
        ),
    }
    result = cj.check(model, **{keyword: {"z[i]": steps[keyword]}})
    assert (result.verdict, len(result.notes)) == ("refuted" if wrong_at else "confirmed", 1)


def test_a_note_says_when_each_entry_gets_few_states():
    model, log_odds = ising(300)
    states = defaultdict(set)

    def step(i, z):
        states[i].add(z.tobytes())
        return cj.distributions.Bernoulli(p=special.expit(log_odds(i, z, None)))

    note = cj.check(model, conditionals={"z[i]": step}).notes[0]
    assert f"as few as {min(map(len, states.values()))} states" in note


@pytest.mark.parametrize(
    ("step", "verdict"),
    [
        (lambda rng: rng.multinomial([5, 1], [0.2, 0.3, 0.5]), "confirmed"),
        (lambda rng: rng.multinomial([5, 1], [0.3, 0.3, 0.4]), "refuted"),
        (lambda rng: np.array([[1, 2, 2], [0, 0, 1]]), "refuted"),
    ],
)
def test_drawn_counts_with_a_fixed_total(step, verdict):
    model = model_of(lambda: pm.Multinomial("z", [5, 1], [0.2, 0.3, 0.5]))
    assert cj.check(model, conditionals={"z": step}).verdict == verdict


def test_counts_with_a_fixed_total_are_no_point_mass():
    model = model_of(lambda: pm.Multinomial("z", 5, [0.2, 0.3, 0.5]))
    assert not cj.check(model, moments={"z": {"mean": [1, 2, 2]}})
    assert cj.check(model, evidence=0.0).verdict != "refuted"
    with pytest.raises(ValueError, match="no known form"):
        cj.solve(model)


def test_a_normalising_constant_that_underflows_in_pymc_does_not_refute():
    y = np.random.default_rng(0).pareto(2, 80) + 1
    model = model_of(lambda: pm.Pareto("y", pm.Gamma("a", 2, 1), pm.Gamma("c", 1, 0.5), observed=y))
    step = {"c": lambda a: pm.Truncated.dist(pm.Gamma.dist(80 * a + 1, 0.5), upper=y.min())}
    assert cj.check(model, conditionals=step).verdict != "refuted"


def test_two_unknowns_with_a_fixed_total_are_no_point_mass():
    def declare():
        total = pm.Poisson("a", 2, initval=2) + pm.Poisson("b", 3, initval=3)
        pm.Potential("total", pm.math.switch(pm.math.eq(total, 5), 0, -np.inf))

    assert cj.check(model_of(declare), claim={"a": stats.binom(5, 0.4)}).verdict != "refuted"


@pytest.mark.parametrize(
    ("prior", "draw"),
    [
        (lambda: pm.LogNormal("x", 0.4, 0.7), lambda rng, off: np.exp(rng.normal(0.4, 0.7 * off))),
        (lambda: pm.Uniform("x", 2, 5), lambda rng, off: rng.uniform(2, 5 / off)),
    ],
)
def test_the_scale_of_a_recorded_draw_is_judged_exactly(prior, draw):
    # A symmetric walk has the same ratio at any scale, so only a Gibbs step can show this.
    for off, verdict in ((1, "confirmed"), (1 + 1e-5, "refuted")):
        step = {"x": lambda rng, off=off: draw(rng, off)}
        result = cj.check(model_of(prior), conditionals=step)
        assert (result.verdict, bool(result.by_draws)) == (verdict, False), result

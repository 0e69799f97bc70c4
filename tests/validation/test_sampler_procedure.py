"""Retries and confirmations, with scripted samplers; and a slice of the calibration study."""

import arviz as az
import numpy as np
import pytest
from scipy import stats

from benchmarks import sampler_calibration as study
from conjugate.validation.findings import Outcome
from conjugate.validation.sampler import Target, sampler_test
from conjugate.validation.sampler.paired import changes_of, paired_test
from mcmc_models import SamplingError
from tests.support.cases import rng_for

pytestmark = pytest.mark.filterwarnings("error")

TARGET = Target.of_marginals({"x": stats.expon()})


class Script:
    """A sampler that behaves in each run as the next word says."""

    def __init__(self, words):
        self.words, self.calls = iter(words.split()), []

    def __call__(self, *, seed, draws, strictness):
        self.calls.append((seed, draws, strictness))
        word = next(self.words)
        if word == "fails":
            raise SamplingError("no starting point")
        x = np.random.default_rng(seed).exponential(1.3 if word == "wrong" else 1, (4, draws))
        x[0, 0] = {"nan": np.nan, "negative": -1}.get(word, x[0, 0])
        diverging = (x == x.max()) & (word == "diverges")
        return az.from_dict({"posterior": {"x": x}, "sample_stats": {"diverging": diverging}})


@pytest.mark.parametrize(
    ("words", "outcome", "settings"),
    [
        ("right", Outcome.PASSES, [(1000, 0)]),
        ("wrong wrong", Outcome.REFUTES, [(1000, 0), (4000, 0)]),
        ("wrong right", Outcome.PASSES, [(1000, 0), (4000, 0)]),
        ("negative", Outcome.REFUTES, [(1000, 0)]),
        ("fails nan right", Outcome.PASSES, [(1000, 0), (2000, 1), (4000, 2)]),
        ("diverges wrong wrong", Outcome.REFUTES, [(1000, 0), (2000, 1), (8000, 1)]),
        ("diverges diverges diverges", Outcome.UNHEALTHY, [(1000, 0), (2000, 1), (4000, 2)]),
        (
            "wrong fails fails fails",
            Outcome.UNHEALTHY,
            [(1000, 0), (4000, 0), (8000, 1), (16000, 2)],
        ),
    ],
)
def test_runs(words, outcome, settings):
    script = Script(words)
    test = sampler_test(TARGET, script, seed=0)
    assert (test.outcome, test.runs) == (outcome, len(settings))
    assert [call[1:] for call in script.calls] == settings
    assert len({call[0] for call in script.calls}) == len(settings)


def test_the_seed_decides_everything():
    first, again, other = (sampler_test(TARGET, Script("wrong wrong"), seed=s) for s in (5, 5, 6))
    assert first == again != other


def test_a_failure_is_explained():
    test = sampler_test(TARGET, Script("fails fails fails"), seed=0)
    assert test.reason.startswith("The sampler failed: no starting point.")


def test_a_confirmation_does_not_shrink_the_stated_shift():
    once, twice = (
        sampler_test(TARGET, Script(words), seed=0) for words in ("right", "wrong right")
    )
    assert twice.smallest_shift == pytest.approx(once.smallest_shift, rel=0.1)


@pytest.mark.parametrize("chain", study.KERNELS)
def test_exact_draws_are_seldom_suspected(chain):
    rng, kernel = rng_for(chain), study.KERNELS[chain]
    p = np.concatenate(
        [
            study.p_values(case, kernel, max(int(300 * case.share), 2), 1000, rng)
            for case in study.posteriors().values()
        ]
    )
    assert (p <= 0.01).sum() <= stats.binom.isf(1e-3, len(p), 0.01)
    assert p.min() > 1e-6


@pytest.mark.parametrize("staged", [True, False])
def test_the_stated_shift_is_seen_and_is_not_far_too_modest(staged):
    case, name, sd = study.shift_cases()["Normal"]
    kernel, rng = study.KERNELS["autoregressive, ρ = 0.5"], rng_for(staged)
    _, outcomes = study.seen(case, name, sd, kernel, staged, 20, rng)
    assert outcomes.count(Outcome.REFUTES) >= 18
    _, outcomes = study.seen(case, name, sd / 4, kernel, staged, 20, rng)
    assert outcomes.count(Outcome.PASSES) >= 12


def test_rare_long_steps_that_balance_many_short_ones_do_not_refute():
    rng = np.random.default_rng(0)

    def rotation(count):
        # This leaves a uniform distribution as it is, and about two points in a run wrap round.
        x = rng.random(count)
        return changes_of({"x": x}, {"x": (x + 1e-3) % 1}, rng)

    assert all(paired_test(rotation, 2000, 1e-5).outcome == "passes" for _ in range(200))

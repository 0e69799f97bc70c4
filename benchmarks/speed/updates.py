"""Every family's update beside conjugate-models, whose time includes the sums that it needs."""

from benchmarks.speed.harness import Job

PEER = "conjugate-models"
BETA = ("alpha=2.5, beta=3.5", "D.Beta(2.5, 3.5)")
GAMMA = ("shape=2.5, rate=3.5", "D.Gamma(2.5, 3.5)")
NIG = (
    "mean=1.0, kappa=2.0, shape=3.0, scale=4.0",
    "D.NormalInverseGamma(mu=1.0, nu=2.0, alpha=3.0, beta=4.0)",
)
NIW = (
    "mean=np.ones(d), kappa=2.0, df=d + 2.5, scatter=np.eye(d)",
    "D.NormalInverseWishart(mu=np.ones(d), kappa=2.0, nu=d + 2.5, psi=np.eye(d))",
)
REGRESSION = (
    "mean=np.zeros(d), precision=np.eye(d), shape=2.0, scale=2.0",
    "D.NormalInverseGamma(mu=np.zeros(d), delta_inverse=np.eye(d), alpha=2.0, beta=2.0)",
)
COUNTS, SIZES = "x = rng.poisson(3, n)", "x = rng.gamma(3, size=n) + 1"
NORMAL, VECTORS = "x = rng.normal(170, 10, n)", "x = rng.normal(5, 2, (n, d))"
DESIGN = "x = rng.normal(size=(n, d)); y = x @ rng.normal(size=d) + rng.normal(size=n)"
SUMS = "x_total=x.sum(), n=len(x)"

#: Data, the arguments of our update, both priors, and the peer's call.
UPDATES = {
    "BetaBernoulli": (
        "x = rng.integers(2, size=n)",
        "x",
        BETA,
        "binomial_beta(x=x.sum(), n=len(x)",
    ),
    "BetaBinomial": (
        f"{COUNTS}; t = x + 3",
        "x, trials=t",
        BETA,
        "binomial_beta(x=x.sum(), n=t.sum()",
    ),
    "BetaGeometric": (f"{COUNTS} + 1", "x", BETA, f"geometric_beta({SUMS}"),
    "BetaNegativeBinomial": (
        COUNTS,
        "x",
        (f"{BETA[0]}, r=3", BETA[1]),
        "negative_binomial_beta(r=3, n=len(x), x=x.sum()",
    ),
    "BetaHypergeometric": (
        f"{COUNTS}; t = x + 3",
        "x, trials=t",
        (f"{BETA[0]}, population=10**9", "D.BetaBinomial(10**9, 2.5, 3.5)"),
        "hypergeometric_beta_binomial(x_total=x.sum(), n=t.sum()",
    ),
    "DirichletCategorical": (
        "x = rng.integers(d, size=n)",
        "x",
        ("alpha=np.ones(d)", "D.Dirichlet(np.ones(d))"),
        "categorical_dirichlet(x=np.bincount(np.asarray(x, int), minlength=d)",
    ),
    "DirichletMultinomial": (
        "x = rng.poisson(3, (n, d))",
        "x",
        ("alpha=np.ones(d)", "D.Dirichlet(np.ones(d))"),
        "multinomial_dirichlet(x=x.sum(0)",
    ),
    "DirichletMarkov": (
        "x, y = rng.integers(d, size=(2, n))",
        "x, y",
        ("alpha=np.ones((d, d))", ""),
        "",
    ),
    "GammaPoisson": (COUNTS, "x", GAMMA, f"poisson_gamma({SUMS}"),
    "GammaExponential": (SIZES, "x", GAMMA, f"exponential_gamma({SUMS}"),
    "GammaWeibull": (
        SIZES,
        "x",
        (f"{GAMMA[0]}, k=1.7", "D.InverseGamma(2.5, 3.5)"),
        "weibull_inverse_gamma_known_shape(n=len(x), x_beta_total=(x**1.7).sum()",
    ),
    "GammaGamma": (
        SIZES,
        "x",
        (f"{GAMMA[0]}, k=1.7", GAMMA[1]),
        f"gamma_known_shape({SUMS}, alpha=1.7",
    ),
    "GammaInverseGamma": (
        SIZES,
        "x",
        (f"{GAMMA[0]}, k=1.7", GAMMA[1]),
        "inverse_gamma_known_rate(reciprocal_x_total=(1 / x).sum(), n=len(x), alpha=1.7",
    ),
    "GammaPareto": (
        SIZES,
        "x",
        (f"{GAMMA[0]}, minimum=1", GAMMA[1]),
        "pareto_gamma(n=len(x), ln_x_total=np.log(x).sum(), x_m=1",
    ),
    "ParetoUniform": (
        SIZES,
        "x",
        ("shape=2, minimum=1", "D.Pareto(1, 2)"),
        "uniform_pareto(x_max=x.max(), n=len(x)",
    ),
    "NormalNormal": (
        NORMAL,
        "x",
        ("mean=1, sd=2, noise_sd=3", "D.Normal(1, 2)"),
        f"normal_known_variance({SUMS}, var=9",
    ),
    "InverseGammaNormal": (
        NORMAL,
        "x",
        ("shape=2, scale=3, mean=1", "D.InverseGamma(2, 3)"),
        f"normal_known_mean({SUMS}, x2_total=(x**2).sum(), mu=1",
    ),
    "InverseGammaRayleigh": (SIZES, "x", ("shape=2, scale=3", ""), ""),
    "NormalInverseGamma": (NORMAL, "x", NIG, f"normal({SUMS}, x2_total=(x**2).sum()"),
    "LogNormalInverseGamma": (
        SIZES,
        "x",
        NIG,
        "log_normal(ln_x_total=(z := np.log(x)).sum(), ln_x2_total=(z**2).sum(), n=len(x)",
    ),
    "MultivariateNormalNormal": (
        f"{VECTORS}; I = np.eye(d)",
        "x",
        ("mean=np.ones(d), cov=I, noise_cov=I", "D.MultivariateNormal(np.ones(d), I)"),
        "multivariate_normal_known_covariance(n=len(x), x_bar=x.mean(0), cov=I",
    ),
    "InverseWishartNormal": (
        f"{VECTORS}; m = np.ones(d)",
        "x",
        ("df=d + 2.5, scatter=np.eye(d), mean=m", "D.InverseWishart(d + 2.5, np.eye(d))"),
        "multivariate_normal_known_mean(X=x, mu=m",
    ),
    "NormalInverseWishart": (VECTORS, "x", NIW, "multivariate_normal(X=x"),
    "KnownNoiseRegression": (
        DESIGN,
        "x, y",
        ("mean=np.zeros(d), precision=np.eye(d), noise_sd=1", ""),
        "",
    ),
    "LinearRegression": (DESIGN, "x, y", REGRESSION, "linear_regression(X=x, y=y"),
    "MultivariateRegression": (
        f"{VECTORS}; y = x[:, :2] + rng.normal(size=(n, 2))",
        "x, y",
        ("mean=np.zeros((d, 2)), precision=np.eye(d), df=4, scatter=np.eye(2)", ""),
        "",
    ),
    "VonMisesVonMises": (
        "x = rng.vonmises(1, 2, n)",
        "x",
        (
            "direction=1, concentration=2, noise_concentration=2",
            "D.VonMisesKnownConcentration(2, 1)",
        ),
        "von_mises_known_concentration(cos_total=np.cos(x).sum(), sin_total=np.sin(x).sum(), n=len(x), kappa=2",
    ),
    "GammaShape": (
        SIZES,
        "x",
        ("count=2, log_sum=1, rate=1", "D.GammaKnownRateProportional(2, 2, 2)"),
        "gamma_known_rate(x_prod=x.prod(), n=len(x), beta=1",
    ),
    "GammaShapeRate": (
        SIZES,
        "x",
        ("count=2, log_sum=1, total=6", "D.GammaProportional(2, 6, 2, 2)"),
        f"gamma({SUMS}, x_prod=x.prod()",
    ),
    "BetaShapes": (
        "x = rng.beta(2, 3, n)",
        "x",
        ("count=2, log_sum=-2, log1m_sum=-2", "D.BetaProportional(0.1, 0.1, 2)"),
        "beta(x_prod=x.prod(), one_minus_x_prod=(1 - x).prod(), n=len(x)",
    ),
    "VonMisesConcentration": (
        "x = rng.vonmises(1, 2, n)",
        "x",
        ("count=2, cosine_sum=1, direction=1", "D.VonMisesKnownDirectionProportional(2, 1)"),
        "von_mises_known_direction(centered_cos_total=np.cos(x - 1).sum(), n=len(x)",
    ),
}


def is_vector(family):
    return "(n, d)" in UPDATES[family][0]


def update_job(family, n, d=10):
    data, arguments, (ours, theirs), call = UPDATES[family]
    size = f"{n:,} × {d}" if is_vector(family) else f"{n:,}"
    return Job(
        f"{family}, {size}",
        f"n, d = {n}, {d}; {data}",
        (f"prior = cj.{family}({ours})", f"prior.update({arguments})"),
        {PEER: (f"prior = {theirs}", f"M.{call}, prior=prior)")} if call else {},
        "np.max(x)" if n > 10_000 else "",
    )

"""What the timed statements start from: a family's rows, laws, and SciPy's copies of those."""

import numpy as np
import pandas as pd


def rows_of(prior, *data, **covariates):
    """The response, and the inputs of its law."""
    columns = prior.read(*data, **covariates).floats()
    return columns[prior.response], prior.inputs_of(columns)


def one_row(prior, inputs):
    axes = {name: len(prior.domain_of(name).axes) for name in inputs}
    return {name: v[0] if v.ndim > axes[name] else v for name, v in inputs.items()}


def in_scipy(law, method):
    """The method of SciPy's frozen copy of `law`, which is built outside the timing."""
    try:
        frozen = law.to_scipy()
    except ValueError:
        raise NotImplementedError from None
    for name in {"logpdf": ("logpdf", "logpmf")}.get(method, (method,)):
        if hasattr(frozen, name):
            return getattr(frozen, name)
    raise NotImplementedError


def only(condition):
    if not condition:
        raise NotImplementedError


def table_of(prior, groups, *data, **covariates):
    """A frame of the data and a key, and the keywords that name its columns to `cj.fit`."""
    columns, roles = {"key": groups}, {}
    for role, values in (dict(zip(prior.observed, data, strict=True)) | covariates).items():
        wide = values.reshape(len(values), -1)
        names = [f"{role}{j}" for j in range(wide.shape[1])]
        columns |= dict(zip(names, wide.T, strict=True))
        roles[role] = names if values.ndim > 1 else names[0]
    return pd.DataFrame(columns), roles


def by_hand(prior, frame):
    """The groupby that gives a peer its sums. A scatter matrix takes `cov`."""
    grouped = frame.groupby("key")
    kind = prior.statistics_type.__name__
    if "Scatter" in kind:
        return grouped.size(), grouped.mean(), grouped.cov()
    if kind in ("Counts", "Transitions") and not prior.event_shape:
        return frame.value_counts(sort=False)
    return grouped.agg(["size", "mean", "var"] if "Moments" in kind else ["size", "sum"])


def skewed_groups(rng, n, count):
    return (count * rng.random(n) ** 4).astype(np.intp)

"""Sines and cosines by way of the tangent of half the angle, which NumPy has in SIMD."""

from __future__ import annotations

import numpy as np

from conjugate.values import Array


def haversine(angle: Array) -> Array:
    """sin²(angle / 2), which is (1 - cos(angle)) / 2 with all its digits."""
    square = np.tan(0.5 * angle) ** 2
    return square / (1 + square)


def cosine_and_sine(angle: Array) -> tuple[Array, Array]:
    """Each to an absolute error of a few times 1e-16."""
    tangent = np.tan(0.5 * angle)
    cosine_plus_1 = 2 / (1 + tangent * tangent)
    return cosine_plus_1 - 1, cosine_plus_1 * tangent

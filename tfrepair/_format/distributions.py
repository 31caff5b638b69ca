"""A histogram reduced to nine quantiles, as TensorBoard's Distributions tab draws it."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

BASIS_POINTS = (0, 668, 1587, 3085, 5000, 6915, 8413, 9332, 10000)


def distribution_of(buckets: NDArray[np.float64]) -> list[float]:
    """The value at each basis point, from rows of left edge, right edge and count."""
    if not len(buckets):
        return [0.0] * len(BASIS_POINTS)
    return quantiles(
        float(buckets[0, 0]), float(buckets[-1, 1]), buckets[:, 1].tolist(), buckets[:, 2]
    )


def quantiles(
    low: float, high: float, limits: Sequence[float], counts: NDArray[np.float64]
) -> list[float]:
    with np.errstate(all="ignore"):
        running = (counts * BASIS_POINTS[-1] / (counts.sum() or 1.0)).cumsum().tolist()
    values = []
    for point in BASIS_POINTS:
        index = bisect_right(running, point)
        if index == len(running):
            values.append(high)
            continue
        before = running[index - 1] if index else 0.0
        left = max(limits[index - 1], low) if before else low
        right = min(limits[index], high)
        values.append(left + (point - before) * (right - left) / ((running[index] - before) or 1.0))
    return values

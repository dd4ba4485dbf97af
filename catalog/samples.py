"""95% confidence intervals, from a run's samples or from their summary."""

from collections.abc import Sequence
from math import ceil, sqrt
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)
# Student's t for 1 to 9 degrees of freedom. From 10 on, the expansion below is within 0.1%.
_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)


def margin_of_mean(deviation: float, count: int) -> float | None:
    """Half the width of the mean's interval."""
    if (freedom := count - 1) < 1:
        return None
    t = _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
    t += (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / (384 * freedom**3)
    return (_T[freedom - 1] if freedom <= len(_T) else t) * deviation / sqrt(count)


def interval_of_median(samples: Sequence[float]) -> tuple[float, float] | None:
    """Two of the samples, which assumes nothing about their distribution. Five are too few for that."""
    if (count := len(samples)) < 6:
        return None
    outside = max(ceil((count - 1 - _Z * sqrt(count)) / 2) - 1, 0)
    ordered = sorted(samples)
    return ordered[outside], ordered[-1 - outside]

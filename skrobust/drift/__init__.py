"""Label-free changes to test rows, which stand for data that drift after training."""

from skrobust.drift._base import BaseDrift as BaseDrift
from skrobust.drift._monotonic import AffineDrift, PolynomialDrift
from skrobust.drift._noise import NoiseDrift
from skrobust.drift._non_monotonic import NonMonotonicDrift

__all__ = ["AffineDrift", "NoiseDrift", "NonMonotonicDrift", "PolynomialDrift"]

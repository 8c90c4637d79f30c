"""Summaries of timed runs, and whether a difference between two stands out of the noise."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hloexplorer.xla.protocol import Kernel

SMALLEST_EFFECT = 1.05
_RESAMPLES = 2000
_CONFIDENCE = 0.99


@dataclass(frozen=True)
class Timing:
    seconds: tuple[float, ...]
    """The wall time of each run, in the order of the rounds."""
    compile_seconds: float
    kernel_count: int
    triton_kernel_count: int
    kernels: tuple[Kernel, ...] = ()
    """From the profiler, the slowest first."""

    @property
    def device_seconds(self) -> float | None:
        """The time that a run spends in kernels."""
        return sum(kernel.seconds for kernel in self.kernels) if self.kernels else None

    @property
    def median(self) -> float:
        return float(np.median(self.seconds))

    @property
    def quartiles(self) -> tuple[float, float]:
        low, high = np.quantile(self.seconds, [0.25, 0.75])
        return float(low), float(high)


class Ratio(NamedTuple):
    estimate: float
    low: float
    high: float

    @property
    def stands_out(self) -> bool:
        return self.low > SMALLEST_EFFECT or self.high < 1 / SMALLEST_EFFECT


def time_ratio(baseline: Timing, candidate: Timing) -> Ratio:
    """Baseline over candidate: the median within rounds, with a bootstrap confidence interval."""
    ratios = np.divide(baseline.seconds, candidate.seconds)
    resampled = np.random.default_rng(0).choice(ratios, (_RESAMPLES, len(ratios)))
    tail = (1 - _CONFIDENCE) / 2
    low, high = np.quantile(np.median(resampled, axis=1), [tail, 1 - tail])
    return Ratio(float(np.median(ratios)), float(low), float(high))

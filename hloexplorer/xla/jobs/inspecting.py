"""The jobs that look inside a run, and their replies."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from hloexplorer.ir.collectives import Grid
from hloexplorer.ir.dtypes import Array
from hloexplorer.ir.module import Key
from hloexplorer.xla.protocol import Flags, Job, PerDevice, Platform, Reply, Status


class Summary(NamedTuple):
    """Sums up every value that an instruction gave. In a loop, it gives many."""

    least: float
    greatest: float
    """Among the finite elements, or their magnitudes if complex. Below `least` if there is none."""
    nan_count: int
    inf_count: int
    runs: int

    @staticmethod
    def of(array: Array, earlier: "Summary | None" = None) -> "Summary":
        earlier = earlier or Summary(np.inf, -np.inf, 0, 0, 0)
        with np.errstate(all="ignore"):
            numbers = np.abs(array) if array.dtype.kind == "c" else array.astype(np.float64)
        finite, nan_count = numbers[np.isfinite(numbers)], int(np.isnan(numbers).sum())
        return Summary(
            float(finite.min(initial=earlier.least)),
            float(finite.max(initial=earlier.greatest)),
            earlier.nan_count + nan_count,
            earlier.inf_count + numbers.size - finite.size - nan_count,
            earlier.runs + 1,
        )


class Evaluated(NamedTuple):
    platform: Platform
    outputs: PerDevice
    summaries: list[dict[Key, Summary]]
    """For each device."""
    first_nan: tuple[int, str, str] | None
    """The device, computation and instruction."""


@dataclass(frozen=True)
class Evaluate(Job[Evaluated]):
    """Runs modules as written, and keeps the range of each instruction's values."""

    texts: list[str]
    """One module, or those of a group."""
    grid: Grid
    backend: str | None
    inputs: PerDevice
    max_loop_seconds: float


@dataclass(frozen=True)
class SearchSetup:
    """Says where and how the jobs of one search run."""

    grid: Grid
    backend: str | None
    max_loop_seconds: float


@dataclass(frozen=True)
class RunEach(Job[list[list[PerDevice] | str]]):
    """For each module, the reply has its outputs on each of the inputs, or why it cannot run."""

    texts: list[str]
    inputs: list[PerDevice]
    setup: SearchSetup
    status: Status


@dataclass(frozen=True)
class _OneRun(Job[Reply]):
    text: str
    inputs: PerDevice
    setup: SearchSetup


@dataclass(frozen=True)
class RunCompiled(_OneRun[PerDevice]):
    """Compiles the module whole, and runs it."""

    disabled_passes: tuple[str, ...]
    flags: Flags


Fingerprints: TypeAlias = dict[Key, list[list[bytes]]]
"""For each instruction, on each device, a hash of each value that it gave."""


@dataclass(frozen=True)
class Fingerprint(_OneRun[Fingerprints]):
    """Runs the module as written, and hashes every value."""


@dataclass(frozen=True)
class Fetch(_OneRun[dict[Key, Array]]):
    """The reply has the array that each of these gave on one device, in one of its turns."""

    wanted: frozenset[Key]
    device: int
    turn: int
    in_float64: bool = False

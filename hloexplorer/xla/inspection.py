"""The jobs that look inside a compilation or a run, and their replies. Nothing here imports JAX."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hloexplorer.ir.collectives import Grid
from hloexplorer.ir.dtypes import Array
from hloexplorer.ir.module import Key
from hloexplorer.xla.protocol import Job, PerDevice, Platform, Status

Shards: TypeAlias = list[list[tuple[slice, ...]]]
"""For each parameter, the part of it that each device gets."""


@dataclass(frozen=True)
class CompileWithDump(Job):
    """The reply is the parameters' `Shards`, if there are several devices."""

    handler = "hloexplorer.xla.dumping:compile_with_dump"
    stablehlo: bytes
    device_count: int
    parameter_dims: list[tuple[int, ...]]
    free_parameters: list[bool]
    free_outputs: list[bool]
    """Whether XLA may choose the sharding of each."""
    flags: Mapping[str, Any]
    backend: str | None = None
    target_config: str = ""
    """A GpuTargetConfigProto in text form, for a GPU that need not be there."""


class Summary(NamedTuple):
    """Of every value that an instruction gave: in a loop, it gives many."""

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


@dataclass(frozen=True)
class Evaluate(Job):
    handler = "hloexplorer.xla.as_written.summaries:evaluate"
    texts: list[str]
    """One module, or those of a group."""
    grid: Grid
    backend: str | None
    inputs: PerDevice
    max_loop_seconds: float


class Evaluated(NamedTuple):
    platform: Platform
    outputs: PerDevice
    summaries: list[dict[Key, Summary]]
    """For each device."""
    first_nan: tuple[int, str, str] | None
    """The device, computation and instruction."""


@dataclass(frozen=True)
class Setting:
    """Where and how the jobs of one search run."""

    grid: Grid
    backend: str | None
    max_loop_seconds: float


@dataclass(frozen=True)
class RunEach(Job):
    """For each module, the reply has its outputs on each of the inputs, or why it cannot run."""

    handler = "hloexplorer.xla.as_written.probes:run_each"
    texts: list[str]
    inputs: list[PerDevice]
    setting: Setting
    status: Status


@dataclass(frozen=True)
class _OneRun(Job):
    text: str
    inputs: PerDevice
    setting: Setting


@dataclass(frozen=True)
class RunCompiled(_OneRun):
    """The reply is the outputs."""

    handler = "hloexplorer.xla.as_written.probes:run_compiled"
    disabled_passes: tuple[str, ...]


@dataclass(frozen=True)
class Fingerprint(_OneRun):
    """The reply is `Fingerprints`."""

    handler = "hloexplorer.xla.as_written.probes:fingerprint"


Fingerprints: TypeAlias = dict[Key, list[list[bytes]]]
"""For each instruction, on each device, a hash of each value that it gave."""


@dataclass(frozen=True)
class Fetch(_OneRun):
    """The reply has the array that each of these gave on one device, in one of its turns."""

    handler = "hloexplorer.xla.as_written.probes:fetch"
    wanted: frozenset[Key]
    device: int
    turn: int
    in_float64: bool = False

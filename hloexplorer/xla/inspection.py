"""The jobs that look inside a compilation or a run, and their replies. Nothing here imports JAX."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from hloexplorer.ir.collectives import Grid
from hloexplorer.xla.protocol import Job, PerDevice, Platform

Key: TypeAlias = tuple[str, str]
"""A computation's name and an instruction's."""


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

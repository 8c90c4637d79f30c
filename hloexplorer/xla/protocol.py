"""What passes between the user's process and the worker: HLO text and arrays, never functions."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from hloexplorer.ir.collectives import Grid
from hloexplorer.ir.dtypes import Array

MAX_LOOP_SECONDS = 20.0

PerDevice: TypeAlias = list[list[Array]]
"""For each device, the arrays of the flattened parameters or of the flattened result."""


class Status(NamedTuple):
    message: str
    fraction: float
    seconds_allowed: float | None = None
    """If the next word from the worker takes longer than this, a loop is not ending."""


class Failure(NamedTuple):
    message: str


class Platform(NamedTuple):
    backend: str
    """"cpu" or "gpu"."""
    device_kind: str
    jax_version: str
    gpu_count: int


class Variant(NamedTuple):
    label: str
    text: str
    disabled_passes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Run:
    variants: list[Variant]
    grid: Grid
    backend: str | None
    inputs: PerDevice
    max_loop_seconds: float
    timing: bool
    """Without it, only the first two variants are compiled."""


@dataclass
class Measurement:
    compile_seconds: float
    kernel_count: int
    triton_kernel_count: int
    fingerprint: str
    ran_triton_as_plain_ops: bool
    outputs: PerDevice
    seconds: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class RunReport:
    platform: Platform
    as_written: list[PerDevice]
    """The outputs of the first two variants."""
    compiled: dict[str, Measurement]
    launch_seconds: list[float]
    """Times of an executable that does next to nothing."""


@dataclass(frozen=True)
class CompileForGpu:
    """Compiles for a GPU that need not be there. The reply is each variant's final HLO."""

    variants: list[Variant]
    target_config: str
    """A GpuTargetConfigProto in text form."""


def loop_message(which: str, seconds: float) -> str:
    return (
        f"{which} was still running after {seconds:g} s, and was stopped. If it does end, pass a "
        "larger max_loop_seconds, or inputs that make it shorter."
    )

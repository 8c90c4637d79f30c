"""What passes between the user's process and the worker: HLO text and arrays, never functions."""

import os
import re
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import ClassVar, NamedTuple, TypeAlias

from hloexplorer.ir.collectives import Grid
from hloexplorer.ir.dtypes import Array

MAX_LOOP_SECONDS = 20.0
JOIN_SECONDS = 120.0
_SECONDS_BETWEEN_REPORTS = 0.1
_DUMP_FLAG = re.compile(r"""--xla_dump_\w+(?:=(?:"[^"]*"|'[^']*'|\S*))?""")

PerDevice: TypeAlias = list[list[Array]]
"""For each device, the arrays of the flattened parameters or of the flattened result."""

Flags: TypeAlias = Mapping[str, str | bool]
NO_FLAGS: Flags = MappingProxyType({})


def child_environment() -> dict[str, str]:
    """For a Python that imports what this one does, and leaves the user's GPU memory and dump
    directory alone."""
    return {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "XLA_FLAGS": _DUMP_FLAG.sub("", os.environ.get("XLA_FLAGS", "")).strip(),
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }


class Status(NamedTuple):
    message: str
    fraction: float
    seconds_allowed: float | None = None
    """If the next word from the worker takes longer than this, it is stopped."""
    if_overdue: str = ""
    """The error then. By default, that a loop is not ending."""
    result: object = None
    """What the job has found so far, which the caller keeps even if the rest fails."""


Report: TypeAlias = Callable[[Status], None]


def throttled(report: Report) -> Report:
    last = 0.0

    def now_and_then(status: Status) -> None:
        nonlocal last
        if time.monotonic() - last > _SECONDS_BETWEEN_REPORTS:
            last = time.monotonic()
            report(status)

    return now_and_then


class Job:
    handler: ClassVar[str]
    """The worker's function for it, as `module:name`. That gets the job and a `Report`."""

    @property
    def needs_own_worker(self) -> bool:
        """Whether it must have a JAX that has not started yet, and leaves it unfit for others."""
        return False


class Failure(NamedTuple):
    message: str


class Platform(NamedTuple):
    backend: str
    """"cpu" or "gpu"."""
    device_kind: str
    jax_version: str
    gpu_count: int
    runtime_version: str = ""


class Hosts(NamedTuple):
    """The processes that share a module's devices, and which of them this is."""

    coordinator: str
    process_count: int
    process_id: int
    join_seconds: float = JOIN_SECONDS


class Variant(NamedTuple):
    label: str
    text: str
    disabled_passes: tuple[str, ...] = ()
    flags: tuple[tuple[str, str | bool], ...] = ()


@dataclass(frozen=True)
class Run(Job):
    """The reply is a `RunReport`. If it is timed on one host, that comes as the result so far, and
    the reply is each variant's `Profile`."""

    handler = "hloexplorer.xla.jobs:run"
    variants: list[Variant]
    grid: Grid
    backend: str | None
    inputs: PerDevice
    max_loop_seconds: float
    timing: bool
    """Without it, only the first two variants are compiled."""
    hosts: Hosts | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    """What else all hosts must have been given alike, by name."""

    @property
    def needs_own_worker(self) -> bool:
        return self.hosts is not None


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
class Kernel:
    """What the profiler saw of one instruction. The figures are for one run on one device."""

    name: str
    launches: float
    seconds: float
    byte_count: float | None = None
    """Of its operands and results, if it reads and writes them whole."""
    fits_in_l2: bool | None = None
    estimated_seconds: float | None = None

    @property
    def bandwidth(self) -> float | None:
        return self.byte_count / self.seconds if self.byte_count and self.seconds else None


class Profile(NamedTuple):
    kernels: tuple[Kernel, ...]
    """The slowest first."""
    peak_bandwidth: float | None = None


@dataclass(frozen=True)
class CompileForGpu(Job):
    """Compiles for a GPU that need not be there. The reply is each variant's final HLO."""

    handler = "hloexplorer.xla.jobs:compile_for_gpu"
    variants: list[Variant]
    target_config: str
    """A GpuTargetConfigProto in text form."""


def loop_message(which: str, seconds: float) -> str:
    return (
        f"{which} was still running after {seconds:g} s, and was stopped. If it does end, pass a "
        "larger max_loop_seconds, or inputs that make it shorter."
    )

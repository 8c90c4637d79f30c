"""The jobs that convert a program, or compile it without running it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from hloexplorer.xla.protocol import Job

Shards: TypeAlias = list[list[tuple[slice, ...]]]
"""For each parameter, the part of it that each device gets."""


@dataclass(frozen=True)
class CompileWithDump(Job[Shards]):
    """The reply is the parameters' `Shards`, if there are several devices."""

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


class MlirSyntaxFault(NamedTuple):
    """Why MLIR cannot read the text. Lines and columns count from 1."""

    reason: str
    line: int
    column: int


@dataclass(frozen=True)
class FromProto(Job[str]):
    """Prints an HloModuleProto as HLO text."""

    module_proto: bytes


@dataclass(frozen=True)
class FromStableHlo(Job[str | MlirSyntaxFault]):
    """Converts StableHLO text to HLO text."""

    text: str

"""Compiling a whole module, and running the executable."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from hloexplorer.ir.collectives import Grid
from hloexplorer.ir.module import Module
from hloexplorer.ir.order import post_order
from hloexplorer.ir.parser import parse
from hloexplorer.xla import jax_api, triton
from hloexplorer.xla.portable import make_portable
from hloexplorer.xla.protocol import Measurement, PerDevice

_CONTROL_FLOW = {"call", "conditional", "while"}
_NO_KERNEL = _CONTROL_FLOW | {
    "add-dependency",
    "after-all",
    "bitcast",
    "constant",
    "get-tuple-element",
    "opt-barrier",
    "parameter",
    "tuple",
}


@dataclass(frozen=True)
class Compiled:
    module: Module
    executable: Any
    compile_seconds: float
    ran_triton_as_plain_ops: bool

    def run(self, arguments: Sequence[Any]) -> list[list[Any]]:
        """Runs to the end. Gives each array output on each device."""
        results = zip(
            jax_api.start(self.executable, arguments),
            self.module.entry.root.shape.leaves(),
            strict=True,
        )
        return [
            [part.block_until_ready() for part in parts]
            for parts, shape in results
            if shape.is_array
        ]

    def measurement(self, arguments: Sequence[Any], device_count: int) -> Measurement:
        outputs = self.run(arguments)
        final = parse(jax_api.compiled_text(self.executable), verify=False)
        fingerprint = jax_api.compiled_fingerprint_text(self.executable)
        return Measurement(
            compile_seconds=self.compile_seconds,
            kernel_count=_kernel_count(final),
            triton_kernel_count=sum(each.is_triton_fusion for each in final.all_instructions()),
            fingerprint=hashlib.sha256(fingerprint.encode()).hexdigest(),
            ran_triton_as_plain_ops=self.ran_triton_as_plain_ops,
            outputs=[[np.asarray(parts[n]) for parts in outputs] for n in range(device_count)],
        )


def compile_module(
    module: Module, grid: Grid, devices: Sequence[Any], disabled_passes: Sequence[str]
) -> Compiled:
    instructions = module.all_instructions()
    if devices[0].platform == "gpu" and any(map(triton.can_be_kept, instructions)):
        smuggler = triton.Smuggler(make_portable(module, grid, triton.can_be_kept))
        started = time.perf_counter()
        if executable := smuggler.compile(devices, disabled_passes):
            return Compiled(module, executable, time.perf_counter() - started, False)
    text = str(make_portable(module, grid))
    started = time.perf_counter()
    executable = jax_api.compile_text(text, devices, disabled_passes)
    has_triton = any(each.is_triton_fusion for each in instructions)
    return Compiled(module, executable, time.perf_counter() - started, has_triton)


def place_on_devices(inputs: PerDevice, devices: Sequence[Any]) -> list[Any]:
    """One argument for each parameter, holding each device's own values."""
    mesh = jax.sharding.Mesh(np.array(devices), ("replica",))
    sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
    return [
        jax.make_array_from_single_device_arrays(
            parts[0].shape, sharding, list(map(jax.device_put, parts, devices))
        ).block_until_ready()
        for parts in zip(*inputs, strict=True)
    ]


def _kernel_count(final: Module) -> int:
    """The launches in the compiled text. A loop's body counts once."""

    def entered_from(name: str) -> list[str]:
        instructions = final.computations[name].instructions.values()
        return [c for i in instructions if i.opcode in _CONTROL_FLOW for c in i.callees]

    return sum(
        instruction.opcode not in _NO_KERNEL and not instruction.opcode.endswith("-done")
        for name in post_order([final.entry_name], entered_from)
        for instruction in final.computations[name].instructions.values()
    )

"""Compiling a whole module, and running the executable."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import numpy as np

from hloexplorer.ir.collectives import Grid
from hloexplorer.ir.module import Module
from hloexplorer.ir.parser import parse
from hloexplorer.xla import jax_api
from hloexplorer.xla.jobs.comparing import Measurement
from hloexplorer.xla.portable.restating import make_portable
from hloexplorer.xla.protocol import NO_FLAGS, Flags, PerDevice
from hloexplorer.xla.worker import triton
from hloexplorer.xla.worker.timing.kernels import launched_instructions


@dataclass(frozen=True)
class Compiled:
    module: Module
    executable: Any
    compile_seconds: float
    ran_triton_as_plain_ops: bool

    @cached_property
    def _final_text(self) -> str:
        return jax_api.compiled_text(self.executable)

    @cached_property
    def final(self) -> Module:
        """The module as XLA left it."""
        return parse(self._final_text, verify=False)

    def run(self, arguments: Sequence[Any]) -> list[list[Any]]:
        """Runs to the end. Gives each array output on each of this host's devices."""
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
        outputs, final = self.run(arguments), self.final
        fingerprint = jax_api.compiled_fingerprint_text(self.executable)
        return Measurement(
            compile_seconds=self.compile_seconds,
            kernel_count=len(launched_instructions(final)),
            triton_kernel_count=sum(each.is_triton_fusion for each in final.all_instructions()),
            fingerprint=hashlib.sha256(fingerprint.encode()).hexdigest(),
            final_text=self._final_text,
            ran_triton_as_plain_ops=self.ran_triton_as_plain_ops,
            outputs=[[np.asarray(parts[n]) for parts in outputs] for n in range(device_count)],
        )


def compile_module(
    module: Module,
    grid: Grid,
    devices: Sequence[Any],
    disabled_passes: Sequence[str],
    flags: Flags = NO_FLAGS,
) -> Compiled:
    instructions = module.all_instructions()
    if triton.runs_on(devices[0]) and any(map(triton.can_be_kept, instructions)):
        carrier = triton.TritonCarrier(make_portable(module, grid, triton.can_be_kept))
        started = time.perf_counter()
        if executable := carrier.compile(devices, disabled_passes, flags):
            return Compiled(module, executable, time.perf_counter() - started, False)
    text = str(make_portable(module, grid))
    started = time.perf_counter()
    executable = jax_api.compile_text(text, devices, disabled_passes, flags)
    has_triton = any(each.is_triton_fusion for each in instructions)
    return Compiled(module, executable, time.perf_counter() - started, has_triton)


def place_on_devices(inputs: PerDevice, devices: Sequence[Any]) -> list[Any]:
    """One argument for each parameter, holding each device's own values."""
    mesh = jax.sharding.Mesh(np.array(devices), ("replica",))
    sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
    ours = [n for n, device in enumerate(devices) if device in sharding.addressable_devices]
    return [
        jax.make_array_from_single_device_arrays(
            parts[0].shape, sharding, [jax.device_put(parts[n], devices[n]) for n in ours]
        ).block_until_ready()
        for parts in zip(*inputs, strict=True)
    ]

"""Compiling a JAX program while XLA dumps it between passes."""

from importlib.util import find_spec
from typing import Any

import jax
import numpy as np
from jax._src import compiler, sharding_impls, xla_bridge
from jax._src.interpreters import mlir
from jaxlib import _jax
from jaxlib.mlir import ir

from hloexplorer.errors import HloError
from hloexplorer.xla import jax_api
from hloexplorer.xla.devices import choose_devices
from hloexplorer.xla.inspection import CompileWithDump, Shards
from hloexplorer.xla.protocol import Report, Status


def compile_with_dump(job: CompileWithDump, report: Report) -> Shards:
    report(Status("Compiling", 0.3))
    count = job.device_count
    if job.target_config:
        devices = absent_gpus(job.target_config, count)
    else:
        devices, _ = choose_devices(job.backend, count)
    options = compiler.get_compile_options(
        num_replicas=1,
        num_partitions=count,
        device_assignment=np.array([[device.id for device in devices]]),
        env_options_overrides=dict(job.flags),
    )
    build = options.executable_build_options
    build.use_spmd_partitioning = count > 1
    # As JAX does for arguments that have no sharding of their own.
    build.allow_spmd_sharding_propagation_to_parameters = job.free_parameters
    build.allow_spmd_sharding_propagation_to_output = job.free_outputs
    with mlir.make_ir_context(), jax_api.xla_errors("XLA cannot compile this"):
        stablehlo, listed = ir.Module.parse(job.stablehlo), _jax.DeviceList(tuple(devices))
        executable = compiler.backend_compile_and_load(
            devices[0].client, stablehlo, listed, options, []
        )
    if count == 1 or job.target_config:
        return []
    shardings = executable.get_parameter_shardings() or []
    return [
        [indices[device] for device in devices]
        for sharding, dims in zip(shardings, job.parameter_dims, strict=False)
        for indices in [sharding_impls.GSPMDSharding(devices, sharding).devices_indices_map(dims)]
    ]


def absent_gpus(target_config: str, count: int) -> list[Any]:
    """Devices that can be compiled for, and not run on."""
    from jax.experimental import topologies

    if not (find_spec("jax_cuda13_plugin") or find_spec("jax_cuda12_plugin")):
        raise HloError(
            "Compiling for a GPU needs XLA's GPU compiler, though not a GPU. On Linux, install "
            "hloexplorer with its gpu-compiler extra (1.2 GB): pip install '.[gpu-compiler]' in a "
            "clone, or pip install jax-cuda13-plugin jax-cuda13-pjrt nvidia-cuda-nvcc."
        )
    settings = {"target_config": target_config, "topology": f"1x1x{count}"}
    with jax_api.xla_errors("XLA's GPU compiler did not start"):
        try:
            return list(topologies.get_topology_desc("target", "cuda", **settings).devices)
        except NotImplementedError:
            # The plugin found no CUDA. It loads without, if it is told that nothing will run.
            jax.config.update("jax_platforms", "cpu")
            xla_bridge.discover_pjrt_plugins()
            return list(topologies.get_topology_desc("target", "cuda", **settings).devices)

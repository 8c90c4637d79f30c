"""Compiling a JAX program while XLA dumps it between passes."""

from hloexplorer.xla import jax_api
from hloexplorer.xla.jobs.compiling import CompileWithDump, Shards
from hloexplorer.xla.protocol import Report, Status
from hloexplorer.xla.worker.device_choice import absent_gpus, choose_devices


def compile_with_dump(job: CompileWithDump, report: Report) -> Shards:
    report(Status("Compiling", 0.3))
    count = job.device_count
    if job.target_config:
        devices = absent_gpus(job.target_config, count)
    else:
        devices, _ = choose_devices(job.backend, count)
    with jax_api.xla_errors("XLA cannot compile this"):
        executable = jax_api.compile_partitioned(
            job.stablehlo, devices, job.flags, job.free_parameters, job.free_outputs
        )
    return jax_api.parameter_shards(executable, devices, job.parameter_dims) if count > 1 else []

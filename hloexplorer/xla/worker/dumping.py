"""Compiling a program while XLA dumps it between passes."""

from hloexplorer.errors import HloError
from hloexplorer.xla import jax_api
from hloexplorer.xla.jobs.compiling import CompileWithDump, Dumped
from hloexplorer.xla.protocol import Report, Status
from hloexplorer.xla.worker.device_choice import absent_gpus, choose_devices


def compile_with_dump(job: CompileWithDump, report: Report) -> Dumped:
    report(Status("Compiling", 0.3))
    if job.target_config:
        devices, backend = absent_gpus(job.target_config, job.grid.size), "gpu"
    else:
        devices, (backend, *_) = choose_devices(job.backend, job.grid.size)
    with jax_api.xla_errors("XLA takes only StableHLO, and cannot convert this HLO to it"):
        program = job.program
        stablehlo = jax_api.text_to_stablehlo(program) if isinstance(program, str) else program
    try:
        with jax_api.xla_errors("XLA cannot compile this"):
            return Dumped(backend, jax_api.compile_as_jax(stablehlo, devices, job.grid, job.flags))
    except HloError as error:
        return Dumped(backend, [], str(error))

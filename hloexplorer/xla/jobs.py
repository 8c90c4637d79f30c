"""What the worker does with each job."""

from functools import partial
from typing import Any

import numpy as np

from hloexplorer.ir.collectives import Grid
from hloexplorer.ir.module import Module
from hloexplorer.ir.parser import parse
from hloexplorer.xla import jax_api
from hloexplorer.xla.as_written import Interpreter
from hloexplorer.xla.compiled import compile_module, place_on_devices
from hloexplorer.xla.devices import choose_devices
from hloexplorer.xla.protocol import (
    CompileForGpu,
    PerDevice,
    Report,
    Run,
    RunReport,
    Status,
    throttled,
)
from hloexplorer.xla.stopwatch import interleaved_times

_NEXT_TO_NOTHING = parse("x = f32[] parameter(0)  y = f32[] negate(x)")


def run(job: Run, report: Report) -> RunReport:
    devices, platform = choose_devices(job.backend, job.grid.size)
    variants = job.variants if job.timing else job.variants[:2]
    modules = [parse(variant.text, verify=False) for variant in variants]
    as_written = [
        _run_as_written(job, modules[n], variants[n].label, devices[0], 0.2 * n, report)
        for n in range(2)
    ]
    with jax_api.xla_errors("The inputs do not fit on the device"):
        arguments = place_on_devices(job.inputs, devices)
    measurements, runs = {}, []
    for n, ((label, _, disabled), module) in enumerate(zip(variants, modules, strict=True)):
        report(Status(f"Compiling {label}", 0.4 + 0.1 * n))
        with jax_api.xla_errors(f"XLA cannot compile '{label}'"):
            compiled = compile_module(module, job.grid, devices, disabled)
        has_loop = any(each.opcode == "while" for each in module.all_instructions())
        report(
            Status(f"Running {label}", 0.45 + 0.1 * n, job.max_loop_seconds if has_loop else None)
        )
        with jax_api.xla_errors(f"XLA cannot run '{label}'"):
            measurements[label] = compiled.measurement(arguments, len(devices))
        runs.append(partial(compiled.run, arguments))
    if not job.timing:
        return RunReport(platform, as_written, measurements, [])
    idle = compile_module(_NEXT_TO_NOTHING, job.grid, devices, ())
    runs.append(partial(idle.run, place_on_devices([[np.ones((), "f")]] * len(devices), devices)))
    now_and_then = throttled(report)
    with jax_api.xla_errors("A timed run failed"):
        *times, launch = interleaved_times(
            runs, lambda f: now_and_then(Status("Timing", 0.7 + 0.3 * f))
        )
    for measurement, seconds in zip(measurements.values(), times, strict=True):
        measurement.seconds = seconds
    return RunReport(platform, as_written, measurements, launch)


def _run_as_written(
    job: Run, module: Module, label: str, device: Any, fraction: float, report: Report
) -> PerDevice:
    report(Status(f"Running {label} as written", fraction))
    now_and_then = throttled(report)
    visited, total = 0, module.instruction_count * job.grid.size

    def on_instruction(name: str) -> None:
        nonlocal visited
        visited += 1
        done = fraction + 0.2 * min(1, visited / total)
        now_and_then(Status(f"Running {label} as written: {name}", done))

    return Interpreter(module, job.grid, device, job.max_loop_seconds, on_instruction).run(
        job.inputs
    )


def compile_for_gpu(job: CompileForGpu, _: Report) -> list[str]:
    from jax.experimental import topologies

    topology = topologies.get_topology_desc(
        "target", "cuda", target_config=job.target_config, topology="1x1x1"
    )
    texts = []
    for label, text, disabled in job.variants:
        with jax_api.xla_errors(f"XLA cannot compile '{label}'"):
            compiled = compile_module(parse(text), Grid(), topology.devices, disabled)
        texts.append(jax_api.compiled_text(compiled.executable))
    return texts

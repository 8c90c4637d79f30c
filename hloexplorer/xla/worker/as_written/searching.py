"""The runs that a search for the step to blame is made of."""

import hashlib
from collections import Counter, defaultdict

import numpy as np

from hloexplorer.errors import HloError
from hloexplorer.ir.dtypes import Array
from hloexplorer.ir.module import Computation, Instruction, Key, Module
from hloexplorer.ir.parser import parse
from hloexplorer.xla import jax_api
from hloexplorer.xla.jobs.inspecting import (
    Fetch,
    Fingerprint,
    Fingerprints,
    RunCompiled,
    RunEach,
    SearchSetup,
)
from hloexplorer.xla.protocol import PerDevice, Report, Status
from hloexplorer.xla.worker.as_written import Interpreter
from hloexplorer.xla.worker.as_written.single_op import Value, flatten
from hloexplorer.xla.worker.as_written.widening import in_float64, widened
from hloexplorer.xla.worker.compiled import compile_module, place_on_devices
from hloexplorer.xla.worker.device_choice import choose_devices


def _interpreter(module: Module, setup: SearchSetup) -> Interpreter:
    (device,), _ = choose_devices(setup.backend, 1)
    return Interpreter(module, setup.grid, device, setup.max_loop_seconds, lambda _: None)


def run_each(job: RunEach, report: Report) -> list[list[PerDevice] | str]:
    report(job.status)
    results: list[list[PerDevice] | str] = []
    for text in job.texts:
        try:
            interpreter = _interpreter(parse(text, verify=False), job.setup)
            results.append([interpreter.run(inputs) for inputs in job.inputs])
        except HloError as error:
            results.append(str(error))
    return results


def run_compiled(job: RunCompiled, report: Report) -> PerDevice:
    report(Status("Compiling the whole module", 0.95))
    grid = job.setup.grid
    devices, _ = choose_devices(job.setup.backend, grid.size)
    with jax_api.xla_errors("XLA cannot run it compiled"):
        module = parse(job.text, verify=False)
        compiled = compile_module(module, grid, devices, job.disabled_passes, job.flags)
        outputs = compiled.run(place_on_devices(job.inputs, devices))
    return [[np.asarray(parts[n]) for parts in outputs] for n in range(grid.size)]


def fingerprint(job: Fingerprint, report: Report) -> Fingerprints:
    report(Status("Looking for the instruction", 0.95))
    found: Fingerprints = defaultdict(lambda: [[] for _ in job.inputs])

    def observe(device: int, computation: Computation, op: Instruction, value: Value) -> None:
        digest = hashlib.blake2b(digest_size=8)
        for array in (np.asarray(each) for each in flatten(value) if hasattr(each, "dtype")):
            is_nan = array != array  # Any NaN equals any other.
            digest.update(is_nan.tobytes() + array[~is_nan].tobytes())
        found[computation.name, op.name][device].append(digest.digest())

    _interpreter(parse(job.text, verify=False), job.setup).run(job.inputs, observe)
    return dict(found)


def fetch(job: Fetch, report: Report) -> dict[Key, Array]:
    report(Status("Running in float64" if job.in_float64 else "Fetching values", 0.98))
    found: dict[Key, Array] = {}
    turns: Counter[Key] = Counter()

    def observe(device: int, computation: Computation, op: Instruction, value: Value) -> None:
        key = computation.name, op.name
        if device == job.device and key in job.wanted:
            if turns[key] == job.turn and hasattr(value, "dtype"):
                found[key] = np.asarray(value)
            turns[key] += 1

    module, inputs = parse(job.text, verify=False), job.inputs
    if job.in_float64:
        module, inputs = in_float64(module), [list(map(widened, arrays)) for arrays in inputs]
    _interpreter(module, job.setup).run(inputs, observe)
    return found

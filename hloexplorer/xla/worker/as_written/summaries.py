"""A run that keeps each instruction's range, and notes where the first NaN appears."""

import numpy as np

from hloexplorer.ir.module import Computation, Instruction, Key
from hloexplorer.ir.parser import parse
from hloexplorer.xla.jobs.inspecting import Evaluate, Evaluated, Summary
from hloexplorer.xla.protocol import Report, Status, throttled
from hloexplorer.xla.worker.as_written import Interpreter
from hloexplorer.xla.worker.as_written.single_op import Value
from hloexplorer.xla.worker.device_choice import choose_devices

# JAX hands NaN constants through these to selects that seldom choose them.
_ONLY_HAND_ON = {"broadcast", "constant", "copy", "get-tuple-element", "parameter", "reshape"}


def evaluate(job: Evaluate, report: Report) -> Evaluated:
    (device,), platform = choose_devices(job.backend, 1)
    modules = [parse(text, verify=False) for text in job.texts]
    summaries: list[dict[Key, Summary]] = [{} for _ in job.inputs]
    total = max(each.instruction_count for each in modules) * len(job.inputs)
    first_nan, now_and_then = None, throttled(report)

    def observe(number: int, computation: Computation, op: Instruction, value: Value) -> None:
        nonlocal first_nan
        module, key = modules[number % len(modules)], (computation.name, op.name)
        is_array = op.shape.is_array and hasattr(
            value, "dtype"
        )  # A start's value is not there yet.
        if not is_array or op.name not in module.computations[key[0]].instructions:
            return
        summary = Summary.of(np.asarray(value), summaries[number].get(key))
        summaries[number][key] = summary
        is_input = op.opcode == "parameter" and computation.name == module.entry_name
        hands_on = op.opcode in _ONLY_HAND_ON or (op.opcode == "convert" and op.shape.is_scalar)
        if summary.nan_count and not first_nan and (is_input or not hands_on):
            first_nan = (number, *key)

    def on_instruction(name: str) -> None:
        now_and_then(Status(f"Running as written: {name}", sum(map(len, summaries)) / total))

    interpreter = Interpreter(modules, job.grid, device, job.max_loop_seconds, on_instruction)
    outputs = interpreter.run(job.inputs, observe)
    return Evaluated(platform, outputs, summaries, first_nan)

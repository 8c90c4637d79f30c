"""The reasons not to start a run, found before anything is allocated."""

import psutil

from hloexplorer.errors import HloError
from hloexplorer.ir.module import Module
from hloexplorer.ir.verifier import verify
from hloexplorer.units import counted, size_text

# Inputs are held here, in the worker and on the device. Results of five runs are held twice.
_INPUT_COPIES, _OUTPUT_COPIES = 3, 10


def check_comparable(before: Module, after: Module, device_count: int) -> None:
    for module in (before, after):
        verify(module)
    _check_signatures(before, after)
    entry = before.entry
    for instruction in (*entry.parameters, entry.root):
        for leaf in instruction.shape.leaves():
            is_input = instruction.opcode == "parameter"
            if leaf.dynamic or min(leaf.dims, default=0) < 0 or (is_input and not leaf.is_array):
                raise HloError(f"Cannot run with '{instruction.name}' of shape {leaf}.")
    inputs = sum(parameter.shape.byte_size for parameter in entry.parameters)
    largest = max(i.shape.byte_size for m in (before, after) for i in m.all_instructions())
    outputs = entry.root.shape.byte_size
    needed = device_count * (_INPUT_COPIES * inputs + _OUTPUT_COPIES * outputs + largest)
    available = psutil.virtual_memory().available
    if needed > available:
        devices = f" on each of {device_count} devices" if device_count > 1 else ""
        raise HloError(
            f"Running this would need about {size_text(needed)} of memory, and "
            f"{size_text(available)} is free. It has {size_text(inputs)} of inputs, "
            f"{size_text(outputs)} of outputs and a largest value of {size_text(largest)}{devices}."
        )


def _check_signatures(before: Module, after: Module) -> None:
    takes = [[p.shape.text(layout=False) for p in m.entry.parameters] for m in (before, after)]
    gives = [[s.text(layout=False) for s in m.entry.root.shape.leaves()] for m in (before, after)]
    for what, (first, second) in (("parameter", takes), ("output", gives)):
        if len(first) != len(second):
            raise HloError(
                f"One module has {counted(len(first), what)}, and the other {len(second)}."
            )
        for number, (a, b) in enumerate(zip(first, second, strict=True)):
            if a != b:
                raise HloError(f"The modules differ in {what} {number}: {a} before, {b} after.")

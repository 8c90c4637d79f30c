"""Runs a module one instruction at a time, so that it means exactly what it says.

Each device is a generator that pauses at every collective until the others have arrived.
"""

import time
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np

from hloexplorer.errors import HloError
from hloexplorer.ir import literal
from hloexplorer.ir.collectives import Grid
from hloexplorer.ir.module import Computation, Instruction, Module
from hloexplorer.ir.opcodes import COLLECTIVES
from hloexplorer.ir.shape import Shape
from hloexplorer.xla import communication, jax_api
from hloexplorer.xla.portable import make_portable
from hloexplorer.xla.protocol import PerDevice, loop_message
from hloexplorer.xla.single_op import SingleOp, Value, flatten, unflatten


class _Waiting(NamedTuple):
    collective: Instruction
    operands: list[Value]


_Execution: TypeAlias = Generator[_Waiting, Value, Value]


class Interpreter:
    def __init__(
        self,
        module: Module,
        grid: Grid,
        device: Any,
        max_loop_seconds: float,
        on_instruction: Callable[[str], None],
    ) -> None:
        self._module = make_portable(module, grid)
        self._device = device
        self._max_loop_seconds = max_loop_seconds
        self._on_instruction = on_instruction
        self._ops: dict[tuple[str, str], Callable[..., Value]] = {}
        self._compile_seconds = 0.0
        self._use_counts = cache(_use_counts)

    def run(self, inputs: PerDevice) -> PerDevice:
        entry = self._module.entry
        executions = []
        for replica, arrays in enumerate(inputs):
            placed = iter(map(self._put, arrays))
            arguments = [unflatten(parameter.shape, placed) for parameter in entry.parameters]
            executions.append(self._call(entry, arguments, replica))
        results = self._run_together(executions)
        with jax_api.xla_errors("The run failed"):
            return [[np.asarray(array) for array in flatten(result)] for result in results]

    def _put(self, array: Any) -> Value:
        return jax.device_put(array, self._device)

    def _run_together(self, executions: list[_Execution]) -> list[Value]:
        results: dict[int, Value] = {}
        waiting: dict[int, _Waiting] = {}
        ready: dict[int, Value] = dict.fromkeys(range(len(executions)))
        while ready:
            for replica, received in ready.items():
                try:
                    waiting[replica] = executions[replica].send(received)
                except StopIteration as finished:
                    results[replica] = finished.value
            ready = self._complete_a_collective(waiting, len(executions))
        if waiting:
            stuck = ", ".join(f"{n} at '{each.collective.name}'" for n, each in waiting.items())
            raise HloError(f"The run would deadlock, with devices waiting: {stuck}.")
        return [results[replica] for replica in range(len(executions))]

    def _complete_a_collective(self, waiting: dict[int, _Waiting], count: int) -> dict[int, Value]:
        for replica, (collective, _) in waiting.items():
            group = communication.participants(collective, replica, count)
            if all(n in waiting and waiting[n].collective is collective for n in group):
                operands = {n: waiting.pop(n).operands for n in group}
                received = communication.exchange(collective, operands, self._reducer(collective))
                return {n: jax.tree.map(self._put, value) for n, value in received.items()}
        return {}

    def _reducer(self, collective: Instruction) -> communication.Reducer:
        def combine(a: Any, b: Any, shape: Shape) -> Any:
            axes = f"{{{','.join(map(str, range(shape.rank)))}}}"
            settings = {"dimensions": axes, "to_apply": collective.attributes["to_apply"]}
            mapped = Instruction("", "map", shape, attributes=settings)
            op = SingleOp(mapped, [shape, shape], self._module, self._device)
            return np.asarray(op(self._put(a), self._put(b)))

        return combine

    def _call(
        self, computation: Computation, arguments: Sequence[Value], replica: int
    ) -> _Execution:
        values: dict[str, Value] = {}
        uses_left = self._use_counts(computation).copy()
        for name, instruction in computation.instructions.items():
            self._on_instruction(name)
            operands = [values[operand] for operand in instruction.operands]
            if instruction.opcode == "parameter":
                values[name] = arguments[int(instruction.payload)]
            elif instruction.opcode in ("call", "conditional", "while"):
                values[name] = yield from self._control_flow(instruction, operands, replica)
            elif instruction.opcode in COLLECTIVES:
                values[name] = yield _Waiting(instruction, operands)
            elif instruction.opcode == "replica-id":
                values[name] = self._put(np.uint32(replica))
            else:
                with jax_api.xla_errors(f"XLA cannot run '{name}', a {instruction.opcode}"):
                    values[name] = self._op(instruction, computation)(*operands)
            for operand in instruction.operands:
                uses_left[operand] -= 1
                if not uses_left[operand]:
                    del values[operand]
        return values[computation.root_name]

    def _control_flow(self, op: Instruction, operands: list[Value], replica: int) -> _Execution:
        computations = self._module.computations
        if op.opcode == "call":
            return (yield from self._call(computations[op.callees[0]], operands, replica))
        if op.opcode == "conditional":
            chooser = np.asarray(operands[0])
            index = int(not chooser) if chooser.dtype == bool else int(chooser)
            index = index if 0 <= index < len(op.branches) else len(op.branches) - 1
            branch = computations[op.branches[index]]
            return (yield from self._call(branch, [operands[index + 1]], replica))
        condition, body = (computations[op.names(key)[0]] for key in ("condition", "body"))
        deadline = time.monotonic() - self._compile_seconds + self._max_loop_seconds
        while np.asarray((yield from self._call(condition, operands, replica))):
            if time.monotonic() - self._compile_seconds > deadline:
                raise HloError(loop_message(f"The loop '{op.name}'", self._max_loop_seconds))
            operands = [(yield from self._call(body, operands, replica))]
        return operands[0]

    def _op(self, instruction: Instruction, computation: Computation) -> Callable[..., Value]:
        key = computation.name, instruction.name
        if key not in self._ops:
            started = time.monotonic()
            self._ops[key] = self._prepare(instruction, computation)
            self._compile_seconds += time.monotonic() - started
        return self._ops[key]

    def _prepare(self, instruction: Instruction, computation: Computation) -> Callable[..., Value]:
        match instruction.opcode:
            case "tuple":
                return lambda *elements: elements
            case "get-tuple-element":
                return lambda packed: packed[int(instruction.attributes["index"])]
            case "copy" | "opt-barrier" | "add-dependency" | "domain":
                return lambda value, *_: value
            case "after-all":
                return lambda *_: None
            case "constant" if instruction.shape.is_array:
                constant = self._put(literal.read_literal(instruction.payload, instruction.shape))
                return lambda: constant
        shapes = [computation.instructions[name].shape for name in instruction.operands]
        return SingleOp(instruction, shapes, self._module, self._device)


def _use_counts(computation: Computation) -> Counter[str]:
    """So that each value can be freed after its last use."""
    used = (name for each in computation.instructions.values() for name in each.operands)
    return Counter([computation.root_name, *used])

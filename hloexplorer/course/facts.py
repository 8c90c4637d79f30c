"""Small questions about a module that several lessons ask."""

from collections.abc import Iterable
from typing import Any

from hloexplorer.ir.dtypes import Array
from hloexplorer.ir.module import Instruction, Module
from hloexplorer.run.evaluation import evaluate


def with_opcode(module: Module, opcode: str) -> list[Instruction]:
    return [each for each in module.all_instructions() if each.opcode == opcode]


def result_of(module: Module, *inputs: Any) -> Array:
    """The first output, as written. On the CPU, so that every reader sees the same bits."""
    return evaluate(module, inputs=list(inputs) or None, backend="cpu").outputs[0][0]


def listed(names: Iterable[object]) -> str:
    return ", ".join(f"`{each}`" for each in names)

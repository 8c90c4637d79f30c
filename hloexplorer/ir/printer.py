"""Modules as text, in the syntax that XLA prints today."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hloexplorer.ir.module import Computation, Instruction, Module


def instruction_text(instruction: Instruction, *, is_root: bool = False) -> str:
    inside = instruction.payload or ", ".join(f"%{name}" for name in instruction.operands)
    return (
        f"{'ROOT ' if is_root else ''}%{instruction.name} = {instruction.shape.text()} "
        f"{instruction.opcode}({inside}){_attributes_text(instruction.attributes)}"
    )


def computation_text(computation: Computation, *, is_entry: bool = False) -> str:
    parameters = ", ".join(
        f"{parameter.name}: {parameter.shape.text(layout=False)}"
        for parameter in computation.parameters
    )
    result = computation.root.shape.text(layout=False)
    lines = [f"{'ENTRY ' if is_entry else ''}%{computation.name} ({parameters}) -> {result} {{"]
    lines += (
        "  " + instruction_text(instruction, is_root=name == computation.root_name)
        for name, instruction in computation.instructions.items()
    )
    lines.append("}" + _attributes_text(computation.attributes))
    return "\n".join(lines)


def module_text(module: Module) -> str:
    sections = [f"HloModule {module.name}{_attributes_text(module.attributes)}"]
    sections += (
        "\n".join([title, *(f"{number} {row}" for number, row in rows.items())])
        for title, rows in module.tables.items()
    )
    sections += (
        computation_text(computation, is_entry=name == module.entry_name)
        for name, computation in module.computations.items()
    )
    return "\n\n".join(sections) + "\n"


def _attributes_text(attributes: Mapping[str, str]) -> str:
    return "".join(f", {key}={value}" for key, value in attributes.items())

"""What a click on an instruction shows."""

from typing import Any

from hloexplorer.ir import attributes
from hloexplorer.ir.printer import instruction_text
from hloexplorer.ir.shape import Shape
from hloexplorer.ir.source import source_location
from hloexplorer.rewrite.graph import Node

_LONGEST_TEXT = 4000


def shape_text(shape: Shape) -> str:
    """Short enough for a list."""
    return shape.text(layout=False) if shape.is_array else f"tuple of {len(shape.elements)}"


def node_details(node: Node) -> dict[str, Any]:
    text = instruction_text(node.instruction, is_root=node.is_root)
    details = {
        "name": node.name,
        "opcode": node.opcode,
        "computation": node.computation.name,
        "hlo": text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + " …",
        "op_name": attributes.fields(node.attributes.get("metadata", "")).get("op_name", ""),
        "callees": list(node.instruction.callees),
    }
    if location := source_location(node.instruction, node.computation.graph.origin):
        function = f", in {location.function}" if location.function.isidentifier() else ""
        details["source"] = f"{location}{function}"
        details["code"] = location.code()
    return details

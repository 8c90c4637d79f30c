"""What a click on an instruction shows."""

from typing import Any

from hloexplorer.ir.printer import instruction_text
from hloexplorer.ir.shape import Shape
from hloexplorer.ir.source import SourceLocation, source_stack, users_frame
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
        "op_name": node.op_name,
        "callees": list(node.instruction.callees),
    }
    stack = source_stack(node.instruction, node.computation.graph.origin)
    if location := users_frame(stack):
        details["source"] = _frame_text(location)
        details["code"] = location.code()
        details["stack"] = list(map(_frame_text, stack)) if len(stack) > 1 else []
    return details


def _frame_text(frame: SourceLocation) -> str:
    return f"{frame}, in {frame.function}" if frame.function[:1].isidentifier() else str(frame)

"""What an instruction is, and what lies around it, without any name."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any

from hloexplorer.errors import HloError
from hloexplorer.ir.backend_config import read_backend_config
from hloexplorer.ir.module import CONTROL_PREDECESSORS
from hloexplorer.ir.opcodes import CALLEE_ATTRIBUTES
from hloexplorer.ir.shape import Layout, Shape
from hloexplorer.rewrite.graph import Graph, LiveComputation, Node

_NOT_STRUCTURE = CALLEE_ATTRIBUTES | {CONTROL_PREDECESSORS, "metadata", "origin"}
_JSON_DEFAULTS = ("", "0", "False", ())


def traits(node: Node) -> dict[str, Hashable]:
    """Each under the word for it, and the same however it is spelled."""
    found: dict[str, Hashable] = {"opcode": node.opcode}
    found["shape"], found["layout"] = _shape_traits(node.shape)
    if node.instruction.payload:
        found["value" if node.opcode == "constant" else "number"] = _payload(node)
    for key, text in node.attributes.items():
        if key not in _NOT_STRUCTURE and (setting := _setting(key, text)):
            found[key] = setting
    return found


def callees(node: Node) -> list[LiveComputation]:
    """In an order that does not depend on that of the attributes."""
    keys = sorted(CALLEE_ATTRIBUTES.intersection(node.attributes))
    if not keys:
        return []
    names = node.instruction.branches or [n for key in keys for n in node.instruction.names(key)]
    return [node.computation.graph.computations[name] for name in names]


class Labels:
    def __init__(self, graph: Graph) -> None:
        self.own: dict[Node, int] = {}
        self.with_inputs: dict[Node, int] = {}
        """Equal for instructions that compute the same thing from the parameters."""
        self.in_context: dict[Node, int] = {}
        """Equal if they are also used alike, all the way to the root."""
        self.bodies: dict[LiveComputation, int] = {}
        self.order: dict[LiveComputation, list[Node]] = {}
        known: dict[Hashable, int] = {}
        for computation in graph.callees_first():
            nodes = self.order[computation] = computation.in_text_order()
            for node in nodes:
                # The parser shares these among the thousands of instructions that repeat them.
                parts = node.opcode, node.instruction.payload, id(node.shape), id(node.attributes)
                if parts not in known:
                    known[parts] = hash(frozenset(traits(node).items()))
                self.own[node] = known[parts]
                operands = tuple([self.with_inputs[each] for each in node.operands])
                earlier = frozenset(self.with_inputs[each] for each in node.control_predecessors)
                called = tuple([self.bodies[each] for each in callees(node)])
                self.with_inputs[node] = hash((self.own[node], operands, earlier, called))
            for node in reversed(nodes):
                uses = sorted([(self.in_context[u], n) for u, at in node.users.items() for n in at])
                self.in_context[node] = hash((self.with_inputs[node], node.is_root, *uses))
            self.bodies[computation] = hash(tuple(sorted(self.in_context[n] for n in nodes)))


@lru_cache(maxsize=4096)
def _shape_traits(shape: Shape) -> tuple[Hashable, Hashable]:
    layouts = (str(leaf.layout or Layout(leaf.minor_to_major)) for leaf in shape.leaves())
    return shape.text(layout=False), tuple(layouts)


def _payload(node: Node) -> Hashable:
    try:
        value = node.value
    except HloError:
        value = None
    return "".join(node.instruction.payload.split()) if value is None else value.tobytes()


@lru_cache(maxsize=4096)
def _setting(key: str, text: str) -> Hashable:
    """Empty if it says no more than its absence would."""
    if key == "backend_config":
        config = read_backend_config(text)
        return text if config is None else _without_defaults(config)
    return "" if text in ("{}", "false") else text if '"' in text else "".join(text.split())


def _without_defaults(value: Any) -> Hashable:
    """XLA prints every field of a proto, and its 64-bit numbers as strings."""
    if isinstance(value, dict):
        fields = ((key, _without_defaults(each)) for key, each in sorted(value.items()))
        return tuple(field for field in fields if field[1] not in _JSON_DEFAULTS)
    if isinstance(value, list):
        return tuple(map(_without_defaults, value))
    return "" if str(value).endswith("_INVALID") else str(value)

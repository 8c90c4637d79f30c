"""Finding diamonds: a value that meets its own row-wise reduction in an elementwise op."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from hloexplorer.ir.opcodes import BINARY_ELEMENTWISE, UNARY_ELEMENTWISE
from hloexplorer.ir.order import post_order
from hloexplorer.passes.softmax.tiling import untileable_bitcast
from hloexplorer.passes.softmax.triton_support import TritonTarget, triton_objection
from hloexplorer.rewrite.checks import Checklist, RefusedError, describe, describe_users
from hloexplorer.rewrite.graph import LiveComputation, Node

_REARRANGING = frozenset({"bitcast", "broadcast", "reshape", "transpose"})
_RESEMBLANCE_DEPTH = 10


@dataclass(frozen=True)
class Diamond:
    producer: Node
    reduce: Node
    broadcast: Node
    root: Node
    trivial: tuple[Node, ...]
    """The ops on the edges between those four."""

    def is_input(self, node: Node) -> bool:
        return node is self.producer or node.opcode == "parameter"

    @cached_property
    def nodes(self) -> list[Node]:
        """Everything that the fusion would hold, its inputs too, operands first."""
        return post_order([self.root], lambda node: () if self.is_input(node) else node.operands)


def find_diamonds(computations: Iterable[LiveComputation], target: TritonTarget) -> list[Diamond]:
    """Every diamond that tiles can be followed through, producers before consumers."""
    diamonds = []
    for computation in computations:
        if not any(node.opcode == "reduce" for node in computation.nodes.values()):
            continue
        for node in computation.in_post_order():
            if node.opcode in BINARY_ELEMENTWISE:
                with suppress(RefusedError):
                    diamonds.append(match_diamond(Checklist(node), target))
    return [diamond for diamond in diamonds if not untileable_bitcast(diamond)]


def match_diamond(checks: Checklist, target: TritonTarget) -> Diamond:
    """The diamond whose root is the checklist's. The checks are XLA's, in XLA's order."""
    root = checks.root
    is_binary = root.opcode in BINARY_ELEMENTWISE
    checks.require(is_binary, "the root is an elementwise binary op", found=lambda: describe(root))
    objection = triton_objection(root, target)
    checks.require(not objection, "Triton supports the root", found=objection)

    walk = _TrivialWalk(checks, target)
    broadcast = walk.to_opcode(root.operands[1], "broadcast", "operand 1")
    reduce = walk.to_opcode(broadcast.operands[0], "reduce", "the broadcast")
    _require_default_layout(checks, broadcast, "broadcast")
    _require_default_layout(checks, reduce, "reduce")
    _require_row_reduction(checks, reduce, target)
    checks.require_one_user(broadcast, "broadcast")
    checks.require_one_user(reduce, "reduce")
    checks.require(
        broadcast.shape.rank - 1 not in broadcast.dimensions,
        "the broadcast fills in the last dimension",
        broadcast,
        f"it has dimensions={broadcast.attributes.get('dimensions')}",
    )

    producer = walk.as_far_as_possible(reduce.operands[0])
    _require_default_layout(checks, producer, "producer")
    direct = root.operands[0]
    walk.to_producer(direct, producer)
    if direct is not producer:
        checks.require_one_user(direct, "op between producer and root")
    return Diamond(producer, reduce, broadcast, root, tuple(walk.crossed))


def looks_like_a_diamond(root: Node) -> bool:
    """Whether a reduction is broadcast into this op, by however untrivial a path."""
    if root.opcode not in BINARY_ELEMENTWISE:
        return False
    # The other operand may be a diamond itself, so only small ops are followed to the broadcast.
    spread = _reached(root.operands, UNARY_ELEMENTWISE | _REARRANGING - {"broadcast"}, "broadcast")
    sources = [each.operands[0] for each in spread]
    return bool(_reached(sources, UNARY_ELEMENTWISE | BINARY_ELEMENTWISE | _REARRANGING, "reduce"))


def _reached(starts: Iterable[Node], through: frozenset[str], opcode: str) -> set[Node]:
    seen = set(starts)
    for _ in range(_RESEMBLANCE_DEPTH):
        seen |= {operand for node in seen if node.opcode in through for operand in node.operands}
    return {node for node in seen if node.opcode == opcode}


def _require_default_layout(checks: Checklist, node: Node, role: str) -> None:
    condition = f"the {role} has the default layout"
    checks.require(node.shape.has_default_layout, condition, node, f"{node.name} is {node.shape}")


def _require_row_reduction(checks: Checklist, reduce: Node, target: TritonTarget) -> None:
    objection = triton_objection(reduce, target)
    checks.require(not objection, "Triton supports the reduce", reduce, objection)
    rows, start = reduce.operands
    checks.require(
        reduce.dimensions == (rows.shape.rank - 1,),
        "the reduce is over the last dimension",
        reduce,
        f"it reduces dimension {reduce.dimensions[0]} of {rows.shape.text(layout=False)}",
    )
    is_converted = start.opcode == "convert" and not triton_objection(start, target)
    source = start.operands[0] if is_converted else start
    condition = "the reduce starts from a constant"
    checks.require(source.opcode == "constant", condition, source, describe(source))


def is_splat(node: Node) -> bool:
    """A broadcast of a scalar constant, or of a parameter of any shape."""
    if node.opcode != "broadcast":
        return False
    source = node.operands[0]
    return source.opcode == "parameter" or (source.opcode == "constant" and source.shape.is_scalar)


class _TrivialWalk:
    """Walks towards operands through ops that add no memory traffic to a fusion."""

    def __init__(self, checks: Checklist, target: TritonTarget) -> None:
        self._checks = checks
        self._target = target
        self.crossed: list[Node] = []

    def as_far_as_possible(self, node: Node) -> Node:
        return self._walk(node, lambda _: False)

    def to_opcode(self, node: Node, opcode: str, origin: str) -> Node:
        end = self._walk(node, lambda each: each.opcode == opcode)
        condition = f"a trivial path leads from {origin} to a {opcode}"
        self._checks.require(end.opcode == opcode, condition, end, lambda: self._objection(end))
        return end

    def to_producer(self, node: Node, producer: Node) -> None:
        while True:
            node = self._walk(node, lambda each: each.opcode == producer.opcode)
            if node is producer or self._objection(node):
                break
            # Past an op of the producer's own kind, XLA takes operand 0 even if it is the splat.
            self.crossed.append(node)
            node = node.operands[0]
        self._checks.require(
            node is producer,
            "a trivial path leads from operand 0 to the producer",
            node,
            lambda: (
                f"it ends at {node.name} ({self._objection(node)}), "
                f"and the reduce's path at {producer.name} ({self._objection(producer)})"
            ),
        )

    def _walk(self, node: Node, is_goal: Callable[[Node], bool]) -> Node:
        while not is_goal(node) and not self._objection(node):
            self.crossed.append(node)
            node = node.operands[-1] if is_splat(node.operands[0]) else node.operands[0]
        return node

    def _objection(self, node: Node) -> str:
        """Why this op is not trivial; empty if it is."""
        is_binary = node.opcode in BINARY_ELEMENTWISE
        if not (is_binary or node.opcode in UNARY_ELEMENTWISE or node.opcode == "bitcast"):
            return f"{describe(node)}, which is not trivial"
        if len(node.users) > 1:
            return describe_users(node)
        if not node.shape.has_default_layout:
            return f"{node.name} is {node.shape}, which is not the default layout"
        if is_binary and node.operands[0] is not node.operands[1]:
            splats = sum(map(is_splat, node.operands))
            if splats != 1:
                return f"{'both' if splats else 'neither'} of {node.name}'s operands " + (
                    "are splats" if splats else "is a splat"
                )
        return "" if node.opcode == "bitcast" else triton_objection(node, self._target)

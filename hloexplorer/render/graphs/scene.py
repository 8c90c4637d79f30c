"""One picture's content: boxes, edges, stubs and groups, before any layout.

A box's key is its path, such as `main/fusion.1/fused/add.2`, because a computation that two
callers share may be open under both.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hloexplorer.ir.opcodes import COMMUTATIVE
from hloexplorer.render.graphs.highlights import Highlights, Mark
from hloexplorer.render.graphs.neighbourhood import neighbourhood, within_radius
from hloexplorer.rewrite.graph import LiveComputation, Node, by_position
from hloexplorer.units import counted

MAX_BOXES = 250
REVEALED_PER_CLICK = 10
_MAX_DEPTH = 8
_CALLEE_PARTS = {
    "condition": "condition",
    "body": "body",
    "true_computation": "if true",
    "false_computation": "if false",
    "select": "select",
    "scatter": "scatter",
}
_SELECT_OPERANDS = ("if", "true", "false")


class Box(NamedTuple):
    key: str
    node: Node
    mark: Mark | None
    is_open: bool


class Stub(NamedTuple):
    """Stands for the operands, or the users, of a box that are not drawn."""

    key: str
    label: str
    scope: str
    next_names: list[str]


class Edge(NamedTuple):
    source: str
    target: str
    label: str = ""
    kind: str = "data"
    """"data", "control", "result", "stub", or a mark's state."""


@dataclass
class Group:
    title: str
    is_region: bool = False
    members: list["Box | Stub | Group"] = field(default_factory=list)


class Scene:
    def __init__(
        self,
        computation: LiveComputation,
        centres: Sequence[str],
        highlights: Highlights,
        toggled: Collection[str],
        revealed: Mapping[str, Sequence[str]],
        radius: int | None = None,
        also: Sequence[str] = (),
    ) -> None:
        """`toggled` holds the boxes that the user opened or closed; `revealed`, for each scope,
        the names that they asked to see. With no `radius`, the size of the picture decides."""
        self.computation, self.centres = computation, centres
        self._highlights = highlights
        self._toggled = toggled
        self._revealed = revealed
        self._radius = radius
        self.boxes: list[Box] = []
        self.stubs: list[Stub] = []
        self.edges: list[Edge] = []
        self._room = MAX_BOXES
        self.top = Group("")
        self.shown = self._add_scope(computation, computation.name, [*centres, *also], self.top)

    def _add_scope(
        self, computation: LiveComputation, scope: str, centres: Iterable[str], group: Group
    ) -> dict[Node, str]:
        nodes = computation.nodes
        asked_for = (nodes[name] for name in self._revealed.get(scope, ()) if name in nodes)
        if self._radius is None or group is not self.top:
            near = neighbourhood(computation, centres)
        else:
            near = within_radius(computation, centres, self._radius)
        chosen = list(dict.fromkeys([*near, *asked_for]))
        chosen = sorted(chosen[: max(1, self._room)], key=by_position)
        self._room -= len(chosen)
        keys = {node: f"{scope}/{node.name}" for node in chosen}
        region = Group(self._highlights.region, is_region=True)
        for node, key in keys.items():
            in_region = group is self.top and node.name in self._highlights.region_members
            mark = self._highlights.marks.get((computation.name, node.name))
            box = Box(key, node, mark, self._is_open(node, key))
            (region if in_region else group).members.append(box)
            self.boxes.append(box)
            entrances = self._add_callees(box, group) if box.is_open else {}
            self._add_edges(node, keys, entrances, marked=group is self.top)
            self._add_stubs(node, keys, scope, group)
        group.members += [region] if region.members else []
        return keys

    def _is_open(self, node: Node, key: str) -> bool:
        callees = node.instruction.callees
        by_default = not self._highlights.opened.isdisjoint(callees)
        has_room = self._room > 0 and key.count("/") < 2 * _MAX_DEPTH
        return bool(callees) and has_room and by_default != (key in self._toggled)

    def _add_callees(self, box: Box, group: Group) -> dict[int, str]:
        """Gives, for each operand that can lead straight to a parameter, that parameter's key."""
        entrances = {}
        for callee in dict.fromkeys(box.node.callees):
            inner = Group(_callee_title(box.node, callee.name))
            keys = self._add_scope(callee, f"{box.key}/{callee.name}", (), inner)
            group.members.append(inner)
            if callee.root in keys:
                self.edges.append(Edge(keys[callee.root], box.key, kind="result"))
            if box.node.opcode in ("call", "fusion"):
                parameters = (node for node in keys if node.opcode == "parameter")
                entrances = {int(node.instruction.payload): keys[node] for node in parameters}
        return entrances

    def _add_edges(
        self, node: Node, keys: Mapping[Node, str], entrances: Mapping[int, str], *, marked: bool
    ) -> None:
        indices: defaultdict[tuple[Node, str], list[int]] = defaultdict(list)
        for index, operand in enumerate(node.operands):
            if operand in keys:
                indices[operand, entrances.get(index, keys[node])].append(index)
        for (operand, target), used_at in indices.items():
            mark = self._highlights.edges.get((operand.name, node.name)) if marked else None
            label = _operand_label(node, used_at) if target == keys[node] else ""
            self.edges.append(Edge(keys[operand], target, *(mark or (label, "data"))))
        for earlier in node.control_predecessors:
            if earlier in keys:
                self.edges.append(Edge(keys[earlier], keys[node], "control", "control"))

    def _add_stubs(self, node: Node, keys: Mapping[Node, str], scope: str, group: Group) -> None:
        sides = {
            "operand": dict.fromkeys(node.dependencies()),
            "user": sorted(node.dependents(), key=by_position),
        }
        for side, neighbours in sides.items():
            if hidden := [each.name for each in neighbours if each not in keys]:
                label = f"+{counted(len(hidden), side)}"
                stub = Stub(f"{keys[node]}/{side}s", label, scope, hidden[:REVEALED_PER_CLICK])
                group.members.append(stub)
                self.stubs.append(stub)
                ends = (stub.key, keys[node]) if side == "operand" else (keys[node], stub.key)
                self.edges.append(Edge(*ends, kind="stub"))


def _callee_title(caller: Node, callee: str) -> str:
    """Says what the computation is to its caller, where that calls several."""
    instruction = caller.instruction
    parts = [words for key, words in _CALLEE_PARTS.items() if callee in instruction.names(key)]
    parts += [
        f"branch {n}"
        for n, name in enumerate(instruction.names("branch_computations"))
        if name == callee
    ]
    return f"{' and '.join(parts)}: {callee}" if parts else callee


def _operand_label(user: Node, indices: list[int]) -> str:
    if len(indices) > 3 or (len(indices) > 1 and user.opcode in COMMUTATIVE):
        return f"×{len(indices)}"
    if len(user.operands) < 2 or user.opcode in COMMUTATIVE:
        return ""
    is_select = user.opcode == "select" and len(user.operands) == len(_SELECT_OPERANDS)
    return ", ".join(_SELECT_OPERANDS[index] if is_select else str(index) for index in indices)

"""What a rule works with: the matched instruction, the options, and ways to build and explain."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hloexplorer.ir import attributes, literal
from hloexplorer.ir.inference import infer_shape
from hloexplorer.ir.module import CONTROL_PREDECESSORS, Instruction
from hloexplorer.ir.shape import Shape, array_shape
from hloexplorer.ir.verifier import verify_instruction
from hloexplorer.rewrite.checks import Checklist
from hloexplorer.rewrite.editor import Editor
from hloexplorer.rewrite.graph import Node


class Site(Checklist):
    def __init__(self, root: Node, editor: Editor, options: Mapping[str, Any]) -> None:
        super().__init__(root)
        self.edit = editor
        self.options = options
        self.roles: dict[str, str] = {}
        self.facts: dict[str, str] = {}
        """What the step shows beside its explanation, by heading."""
        self.region = ""
        """A title. With one, the instructions that have roles are outlined as one region."""
        self.replacement: tuple[str, str] | None = None

    def role(self, label: str, *nodes: Node) -> None:
        """Says what these instructions are to the rule, for the graph to show."""
        self.roles.update((node.name, label) for node in nodes)

    def require_option(self, name: str, wanted: bool = True) -> None:
        self.require(self.options[name] == wanted, f"{name} is {'on' if wanted else 'off'}")

    def same_shape(self, a: Node, b: Node) -> bool:
        alike = Shape.same if self.options.get("is_layout_sensitive") else Shape.compatible
        return alike(a.shape, b.shape)

    def if_compatible(self, existing: Node) -> Node:
        """An instruction that is already there, if it can stand in for the root as it is."""
        self.require(
            self.same_shape(self.root, existing),
            "the replacement has the same shape",
            existing,
            lambda: f"{existing.name} is {existing.shape}, not {self.root.shape}",
        )
        shardings = [node.attributes.get("sharding") for node in (self.root, existing)]
        self.require(
            None in shardings or len({"".join(str(each).split()) for each in shardings}) == 1,
            "the shardings agree",
            existing,
            lambda: f"{existing.name} has {shardings[1]}, not {shardings[0]}",
        )
        return existing

    def replace(self, old: Node, new: Node) -> None:
        """Returning an instruction from a rule does this to the root."""
        self.require(
            not old.has_control_dependencies,
            f"{old.name} has no control dependencies",
            old,
            "they fix an order that removing it would lose",
        )
        if not old.shape.compatible(new.shape):
            raise ValueError(f"it would replace {old.shape} with {new.shape}")
        if old.shape.minor_to_major != new.shape.minor_to_major:
            # XLA assumes that there are no bitcasts until layouts matter. Users' dumps have them.
            bitcast = next((user for user in old.users if user.opcode == "bitcast"), None)
            self.require(not bitcast, f"no bitcast relies on the layout of {old.name}", bitcast)
        self.replacement = old.name, new.name
        self.edit.replace(old, new)

    def op(
        self,
        opcode: str,
        *operands: Node,
        shape: Shape | None = None,
        **settings: str | int | Iterable[int],
    ) -> Node:
        """A new instruction. Its shape is inferred unless it is given."""
        texts = {
            key: str(value) if isinstance(value, str | int) else attributes.ints_text(value)
            for key, value in settings.items()
        }
        draft = Instruction("", opcode, shape or self.root.shape, attributes=texts)
        return self._build(draft, operands, infer=shape is None)

    def like_root(
        self, opcode: str, *operands: Node, **settings: str | int | Iterable[int]
    ) -> Node:
        """A new instruction with the root's shape and layout."""
        return self.op(opcode, *operands, shape=self.root.shape, **settings)

    def clone(self, node: Node, operands: Sequence[Node], shape: Shape | None = None) -> Node:
        """A new instruction like `node`, on other operands."""
        dropped = [CONTROL_PREDECESSORS]
        if shape and shape.rank != node.shape.rank:
            dropped.append("sharding")
        draft = node.instruction.with_attributes(dict.fromkeys(dropped))
        return self._build(draft._replace(shape=shape or node.shape), operands, infer=False)

    def constant(self, values: Any, dtype: str) -> Node:
        array = np.asarray(values)
        shape, text = array_shape(dtype, array.shape), literal.literal_text(array, dtype)
        return self._build(Instruction("", "constant", shape, payload=text), (), infer=False)

    def broadcast(self, operand: Node, shape: Shape, axes: Iterable[int] = ()) -> Node:
        return self.op("broadcast", operand, shape=shape.with_dtype(operand.dtype), dimensions=axes)

    def splat(self, operand: Node, shape: Shape) -> Node:
        """A scalar spread over a shape; or the operand itself, if it has those dimensions."""
        return operand if operand.shape.dims == shape.dims else self.broadcast(operand, shape)

    def reshape(self, operand: Node, shape: Shape) -> Node:
        return self.op("reshape", operand, shape=shape.with_dtype(operand.dtype))

    def _build(self, draft: Instruction, operands: Sequence[Node], *, infer: bool) -> Node:
        root, shapes = self.root, [operand.shape for operand in operands]
        callees = {name: self.edit.graph.computations[name].freeze() for name in draft.callees}
        shape = infer_shape(draft, shapes, callees) if infer else draft.shape
        inherited = ["frontend_attributes", "metadata"]
        if shape.is_array and root.shape.is_array and shape.rank == root.shape.rank:
            inherited.insert(0, "sharding")
        lacking = (
            key for key in inherited if key in root.attributes and key not in draft.attributes
        )
        instruction = draft.with_attributes(
            {key: root.attributes[key] for key in lacking}
        )._replace(
            name=self.edit.fresh_name(draft.opcode),
            shape=shape,
            operands=tuple(operand.name for operand in operands),
            position=root.position,
        )
        verify_instruction(instruction, shapes, callees)
        return self.edit.add(root.computation, instruction)

"""Gets Triton fusions through to XLA's GPU compiler.

The way in is StableHLO, which has no fusions. So each travels as an opaque custom call, and a
hook that XLA calls before layout assignment puts the fusion back. Everything around it goes
through the whole compiler, as a module without fusions does.
"""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager

from hloexplorer.ir.module import Computation, Instruction, Module
from hloexplorer.ir.parser import parse
from hloexplorer.rewrite.editor import Editor
from hloexplorer.rewrite.graph import Graph
from hloexplorer.xla import jax_api

_TARGET = "hloexplorer_triton_"
_CALLEE_PREFIX = "kept."


def can_be_kept(instruction: Instruction) -> bool:
    """Whether this is a Triton fusion whose tiles are spelled as today's XLA reads them."""
    config = instruction.attributes.get("backend_config", "")
    return instruction.is_triton_fusion and "output_tiles" in config


class Smuggler:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._fusions: dict[str, Instruction] = {}
        self.has_fired = False
        editor = Editor(Graph(module))
        for computation in editor.graph.computations.values():
            for node in computation.nodes.values():
                if node.opcode == "fusion":
                    target = f"{_TARGET}{len(self._fusions)}"
                    self._fusions[target] = node.instruction
                    call = {"custom_call_target": f'"{target}"'}
                    editor.alter(
                        node, node.instruction._replace(opcode="custom-call", attributes=call)
                    )
        self.disguised = editor.graph.freeze()

    @contextmanager
    def hook(self) -> Iterator[None]:
        from jax.extend import xla

        # Only on CUDA: the CPU compiler calls its hooks too late to take a changed module.
        xla.register_hlo_module_transformation(self._restore, name="hloexplorer", platforms="cuda")
        try:
            yield
        finally:
            xla.clear_hlo_module_transformation("hloexplorer", platforms="cuda")

    def _restore(self, proto: bytes) -> bytes | None:
        if _TARGET.encode() not in proto:
            return None  # One of the small modules that the autotuner compiles on the way.
        self.has_fired = True
        editor = Editor(Graph(parse(jax_api.proto_to_text(proto), verify=False)))
        for body in self._module.computations_called_by(self._fusions.values()).values():
            editor.add_computation(_renamed(body))
        for computation in list(editor.graph.computations.values()):
            for node in computation.nodes.values():
                if fusion := self._fusions.get(node.instruction.custom_call_target):
                    settings = _calling_renamed(fusion).attributes
                    editor.alter(
                        node, node.instruction._replace(opcode="fusion", attributes=settings)
                    )
        return jax_api.text_to_proto(str(editor.graph.freeze()))


def _calling_renamed(instruction: Instruction) -> Instruction:
    keys = (key for key in ("calls", "to_apply") if key in instruction.attributes)
    renamed = {key: f"%{_CALLEE_PREFIX}{instruction.names(key)[0]}" for key in keys}
    return instruction.with_attributes(renamed)


def _renamed(computation: Computation) -> Computation:
    """Under a name that cannot clash with those that XLA has made up in the meantime."""
    instructions = {name: _calling_renamed(i) for name, i in computation.instructions.items()}
    return dataclasses.replace(
        computation, name=_CALLEE_PREFIX + computation.name, instructions=instructions, position=-1
    )

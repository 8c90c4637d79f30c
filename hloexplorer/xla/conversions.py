"""The jobs that turn a proto or StableHLO into HLO text. jaxlib can abort on a bad one."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from hloexplorer.ir.module import Module
from hloexplorer.ir.parser import parse
from hloexplorer.rewrite.editor import Editor
from hloexplorer.rewrite.graph import Graph
from hloexplorer.xla.protocol import Job, Report, Status

_LOCATION = re.compile(r'"-":(\d+):(\d+)')


class Refusal(NamedTuple):
    """Why MLIR cannot read the text. Lines and columns count from 1."""

    reason: str
    line: int
    column: int


@dataclass(frozen=True)
class FromProto(Job):
    handler = "hloexplorer.xla.conversions:from_proto"
    module_proto: bytes


@dataclass(frozen=True)
class FromStableHlo(Job):
    handler = "hloexplorer.xla.conversions:from_stablehlo"
    text: str


def from_proto(job: FromProto, report: Report) -> str:
    from hloexplorer.xla import jax_api

    report(Status("Reading the proto", 0.5))
    with jax_api.xla_errors("XLA cannot read this proto. Is it cut off, or not a module? XLA says"):
        return jax_api.proto_to_text(job.module_proto)


def from_stablehlo(job: FromStableHlo, report: Report) -> str | Refusal:
    """As for a JAX function, barriers keep `x + 0` and the like through the conversion."""
    from jax.interpreters.mlir import ir, make_ir_context

    from hloexplorer.xla import jax_api, tracing

    report(Status("Converting StableHLO", 0.5))
    with make_ir_context(), ir.Location.name(tracing.BARRIER_NAME):
        try:
            stablehlo = ir.Module.parse(job.text)
        except ir.MLIRError as error:
            first = error.error_diagnostics[0]
            place = _LOCATION.search(str(first.location))
            return Refusal(first.message, *(map(int, place.groups()) if place else (1, 1)))
        tracing.put_barriers_against_folding(stablehlo)
        with jax_api.xla_errors("XLA cannot convert this StableHLO"):
            text = jax_api.stablehlo_to_text(stablehlo)
    return str(without_barriers(parse(text, verify=False), tracing.BARRIER_NAME))


def without_barriers(module: Module, op_name: str) -> Module:
    editor = Editor(Graph(module))
    for computation in editor.graph.computations.values():
        for node in list(computation.nodes.values()):
            if node.opcode == "opt-barrier" and op_name in str(node.instruction):
                editor.redirect_users(node, node.operands[0])
                editor.remove_with_unused_operands(node)
    return editor.graph.freeze()

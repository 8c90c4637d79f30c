"""Taking out the barriers that kept the conversion to HLO from folding a program."""

from hloexplorer.ir.module import Module
from hloexplorer.rewrite.editor import Editor
from hloexplorer.rewrite.graph import Graph

BARRIER_NAME = "hloexplorer_keep"
"""The op_name of the barriers that stop the conversion to HLO from folding `x + 0` and the like."""


def without_barriers(module: Module) -> Module:
    editor = Editor(Graph(module))
    for computation in editor.graph.computations.values():
        for node in list(computation.nodes.values()):
            if node.opcode == "opt-barrier" and BARRIER_NAME in str(node.instruction):
                editor.redirect_users(node, node.operands[0])
                editor.remove_with_unused_operands(node)
    return editor.graph.freeze()

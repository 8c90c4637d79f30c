"""Restates a module, with the same meaning, in the ops that JAX will compile on any backend."""

import dataclasses
from collections.abc import Callable

from hloexplorer.errors import HloError
from hloexplorer.ir import attributes, dtypes, literal
from hloexplorer.ir.collectives import Grid, device_lists
from hloexplorer.ir.module import CONTROL_PREDECESSORS, Instruction, Module
from hloexplorer.ir.opcodes import COLLECTIVES, DEVICE_IDS, POINT_TO_POINT, synchronous
from hloexplorer.ir.shape import Shape, array_shape
from hloexplorer.rewrite.editor import Editor
from hloexplorer.rewrite.graph import Graph, Node
from hloexplorer.rewrite.site import Site

_ANNOTATIONS = dict.fromkeys(("metadata", "sharding", "origin", CONTROL_PREDECESSORS))
_IDENTITY_CALLS = ("Sharding", "LayoutConstraint", "xla.sdy.FuncResultSharding")
_NEEDS_A_PEER = POINT_TO_POINT | {"infeed", "outfeed"}


def make_portable(
    module: Module, grid: Grid, keeps_fusion: Callable[[Instruction], bool] = lambda _: False
) -> Module:
    """Each value keeps its name. Every device of the grid becomes a replica, and the header's
    aliasing is dropped, so that no input is donated."""
    editor = Editor(Graph(module))
    for computation in editor.graph.callees_first():
        nodes = computation.in_text_order()
        for node in nodes:
            editor.set_attributes(node, _ANNOTATIONS)
        for node in nodes:
            _check_runnable(node)
            if node.opcode.endswith("-done"):
                _make_synchronous(editor, node)
        for node in list(computation.nodes.values()):
            if not keeps_fusion(node.instruction):
                _restate(Site(node, editor, {}), grid)
    for computation in reversed(editor.graph.callees_first()):
        if computation is not editor.graph.entry and not computation.callers:
            editor.remove_computation(computation)
    frozen = editor.graph.freeze()
    on_one_thread = {
        name: dataclasses.replace(each, attributes={}) for name, each in frozen.computations.items()
    }
    return Module(frozen.name, on_one_thread, frozen.entry_name)


def _check_runnable(node: Node) -> None:
    target = node.instruction.custom_call_target
    if node.opcode in _NEEDS_A_PEER:
        raise HloError(
            f"'{node.name}' cannot run: a {node.opcode} needs another program to talk to."
        )
    if target.startswith(("SPMDFullToShardShape", "xla.sdy.GlobalToLocalShape")):
        raise HloError(f"'{node.name}' cannot run: this shard_map is not partitioned yet.")


def _make_synchronous(editor: Editor, done: Node) -> None:
    start = waited_on = done.operands[0]
    while start.opcode.endswith("-update"):
        start = start.operands[0]
    if not start.opcode.endswith("-start"):
        raise HloError(f"'{done.name}' cannot run: its start is not in the same computation.")
    whole = start.instruction.with_attributes({"async_execution_thread": None})
    whole = whole._replace(name=done.name, opcode=synchronous(start.opcode), shape=done.shape)
    if whole.opcode == "async":
        whole = whole._replace(opcode="call", attributes={"to_apply": whole.attributes["calls"]})
    elif whole.opcode == "copy" or whole.opcode in COLLECTIVES:
        whole = whole.with_attributes(
            {"backend_config": None, "cross_program_prefetch_index": None}
        )
    editor.alter(done, whole._replace(position=done.position))
    editor.remove_with_unused_operands(waited_on)


def _restate(at: Site, grid: Grid) -> None:
    node = at.root
    if node.opcode == "fusion":
        _become(at, "call", node.operands, to_apply=node.attributes["calls"])
    elif node.instruction.custom_call_target in _IDENTITY_CALLS:
        _become(at, "copy", node.operands)
    elif node.opcode == "bitcast":
        _restate_bitcast(at)
    elif node.opcode == "constant" and literal.is_elided(node.instruction.payload):
        _become(at, "broadcast", [at.constant(1, node.dtype)], dimensions="{}")
    elif node.opcode == "constant" and node.shape.is_tuple:
        _become(at, "copy", [at.constant_of_text(node.instruction.payload, node.shape)])
    elif node.opcode in DEVICE_IDS and (node.opcode == "partition-id" or grid.partitions > 1):
        operands = [at.op("replica-id"), at.constant(grid.partitions, "u32")]
        _become(at, "divide" if node.opcode == "replica-id" else "remainder", operands)
    elif node.opcode in COLLECTIVES:
        key = "source_target_pairs" if node.opcode == "collective-permute" else "replica_groups"
        devices = attributes.int_lists_text(device_lists(node.instruction, grid))
        dropped = dict.fromkeys(("channel_id", "use_global_device_ids"))
        at.edit.set_attributes(node, {**dropped, key: devices})
    elif node.opcode in ("select", "clamp") and any(o.shape.is_scalar for o in node.operands):
        _become(at, node.opcode, [at.splat(operand, node.shape) for operand in node.operands])


def _become(at: Site, opcode: str, operands: list[Node], **settings: str) -> None:
    names = tuple(operand.name for operand in operands)
    root = at.root
    restated = Instruction(root.name, opcode, root.shape, names, settings, position=root.position)
    at.edit.alter(root, restated)


def _restate_bitcast(at: Site) -> None:
    """A bitcast reads the same bytes under another shape: into memory order, reshape, and out."""
    value, target = at.root.operands[0], at.root.shape
    if not target.is_array or value.shape.byte_size != target.byte_size:
        raise HloError(f"'{at.root.name}' cannot run: it is not a bitcast between equal arrays.")
    if not value.shape.has_default_layout:
        order = value.shape.minor_to_major[::-1]
        value = at.op("transpose", value, shape=_in_memory_order(value.shape), dimensions=order)
    if value.dtype != target.dtype:
        ratio = dtypes.bit_width(target.dtype) // dtypes.bit_width(value.dtype)
        count = min(value.shape.size, target.size)
        grouped = [count, ratio] if ratio > 1 else [count]
        split = [count] if ratio else [count, target.size // count]
        value = at.reshape(value, array_shape(value.dtype, grouped))
        value = at.op("bitcast-convert", value, shape=array_shape(target.dtype, split))
    if target.has_default_layout:
        _become(at, "reshape", [value])
    else:
        order = target.minor_to_major[::-1]
        back = attributes.ints_text(map(order.index, range(target.rank)))
        _become(at, "transpose", [at.reshape(value, _in_memory_order(target))], dimensions=back)


def _in_memory_order(shape: Shape) -> Shape:
    return array_shape(shape.dtype, (shape.dims[axis] for axis in reversed(shape.minor_to_major)))

"""Shapes of the ops that hand their operands to a computation."""

from collections.abc import Sequence

from hloexplorer.ir.inference.op import Op, ShapeError, infers, listed, need
from hloexplorer.ir.shape import Shape, tuple_shape


def _one_or_tuple(shapes: Sequence[Shape]) -> Shape:
    return shapes[0] if len(shapes) == 1 else tuple_shape(shapes)


@infers("call", "fusion")
def call(op: Op) -> Shape:
    return op.result_of(op.callee("to_apply" if op.opcode == "call" else "calls"), op.operands)


@infers("while")
def while_loop(op: Op) -> Shape:
    state = op.exactly(1)
    decision = op.result_of(op.callee("condition"), state)
    need(decision.compatible(Shape("pred")), f"the condition gives {decision}, not pred[]")
    next_state = op.result_of(op.callee("body"), state)
    if not next_state.compatible(state[0]):
        raise ShapeError(f"the body turns {listed(state)} into {listed([next_state])}")
    return state[0]


@infers("conditional")
def conditional(op: Op) -> Shape:
    branches = op.instruction.branches
    need(branches, "it needs its branch computations")
    chooser, *arguments = op.exactly(len(branches) + 1)
    need(
        chooser.is_scalar and chooser.dtype in ("pred", "s32"), "operand 0 must be pred[] or s32[]"
    )
    results = [
        op.result_of(op.computations[name], [argument])
        for name, argument in zip(branches, arguments, strict=True)
    ]
    if not all(map(results[0].compatible, results)):
        raise ShapeError(f"the branches give different shapes: {listed(results)}")
    return results[0]


@infers("map")
def elementwise_map(op: Op) -> Shape:
    operands = op.arrays()
    result = op.result_of(op.callee("to_apply"), [Shape(each.dtype) for each in operands])
    return operands[0].with_dtype(result.dtype)


@infers("sort")
def sort(op: Op) -> Shape:
    operands = op.arrays()
    op.axes("dimensions", operands[0].rank)
    op.result_of(op.callee("to_apply"), [Shape(each.dtype) for each in operands for _ in "ab"])
    return _one_or_tuple(operands)


@infers("scatter")
def scatter(op: Op) -> Shape:
    operands = op.arrays()
    need(len(operands) % 2 == 1 and len(operands) > 1, "it takes inputs, indices and updates")
    op.callee("to_apply")
    op.axes("scatter_dims_to_operand_dims", operands[0].rank)
    op.axes("update_window_dims", operands[-1].rank)
    op.axes("inserted_window_dims", operands[0].rank)
    int(op.attribute("index_vector_dim"))
    return _one_or_tuple(operands[: len(operands) // 2])


@infers("all-reduce")
def all_reduce(op: Op) -> Shape:
    op.callee("to_apply")
    return _one_or_tuple(op.arrays())
